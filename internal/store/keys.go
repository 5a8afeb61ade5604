package store

import (
	"crypto/sha256"
	"encoding/binary"
	"time"

	"tokenwatch/model"
)

// The parts of keys and index entries, as the package's comment defines them.
const (
	intSize    = 8
	digestSize = 16
)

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
