package store

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"errors"
	"time"

	"github.com/klauspost/compress/zstd"

	"tokenwatch/model"
)

const (
	intSize    = 8
	digestSize = 16
	// maxValue stops a damaged frame from claiming all memory.
	maxValue = 1 << 30
)

// codec packs and unpacks values. It is safe for concurrent use.
type codec struct {
	encoder *zstd.Encoder
	decoder *zstd.Decoder
}

func newCodec() (codec, error) {
	encoder, errEncoder := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderCRC(true),
		zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(1<<20))
	decoder, errDecoder := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(maxValue))
	return codec{encoder, decoder}, errors.Join(errEncoder, errDecoder)
}

func (c codec) packJSON(prefix []byte, value any) ([]byte, error) {
	data, err := json.Marshal(value)
	if err != nil {
		return nil, err
	}
	return c.encoder.EncodeAll(data, prefix), nil
}

func (c codec) unpackJSON(packed []byte, value any) error {
	data, err := c.decoder.DecodeAll(packed, nil)
	if err != nil {
		return damage(err)
	}
	if err := json.Unmarshal(data, value); err != nil {
		return damage(err)
	}
	return nil
}

func (c codec) packNamed(name string, data []byte) []byte {
	return c.encoder.EncodeAll(append(appendString(nil, name), data...), nil)
}

func (c codec) unpackNamed(packed []byte) (name string, data []byte, err error) {
	data, err = c.decoder.DecodeAll(packed, nil)
	if err != nil {
		return "", nil, damage(err)
	}
	length, n := binary.Uvarint(data)
	if n <= 0 || length > uint64(len(data[n:])) {
		return "", nil, damage("a value has no name")
	}
	return string(data[n:][:length]), data[n:][length:], nil
}

func appendString(b []byte, s string) []byte {
	return append(binary.AppendUvarint(b, uint64(len(s))), s...)
}

func digest(name string) []byte {
	sum := sha256.Sum256([]byte(name))
	return sum[:digestSize]
}

func subjectDigest(s model.Subject) []byte {
	var b []byte
	for _, part := range []string{s.Cluster, s.Controller, s.Namespace, s.Name} {
		b = appendString(b, part)
	}
	return digest(string(b))
}

func appendSecond(b []byte, t time.Time) []byte {
	return binary.BigEndian.AppendUint64(b, uint64(t.Unix())^1<<63)
}

func readSecond(b []byte) model.Time {
	return model.At(time.Unix(int64(binary.BigEndian.Uint64(b)^1<<63), 0))
}

func batchKey(sequence uint64, arrived time.Time) []byte {
	return binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(nil, sequence), uint64(arrived.UnixNano()))
}

func batchArrival(key []byte) time.Time {
	return time.Unix(0, int64(binary.BigEndian.Uint64(key[intSize:]))).UTC()
}
