package frame

import "bytes"

func hasPrefix(b []byte, prefix string) bool {
	return len(b) >= len(prefix) && string(b[:len(prefix)]) == prefix
}

// either returns a, unless it is nil.
func either(a, b []byte) []byte {
	if a != nil {
		return a
	}
	return b
}

var nameByte = func() (table [256]bool) {
	for _, c := range []byte("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-/@~") {
		table[c] = true
	}
	return table
}()

func nameLength(b []byte) int {
	n := 0
	for n < len(b) && nameByte[b[n]] {
		n++
	}
	return n
}

// digits returns how many of them b starts with.
func digits(b []byte) int {
	n := 0
	for n < len(b) && b[n]-'0' < 10 {
		n++
	}
	return n
}

func isBlank(c byte) bool { return c == ' ' || c == '\t' }

func indented(b []byte) bool { return len(b) > 0 && isBlank(b[0]) }

func trimLeft(b []byte) []byte {
	for len(b) > 0 && isBlank(b[0]) {
		b = b[1:]
	}
	return b
}

func number(digits []byte) (n int) {
	for _, c := range digits {
		n = n*10 + int(c-'0')
	}
	return n
}

func countWords(b []byte) (n int) {
	for range bytes.FieldsSeq(b) {
		n++
	}
	return n
}

func firstWordLength(b []byte) int {
	if i := bytes.IndexByte(b, ' '); i >= 0 {
		return i
	}
	return len(b)
}

func lastWordLength(b []byte) int { return len(b) - 1 - bytes.LastIndexByte(b, ' ') }
