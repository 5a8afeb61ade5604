package push

import (
	"errors"
	"fmt"
	"math"

	"google.golang.org/protobuf/encoding/protowire"
)

// The field numbers of Loki's push.proto. Its generated types would link gRPC.
const (
	requestStream = 1

	streamLabels = 1
	streamEntry  = 2

	entryStamp    = 1
	entryLine     = 2
	entryMetadata = 3

	stampSeconds = 1
	stampNanos   = 2

	pairName  = 1
	pairValue = 2
)

var errNotProtobuf = errors.New("the body is not a protobuf push request")

// field is a message's field. Its type decides whether bytes or integer is set.
type field struct {
	number  protowire.Number
	bytes   []byte
	integer int64
}

func eachField(message []byte, visit func(field) error) error {
	for len(message) > 0 {
		number, kind, n := protowire.ConsumeTag(message)
		if n < 0 {
			return fmt.Errorf("%w: %w", errNotProtobuf, protowire.ParseError(n))
		}
		f := field{number: number}
		message = message[n:]
		switch kind {
		case protowire.BytesType:
			f.bytes, n = protowire.ConsumeBytes(message)
		case protowire.VarintType:
			var v uint64
			v, n = protowire.ConsumeVarint(message)
			f.integer = int64(v)
		default:
			n = protowire.ConsumeFieldValue(number, kind, message)
		}
		if n < 0 {
			return fmt.Errorf("%w: %w", errNotProtobuf, protowire.ParseError(n))
		}
		if err := visit(f); err != nil {
			return err
		}
		message = message[n:]
	}
	return nil
}

func (c *collector) protobuf(request []byte) error {
	return eachField(request, func(f field) error {
		if f.number != requestStream {
			return nil
		}
		return c.protobufStream(f.bytes)
	})
}

func (c *collector) protobufStream(stream []byte) error {
	// Fields may come in any order, so the labels get a pass of their own.
	var names []byte
	if err := eachField(stream, func(f field) error {
		if f.number == streamLabels {
			names = f.bytes
		}
		return nil
	}); err != nil {
		return err
	}
	c.beginStream(parseLabels(string(names)))
	return eachField(stream, func(f field) error {
		if f.number != streamEntry {
			return nil
		}
		return c.protobufEntry(f.bytes)
	})
}

func (c *collector) protobufEntry(entry []byte) error {
	var (
		at   int64
		line []byte
		w    writer
	)
	err := eachField(entry, func(f field) error {
		switch f.number {
		case entryStamp:
			at = protobufStamp(f.bytes)
		case entryLine:
			line = f.bytes
		case entryMetadata:
			name, value := twoFields(f.bytes, pairName, pairValue)
			c.metadata(&w, name.bytes, value.bytes)
		}
		return nil
	})
	if err != nil && line == nil {
		c.skipped++
	}
	return c.add(at, string(line), w)
}

func protobufStamp(stamp []byte) int64 {
	seconds, nanos := twoFields(stamp, stampSeconds, stampNanos)
	if seconds.integer < 0 || seconds.integer >= math.MaxInt64/1_000_000_000 || nanos.integer < 0 || nanos.integer >= 1e9 {
		return 0
	}
	return seconds.integer*1e9 + nanos.integer
}

// twoFields reads a message as far as it is undamaged: the line matters more.
func twoFields(message []byte, first, second protowire.Number) (a, b field) {
	_ = eachField(message, func(f field) error {
		switch f.number {
		case first:
			a = f
		case second:
			b = f
		}
		return nil
	})
	return a, b
}
