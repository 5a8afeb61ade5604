package web

import (
	"regexp"
	"time"

	"tokenwatch/internal/text"
)

// stampInProse matches a moment as tokenwatch's own sentences write it, with the end of a span on the same day.
var stampInProse = regexp.MustCompile(`(\d{4}-\d\d-\d\d)[ T](\d\d:\d\d:\d\d)(Z\b| UTC\b)?(?: to (\d\d:\d\d:\d\d)\b)?`)

// foreignTail matches a fraction or an offset, which make a stamp someone else's.
var foreignTail = regexp.MustCompile(`^(\.\d| ?[+-]\d\d)`)

// phrase is a part of a sentence. If it is a moment, Moment is that in RFC 3339.
type phrase struct{ Text, Moment string }

// phrases cuts a sentence at its moments, so that the browser can show them in its own zone.
func phrases(sentence string) []phrase {
	sentence = text.Printable(sentence)
	var parts []phrase
	done := 0
	mark := func(from, to int, moment string) {
		if _, err := time.Parse(time.RFC3339, moment); err == nil {
			parts, done = append(parts, phrase{Text: sentence[done:from]}, phrase{sentence[from:to], moment}), to
		}
	}
	for _, m := range stampInProse.FindAllStringSubmatchIndex(sentence, -1) {
		day, clock := sentence[m[2]:m[3]], sentence[m[4]:m[5]]
		clockEnd, zoneEnd, untilStart, untilEnd := m[5], m[7], m[8], m[9] // -1 for a part that is absent
		if foreignTail.MatchString(sentence[clockEnd:]) {
			continue
		}
		mark(m[0], max(clockEnd, zoneEnd), day+"T"+clock+"Z")
		if untilStart >= 0 {
			mark(untilStart, untilEnd, day+"T"+sentence[untilStart:untilEnd]+"Z")
		}
	}
	return append(parts, phrase{Text: sentence[done:]})
}
