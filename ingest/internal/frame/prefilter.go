package frame

import (
	"bytes"
	"slices"
	"unicode/utf8"

	"tokenwatch/ingest/internal/jsonscan"
)

// Where lines are all wanted or of unknown form, the prefilter only costs. After maxMisses
// such lines, it leaves the next skipAhead bytes to the framer.
const (
	maxMisses = 24
	skipAhead = 64 << 10
)

// Skippable is a run of lines that is not worth framing. Its first line and the
// line after it both open an entry, so no entry crosses either end.
type Skippable struct {
	// From and To are offsets into the text.
	From, To int
	Lines    int
	// widest stands in for what framing would have learnt of the lines' widths.
	widest int
}

// Prefilter has the buffers of one goroutine.
type Prefilter struct {
	whole, cut []Skippable
	// latest has, for each line that it picks, the stretch up to that line.
	latest Latest[Skippable]
	// head is where the start of an escaped line is unescaped.
	head [escapedHead]byte
	// prefix is syslog's on the latest line, which the next mostly shares, and writer the part that names a program.
	prefix, writer []byte
}

// Find returns the stretches of text in which every line opens in a familiar
// way and holds nothing wanted; find gives a place in the first line that does,
// or -1. It needs no framer, so chunks can be searched side by side.
//
// Any other line may be the rest of an entry, and hold the rest of a wanted
// word. So a stretch ends before the last entry that opens ahead of such a line.
// It also ends before a line that [Latest] picks.
func (f *Prefilter) Find(text []byte, find func(text []byte) int) []Skippable {
	f.latest.Reset()
	f.prefix = nil
	f.whole, f.cut = f.unwanted(f.whole[:0], text, find), f.cut[:0]
	picked := f.latest.Picked
	slices.SortFunc(picked, func(a, b Skippable) int { return a.To - b.To })
	keep := func(s Skippable) {
		if s.Lines > 1 {
			f.cut = append(f.cut, s)
		}
	}
	for _, s := range f.whole {
		passed := 0
		for ; len(picked) > 0 && picked[0].To < s.To; picked = picked[1:] {
			if before := picked[0]; before.To > s.From {
				keep(Skippable{s.From, before.To, before.Lines - passed, before.widest})
				s.From, passed = before.To, before.Lines
			}
		}
		s.Lines -= passed
		keep(s)
	}
	return f.cut
}

func (f *Prefilter) unwanted(stretches []Skippable, text []byte, find func(text []byte) int) []Skippable {
	coloured := bytes.IndexByte(text, 0x1b) >= 0
	var s Skippable
	lines, widest := -1, 0 // lines is negative outside a stretch
	misses, wanted, afterShort := 0, -1, false
	for at := 0; ; {
		n := bytes.IndexByte(text[at:], '\n')
		line := text[at : at+max(n, 0)]
		kind, stream, own := startOf(line), []byte(nil), line
		if kind == unknownStart {
			stream, own, kind = f.startWithin(line)
		}
		short := kind == timedMessage && n < widest
		if kind == timedMessage {
			if kind = orUnknown(entryHead, short && afterShort); !short {
				widest = max(widest, utf8.RuneCount(clean(line)))
			}
		}
		afterShort = short
		if kind != unknownStart && wanted < at {
			if wanted = at + find(text[at:]); wanted < at {
				wanted = len(text)
			}
		}
		if kind != unknownStart && (wanted < at+n || mayBeTooDeep(line) || coloured && bytes.IndexByte(line, 0x1b) >= 0) {
			kind = unknownStart
		}
		switch {
		case kind == unknownStart:
			if s.Lines > 1 {
				stretches, misses = append(stretches, s), 0
			}
			s.Lines, lines = 0, -1
			if misses++; misses > maxMisses && n >= 0 {
				at, misses, afterShort = min(at+n+skipAhead, len(text)), 0, false
				n = bytes.IndexByte(text[at:], '\n')
			}
		case kind == entryHead:
			if lines < 0 {
				s.From, lines = at, 0
			}
			s.To, s.Lines, s.widest = at, lines, widest
			f.latest.Add(stream, own, s)
			lines++
			if n > widest {
				widest = max(widest, utf8.RuneCount(clean(line)))
			}
		case lines >= 0:
			lines++
		}
		if n < 0 {
			return stretches
		}
		at += n + 1
	}
}

