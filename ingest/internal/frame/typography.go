package frame

import (
	"bytes"
	"strings"
)

const curlyQuotes = "“”„"

var straightQuotes = strings.NewReplacer("“", `"`, "”", `"`, "„", `"`, "‘", "'", "’", "'")

// straighten undoes the curly quotes that mail and chat put in. An entry's first
// quote decides: after a straight one, curly ones are the message's own.
func (l *layer) straighten(next *prefixed) {
	if bytes.IndexByte(next.raw, curlyQuotes[0]) < 0 || !bytes.ContainsAny(next.raw, curlyQuotes) {
		return
	}
	straight := prefixed{Frame: next.Frame, curled: true}
	straight.peel([]byte(straightQuotes.Replace(string(next.raw))))
	curled := next.raw[bytes.IndexAny(next.raw, `"`+curlyQuotes)] != '"'
	// A line that starts no entry has its first quote in the held one, if that has any.
	if h := &l.held; h.active && !straight.starts && (h.curled || bytes.IndexByte(h.Text, '"') >= 0) {
		curled = h.curled
	}
	if curled {
		*next = straight
	}
}

// withoutTripleQuotes makes JSON of what Kibana's console shows, where a string
// that holds quotes stands unescaped between three of them.
func withoutTripleQuotes(b []byte) []byte {
	const triple = `"""`
	var out []byte
	for {
		before, rest, opens := bytes.Cut(b, []byte(": "+triple))
		end := bytes.Index(rest, []byte(triple))
		if !opens || end < 0 {
			break
		}
		for hasPrefix(rest[end+1:], triple) { // the text ends in a quote of its own
			end++
		}
		out = append(append(out, before...), ": "...)
		out = appendString(out, rest[:end])
		b = rest[end+len(triple):]
	}
	if out == nil {
		return b
	}
	return append(out, b...)
}
