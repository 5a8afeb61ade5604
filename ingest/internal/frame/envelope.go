package frame

import (
	"bytes"
	"slices"

	"github.com/buger/jsonparser"

	"tokenwatch/ingest/internal/parse"
	"tokenwatch/model"
)

// dockerChunk is the size at which Docker splits a long line.
const dockerChunk = 16 << 10

// unwrap passes on the contents of h if it is an envelope, and reports whether it was.
func (l *layer) unwrap(h *held) bool {
	switch {
	case h.cri:
		l.runtimeLines(h)
		return true
	case h.shape == pretty:
		h.Text = withoutTripleQuotes(h.Text)
		fallthrough
	case h.format == model.FormatJSON:
		return !loggersOwn(h.Text) && (len(h.prefix) > 0 && l.runOn(h) || l.objects(&h.Frame, h.Text))
	case h.shape == fluent && l.fluent(&h.Frame):
		return true
	case h.format == "" && hasPrefix(h.Text, `[{"`):
		return l.objects(&h.Frame, h.Text[1:])
	case h.format == "" && (l.tableRow(&h.Frame) || l.quoted(&h.Frame) || l.runOn(h) || l.looseRow(&h.Frame) || h.shape == single && !h.rejoined && l.fluent(&h.Frame)):
		return true
	case (h.format == "" || h.format == model.FormatConsole) && stillEscaped(h.Text):
		l.enter(h.inside(unescape(h.Text)))
		return true
	case h.format == "" || h.format == model.FormatLogfmt:
		return l.keyValue(&h.Frame)
	}
	return false
}

// loggersOwn spares most JSON lines a search for envelope keys.
func loggersOwn(b []byte) bool {
	return hasPrefix(b, `{"level"`) || hasPrefix(b, `{"ts"`) || hasPrefix(b, `{"@level"`) || hasPrefix(b, `{"msg"`)
}

// envelope is what the keys of a collector's or an exporter's JSON object say.
type envelope struct {
	log, message, line   []byte
	stamp, stream, reply []byte
	// source is the document of an Elasticsearch hit, and hits are those of a reply.
	source, hits       []byte
	collected, leveled bool
	msg, output        bool
	apiVersion, kind   bool
	partial, stderr    bool
	size               int
}

func readEnvelope(b []byte) (e envelope) {
	// A damaged object still yields the keys before the damage.
	_ = jsonparser.ObjectEach(b, func(key, value []byte, kind jsonparser.ValueType, offset int) error {
		e.size = offset
		text := kind == jsonparser.String
		switch string(key) {
		case "log", "MESSAGE", "textPayload":
			if text {
				e.log = value
			}
		case "message":
			if text {
				e.message = value
			}
		case "line":
			if text {
				e.line = value
			}
		case "time", "timestamp", "@timestamp", "date", "__REALTIME_TIMESTAMP":
			e.stamp = either(e.stamp, value)
		case "labels", "fields":
			e.stream = value
		case "kubernetes":
			e.collected, e.stream = true, podOf(value)
		case "source_type":
			e.collected = true
		case "level", "severity":
			e.leveled = true
		case "msg":
			e.leveled, e.msg = true, true
		case "stream":
			e.stderr = string(value) == "stderr"
			e.output = e.stderr || string(value) == "stdout"
		case "_p", "logtag", "_partial":
			e.partial = string(value) == "P" || string(value) == "true"
		case "data":
			e.reply, _, _, _ = jsonparser.Get(value, "result")
		case "streams":
			e.reply = value
		case "_source":
			e.source = value
		case "hits":
			e.hits = value
		case "apiVersion":
			e.apiVersion = true
		case "kind":
			e.kind = true
		}
		return nil
	})
	return e
}

func podOf(kubernetes []byte) []byte {
	pod, _, _, _ := jsonparser.Get(kubernetes, "pod_name")
	container, _, _, _ := jsonparser.Get(kubernetes, "container_name")
	if pod == nil { // Filebeat nests them
		pod, _, _, _ = jsonparser.Get(kubernetes, "pod", "name")
		container, _, _, _ = jsonparser.Get(kubernetes, "container", "name")
	}
	return slices.Concat(pod, []byte("/"), container)
}

// payload returns the line that the envelope carries, still escaped, or nil.
func (e *envelope) payload() []byte {
	switch {
	// Beside a message, "log" may be just a field of a logger's own record.
	case e.log != nil && (!e.msg || e.collected || e.output || holdsEntry(e.log)):
		return e.log
	// A collector may add a level of its own.
	case e.leveled && (e.msg || !e.collected || !holdsEntry(e.message)):
		return nil
	case e.line != nil && e.stamp != nil:
		return e.line
	case e.message != nil && (e.collected || holdsEntry(e.message)):
		return e.message
	}
	return nil
}

