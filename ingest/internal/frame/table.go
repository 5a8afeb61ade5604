package frame

import (
	"bytes"
	"encoding/csv"
	"slices"
	"strings"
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

// timeColumns are the names that a time goes by, the most exact first.
var timeColumns = []string{"tsns", "date", "timestamp", "@timestamp", "time"}

// readHeader recognises an export's header by a column of lines and one of times.
func readHeader(b []byte) (table, bool) {
	i := bytes.IndexAny(b[:min(len(b), 32)], ",;")
	if i < 0 || len(b) > 4096 {
		return table{}, false
	}
	if lower := bytes.ToLower(b); !slices.ContainsFunc(timeColumns, func(name string) bool { return bytes.Contains(lower, []byte(name)) }) {
		return table{}, false
	}
	t := table{comma: rune(b[i]), line: -1, time: -1}
	names, best := cells(b, t.comma), len(timeColumns)
	for column, name := range names {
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
	r.Comma, r.LazyQuotes = comma, true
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

// quoted unwraps a line that is one CSV cell or one JSON string.
func (l *layer) quoted(f *Frame) bool {
	if !isQuoted(f.Text) {
		return false
	}
	b := bytes.TrimRight(f.Text, ", ")
	b = b[1 : len(b)-1]
	quotes := bytes.Count(b, []byte(`"`))
	switch {
	case quotes > 0 && quotes == 2*bytes.Count(b, []byte(`""`)):
		b = bytes.ReplaceAll(b, []byte(`""`), []byte(`"`))
	case quotes == bytes.Count(b, []byte(`\"`)):
		b = unescape(b)
	default:
		return false
	}
	l.enter(f.inside(b))
	return true
}
