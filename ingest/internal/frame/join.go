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

// maxLoose bounds an entry that is joined on guesswork.
const maxLoose = 1 << 20

// held is the entry that the next line may continue.
type held struct {
	Frame
	active bool
	owned  bool // Text is our own copy
	shape  shape
	format model.Format
	prefix []byte
	table  *table // of a row
	// width is the length of its first line, and last that of its latest.
	width, last                  int
	starts, cri, partial, stderr bool
	// rejoined means that a terminal had wrapped it, perhaps within a prefix.
	rejoined bool
	lines    int

	nest    parse.Nesting
	scanned int
}

func (h *held) begin(first *prefixed, table *table) {
	h.Text, h.Stamp, h.Stream, h.Line = first.Text, first.Stamp, first.Stream, first.Line
	h.active, h.owned, h.shape, h.format = true, false, single, first.format
	h.prefix, h.width, h.last = first.raw[:len(first.raw)-len(first.Text)], first.width, first.width
	h.starts, h.cri, h.partial, h.stderr = first.starts, first.cri, first.partial, first.stderr
	h.nest, h.scanned, h.rejoined, h.lines = parse.Nesting{}, 0, false, 1
	if table.tabbed(first.raw) {
		margin := marginOf(h.prefix)
		h.Text, h.prefix, h.format, h.cri = first.raw[margin:], h.prefix[:margin], "", false
	}
	if h.format != "" || h.cri {
		return
	}
	switch text := bytes.TrimRight(h.Text, " "); {
	case string(text) == "{" || string(text) == "[{":
		h.Text, h.shape, h.format = text[len(text)-1:], pretty, model.FormatJSON
	case startsManifest(text):
		h.shape = manifest
	case table.known():
		h.shape, h.table = row, table
	case hasPrefix(text, `"`) || hasPrefix(text, `[{"`):
		h.starts = true
	}
}

// continues appends next to the entry, if it belongs to it.
func (h *held) continues(next *prefixed, widest int) bool {
	if h.shape == single && next.starts && !h.wrappedAtHead(next, widest) || len(h.Text)+len(next.raw) > MaxSize {
		return false
	}
	if h.Stream != nil && next.Stream != nil && !bytes.Equal(h.Stream, next.Stream) && !h.wrappedAtHead(next, widest) &&
		(!h.fills(next, widest) || h.repeatsStart(next) || h.namesAnother(next)) {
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
		if len(h.Text) > maxLoose {
			return false
		}
		wrapped := h.wrappedRow(next, widest)
		if h.last = next.width; wrapped {
			h.rejoined = true
			return h.append("", h.tail(next))
		}
		return bytes.Count(h.Text, []byte(`"`))%2 == 1 && h.append("\n", body)
	case stack:
		return !next.starts && len(next.Text) > 0 && len(h.Text) < maxLoose && h.append("\n", body)
	}
	return h.continuesLoosely(next, body, widest)
}

func (h *held) continuesLoosely(next *prefixed, body []byte, widest int) bool {
	if len(h.Text) > maxLoose || startsManifest(next.Text) || string(next.Text) == "{" {
		return false
	}
	wrapped := h.starts && h.fills(next, widest)
	if h.last = next.width; wrapped {
		body = h.tail(next)
		wrapped = len(body) > 0
	}
	switch {
	case h.holdsJSON():
		return h.open() && !looksLikePrompt(next.Text) && h.append("", body)
	case hasPrefix(body, "goroutine ") && (h.starts || isCrash(h.Text)):
		h.shape = stack
		return h.append("\n", body)
	case isCrash(h.Text) && (len(body) == 0 || isBlank(body[0]) || hasPrefix(body, "[signal ")):
		return h.append("\n", body)
	case h.format == model.FormatKlog && hasPrefix(body, "Trace["):
		return h.append("\n", body)
	case wrapped && !standsAlone(body) && (h.rejoined || !siblings(h.Text, body)) && (!indentedDetail(body) || h.headless() || inString(h.Text)):
		h.rejoined = true
		return h.append("", body)
	case (h.format == model.FormatConsole || h.format == model.FormatKlog) && len(body) > 0 && isBlank(body[0]):
		return h.append("\n", body)
	}
	return false
}

// headless reports whether the entry has not got past its head, whose padding is no indentation.
func (h *held) headless() bool {
	return h.format == "" || h.format == model.FormatKlog && !bytes.Contains(h.Text, []byte("] "))
}

// open reports whether the entry's JSON still lacks its end. Of several records
// on one line, the last decides.
func (h *held) open() bool {
	for h.scanned < len(h.Text) {
		if !h.nest.Open() {
			i := bytes.IndexByte(h.Text[h.scanned:], '{')
			if h.scanned == 0 && h.Text[0] == '[' {
				i = 0
			}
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
	h.Text, h.lines = append(append(h.Text, separator...), text...), h.lines+1
	return true
}

// standsAlone knows the lines that have no head, yet are not the tail of another.
func standsAlone(b []byte) bool {
	return isCrash(b) || looksLikePrompt(b) || hasPrefix(b, "slurmctld: ") || hasPrefix(b, "slurmrestd: ")
}

// siblings reports whether two lines begin alike, or are each one quoted string.
// They may be of one length by no terminal's doing.
func siblings(a, b []byte) bool {
	const alike = 12
	return len(a) >= alike && bytes.HasPrefix(b, a[:alike]) || isString(a) && isString(b)
}

// isString reports whether b is one whole JSON string or CSV cell.
func isString(b []byte) bool {
	if !isQuoted(b) {
		return false
	}
	end := len(bytes.TrimRight(b, ", ")) - 1
	return closingQuote(b, false) == end || closingQuote(b, true) == end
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
