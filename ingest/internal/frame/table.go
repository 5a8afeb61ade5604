package frame

import (
	"bytes"
	"encoding/csv"
	"slices"
	"strings"

	"tokenwatch/internal/stamp"
)

// table is the layout that a CSV header announced.
type table struct {
	comma      rune
	columns    int
	line, time int
	labels     []label
}

type label struct {
	column int
	name   string
}

func (t *table) known() bool { return t.columns > 0 }

// tabbed reports whether line is a row whose cells are parted by tabs. Its first
// cells look like prefixes.
func (t *table) tabbed(line []byte) bool {
	return t.comma == '\t' && t.known() && (bytes.Count(line, []byte("\t")) >= t.columns-1 || bytes.Contains(line, []byte("\t\"")))
}

// timeColumns are the names that a time goes by, the most exact first.
var timeColumns = []string{"tsns", "date", "timestamp", "@timestamp", "time"}

// readHeader recognises an export's header by a column of lines and one of times.
func readHeader(b []byte) (table, bool) {
	i := bytes.IndexAny(b[:min(len(b), 32)], ",;\t")
	if i < 0 || len(b) > 4096 {
		return table{}, false
	}
	if lower := bytes.ToLower(b); !slices.ContainsFunc(timeColumns, func(name string) bool { return bytes.Contains(lower, []byte(name)) }) {
		return table{}, false
	}
	t := table{comma: rune(b[i]), line: -1, time: -1}
	names, best := cells(b, t.comma), len(timeColumns)
	for column, name := range names {
		name = strings.TrimSpace(name)
		switch lower := strings.ToLower(name); lower {
		case "line", "body", "message", "log":
			t.line = column
		case "tsns", "date", "timestamp", "@timestamp", "time":
			if rank := slices.Index(timeColumns, lower); rank < best {
				t.time, best = column, rank
			}
		case "cluster", "namespace", "pod", "container":
			t.labels = append(t.labels, label{column, name})
		}
	}
	t.columns = len(names)
	return t, t.line >= 0 && t.time >= 0
}

func cells(b []byte, comma rune) []string {
	r := csv.NewReader(bytes.NewReader(b))
	r.Comma, r.LazyQuotes, r.TrimLeadingSpace = comma, true, comma != '\t'
	record, err := r.Read()
	if err != nil {
		return nil
	}
	return record
}

// tableRow takes a CSV export's header or one of its rows.
func (l *layer) tableRow(f *Frame) bool {
	if t, ok := readHeader(f.Text); ok {
		l.table = t
		return true
	}
	t := &l.table
	if !t.known() {
		return false
	}
	row := cells(f.Text, t.comma)
	if len(row) != t.columns {
		return false
	}
	var stream []byte
	for _, label := range t.labels {
		stream = append(stream, label.name+`="`+row[label.column]+`" `...)
	}
	l.enter(Frame{Text: []byte(row[t.line]), Stamp: []byte(row[t.time]), Stream: either(stream, f.Stream), Line: f.Line})
	return true
}

// quoted unwraps a line of CSV cells or JSON strings.
func (l *layer) quoted(f *Frame) bool {
	if !isQuoted(f.Text) {
		return false
	}
	var texts [][]byte
	for b := f.Text; len(b) > 0; {
		text, rest, ok := unquote(b)
		// Several quoted words are more likely a message than a log.
		if !ok || len(texts) == 0 && len(rest) > 0 && !holdsEntry(b[1:]) && !beginsEntry(text) {
			return false
		}
		texts, b = append(texts, text), rest
	}
	for _, text := range texts {
		l.enter(f.inside(text))
	}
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

// looseRow unwraps a CSV row that has lost its header, as grep leaves it: a
// time, and further on a quoted cell that holds an entry.
func (l *layer) looseRow(f *Frame) bool {
	if !startsLooseRow(f.Text) {
		return false
	}
	row := cells(f.Text, ',')
	i := slices.IndexFunc(row, func(cell string) bool { return beginsEntry([]byte(cell)) })
	if i < 1 {
		return false
	}
	l.enter(Frame{Text: []byte(row[i]), Stamp: []byte(row[0]), Stream: f.Stream, Line: f.Line})
	return true
}

func startsLooseRow(b []byte) bool {
	n := new(stamp.Stamp).Parse(b)
	return n > 0 && hasPrefix(b[n:], ",") && bytes.Contains(b[n:], []byte(`,"`))
}

// stillEscaped reports whether b is a record that was copied from inside a JSON
// string: it has an object, and a backslash before every quote.
func stillEscaped(b []byte) bool {
	i := bytes.IndexByte(b, '"')
	return i >= 2 && hasPrefix(b[i-2:], `{\"`) && bytes.Count(b, []byte(`"`)) == bytes.Count(b, []byte(`\"`))
}
