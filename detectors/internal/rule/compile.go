package rule

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"tokenwatch/internal/literal"
	"tokenwatch/model"
)

// maxStage lets a request's stages be held as bits.
const maxStage = 31

// Rule is a compiled [Spec].
type Rule struct {
	Spec
	// Where returns "file:line" of one of the rule's keys.
	Where func(key string) string

	family          family
	message         template
	pattern, unless *regexp.Regexp
	// groups gives the capture that each group of pattern fills, or -1.
	groups     []capture
	literals   []string
	has, lacks []path
	// fields are the captures that are taken from fields.
	fields []fieldCapture
}

type fieldCapture struct {
	path path
	into capture
}

// problem is a mistake in a rule, and the key at which it shows.
type problem struct{ key, text string }

func mistake(key, text string) *problem { return &problem{key, text} }

func compile(spec Spec) (*Rule, *problem) {
	r := &Rule{Spec: spec, family: families[spec.Event], has: pathsOf(spec.Has), lacks: pathsOf(spec.Lacks)}
	f := spec.Fields
	for into, name := range [...]string{captureObject: f.Object, captureDelay: f.Delay, captureDue: f.Due, captureExpires: f.Expires} {
		if name != "" {
			r.fields = append(r.fields, fieldCapture{pathOf(name), capture(into)})
		}
	}
	for _, step := range []func() *problem{r.checkMeaning, r.compileText, r.compilePatterns, r.checkCaptures, r.checkCauses} {
		if p := step(); p != nil {
			return nil, p
		}
	}
	return r, nil
}

func (r *Rule) checkMeaning() *problem {
	switch {
	case r.ID == "":
		return mistake("id", "every rule needs an id")
	case r.family == 0:
		return mistake("event", fmt.Sprintf("event %q is not one of %v", r.Event, slices.Sorted(maps.Keys(families))))
	case r.Join != joinSpec{} && r.family&(familyRefusal|familyAPIServer) == 0:
		return mistake("join", "only refused and degraded events can be joined")
	case r.Join.Stage < 0 || r.Join.Stage > maxStage:
		return mistake("join.stage", fmt.Sprintf("a stage is from 1 to %d", maxStage))
	case len(r.Examples.Match) == 0:
		return mistake("examples", "give at least one line that it must match, under examples.match")
	}
	return nil
}

// compileText settles what the prefilter must let through.
func (r *Rule) compileText() *problem {
	if r.Message != "" {
		var err error
		if r.message, err = parseTemplate(r.Message); err != nil {
			return mistake("message", err.Error())
		}
	}
	for _, l := range r.Contains {
		if longestPlainRun(l) != l || len(l) < literal.MinLength {
			return mistake("contains", fmt.Sprintf("%q must be at least %d characters, with no quote or backslash: wrappers escape those", l, literal.MinLength))
		}
	}
	switch longest := r.message.longestLiteral(); {
	case len(r.Contains) > 0:
		r.literals = r.Contains
	case len(longest) >= literal.MinLength:
		r.literals = []string{longest}
	default:
		return mistake("message", fmt.Sprintf("give contains, or a message with at least %d fixed characters in a row", literal.MinLength))
	}
	return nil
}

// longestPlainRun returns the longest part of s that reads the same when escaped.
func longestPlainRun(s string) string {
	longest := ""
	for run := range strings.FieldsFuncSeq(s, func(c rune) bool { return c == '"' || c == '\\' || c < ' ' }) {
		if len(run) > len(longest) {
			longest = run
		}
	}
	return longest
}

func (r *Rule) compilePatterns() *problem {
	var err error
	if r.Unless != "" {
		if r.unless, err = regexp.Compile(r.Unless); err != nil {
			return mistake("unless", err.Error())
		}
	}
	if r.Pattern == "" {
		return nil
	}
	if r.pattern, err = regexp.Compile(r.Pattern); err != nil {
		return mistake("pattern", err.Error())
	}
	for _, name := range r.pattern.SubexpNames() {
		c := capture(slices.Index(captureNames[:], name))
		if name != "" && c < 0 {
			return mistake("pattern", unknownCapture(name).Error())
		}
		r.groups = append(r.groups, c)
	}
	return nil
}

func unknownCapture(name string) error {
	return fmt.Errorf("capture %q is not one of %v", name, captureNames)
}

func (r *Rule) takes(c capture) bool {
	return slices.Contains(r.groups, c) || slices.ContainsFunc(r.message, func(p piece) bool { return p.capture == c })
}

func (r *Rule) checkCaptures() *problem {
	switch {
	case r.Event == model.EventTimer && !r.takes(captureDelay) && !r.takes(captureDue) && r.Fields.Delay+r.Fields.Due == "":
		return mistake("event", "a timer needs a delay or a due time, from message, pattern or fields")
	case r.Event == model.EventLate && !r.takes(captureDue) && r.Fields.Due == "":
		return mistake("event", "a late event needs a due time, from message, pattern or fields")
	}
	return nil
}

func (r *Rule) checkCauses() *problem {
	check := func(key string, cause model.Cause) *problem {
		if r.family == familyRefusal && cause != "" && !slices.Contains(refusalCauses, cause) {
			return mistake(key, fmt.Sprintf("cause %q is not one of %v", cause, refusalCauses))
		}
		return nil
	}
	for i, c := range r.Causes {
		key := fmt.Sprintf("causes[%d]", i)
		if len(c.Contains) == 0 || c.Cause == "" {
			return mistake(key, "each of causes needs contains and cause")
		}
		if p := check(key+".cause", c.Cause); p != nil {
			return p
		}
	}
	if p := check("join.gap_cause", r.Join.GapCause); p != nil {
		return p
	}
	return check("cause", r.Cause)
}
