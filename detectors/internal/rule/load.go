package rule

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/parser"

	"tokenwatch/internal/literal"
)

// Set is the compiled rules, in the order in which they are tried.
type Set struct {
	Rules       []*Rule
	Credentials map[string]*Credential
	// Literals has at least one string from every line that a rule can match.
	Literals []string

	contains *literal.Set
	// owners gives, for each literal in contains, the index of its rule.
	owners []int
}

// Add compiles a rule file. Its rules are tried after those added before, and
// give way to any of the same id from an earlier file.
func (s *Set) Add(name string, data []byte) error {
	var f file
	if err := yaml.UnmarshalWithOptions(data, &f, yaml.Strict()); err != nil {
		var located yaml.Error
		if errors.As(err, &located) && located.GetToken() != nil {
			return fmt.Errorf("%s:%d: %s", name, located.GetToken().Position.Line, located.GetMessage())
		}
		return fmt.Errorf("%s: %w", name, err)
	}
	if len(f.Rules)+len(f.Credentials) == 0 {
		return fmt.Errorf("%s:1: no rules; they go in a list under the key \"rules\"", name)
	}
	where := &locator{name: name, data: data}
	for i := range f.Credentials {
		c := &f.Credentials[i]
		if c.Controller == "" || c.Lifetime <= 0 || c.RefreshAt <= 0 || c.RefreshAt > 1 {
			return fmt.Errorf("%s: a credential needs a controller, a positive lifetime, and a refresh_at above 0 and at most 1",
				where.find(fmt.Sprintf("$.credentials[%d]", i), ""))
		}
		if s.Credentials == nil {
			s.Credentials = map[string]*Credential{}
		}
		if s.Credentials[c.Controller] == nil {
			s.Credentials[c.Controller] = c
		}
	}
	earlier := len(s.Rules)
	for i, spec := range f.Rules {
		path := fmt.Sprintf("$.rules[%d]", i)
		r, problem := compile(spec)
		twin := slices.IndexFunc(s.Rules, func(r *Rule) bool { return r.ID == spec.ID })
		if twin >= earlier {
			problem = mistake("id", "this file already has a rule of that id")
		}
		if problem != nil {
			return fmt.Errorf("%s: rule %q: %s", where.find(path, problem.key), spec.ID, problem.text)
		}
		if r.Where = func(key string) string { return where.find(path, key) }; twin < 0 {
			s.Rules = append(s.Rules, r)
		}
	}
	return nil
}

// Index readies the set for matching, once every file has been added.
func (s *Set) Index() {
	var contains, all []string
	for i, r := range s.Rules {
		for _, l := range r.Contains {
			contains, s.owners = append(contains, l), append(s.owners, i)
		}
		if r.family != familyIgnore {
			all = append(all, r.literals...)
		}
	}
	s.contains = literal.NewSet(contains)
	slices.Sort(all)
	all = slices.Compact(all)
	for _, l := range all {
		if !slices.ContainsFunc(all, func(part string) bool { return part != l && strings.Contains(l, part) }) {
			s.Literals = append(s.Literals, l)
		}
	}
}

// locator finds lines in a rule file. It parses only when asked, which is rare.
type locator struct {
	name string
	data []byte
}

// find returns "file:line" of the key under path, or of path if that has no such key.
func (l *locator) find(path, key string) string {
	tree, err := parser.ParseBytes(l.data, 0)
	if err != nil {
		return l.name
	}
	for _, try := range []string{path + "." + key, path} {
		if node := nodeAt(tree, try); node != nil {
			return fmt.Sprintf("%s:%d", l.name, node.GetToken().Position.Line)
		}
	}
	return l.name
}

func nodeAt(tree *ast.File, path string) ast.Node {
	p, err := yaml.PathString(path)
	if err != nil {
		return nil
	}
	node, err := p.FilterFile(tree)
	if err != nil {
		return nil
	}
	return node
}
