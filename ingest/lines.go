package ingest

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"unicode/utf8"

	"tokenwatch/ingest/internal/frame"
	"tokenwatch/ingest/internal/parse"
)

// chunkSize fits a processor's cache, so a chunk is read, framed and searched
// without leaving it.
const chunkSize = 256 << 10

// minTextLine is longer than the readable lines that random bytes hold by chance.
const minTextLine = 24

// lineReader cuts a stream into chunks of whole lines, and frames them.
type lineReader struct {
	in     io.Reader
	framer frame.Framer
	damage damage
	// carry is the unfinished last line of the chunk before.
	carry []byte
	// lines counts the line ends passed.
	lines int
	// skipping means that the rest of an over-long line is being dropped.
	skipping bool
	// returns means that lines end in a bare carriage return.
	returns bool
	size    int64
	// longest is the length of the longest readable line, up to about minTextLine.
	longest int
	err     error
}

// next frames the next chunk. It returns buf, which the frames point into.
func (r *lineReader) next(buf []byte, frames []frame.Frame) ([]byte, []frame.Frame) {
	r.framer.Frames = frames[:0]
	buf, end := r.fill(append(buf[:0], r.carry...))
	r.carry = append(r.carry[:0], buf[end:]...)
	r.split(buf[:end])
	if r.err != nil {
		r.framer.Flush()
	}
	r.framer.Detach()
	return buf, r.framer.Frames
}

// fill reads until buf holds something to frame, and returns how much that is.
func (r *lineReader) fill(buf []byte) (_ []byte, end int) {
	for {
		from := len(buf)
		buf = r.read(buf)
		if r.skipping {
			i := bytes.IndexByte(buf, '\n')
			if r.skipping = i < 0; r.skipping {
				i = len(buf)
			}
			buf, from = buf[:copy(buf, buf[i:])], 0
		}
		if (r.lines == 0 || r.returns) && bytes.IndexByte(buf[from:], '\n') < 0 {
			r.endLinesAtReturns(buf[from:])
		}
		if r.err != nil {
			return buf, len(buf)
		}
		if i := bytes.LastIndexByte(buf[from:], '\n'); i >= 0 {
			return buf, from + i + 1
		}
		if len(buf) <= frame.MaxSize {
			continue
		}
		// A line of records run together can be read a part at a time.
		tail := len(buf) - chunkSize
		if head := tail + parse.NextHead(buf[tail:]); head < len(buf) {
			return buf, head
		}
		if i := bytes.LastIndexByte(buf, 0); i >= 0 {
			return buf, i + 1
		}
		r.damage.add(r.lines+1, frame.TooLong)
		buf, r.skipping = buf[:0], true
	}
}

func (r *lineReader) read(buf []byte) []byte {
	buf = slices.Grow(buf, chunkSize)
	for want := len(buf) + chunkSize; len(buf) < want && r.err == nil; {
		var n int
		n, r.err = r.in.Read(buf[len(buf):want])
		buf, r.size = buf[:len(buf)+n], r.size+int64(n)
	}
	return buf
}

// endLinesAtReturns serves a file whose lines end in a bare carriage return.
func (r *lineReader) endLinesAtReturns(b []byte) {
	for i := bytes.IndexByte(b, '\r'); i >= 0; i = bytes.IndexByte(b, '\r') {
		b[i], b, r.returns = '\n', b[i:], true
	}
}

func (r *lineReader) split(chunk []byte) {
	sound := bytes.IndexByte(chunk, 0) < 0 && utf8.Valid(chunk)
	for len(chunk) > 0 {
		number, line := r.lines+1, chunk
		if i := bytes.IndexByte(chunk, '\n'); i >= 0 {
			line, chunk = chunk[:i], chunk[i+1:]
			r.lines++
		} else if chunk = nil; r.err != nil {
			r.lines++
			if !errors.Is(r.err, io.EOF) {
				return // half a line could be misread
			}
		}
		if !sound && (bytes.IndexByte(line, 0) >= 0 || !utf8.Valid(line)) {
			r.salvage(line, number)
			continue
		}
		if r.longest < minTextLine && readable(line) {
			r.longest = max(r.longest, len(line))
		}
		r.framer.Line(line, number)
	}
}

// salvage reads what it can of a damaged line: dropping a good record for one
// bad byte could make a healthy refresh look lost.
func (r *lineReader) salvage(line []byte, number int) {
	if bytes.IndexByte(line, 0) >= 0 {
		r.damage.add(number, "NUL bytes")
	}
	if !utf8.Valid(line) {
		r.damage.add(number, "bytes that are invalid UTF-8")
	}
	for part := range bytes.FieldsFuncSeq(line, func(c rune) bool { return c == 0 }) {
		r.framer.Line(bytes.ToValidUTF8(part, []byte("\uFFFD")), number)
	}
}

func readable(line []byte) bool {
	line = bytes.TrimSpace(bytes.TrimPrefix(line, []byte("\uFEFF")))
	return len(line) > 0 && !bytes.ContainsFunc(line, func(c rune) bool { return c < ' ' && c != '\t' && c != '\r' && c != 0x1b })
}
