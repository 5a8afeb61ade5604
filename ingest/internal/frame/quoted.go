package frame

import (
	"bytes"
	"encoding/json"

	"github.com/buger/jsonparser"
)

// quoted unwraps a line of CSV cells or JSON strings.
func (l *layer) quoted(f *Frame) bool {
	if !isQuoted(f.Text) {
		return false
	}
	var texts [][]byte
	for b := f.Text; len(b) > 0; {
		text, rest, ok := unquote(b)
		if !ok {
			return false
		}
		// Several quoted words are more likely a message than a log.
		if firstOfSeveral := len(texts) == 0 && len(rest) > 0; firstOfSeveral && !holdsEntry(b[1:]) && !beginsEntry(text) {
			return false
		}
		texts, b = append(texts, text), rest
	}
	for _, text := range texts {
		l.enter(f.inside(text))
	}
	return true
}

// escaped unwraps a record that was copied from inside a JSON string: it has an
// object, and a backslash before every quote.
func (l *layer) escaped(f *Frame) bool {
	b := f.Text
	i := bytes.IndexByte(b, '"')
	if i < 2 || !hasPrefix(b[i-2:], `{\"`) || bytes.Count(b, []byte(`"`)) != bytes.Count(b, []byte(`\"`)) {
		return false
	}
	l.enter(f.inside(unescape(b)))
	return true
}

// unquote reads the string that b starts with, whether its own quotes are
// doubled or escaped. It must be followed by another, or by nothing.
func unquote(b []byte) (text, rest []byte, ok bool) {
	for _, doubled := range [...]bool{false, true} {
		end := closingQuote(b, doubled)
		if end < 0 {
			continue
		}
		if rest = bytes.TrimLeft(b[end+1:], ", "); len(rest) > 0 && (rest[0] != '"' || b[end+1] == '"') {
			continue
		}
		if doubled {
			return bytes.ReplaceAll(b[1:end], []byte(`""`), []byte(`"`)), rest, true
		}
		return unescape(b[1:end]), rest, true
	}
	return nil, nil, false
}

// closingQuote returns where the string that b starts with ends, or -1.
func closingQuote(b []byte, doubled bool) int {
	for i := 1; i < len(b); i++ {
		switch {
		case doubled && hasPrefix(b[i:], `""`) || !doubled && b[i] == '\\':
			i++
		case b[i] == '"':
			return i
		}
	}
	return -1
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

// inString reports whether b ends within a quoted string.
func inString(b []byte) (in bool) {
	for i := 0; i < len(b); i++ {
		switch b[i] {
		case '\\':
			i++
		case '"':
			in = !in
		}
	}
	return in
}

func unescape(b []byte) []byte {
	if out, err := jsonparser.Unescape(b, nil); err == nil {
		return out
	}
	return b
}

// appendString appends text as a JSON string.
func appendString(out, text []byte) []byte {
	quoted, _ := json.Marshal(string(text)) // a string always has an encoding
	return append(out, quoted...)
}
