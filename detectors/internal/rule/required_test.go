package rule

import (
	"regexp"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

// padding means nothing, and makes an expression long enough to be split.
var padding = strings.Repeat("(?U)(?-U)", 30)

func TestABranchKeepsWhatSurroundsItsChoice(t *testing.T) {
	e, err := newExpression(padding+`^a(?:cert|(?i:key))b$`, false)
	if err != nil || len(e.branches()) != 2 {
		t.Fatalf("it was not split in two: %v", err)
	}
	for range 2 * worthCompiling {
		for text, want := range map[string]bool{"acertb": true, "aKEYb": true, "acert": false, "keyb": false, "acertbb": false, "aakeyb": false, "aCERTb": false} {
			if e.Match(&body{text: []byte(text)}) != want {
				t.Fatalf("%q: want %t", text, want)
			}
		}
	}
	if e.branches()[0].compiled() == nil || e.branches()[1].compiled() == nil {
		t.Error("a branch in frequent use was not compiled")
	}
}

func TestAMatchHoldsWhatItsExpressionRequires(t *testing.T) {
	parts := rapid.SampledFrom([]string{"cert", "cred", "c", "Key", "ſ", "é", "|", "|", "(?:", "(", ")", ")", "?", "+", "*", "{0,2}", ".", "[a-c]", "(?i)", " "})
	matched := 0
	rapid.Check(t, func(t *rapid.T) {
		for range 20 {
			source := strings.Join(rapid.SliceOfN(parts, 1, 9).Draw(t, "parts"), "")
			if _, err := regexp.Compile(source); err != nil {
				continue
			}
			matched++
			text, r := rapid.StringMatching(source).Draw(t, "text"), branchesOf(source)[0].required
			if !(&body{text: []byte(text)}).holds(r) {
				t.Fatalf("%q matches %q, which lacks %+v", source, text, r)
			}
		}
	})
	if matched == 0 {
		t.Error("no expression was valid")
	}
}

func TestAnExpressionAgreesWithGosMatcher(t *testing.T) {
	words := []string{"cert", "cred", "c", "Key", "ſ", "é", " ", "\n"}
	parts := rapid.SampledFrom(append([]string{"|", "|", "|", "(?:", "(", "(?P<x>", ")", ")", "?", "+", "*", "{0,2}", ".", "[a-c]", "(?i)", "(?-i)", "(?s)", "^", "$", `\b`}, words...))
	split := 0
	rapid.Check(t, func(t *rapid.T) {
		for range 20 {
			source := rapid.SampledFrom([]string{"", padding}).Draw(t, "padding") + strings.Join(rapid.SliceOfN(parts, 1, 9).Draw(t, "parts"), "")
			e, err := newExpression(source, false)
			if err != nil {
				continue
			}
			if len(e.branches()) > 1 {
				split++
			}
			for _, b := range e.branches() {
				b.tries.Store(rapid.SampledFrom([]int32{0, worthCompiling, worthCompiling}).Draw(t, "tries"))
			}
			pieces := rapid.SampledFrom(append([]string{"CERT", "\u212Aey", "s", "É", "b"}, words...))
			for range 5 {
				text := strings.Join(rapid.SliceOfN(pieces, 0, 5).Draw(t, "text"), "")
				b, want := &body{text: []byte(text)}, regexp.MustCompile(source).MatchString(text)
				if groups, matches := e.appendGroups(nil, b); e.Match(b) != want || matches != want || len(groups) != len(e.names) {
					t.Fatalf("%q on %q: Match is %t, and appendGroups %t with %q; want %t", source, text, e.Match(b), matches, groups, want)
				}
			}
		}
	})
	if split == 0 {
		t.Error("no expression was split")
	}
}

func TestALineWithoutTheNounIsTurnedDown(t *testing.T) {
	r := branchesOf(`(?i)failed to renew (?:\w+ )?(?:token|cert|cred)`)[0].required
	for line, want := range map[string]bool{"Failed to renew lease for MAPREDUCE": false, "FAILED to renew my to\u212Aen": true} {
		if (&body{text: []byte(line)}).holds(r) != want {
			t.Errorf("%q: want %t", line, want)
		}
	}
}
