package frame

import (
	"bytes"
	"regexp"
	"slices"

	"tokenwatch/ingest/internal/parse"
)

// runOn parts enclosed records whose line ends were lost, and reports whether it
// found any. An envelope or a quoted entry shows its own end, and what follows
// it is the next one's prefix. The parser parts the records that have no wrapper.
func (l *layer) runOn(h *held) bool {
	from, to := nextEnclosed(h.Text)
	if to == 0 {
		return false
	}
	if _, second := nextEnclosed(h.Text[to:]); second == 0 {
		return false
	}
	b := h.Text
	for prefix := h.prefix; to > 0; from, to = nextEnclosed(b) {
		var line prefixed
		line.peel(slices.Concat(prefix, b[:to]))
		if len(line.Text) == to-from {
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

// nextEnclosed returns where b's first envelope or quoted entry lies, or zeros.
func nextEnclosed(b []byte) (from, to int) {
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
			if isValue := from > 0 && b[from-1] == '='; !isValue && beginsQuoted(rest) {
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
	mayHoldParts := partial || len(f.Text) > longLine && bytes.Contains(f.Text, []byte(" P "))
	for mayHoldParts {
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
