package rule

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"tokenwatch/internal/text"
)

// expression is a regular expression, and the names of its named groups.
type expression struct {
	compiled func() *regexp.Regexp
	branches func() []*branch
	names    []string
}

// newExpression compiles a built-in one only when a line first needs it. Most never
// are, and together they cost more than a small log does. Their examples prove them.
func newExpression(source string, builtIn bool) (*expression, error) {
	e := &expression{compiled: text.LazyRegexp(source), branches: sync.OnceValue(func() []*branch { return branchesOf(source) })}
	if builtIn {
		for _, group := range strings.Split(source, "(?P<")[1:] {
			name, _, _ := strings.Cut(group, ">")
			e.names = append(e.names, name)
		}
		return e, nil
	}
	re, err := regexp.Compile(source)
	if err != nil {
		return nil, err
	}
	e.compiled = func() *regexp.Regexp { return re }
	e.names = slices.DeleteFunc(slices.Clone(re.SubexpNames()), func(name string) bool { return name == "" })
	return e, nil
}

// Match reports whether it matches b.
func (e *expression) Match(b *body) bool {
	for _, part := range e.branches() {
		if !b.holds(part.required) {
			continue
		}
		if re := part.compiled(); re == nil {
			return e.compiled().Match(b.text)
		} else if re.Match(b.text) {
			return true
		}
	}
	return false
}

// appendGroups appends the text of each named group, or nil, and reports whether b matches.
func (e *expression) appendGroups(groups [][]byte, b *body) ([][]byte, bool) {
	if len(e.names) == 0 {
		return groups, e.Match(b)
	}
	var found [][]byte
	if slices.ContainsFunc(e.branches(), func(part *branch) bool { return b.holds(part.required) }) {
		found = e.compiled().FindSubmatch(b.text)
	}
	if found == nil {
		return append(groups, make([][]byte, len(e.names))...), false
	}
	for i, name := range e.compiled().SubexpNames() {
		if name != "" {
			groups = append(groups, found[i])
		}
	}
	return groups, true
}

// pattern is a rule's expression, and the further ones that only fill captures.
type pattern struct {
	*expression
	further []*expression
	// durations are the groups that hold one.
	durations []int
}

// FindSubmatch returns nil if the pattern does not match, or else its named groups followed by those of each further expression.
func (p *pattern) FindSubmatch(b *body) [][]byte {
	groups, matches := p.appendGroups([][]byte{}, b)
	if !matches {
		return nil
	}
	for _, e := range p.further {
		groups, _ = e.appendGroups(groups, b)
	}
	for _, i := range p.durations {
		groups[i] = inGoNotation(groups[i])
	}
	return groups
}

var (
	wordedDuration = text.LazyRegexp(`(?i)^(\d+(?:\.\d+)?) ?(ms|milli(?:second)?s?|s|sec(?:ond)?s?|m|min(?:ute)?s?|h|h(?:ou)?rs?|d|days?)$`)
	wordedUnits    = map[byte]time.Duration{'s': time.Second, 'm': time.Minute, 'h': time.Hour, 'd': 24 * time.Hour}
)

// inGoNotation rewrites a duration such as "90 days", and leaves any other text as it is.
func inGoNotation(b []byte) []byte {
	parts := wordedDuration().FindSubmatch(b)
	if parts == nil {
		return b
	}
	word := strings.ToLower(string(parts[2]))
	unit := wordedUnits[word[0]]
	if word == "ms" || strings.HasPrefix(word, "mil") {
		unit = time.Millisecond
	}
	n, _ := strconv.ParseFloat(string(parts[1]), 64) // too many digits give infinity, which no duration reads as
	return fmt.Appendf(nil, "%.3fs", n*unit.Seconds())
}
