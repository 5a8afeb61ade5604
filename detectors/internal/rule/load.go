package rule

import (
	"fmt"
	"slices"
	"strings"
	"sync"
)

// Set is the compiled rules, in the order in which they are tried.
type Set struct {
	Rules       []*Rule
	Credentials map[string]*Credential
	// Literals has at least one string from every line that a rule can match.
	Literals []string
	// Parsed, if set before files are added, saves parsing those that it holds.
	Parsed Parsed

	shortlist *shortlist
	// origins has every id, also those of built-in rules that were replaced.
	origins map[ruleKey]*Rule
}

type ruleKey struct {
	id      string
	builtIn bool
}

// Add compiles a user's rule file. Its rules are tried after those added before.
// An error begins with "name:line: ".
func (s *Set) Add(name string, data []byte) error { return s.add(name, data, false) }

// AddBuiltIn is like Add, but its rules give way to a user's of the same id.
func (s *Set) AddBuiltIn(name string, data []byte) error { return s.add(name, data, true) }

// BuiltIn reports whether r came through [Set.AddBuiltIn].
func (s *Set) BuiltIn(r *Rule) bool { return s.origins[ruleKey{r.ID, true}] == r }

func (s *Set) add(name string, data []byte, builtIn bool) error {
	f, found := s.Parsed.find(data)
	if !found {
		var bad *fault
		if f, _, bad = decode(data); bad != nil {
			return bad.in(name)
		}
	}
	if len(f.Rules)+len(f.Credentials) == 0 {
		return fmt.Errorf("%s:1: no rules; they go in a list under the key \"rules\"", name)
	}
	if s.origins == nil {
		s.origins, s.Credentials = map[ruleKey]*Rule{}, map[string]*Credential{}
	}
	in := newLocator(name, data)
	for i := range f.Credentials {
		if p := s.addCredential(&f.Credentials[i], f.Credentials[:i]); p != nil {
			return fmt.Errorf("%s: %s", in.item("credentials", i)(p.key), p.text)
		}
	}
	for i, spec := range f.Rules {
		where := in.item("rules", i)
		r, p := compile(spec)
		if twin := s.origins[ruleKey{spec.ID, builtIn}]; twin != nil {
			p = mistake("id", "that id is already taken, at "+twin.Where("id"))
		}
		if p != nil {
			return fmt.Errorf("%s: rule %q: %s", where(p.key), spec.ID, p.text)
		}
		r.Where, s.origins[ruleKey{r.ID, builtIn}] = where, r
		if !builtIn || s.origins[ruleKey{r.ID, false}] == nil {
			s.Rules = append(s.Rules, r)
		}
	}
	return nil
}

// addCredential keeps c, unless an earlier file has one for its controller.
func (s *Set) addCredential(c *Credential, above []Credential) *problem {
	switch {
	case c.Controller == "":
		return mistake("controller", "a credential needs a controller")
	case slices.ContainsFunc(above, func(a Credential) bool { return a.Controller == c.Controller }):
		return mistake("controller", fmt.Sprintf("this file already has a credential for %q", c.Controller))
	case c.Lifetime <= 0 || c.Lifetime >= maxDuration:
		return mistake("lifetime", "a credential needs a lifetime above 0 and under 20 years")
	case c.RefreshAt >= minRefreshAt && c.RefreshAt <= 1:
		if s.Credentials[c.Controller] == nil {
			s.Credentials[c.Controller] = c
		}
		return nil
	}
	return mistake("refresh_at", fmt.Sprintf("a credential needs a refresh_at from %v to 1: a share of its lifetime", minRefreshAt))
}

// minRefreshAt keeps a lifetime, which is a timer divided by it, from overflowing.
const minRefreshAt = 0.1

// Index readies the set for matching, once every file has been added.
func (s *Set) Index() {
	var all []string
	for _, r := range s.Rules {
		if r.family != familyIgnore {
			all = append(all, r.literals...)
		}
	}
	s.shortlist = newShortlist(s.Rules)
	slices.Sort(all)
	all = slices.Compact(all)
	for _, l := range all {
		if !slices.ContainsFunc(all, func(part string) bool { return part != l && strings.Contains(l, part) }) {
			s.Literals = append(s.Literals, l)
		}
	}
}

// locator finds lines in a rule file.
type locator struct {
	name  string
	lines func() map[string]int
}

// newLocator parses the file only when asked for a line, which most runs never do.
func newLocator(name string, data []byte) locator {
	return locator{name, sync.OnceValue(func() map[string]int {
		_, lines, _ := decode(data)
		return lines
	})}
}

// item returns a function that gives "file:line" of a key in the ith item of a
// list, or of the nearest thing around it if the item has no such key.
func (l locator) item(list string, i int) func(key string) string {
	return func(key string) string {
		path := fmt.Sprintf("%s[%d].%s", list, i, key)
		for l.lines()[path] == 0 && path != list {
			path = path[:strings.LastIndexAny(path, ".[")]
		}
		return fmt.Sprintf("%s:%d", l.name, l.lines()[path])
	}
}
