package rule

import (
	"bytes"
	"errors"
	"slices"
	"strings"
)

// template is a whole message with holes, such as "next run in {delay}". It
// serves where a regular expression would be harder to read, and far slower.
type template []piece

// piece is fixed text and the hole after it; capture is -1 at the end.
type piece struct {
	text    []byte
	capture capture
}

func parseTemplate(s string) (template, error) {
	var t template
	for {
		text, rest, opens := strings.Cut(s, "{")
		if !opens {
			return append(t, piece{[]byte(text), -1}), nil
		}
		name, rest, closes := strings.Cut(rest, "}")
		c := capture(slices.Index(captureNames[:], name))
		switch {
		case !closes:
			return nil, errors.New("a { is never closed")
		case c < 0:
			return nil, unknownCapture(name)
		case text == "" && len(t) > 0:
			return nil, errors.New("two captures need fixed text between them")
		}
		t, s = append(t, piece{[]byte(text), c}), rest
	}
}

func (t template) longestLiteral() string {
	longest := ""
	for _, p := range t {
		if run := longestPlainRun(string(p.text)); len(run) > len(longest) {
			longest = run
		}
	}
	return longest
}

// match reports whether message fits. Each hole takes as little as it can.
func (t template) match(message []byte, into *captures) bool {
	rest, ok := bytes.CutPrefix(message, t[0].text)
	if !ok {
		return false
	}
	for i, next := range t[1:] {
		var value []byte
		if next.capture < 0 {
			value, ok = bytes.CutSuffix(rest, next.text)
			rest = nil
		} else {
			value, rest, ok = bytes.Cut(rest, next.text)
		}
		if !ok {
			return false
		}
		into[t[i].capture] = value
	}
	return len(rest) == 0
}
