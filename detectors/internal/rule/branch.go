package rule

import (
	"regexp"
	"regexp/syntax"
	"slices"
	"sync"
	"sync/atomic"
)

// branch is one of the ways in which an expression can match.
type branch struct {
	required required
	// compile is nil if the branch is the whole expression.
	compile func() (*regexp.Regexp, error)
	tries   atomic.Int32
}

// worthCompiling is about how many runs of a long expression take as long as printing and compiling one branch.
const worthCompiling = 32

// compiled returns the branch's own expression, or nil while the whole one has to serve.
func (b *branch) compiled() *regexp.Regexp {
	if b.compile == nil || b.tries.Load() < worthCompiling && b.tries.Add(1) < worthCompiling {
		return nil
	}
	re, _ := b.compile() // printed, a part may pass a limit that the source kept to
	return re
}

// branchesOf splits an expression at its widest choice. Go's matcher follows all of a
// long one's choices at once, though a line has the words for few of them.
func branchesOf(source string) (branches []*branch) {
	const long = 256
	re, err := syntax.Parse(source, syntax.Perl)
	if err != nil {
		return []*branch{{}}
	}
	if len(source) < long {
		return []*branch{{required: requiredAfter("", re)}}
	}
	for _, choice := range choices(re) {
		compile := sync.OnceValues(func() (*regexp.Regexp, error) { return regexp.Compile(choice.String()) })
		branches = append(branches, &branch{required: requiredAfter("", choice), compile: compile})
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
