package frame

import (
	"bytes"
	"slices"
)

// maxPartials bounds how many writers may be in mid-line at once.
const maxPartials = 64

// part is the beginning of a line that a container runtime has split.
type part struct {
	Frame
	stderr bool
}

// piece takes a whole line or a part of one. Parts wait for the rest of their
// own stream, as those of several writers interleave.
func (l *layer) piece(f Frame, partial, stderr bool) {
	if !partial && len(l.partials) == 0 {
		l.enter(f)
		return
	}
	i := slices.IndexFunc(l.partials, func(p part) bool { return p.stderr == stderr && bytes.Equal(p.Stream, f.Stream) })
	switch {
	case i < 0 && !partial:
		l.enter(f)
	case i < 0:
		if len(l.partials) >= maxPartials {
			l.flushPartials()
		}
		f.detach()
		l.partials = append(l.partials, part{f, stderr})
	default:
		whole := &l.partials[i]
		if len(whole.Text) <= MaxSize {
			whole.Text = append(whole.Text, f.Text...)
		}
		if partial {
			return
		}
		l.finish(whole)
		l.partials = slices.Delete(l.partials, i, i+1)
	}
}

func (l *layer) flushPartials() {
	for i := range l.partials {
		l.finish(&l.partials[i])
	}
	l.partials = nil
}

func (l *layer) finish(p *part) {
	if len(p.Text) > MaxSize {
		l.framer.skip(p.Line, TooLong)
		return
	}
	l.enter(p.Frame)
}
