package synth

import (
	_ "embed"
	"strconv"
	"strings"
	"time"
)

// chatterText has one line for each kind of chatter. A $ and a letter stand for
// something that varies; see [writer.fill].
//
//go:embed chatter.txt
var chatterText string

var (
	chatter    = strings.Split(strings.TrimSpace(chatterText), "\n")
	apps       = strings.Fields("portal exporter accounting jupyter ci-runner billing gateway trainer ingest scheduler notebook")
	namespaces = strings.Fields("kube-system monitoring slurm ml-research default ingress-nginx flux-system genomics cert-manager")
)

// chatter writes n lines, spread over the time left before until.
func (w *writer) chatter(n int, until time.Time) {
	step := until.Sub(w.now) / time.Duration(n+1)
	for range n {
		w.now = w.now.Add(step)
		line := w.begin()
		text, rest, found := strings.Cut(chatter[w.noise.IntN(len(chatter))], "$")
		for found {
			line = w.fill(append(line, text...), rest[0])
			text, rest, found = strings.Cut(rest[1:], "$")
		}
		w.end(append(line, text...))
	}
}

func (w *writer) fill(b []byte, hole byte) []byte {
	switch hole {
	case 'R':
		return w.now.AppendFormat(b, time.RFC3339)
	case 'F':
		return w.now.AppendFormat(b, time.RFC3339Nano)
	case 'K':
		return w.now.AppendFormat(b, "0102 15:04:05.000000")
	case 'S':
		return w.now.AppendFormat(b, "2006-01-02T15:04:05.000")
	case 'A':
		return w.now.AppendFormat(b, "02/Jan/2006:15:04:05 -0700")
	case 'a':
		return append(b, apps[w.noise.IntN(len(apps))]...)
	case 's':
		return append(b, namespaces[w.noise.IntN(len(namespaces))]...)
	case 'p': // a pod
		return w.hex(append(w.hex(append(w.fill(b, 'a'), '-'), 9), '-'), 5)
	case 'u': // a UUID
		for _, n := range [...]int{8, 4, 4, 4} {
			b = append(w.hex(b, n), '-')
		}
		return w.hex(b, 12)
	case 'x':
		return w.hex(w.hex(b, 16), 16)
	case 'i': // an address
		return w.fill(append(w.fill(append(b, "10.244."...), 'n'), '.'), 'n')
	case 'n':
		return strconv.AppendInt(b, w.noise.Int64N(250), 10)
	case 'N':
		return strconv.AppendInt(b, 10000+w.noise.Int64N(50000), 10)
	}
	panic("chatter.txt has an unknown hole: $" + string(hole))
}

// hex appends n random digits, at most 16.
func (w *writer) hex(b []byte, n int) []byte {
	for bits := w.noise.Uint64(); n > 0; n, bits = n-1, bits>>4 {
		b = append(b, "0123456789abcdef"[bits&15])
	}
	return b
}
