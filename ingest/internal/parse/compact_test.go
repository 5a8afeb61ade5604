package parse

import (
	"bytes"
	"slices"
	"testing"

	"tokenwatch/model"
)

const compactLine = `{"level":"info","ts":1.77e+09,"msg":"Finished syncing Token","Token":{"name":"a}pi","namespace":"slurm"},"":"","ok":true,"result":{"Priority":null}}`

func TestALoggersLineTakesTheCompactReader(t *testing.T) {
	var p Parser
	if n := p.compactJSON([]byte(compactLine + compactLine)); n != len(compactLine) || len(p.Record.Fields) != 7 {
		t.Errorf("read %d bytes and %d fields, want %d and 7", n, len(p.Record.Fields), len(compactLine))
	}
}

func FuzzCompactJSONAgreesWithTheGeneralReader(f *testing.F) {
	for i := range len(compactLine) {
		f.Add([]byte(compactLine[:i+1]))
		f.Add([]byte(compactLine[:i] + compactLine[i+1:]))
		f.Add([]byte(compactLine[:i] + `\` + compactLine[i:]))
	}
	f.Fuzz(func(t *testing.T, b []byte) {
		if !hasPrefix(b, "{") {
			return
		}
		var fast, general Parser
		n := fast.compactJSON(b)
		if n == 0 {
			if len(fast.Record.Fields) > 0 {
				t.Fatalf("gave up, but left fields %q", fast.Record.Fields)
			}
			return
		}
		same := func(a, b model.Field) bool { return bytes.Equal(a.Key, b.Key) && bytes.Equal(a.Value, b.Value) }
		if want := general.anyJSON(b); n != want || general.Record.Cut || !slices.EqualFunc(fast.Record.Fields, general.Record.Fields, same) {
			t.Fatalf("read %d bytes as %q, want %d as %q", n, fast.Record.Fields, want, general.Record.Fields)
		}
	})
}

func BenchmarkNextJSON(b *testing.B) {
	var p Parser
	line := []byte(compactLine)
	b.SetBytes(int64(len(line)))
	for b.Loop() {
		p.Next(line)
	}
}
