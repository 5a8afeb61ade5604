package parse

import (
	"bytes"

	"tokenwatch/model"
)

// Pairs reads b as nothing but key=value fields.
func (p *Parser) Pairs(b []byte) *model.Record {
	p.Record = model.Record{}
	p.pairs(b)
	return &p.Record
}

// pairsAt returns where the first key=value of a message starts, or -1.
func pairsAt(b []byte) int {
	eq := bytes.IndexByte(b, '=')
	if eq < 0 {
		return -1
	}
	start := eq
	for start > 0 && !isSpace(b[start-1]) {
		start--
	}
	if start == 0 || start == eq {
		return -1
	}
	return start
}

// pairs reads key=value fields, passing over words that are none.
func (p *Parser) pairs(b []byte) {
	for b = trimLeft(b); len(b) > 0; b = trimLeft(b) {
		var key, value []byte
		if b[0] == '"' {
			key, b = p.quoted(b)
		} else {
			n := 0
			for n < len(b) && b[n] != '=' && !isSpace(b[n]) {
				n++
			}
			key, b = b[:n], b[n:]
		}
		if hasPrefix(b, "=") {
			value, b = p.value(b[1:])
			p.field(key, value)
		}
	}
}

func (p *Parser) value(b []byte) (value, rest []byte) {
	n := 0
	switch {
	case hasPrefix(b, `"`):
		return p.quoted(b)
	case hasPrefix(b, "<\n"): // klog's multi-line value
		value, rest, _ = bytes.Cut(b[2:], []byte("\n >"))
		return trim(value), rest
	case hasPrefix(b, "\n"): // hclog's, each line behind a bar
		for line := range bytes.SplitAfterSeq(b[1:], []byte("\n")) {
			if !hasPrefix(trimLeft(line), "|") {
				break
			}
			n += len(line)
		}
		return trim(b[:n+1]), b[n+1:]
	case hasPrefix(b, "{") || hasPrefix(b, "["):
		var nest Nesting
		n = nest.Scan(b)
		p.Record.Cut = p.Record.Cut || nest.Open()
	default:
		for n < len(b) && !isSpace(b[n]) {
			n++
		}
	}
	return b[:n], b[n:]
}

// quoted reads the string that b starts with.
func (p *Parser) quoted(b []byte) (value, rest []byte) {
	for i := 1; i < len(b); i++ {
		switch b[i] {
		case '\\':
			i++
		case '"':
			return p.unescape(b[1:i]), b[i+1:]
		}
	}
	p.Record.Cut = true
	return p.unescape(b[1:]), nil
}
