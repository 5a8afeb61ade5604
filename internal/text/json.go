package text

import (
	"bytes"
	"fmt"
	"io"
	"unicode/utf8"
)

// PrintableJSON returns a writer that escapes what JSON allows raw but could
// steer a terminal: DEL, C1 and bidirectional controls. The values stay the
// same. Each Write must hold whole characters, as those of an encoder do.
func PrintableJSON(w io.Writer) io.Writer { return jsonWriter{w} }

type jsonWriter struct{ out io.Writer }

func (w jsonWriter) Write(p []byte) (int, error) {
	var escaped []byte
	rest := p
	for {
		// The encoder has escaped lower characters in strings, and they are layout elsewhere.
		i := bytes.IndexFunc(rest, func(r rune) bool { return r > '~' && steers(r) })
		if i < 0 {
			break
		}
		r, size := utf8.DecodeRune(rest[i:])
		escaped, rest = fmt.Appendf(append(escaped, rest[:i]...), `\u%04x`, r), rest[i+size:]
	}
	if escaped != nil {
		rest = append(escaped, rest...)
	}
	if _, err := w.out.Write(rest); err != nil {
		return 0, err
	}
	return len(p), nil
}
