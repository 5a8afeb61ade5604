package jwts

import (
	"bytes"
	"encoding/base64"
	"slices"
)

// Hint says what slip may explain that key did not sign raw; "" if it sees none.
func Hint(raw, key []byte) string {
	if !whole(trim(raw)) {
		return "The signature has the wrong length, so the JWT was cut short or changed when it was copied."
	}
	bare := bytes.TrimRight(key, "\r\n")
	decoded, err := base64.StdEncoding.AppendDecode(nil, bytes.TrimSpace(key))
	if err != nil {
		decoded = nil
	}
	for _, slip := range []struct {
		key  []byte
		hint string
	}{
		{bare, "The key signed it without its trailing newline. Slurm and the operator use every byte of a key."},
		{slices.Concat(bare, []byte("\n")), "The key signed it with a trailing newline, which this copy lacks or has changed."},
		{decoded, "The key file is in base64, and signed it once decoded: pass it through base64 -d."},
		{base64.StdEncoding.AppendEncode(nil, key), "The base64 of the key signed it: the signer's key was encoded once too often, or this copy decoded once too often."},
	} {
		if _, err := Verify(raw, slip.key); err == nil && len(slip.key) > 0 {
			return slip.hint
		}
	}
	return ""
}
