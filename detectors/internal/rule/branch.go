package rule

import (
	"regexp"
	"regexp/syntax"
	"slices"
	"sync"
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
