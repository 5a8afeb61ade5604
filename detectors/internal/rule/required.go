package rule

import (
	"iter"
	"regexp/syntax"
	"slices"
	"unicode"
	"unicode/utf8"
)

// required is the trigrams without which an expression cannot match. Go's matcher takes
// a hundred times as long as a look at these to turn down a line by a long expression.
type required struct {
	trigrams []trigram
	// choices each need one of their parts.
	choices [][]required
}

// requiredAfter takes the text just before re along, as the parser splits "cert|cred" into "c" and "ert|red".
func requiredAfter(before string, re *syntax.Regexp) (r required) {
	switch re.Op {
	case syntax.OpLiteral:
		r.trigrams = slices.Collect(trigrams([]byte(before + string(re.Rune))))
	case syntax.OpCapture, syntax.OpPlus:
		return requiredAfter(before, re.Sub[0])
	case syntax.OpAlternate:
		var parts []required
		for _, sub := range re.Sub {
			parts = append(parts, requiredAfter(before, sub))
		}
		r.choices = [][]required{parts}
	case syntax.OpConcat:
		for _, sub := range re.Sub {
			part := requiredAfter(before, sub)
			r.trigrams, r.choices = append(r.trigrams, part.trigrams...), append(r.choices, part.choices...)
			if sub.Op == syntax.OpLiteral {
				before += string(sub.Rune)
			} else {
				before = ""
			}
		}
	}
	return r
}

// body is the text that expressions search.
type body struct {
	text []byte
	// has is a bit for each of its trigrams, once indexed.
	has     [trigramCount / 64]uint64
	indexed bool
}

func (b *body) reset() { b.text, b.indexed = b.text[:0], false }

// holds reports whether b has all that r requires.
func (b *body) holds(r required) bool {
	if !b.indexed {
		b.has, b.indexed = [len(b.has)]uint64{}, true
		for t := range trigrams(b.text) {
			b.has[t/64] |= 1 << (t % 64)
		}
	}
	for _, t := range r.trigrams {
		if b.has[t/64]>>(t%64)&1 == 0 {
			return false
		}
	}
	for _, parts := range r.choices {
		if !slices.ContainsFunc(parts, b.holds) {
			return false
		}
	}
	return true
}

// trigram is the low five bits of three characters in a row, which tell the letters of ASCII apart, but not their cases.
type trigram uint16

const trigramCount = 1 << 15

// trigrams are the same for texts that (?i) takes for the same, such as "K" and the Kelvin sign.
func trigrams(text []byte) iter.Seq[trigram] {
	return func(yield func(trigram) bool) {
		t, n := trigram(0), 0
		for _, c := range string(text) {
			if c >= utf8.RuneSelf {
				c = leastCase(c)
			}
			t = (t<<5 | trigram(c&31)) % trigramCount
			if n++; n >= 3 && !yield(t) {
				return
			}
		}
	}
}

func leastCase(c rune) rune {
	least := c
	for other := unicode.SimpleFold(c); other != c; other = unicode.SimpleFold(other) {
		least = min(least, other)
	}
	return least
}
