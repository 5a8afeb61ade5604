package frame

import (
	"bytes"

	"tokenwatch/ingest/internal/parse"
	"tokenwatch/model"
)

// shape says how an entry goes on over further lines.
type shape uint8

const (
	single   shape = iota // it may be wrapped, or have indented lines after it
	pretty                // JSON, one key a line
	manifest              // a Kubernetes object in YAML
	stack                 // it has reached a goroutine dump
	row                   // a CSV row, whose cells may hold line ends
)

const (
	// minWrap is the narrowest terminal taken to have wrapped a line.
	minWrap = 40
	// maxLoose bounds an entry that is joined on guesswork.
	maxLoose = 1 << 20
)

// held is the entry that the next line may continue.
type held struct {
	Frame
	active bool
	owned  bool // Text is our own copy
	shape  shape
	format model.Format
	prefix []byte
	// width is the length of its first line, and last that of its latest.
	width, last                  int
	starts, cri, partial, stderr bool

	nest    parse.Nesting
	scanned int
}

func (h *held) begin(first *prefixed, inTable bool) {
	h.Frame, h.active, h.owned, h.shape, h.format = first.Frame, true, false, single, first.format
	h.prefix, h.width, h.last = first.raw[:len(first.raw)-len(first.Text)], len(first.raw), len(first.raw)
	h.starts, h.cri, h.partial, h.stderr = first.starts, first.cri, first.partial, first.stderr
	h.nest, h.scanned = parse.Nesting{}, 0
	if h.format != "" || h.cri {
		return
	}
	switch text := bytes.TrimRight(h.Text, " "); {
	case string(text) == "{" || string(text) == "[{":
		h.Text, h.shape, h.format = text[len(text)-1:], pretty, model.FormatJSON
	case startsManifest(text):
		h.shape = manifest
	case inTable:
		h.shape = row
	case hasPrefix(text, `"`) || hasPrefix(text, `[{"`):
		h.starts = true
	}
}

// continues appends next to the entry, if it belongs to it.
func (h *held) continues(next *prefixed, widest int) bool {
	if h.shape == single && next.starts && !h.wrappedAtHead(next) || len(h.Text)+len(next.raw) > MaxSize {
		return false
	}
	if h.Stream != nil && next.Stream != nil && !bytes.Equal(h.Stream, next.Stream) {
		return false // another writer's line
	}
	body := next.body
	if rest, same := bytes.CutPrefix(next.raw, h.prefix); same {
		body = rest
	}
	switch h.shape {
	case pretty:
		// Only a record of another kind, at the margin, shows that the end is missing.
		return (next.format == "" || len(body) > 0 && isBlank(body[0])) && h.append("", trimLeft(body))
	case manifest:
		return continuesManifest(h.Text, body) && h.append("\n", body)
	case row:
		return bytes.Count(h.Text, []byte(`"`))%2 == 1 && len(h.Text) < maxLoose && h.append("\n", body)
	case stack:
		return !next.starts && len(next.Text) > 0 && len(h.Text) < maxLoose && h.append("\n", body)
	}
	return h.continuesLoosely(next, body, widest)
}

func (h *held) continuesLoosely(next *prefixed, body []byte, widest int) bool {
	if len(h.Text) > maxLoose || startsManifest(next.Text) || string(next.Text) == "{" {
		return false
	}
	wrapped := h.starts && h.last == h.width && h.width >= max(widest, minWrap) && len(next.raw) <= h.width && len(body) > 0
	h.last = len(next.raw)
	switch {
	case h.format == model.FormatJSON:
		return h.open() && !looksLikePrompt(next.Text) && h.append("", body)
	case hasPrefix(body, "goroutine ") && (h.starts || isCrash(h.Text)):
		h.shape = stack
		return h.append("\n", body)
	case isCrash(h.Text) && (len(body) == 0 || isBlank(body[0]) || hasPrefix(body, "[signal ")):
		return h.append("\n", body)
	case h.format == model.FormatKlog && hasPrefix(body, "Trace["):
		return h.append("\n", body)
	case wrapped && !standsAlone(body) && !siblings(h.Text, body) && !indentedDetail(body):
		return h.append("", body)
	case (h.format == model.FormatConsole || h.format == model.FormatKlog) && len(body) > 0 && isBlank(body[0]):
		return h.append("\n", body)
	}
	return false
}

// wrappedAtHead sees through a wrap that fell just before something like a
// head: a nested object, or a quoted time.
func (h *held) wrappedAtHead(next *prefixed) bool {
	if h.last != h.width || len(next.raw) > h.width || next.cri || len(h.Text) < 8 || h.Text[len(h.Text)-1] == '}' {
		return false
	}
	if next.format == model.FormatJSON && !bytes.HasPrefix(next.Text, h.Text[:8]) {
		last := bytes.TrimRight(h.Text, " ")
		return bytes.HasSuffix(last, []byte(`":`)) || bytes.HasSuffix(last, []byte("=")) || h.format == model.FormatConsole && isBlank(h.Text[len(h.Text)-1])
	}
	return false
}

// open reports whether the entry's JSON still lacks its end. Of several records
// on one line, the last decides.
func (h *held) open() bool {
	for h.scanned < len(h.Text) {
		if !h.nest.Open() {
			i := bytes.IndexByte(h.Text[h.scanned:], '{')
			if i < 0 {
				break
			}
			h.scanned += i
		}
		h.scanned += h.nest.Scan(h.Text[h.scanned:])
	}
	return h.nest.Open() && h.nest.Deepest <= maxNesting
}

func (h *held) complete() bool { return h.shape == pretty && !h.open() }

func (h *held) append(separator string, text []byte) bool {
	if !h.owned {
		h.Text, h.owned = bytes.Clone(h.Text), true
	}
	h.Text = append(append(h.Text, separator...), text...)
	return true
}

// standsAlone knows the lines that have no head, yet are not the tail of another.
func standsAlone(b []byte) bool {
	return isCrash(b) || looksLikePrompt(b) || hasPrefix(b, "slurmctld: ") || hasPrefix(b, "slurmrestd: ") ||
		hasPrefix(b, `"`) && bytes.HasSuffix(b, []byte(`"`)) && parse.Head(b[1:]) != "" || hasPrefix(b, `"{`)
}

// siblings reports whether two lines begin alike, or are each one quoted string.
// They may be of one length by no terminal's doing.
func siblings(a, b []byte) bool {
	const alike = 12
	return len(a) >= alike && bytes.HasPrefix(b, a[:alike]) || isQuoted(a) && isQuoted(b)
}

func isQuoted(b []byte) bool {
	b = bytes.TrimRight(b, ", ")
	return len(b) >= 2 && b[0] == '"' && b[len(b)-1] == '"'
}

func indentedDetail(b []byte) bool { return hasPrefix(b, "  ") || hasPrefix(b, "\t/") }

func looksLikePrompt(b []byte) bool {
	word, _, _ := bytes.Cut(b, []byte(" "))
	return string(word) == "$" || bytes.ContainsRune(word, '@') && (bytes.HasSuffix(word, []byte("$")) || bytes.HasSuffix(word, []byte("#")))
}