func holdsEntry(escaped []byte) bool {
	if hasPrefix(escaped, `{\"`) || hasPrefix(escaped, `\u001b[`) {
		return true
	}
	start := escaped[:min(len(escaped), 96)]
	if bytes.Contains(start, []byte(`\t`)) {
		start = bytes.ReplaceAll(start, []byte(`\t`), []byte("\t"))
	}
	return parse.Head(start) != "" || stampPrefix(start) > 0
}

// objects unwraps a run of JSON objects, if the first is an envelope.
func (l *layer) objects(f *Frame, b []byte) bool {
	for first := true; len(b) > 0; first = false {
		e := readEnvelope(b)
		size := min(len(b), e.size+bytes.IndexByte(b[e.size:], '}')+1)
		switch payload := e.payload(); {
		case payload != nil:
			l.carried(f, &e, unescape(payload))
		case hasPrefix(e.source, "{"):
			l.enter(f.inside(e.source))
		case !e.leveled && bytes.Contains(e.hits, []byte(`"_source"`)):
			l.searchHits(f, e.hits)
		case hasPrefix(e.reply, "["):
			l.lokiStreams(f, e.reply)
		case e.apiVersion && e.kind && e.stamp == nil:
			l.object(f, b[:size])
		case first && len(b) == len(f.Text):
			return false
		default:
			inner := f.inside(b)
			l.emit(&inner)
			return true
		}
		next := bytes.IndexByte(b[size:], '{')
		if next < 0 {
			break
		}
		b = b[size+next:]
	}
	return true
}

func (l *layer) carried(f *Frame, e *envelope, text []byte) {
	ends := bytes.HasSuffix(text, []byte("\n"))
	l.dockerEnding = l.dockerEnding || ends
	partial := e.partial || e.log != nil && !ends && (l.dockerEnding || len(text) == dockerChunk)
	l.piece(Frame{Text: text, Stamp: either(e.stamp, f.Stamp), Stream: either(e.stream, f.Stream), Line: f.Line}, partial, e.stderr)
}

// lokiStreams unwraps a saved query reply or push body.
func (l *layer) lokiStreams(f *Frame, streams []byte) {
	eachElement(streams, func(stream []byte) {
		labels, _, _, _ := jsonparser.Get(stream, "stream")
		values, _, _, _ := jsonparser.Get(stream, "values")
		eachElement(values, func(value []byte) {
			at, _, _, _ := jsonparser.Get(value, "[0]")
			line, _, _, _ := jsonparser.Get(value, "[1]")
			l.enter(Frame{Text: unescape(line), Stamp: at, Stream: labels, Line: f.Line})
		})
	})
}

// searchHits unwraps the hits of an Elasticsearch or OpenSearch reply.
func (l *layer) searchHits(f *Frame, hits []byte) {
	if inner, _, _, err := jsonparser.Get(hits, "hits"); err == nil {
		hits = inner
	}
	eachElement(hits, func(hit []byte) { l.enter(f.inside(hit)) })
}

// eachElement visits an array's elements, as far as it is undamaged.
func eachElement(array []byte, visit func([]byte)) {
	if hasPrefix(array, "[") {
		_, _ = jsonparser.ArrayEach(array, func(value []byte, _ jsonparser.ValueType, _ int, _ error) { visit(value) })
	}
}

// keyValue unwraps Fluent Bit's line format of that name.
func (l *layer) keyValue(f *Frame) bool {
	if !bytes.Contains(f.Text, []byte(`log="`)) || !bytes.Contains(f.Text, []byte("stream=")) {
		return false
	}
	var p parse.Parser
	rec := p.Pairs(f.Text)
	// Of records that are run together, each has its time on the same side of its text.
	var texts, times [][]byte
	for _, field := range rec.Fields {
		switch string(field.Key) {
		case "log":
			texts = append(texts, field.Value)
		case "time":
			times = append(times, field.Value)
		}
	}
	for i, text := range texts {
		inner := f.inside(text)
		if len(times) == len(texts) {
			inner.Stamp = times[i]
		}
		l.enter(inner)
	}
	return len(texts) > 0
}

func unescape(b []byte) []byte {
	if out, err := jsonparser.Unescape(b, nil); err == nil {
		return out
	}
	return b
}
