package parse

import (
	"bytes"

	"github.com/buger/jsonparser"
)

// json reads the fields of the object that b starts with, and returns its
// length. Of a damaged object it keeps the fields before the damage.
func (p *Parser) json(b []byte) int {
	if n := p.compactJSON(b); n > 0 {
		return n
	}
	return p.anyJSON(b)
}

func (p *Parser) anyJSON(b []byte) int {
	escapes := len(b) > 1<<16 || bytes.IndexByte(b, '\\') >= 0
	end := 1
	err := jsonparser.ObjectEach(b, func(key, value []byte, kind jsonparser.ValueType, offset int) error {
		if escapes {
			if kind == jsonparser.String {
				value = p.unescape(value)
			}
			key = p.keep(key)
		}
		p.field(key, value)
		end = offset
		return nil
	})
	if closer := bytes.IndexByte(b[end:], '}'); err == nil && closer >= 0 {
		return end + closer + 1
	}
	p.Record.Cut = true
	return end - 1 + NextHead(b[end-1:])
}

// keep copies a key, because jsonparser reuses the buffer of an escaped one.
func (p *Parser) keep(key []byte) []byte {
	from := len(p.scratch)
	p.scratch = append(p.scratch, key...)
	return p.scratch[from:]
}
