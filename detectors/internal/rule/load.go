package rule

import (
	"bytes"
	"encoding/gob"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/cespare/xxhash/v2"

	"tokenwatch/internal/literal"
	"tokenwatch/internal/yamldoc"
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
func (s *Set) BuiltIn(r *Rule) bool { return r.builtIn }

func (s *Set) add(name string, data []byte, builtIn bool) error {
	f, found := s.Parsed.find(data)
	if !found {
		var bad *yamldoc.Problem
		if f, _, bad = decode(data); bad != nil {
			return bad.In(name)
		}
	}
	if len(f.Rules)+len(f.Credentials)+len(f.Vocabulary) == 0 {
		return fmt.Errorf("%s:1: no rules; they go in a list under the key \"rules\"", name)
	}
	if s.origins == nil {
		s.origins, s.Credentials = map[ruleKey]*Rule{}, map[string]*Credential{}
	}
	lineOf := lineFinder(name, data)
	for i := range f.Credentials {
		if p := s.addCredential(&f.Credentials[i], f.Credentials[:i]); p != nil {
			return fmt.Errorf("%s: %s", lineOf(fmt.Sprintf("credentials[%d].%s", i, p.key)), p.text)
		}
	}
	vocabulary, p := newVocabulary(f.Vocabulary)
	if p != nil {
		return fmt.Errorf("%s: %s", lineOf(p.key), p.text)
	}
	for i, spec := range f.Rules {
		where := func(key string) string { return lineOf(fmt.Sprintf("rules[%d].%s", i, key)) }
		r, p := compile(spec, vocabulary, builtIn)
		if same := s.origins[ruleKey{spec.ID, builtIn}]; same != nil {
			p = problemf("id", "that id is already taken, at %s", same.Where("id"))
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
		return problemf("controller", "a credential needs a controller")
	case slices.ContainsFunc(above, func(a Credential) bool { return a.Controller == c.Controller }):
		return problemf("controller", "this file already has a credential for %q", c.Controller)
	case c.Lifetime <= 0 || c.Lifetime >= maxDuration:
		return problemf("lifetime", "a credential needs a lifetime above 0 and under 20 years")
	case c.RefreshAt >= minRefreshAt && c.RefreshAt <= 1: // which NaN is not
		if s.Credentials[c.Controller] == nil {
			s.Credentials[c.Controller] = c
		}
		return nil
	}
	return problemf("refresh_at", "a credential needs a refresh_at from %v to 1: a share of its lifetime", minRefreshAt)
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
	const n = literal.MinLength
	byHead := make(map[[n]byte][]string, len(all))
	for _, l := range all {
		head := [n]byte([]byte(l[:n]))
		byHead[head] = append(byHead[head], l)
	}
	// One that holds another adds nothing to the search.
	s.Literals = slices.DeleteFunc(all, func(l string) bool {
		for rest := l; len(rest) >= n; rest = rest[1:] {
			for _, part := range byHead[[n]byte([]byte(rest[:n]))] {
				if len(part) < len(l) && strings.HasPrefix(rest, part) {
					return true
				}
			}
		}
		return false
	})
}

// lineFinder returns a function that gives "file:line" of a path in a rule file, such as
// rules[2].cause, or of the nearest thing around it if the file has no such path.
// It parses the file only when first asked, which most runs never do.
func lineFinder(name string, data []byte) func(path string) string {
	lines := sync.OnceValue(func() map[string]int {
		_, lines, _ := decode(data)
		return lines
	})
	return func(path string) string {
		for lines()[path] == 0 && strings.ContainsAny(path, ".[") {
			path = path[:strings.LastIndexAny(path, ".[")]
		}
		return fmt.Sprintf("%s:%d", name, lines()[path])
	}
}

// Parsed holds rule files whose YAML was parsed ahead of time, since that is most
// of the cost of loading them. Each is found by the hash of its text, so a file
// that was edited since is parsed as usual.
type Parsed struct{ entries []parsedFile }

type parsedFile struct {
	Hash uint64
	File file
}

// Add parses a rule file and keeps the result.
func (p *Parsed) Add(name string, data []byte) error {
	f, _, bad := decode(data)
	if bad != nil {
		return bad.In(name)
	}
	p.entries = append(p.entries, parsedFile{xxhash.Sum64(data), f})
	return nil
}

// MarshalBinary encodes the files.
func (p *Parsed) MarshalBinary() ([]byte, error) {
	var b bytes.Buffer
	err := gob.NewEncoder(&b).Encode(p.entries)
	return b.Bytes(), err
}

// ReadParsed undoes [Parsed.MarshalBinary]. What it cannot read holds no files.
func ReadParsed(data []byte) Parsed {
	var p Parsed
	if gob.NewDecoder(bytes.NewReader(data)).Decode(&p.entries) != nil {
		return Parsed{}
	}
	return p
}

func (p *Parsed) find(data []byte) (file, bool) {
	hash := xxhash.Sum64(data)
	for _, e := range p.entries {
		if e.Hash == hash {
			return e.File, true
		}
	}
	return file{}, false
}
