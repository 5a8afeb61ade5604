package parse

// Nesting follows the brackets and strings of a JSON value, piece by piece.
type Nesting struct {
	// Deepest is the greatest depth seen.
	Deepest         int
	depth           int
	quoted, escaped bool
}

// Open reports whether the value has begun and not ended.
func (n *Nesting) Open() bool { return n.depth > 0 }

// Quoted reports whether the pieces so far end within a string.
func (n *Nesting) Quoted() bool { return n.quoted }

// Scan takes the next piece, and returns how much of it belongs to the value.
func (n *Nesting) Scan(b []byte) int {
	for i, c := range b {
		switch {
		case n.escaped:
			n.escaped = false
		case n.quoted:
			n.escaped, n.quoted = c == '\\', c != '"'
		case c == '"':
			n.quoted = true
		case c == '{' || c == '[':
			n.depth++
			n.Deepest = max(n.Deepest, n.depth)
		case c == '}' || c == ']':
			if n.depth--; n.depth <= 0 {
				return i + 1
			}
		}
	}
	return len(b)
}