// mayBeTooDeep keeps the lines that framing might have to note as skipped.
func mayBeTooDeep(b []byte) bool {
	return len(b) >= 4*maxNesting && bytes.Count(b, []byte("{"))+bytes.Count(b, []byte("[")) > maxNesting
}

// TrySkip reports whether the rest of s may be left out, now that the framer has
// taken its line of the given number. That is so unless the lines before have
// left something open, such as a table or half of a container's line.
func (f *Framer) TrySkip(s *Skippable, number int) bool {
	outer := f.layer(0)
	if h := &outer.held; !h.active || h.Line != number || !h.starts {
		return false
	}
	if _, inner := enveloped(outer.held.Text); outer.held.cri || inner != nil {
		outer.flush() // so that the layer within has the line too
	}
	for _, l := range f.layers {
		holdsMore := l.held.active && (l.held.Line != number || l.held.shape != single)
		if holdsMore || len(l.partials) > 0 || l.table.known() || l.caption.Line > 0 {
			return false
		}
	}
	f.Flush()
	outer.widest = max(outer.widest, s.widest)
	return true
}

// escapedHead is enough of an escaped line for [startOf].
const escapedHead = 96

// startWithin is [startOf] for the line that syslog or a JSON envelope holds. It returns that line, perhaps still escaped, and its writer.
func (f *Prefilter) startWithin(line []byte) (stream, inner []byte, kind lineStart) {
	if stream, inner = enveloped(line); inner == nil {
		return f.startAfterTime(line)
	}
	if jsonscan.HidesText(inner) {
		return nil, nil, unknownStart
	}
	// Of the heads that it knows, only JSON's and the console's have anything to escape.
	if kind = startOf(inner); kind == unknownStart {
		head := bytes.TrimRight(inner[:min(len(inner), escapedHead)], `\`) // half an escape would leave all of it escaped
		kind = startOf(jsonscan.Unescape(head, f.head[:]))
	}
	return stream, inner, kind
}

// startAfterTime is [Prefilter.startWithin] for a line that opens with a time of any form, and perhaps syslog's host and program.
func (f *Prefilter) startAfterTime(line []byte) (stream, inner []byte, kind lineStart) {
	if len(f.prefix) == 0 || !bytes.HasPrefix(line, f.prefix) {
		n := stampPrefix(line)
		if f.prefix = nil; n == 0 || n == len(line) {
			return nil, nil, unknownStart
		}
		skip, writer := names(line[n:], true)
		if !hasPrefix(line[n+skip:], " ") || !bytes.HasSuffix(writer, []byte(":")) {
			return nil, line, orUnknown(timedMessage, isMessage(line[n:]))
		}
		f.prefix, f.writer = line[:n+skip+1], writer
	}
	inner = line[len(f.prefix):]
	if kind = startOf(inner); kind == unknownStart && isMessage(inner) {
		return f.writer, line, timedMessage
	}
	return f.writer, inner, kind
}

// isMessage reports whether the text after a time is a whole entry. Whatever further
// prefixes it has, it is no JSON, YAML or time, and no container runtime's.
func isMessage(b []byte) bool {
	b = trimLeft(b)
	end := bytes.TrimRight(b, " \r")
	if len(end) == 0 || b[0] == '{' || b[0] == '"' || hasPrefix(b, "std") || decoration(b) > 0 || stampPrefix(b) > 0 {
		return false
	}
	last, key := end[len(end)-1], end[:len(end)-lastWordLength(end)]
	return last != '{' && last != '}' && last < utf8.RuneSelf && !bytes.HasSuffix(key, []byte("apiVersion: ")) && !bytes.HasSuffix(key, []byte("kind: "))
}

// enveloped returns the escaped text and the labels of a whole line in Docker's or logcli's JSON, or nil.
func enveloped(b []byte) (labels, text []byte) {
	if rest, ok := bytes.CutPrefix(b, []byte(`{"log":"`)); ok && len(b) < dockerChunk {
		// Only the time follows, so no collector has added a pod's name.
		tail := max(0, len(rest)-len(`\n","stream":"stderr","time":"2006-01-02T15:04:05.999999999+07:00"}`))
		if i := bytes.Index(rest[tail:], []byte(`\n","stream":"std`)); i >= 0 {
			return nil, rest[:tail+i]
		}
	} else if rest, ok := bytes.CutPrefix(b, []byte(`{"labels":{`)); ok {
		labels, text, _ = bytes.Cut(rest, []byte(`},"line":"`))
		if i := bytes.LastIndexByte(text, ','); i > 0 && hasPrefix(text[i-1:], `","timestamp":"`) {
			return labels, text[:i-1]
		}
	}
	return nil, nil
}

// lineStart is what the first bytes of a line show.
type lineStart uint8

const (
	unknownStart lineStart = iota
	// entryHead is a logger's own line, which has a time.
	entryHead
	// timedMessage is a time, and text of no known format. It may be a row of a wrapped line,
	// unless it and its like before it are both short of the widest.
	timedMessage
	// untimedStart has no time at its head, but starts as the rest of no word does:
	// with a client's address, or a level in brackets.
	untimedStart
)

// startOf looks past the prefixes that kubectl and container runtimes add.
func startOf(b []byte) lineStart {
	for len(b) >= len("2006-01-02T15:04:05") {
		switch b[0] {
		case '{':
			return orUnknown(entryHead, isLoggerJSON(b) || hasPrefix(b, `{"time":"`) && bytes.Contains(b[:min(len(b), 56)], []byte(`","level":`)))
		case 'I', 'W', 'E', 'F':
			return orUnknown(entryHead, b[5] == ' ' && b[8] == ':' && b[11] == ':' && digits(b[1:5]) == 4)
		case 't', 'l':
			return orUnknown(entryHead, hasPrefix(b, "time=") || hasPrefix(b, "level=") || hasPrefix(b, "ts="))
		case '[':
			if isDate(b[1:]) {
				return entryHead
			}
			if !hasPrefix(b, "[pod/") {
				return orUnknown(untimedStart, isLevel(b[1:]))
			}
			_, b, _ = bytes.Cut(b, []byte("] "))
		default:
			if !isDate(b) {
				return orUnknown(untimedStart, isAddress(b))
			}
			n := len("2006-01-02T15:04:05")
			for n < len(b) && b[n] > ' ' {
				n++
			}
			b = b[min(n+1, len(b)):]
			if isLevel(b) {
				return entryHead
			}
			if hasPrefix(b, "stdout F ") || hasPrefix(b, "stderr F ") {
				b = b[len("stdout F "):]
			}
		}
	}
	return unknownStart
}

// orUnknown returns kind if the line is of it.
func orUnknown(kind lineStart, is bool) lineStart {
	if is {
		return kind
	}
	return unknownStart
}

func isDate(b []byte) bool {
	return len(b) > 16 && b[0] == '2' && b[4] == '-' && b[7] == '-' && b[13] == ':' && b[16] == ':'
}

func isLevel(b []byte) bool {
	for _, level := range [...]string{"INFO", "DEBUG", "WARN", "ERROR"} {
		if n := len(level); len(b) > n+1 && b[0] == level[0] && string(b[:n]) == level {
			return isBlank(b[n]) || b[n] == ']' && isBlank(b[n+1])
		}
	}
	return false
}

// isAddress knows the "10.0.0.1 - " of the common log format.
func isAddress(b []byte) bool {
	n := 0
	for n < len(b) && (b[n]-'0' < 10 || b[n] == '.') {
		n++
	}
	return n >= len("1.1.1.1") && hasPrefix(b[n:], " - ")
}
