package rule

import (
	"bytes"
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"tokenwatch/internal/stamp"
	"tokenwatch/model"
)

// wordsSpec holds regular expressions over the terms of the vocabulary.
type wordsSpec struct {
	// All and None hold for every reading.
	All  []string `yaml:"all"`
	None []string `yaml:"none"`
	// Now ends at a time that the line gives as the present.
	Now string `yaml:"now"`
	// A line that fits Tentative is withdrawn if one that fits Mended, and no reading, follows at once.
	Tentative string `yaml:"tentative"`
	Mended    string `yaml:"mended"`
	// The first reading that fits gives the cause.
	Readings []readingSpec `yaml:"readings"`
}

type readingSpec struct {
	Cause model.Cause `yaml:"cause"`
	Any   []string    `yaml:"any"`
	All   []string    `yaml:"all"`
	None  []string    `yaml:"none"`
	// Past ends at a time which, if the line gives it, must not be still to come.
	Past string `yaml:"past"`
}

// words is a compiled [wordsSpec].
type words struct {
	vocabulary *vocabulary
	conditions
	now, tentative, mended expressions
	readings               []reading
}

type reading struct {
	conditions
	cause model.Cause
	past  expressions
}

type conditions struct{ any, all, none expressions }

func (c *conditions) hold(terms []byte) bool {
	return (c.any == nil || c.any.match(terms)) &&
		!slices.ContainsFunc(c.all, func(re func() *regexp.Regexp) bool { return !re().Match(terms) }) && !c.none.match(terms)
}

type expressions []func() *regexp.Regexp

func (x expressions) match(terms []byte) bool {
	return slices.ContainsFunc(x, func(re func() *regexp.Regexp) bool { return re().Match(terms) })
}

// lastTime returns the index among a sentence's times of the one at which the first match ends, or -1.
func (x expressions) lastTime(terms []byte) int {
	for _, re := range x {
		if at := re().FindIndex(terms); at != nil {
			return bytes.Count(terms[:at[1]], []byte{termTime}) - 1
		}
	}
	return -1
}

func (r *Rule) compileWords(v *vocabulary) *problem {
	spec := &r.Words
	switch {
	case len(spec.Readings)+len(spec.All)+len(spec.None)+len(spec.Now+spec.Tentative+spec.Mended) == 0:
		return nil
	case len(spec.Readings) == 0:
		return problemf("words", "words needs at least one reading")
	case r.family != familyRefusal:
		return problemf("words", "words is for refused events")
	}
	var bad *problem
	compile := func(key string, sources ...string) (all expressions) {
		for _, source := range sources {
			if source == "" {
				continue
			}
			compiled := sync.OnceValues(func() (*regexp.Regexp, *problem) { return v.compile(key, source) })
			if !r.builtIn { // as for patterns, a built-in one waits until a line needs it
				_, p := compiled()
				bad = cmp.Or(bad, p)
			}
			all = append(all, func() *regexp.Regexp {
				re, p := compiled()
				if p != nil {
					panic(p.text) // a built-in one, which the tests load as a user's
				}
				return re
			})
		}
		return all
	}
	r.words = &words{vocabulary: v, now: compile("words.now", spec.Now)}
	r.words.all, r.words.none = compile("words.all", spec.All...), compile("words.none", spec.None...)
	r.words.tentative, r.words.mended = compile("words.tentative", spec.Tentative), compile("words.mended", spec.Mended)
	for i, s := range spec.Readings {
		key := fmt.Sprintf("words.readings[%d]", i)
		when := conditions{compile(key+".any", s.Any...), compile(key+".all", s.All...), compile(key+".none", s.None...)}
		if when.any == nil || !slices.Contains(refusalCauses, s.Cause) {
			bad = cmp.Or(bad, problemf(key, "a reading needs an expression under any, and a cause from %v", refusalCauses))
		}
		r.words.readings = append(r.words.readings, reading{when, s.Cause, compile(key+".past", s.Past)})
	}
	return bad
}

// candidate is a reading whose words fit, with the indexes of the times that may yet speak against it.
type candidate struct {
	cause     model.Cause
	past, now int
	stage     int
}

