package web

import (
	"regexp"
	"time"

	"tokenwatch/internal/text"
)

// stampInProse matches a moment as tokenwatch's own sentences write it, with the end of a span on the same day.
var stampInProse = regexp.MustCompile(`(\d{4}-\d\d-\d\d)[ T](\d\d:\d\d:\d\d)(Z\b| UTC\b)?(?: to (\d\d:\d\d:\d\d)\b)?`)

// phrase is a part of a sentence. If it is a moment, Moment is that in RFC 3339.
type phrase struct{ Text, Moment string }

// phrases cuts a sentence at its moments, so that the browser can show them in
// its own zone. A stamp with a fraction or an offset is someone else's, and stays text.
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
		if foreignTail.MatchString(sentence[m[5]:]) {
			continue
		}
		day := sentence[m[2]:m[3]] + "T"
		mark(m[0], max(m[5], m[7]), day+sentence[m[4]:m[5]]+"Z")
		if m[8] >= 0 {
			mark(m[8], m[9], day+sentence[m[8]:m[9]]+"Z")
		}
	}
	return append(parts, phrase{Text: sentence[done:]})
}

var foreignTail = regexp.MustCompile(`^(\.\d| ?[+-]\d\d)`)
