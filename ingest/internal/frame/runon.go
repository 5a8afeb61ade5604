package frame

import (
	"bytes"
	"regexp"
	"slices"

	"tokenwatch/ingest/internal/parse"
)

// runOn parts wrapped records whose line ends were lost, and reports whether it
// found any. An envelope or a quoted entry shows its own end, and what follows
// it is the next one's prefix. The parser parts the records that have no wrapper.
func (l *layer) runOn(h *held) bool {
	from, to := nextWrapped(h.Text)
	if _, second := nextWrapped(h.Text[to:]); second == 0 {
		return false
	}
	b := h.Text
	for prefix := h.prefix; to > 0; from, to = nextWrapped(b) {
		var line prefixed
		if line.peel(slices.Concat(prefix, b[:to])); len(line.Text) == to-from {
			l.enter(h.inside(line.raw))
		} else { // prose, or cells, stand before it
			l.enter(h.inside(b[:from]))
			l.enter(h.inside(b[from:to]))
		}
		b, prefix = b[to:], nil
	}
	l.enter(h.inside(b))
	return true
}

// nextWrapped returns where b's first envelope or quoted entry lies, or zeros.
func nextWrapped(b []byte) (from, to int) {
	for ; from < len(b); from++ {
		rest, n := b[from:], 0
		switch {
		case hasPrefix(rest, `{"`):
			if n = new(parse.Nesting).Scan(rest); n == len(b) {
				return 0, 0 // there is nothing to part it from
			}
			if e := readEnvelope(rest[:n]); e.payload() != nil || e.source != nil {
				return from, from + n
			}
		case rest[0] == '"':
			inner := 1 + bytes.IndexByte(rest[1:], '"')
			doubled := inner > 1 && rest[inner-1] != '\\' && hasPrefix(rest[inner:], `""`)
			if n = closingQuote(rest, doubled) + 1; n == 0 {
				return 0, 0
			}
			if (from == 0 || b[from-1] != '=') && beginsQuoted(rest) {
				return from, from + n
			}
		}
		from += max(n-1, 0)
	}
	return 0, 0
}

// longLine is more than most single records take.
const longLine = 1 << 10

// nextRuntimeLine finds a container runtime's line that has been run on after another.
var nextRuntimeLine = regexp.MustCompile(` \d{4}-\d\d-\d\dT\d\d:\d\d:[\d.]+(?:Z|[+-][\d:]+) std(?:out|err) [PF] `)

// runtimeLines passes on a runtime's line, or each of several that are run together and hold parts.
func (l *layer) runtimeLines(h *held) {
	f, partial, stderr := h.Frame, h.partial, h.stderr
	for search := partial || len(f.Text) > longLine && bytes.Contains(f.Text, []byte(" P ")); search; {
		at := nextRuntimeLine.FindIndex(f.Text)
		if at == nil {
			break
		}
		l.piece(f.inside(f.Text[:at[0]]), partial, stderr)
		var next prefixed
		next.peel(f.Text[at[0]:])
		f.Text, f.Stamp, partial, stderr = f.Text[at[1]:], next.Stamp, next.partial, next.stderr
	}
	l.piece(f, partial, stderr)
}