// The stages of the lines of a rule with words. Any other stands alone.
const (
	StageTentative = 1 + iota
	StageMended
)

func (w *words) search(terms []byte) (found []candidate) {
	for i, fits := 0, w.hold(terms); fits && i < len(w.readings); i++ {
		if r := &w.readings[i]; r.hold(terms) {
			c := candidate{cause: r.cause, past: r.past.lastTime(terms), now: w.now.lastTime(terms)}
			if w.tentative.match(terms) {
				c.stage = StageTentative
			}
			if found = append(found, c); c.past < 0 {
				break
			}
		}
	}
	if found == nil && w.mended.match(terms) {
		return []candidate{{model.CauseUnknown, -1, -1, StageMended}}
	}
	return found
}

// wordReader holds a record in the terms of a vocabulary.
type wordReader struct {
	vocabulary *vocabulary
	sentence   sentence
	text       []byte
	terms      []byte
	found      candidate
	// known remembers what was found in a string of terms, since a log repeats itself.
	known map[*words]map[string][]candidate
}

// klogLevels spells out the letter that opens a line of klog's.
var klogLevels = map[byte]string{'I': "info ", 'W': "warning ", 'E': "error ", 'F': "fatal "}

// fitsWords reports whether one of a rule's readings fits the record, and keeps it.
func (m *Matcher) fitsWords(w *words) bool {
	r := &m.reading
	// The level counts, which only JSON and logfmt have among their fields.
	text := m.rec.Text[:min(len(m.rec.Text), maxBody)]
	if format := m.rec.Format; format == model.FormatJSON || format == model.FormatLogfmt {
		text = m.text()
	} else if format == model.FormatKlog && len(text) > 0 {
		r.text = append(append(r.text[:0], klogLevels[text[0]]...), text...)
		text = r.text
	}
	r.sentence.split(text)
	r.vocabulary, r.terms = w.vocabulary, w.vocabulary.terms(r.terms[:0], &r.sentence)
	for _, c := range r.candidates(w) {
		if !m.stillToCome(c) {
			r.found = c
			return true
		}
	}
	return false
}

func (r *wordReader) candidates(w *words) []candidate {
	found, known := r.known[w][string(r.terms)]
	if known {
		return found
	}
	if r.known == nil {
		r.known = map[*words]map[string][]candidate{}
	}
	const few = 1024
	if r.known[w] == nil || len(r.known[w]) >= few {
		r.known[w] = map[string][]candidate{}
	}
	found = w.search(r.terms)
	r.known[w][string(r.terms)] = found
	return found
}

// stillToCome reports whether the time that should be past is known to lie after the present.
func (m *Matcher) stillToCome(c candidate) bool {
	stated := func(i int) *stamp.Stamp {
		if times := m.reading.sentence.times; i >= 0 && times[i].HasYear {
			return &times[i]
		}
		return nil
	}
	switch end, present, rec := stated(c.past), stated(c.now), m.rec; {
	case end == nil:
	case present != nil && present.HasZone == end.HasZone:
		return end.Time(0, time.UTC).After(present.Time(0, time.UTC))
	case rec.Time.IsZero() || rec.YearAssumed:
	case end.HasZone && !rec.ZoneAssumed:
		return end.Time(0, time.UTC).After(rec.Time)
	default:
		const widestZones = 26 * time.Hour
		return end.Time(0, time.UTC).Sub(rec.Time) > widestZones
	}
	return false
}

// infer completes the refusal of a rule with words.
func (m *Matcher) infer(r *Rule, e *model.Event) {
	found := m.reading.found
	if e.Cause, e.Join.Inferred = found.cause, true; found.stage != 0 {
		e.Join.Stage, e.Join.Aside = found.stage, found.stage == StageMended
	}
	if r.Controller == "" {
		e.Subject.Name = m.program()
	}
}

// spelled names the terms of the record that was last read.
func (r *wordReader) spelled() string {
	names := make([]string, len(r.terms))
	for i, letter := range r.terms {
		names[i] = r.vocabulary.names[strings.IndexByte(termLetters, letter)]
	}
	return strings.Join(names, " ")
}
