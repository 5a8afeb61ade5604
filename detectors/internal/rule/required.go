package rule

import (
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"
	"sync"
	"unicode"
)

// branch is one of the ways in which an expression can match.
type branch struct {
	required required
	compiled func() *regexp.Regexp
}

// branchesOf splits a valid expression at its widest choice. Go's matcher follows all of a
// long one's choices at once, though a line has the words for few of them.
func branchesOf(source string, whole func() *regexp.Regexp) (branches []branch) {
	const long = 256
	re, err := syntax.Parse(source, syntax.Perl)
	if err != nil {
		return []branch{{compiled: whole}}
	}
	if len(source) < long {
		return []branch{{requiredAfter("", re), whole}}
	}
	for _, choice := range choices(re) {
		branches = append(branches, branch{requiredAfter("", choice), sync.OnceValue(func() *regexp.Regexp {
			if part, err := regexp.Compile(choice.String()); err == nil {
				return part
			}
			return whole() // printed, a part may pass a limit that the source kept to
		})})
	}
	return branches
}

// choices returns expressions which together match what re does.
func choices(re *syntax.Regexp) (all []*syntax.Regexp) {
	switch re.Op {
	case syntax.OpAlternate:
		return re.Sub
	case syntax.OpConcat:
		for i, part := range re.Sub {
			if part.Op == syntax.OpAlternate && len(part.Sub) > len(all) {
				all = nil
				for _, choice := range part.Sub {
					all = append(all, &syntax.Regexp{Op: syntax.OpConcat, Sub: slices.Concat(re.Sub[:i], []*syntax.Regexp{choice}, re.Sub[i+1:])})
				}
			}
		}
	}
	if all == nil {
		return []*syntax.Regexp{re}
	}
	return all
}

// body is the text that expressions search.
type body struct {
	text   []byte
	folded string
}

func (b *body) fold() string {
	if b.folded == "" {
		b.folded = folded(string(b.text))
	}
	return b.folded
}

// required is the text without which an expression cannot match. Go's matcher takes
// a hundred times as long as this search to turn down a line by a long expression.
type required struct {
	// text is folded, and may be empty.
	text     string
	all, any []required
}

// requiredAfter takes the text just before re along, as the parser splits "cert|cred" into "c" and "ert|red".
func requiredAfter(before string, re *syntax.Regexp) (r required) {
	switch re.Op {
	case syntax.OpLiteral:
		r.text = before + folded(string(re.Rune))
	case syntax.OpCapture, syntax.OpPlus:
		return requiredAfter(before, re.Sub[0])
	case syntax.OpAlternate:
		for _, sub := range re.Sub {
			r.any = append(r.any, requiredAfter(before, sub))
		}
	case syntax.OpConcat:
		for _, sub := range re.Sub {
			part := requiredAfter(before, sub)
			if before = ""; sub.Op == syntax.OpLiteral {
				before = part.text
			}
			r.all = append(r.all, part)
		}
	default:
		r.text = before
	}
	return r
}

// in reports whether folded text holds it.
func (r required) in(text string) bool {
	return strings.Contains(text, r.text) &&
		!slices.ContainsFunc(r.all, func(part required) bool { return !part.in(text) }) &&
		(r.any == nil || slices.ContainsFunc(r.any, func(part required) bool { return part.in(text) }))
}

// folded is the same for texts that (?i) takes for the same, such as "K" and the Kelvin sign.
func folded(text string) string {
	return strings.Map(func(c rune) rune {
		if c < 0x80 {
			return unicode.ToUpper(c)
		}
		least := c
		for other := unicode.SimpleFold(c); other != c; other = unicode.SimpleFold(other) {
			least = min(least, other)
		}
		return least
	}, text)
}
