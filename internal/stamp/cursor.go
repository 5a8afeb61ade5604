package stamp

// cursor walks over text. A method that reports failure has not moved it.
type cursor struct {
	b []byte
	i int
}

func isDigit(c byte) bool { return c-'0' < 10 }

func (c *cursor) skip(want byte) bool {
	if c.i < len(c.b) && c.b[c.i] == want {
		c.i++
		return true
	}
	return false
}

func (c *cursor) spaces() bool {
	from := c.i
	for c.i < len(c.b) && c.b[c.i] == ' ' {
		c.i++
	}
	return c.i > from
}

func (c *cursor) word(w string) bool {
	if len(c.b)-c.i < len(w) || string(c.b[c.i:c.i+len(w)]) != w {
		return false
	}
	c.i += len(w)
	return true
}

// name reads one of a run of three-letter names and returns its place from 1, or 0.
func (c *cursor) name(names string) int {
	if len(c.b)-c.i < 3 {
		return 0
	}
	for i := 0; i < len(names); i += 3 {
		if names[i] == c.b[c.i] && c.word(names[i:i+3]) {
			return i/3 + 1
		}
	}
	return 0
}

// number reads exactly width digits.
func (c *cursor) number(into *int, width int) bool {
	if len(c.b)-c.i < width {
		return false
	}
	n := 0
	for _, d := range c.b[c.i : c.i+width] {
		if !isDigit(d) {
			return false
		}
		n = n*10 + int(d-'0')
	}
	*into, c.i = n, c.i+width
	return true
}

func (c *cursor) shortNumber(into *int) bool { return c.number(into, 2) || c.number(into, 1) }

func (c *cursor) digits() []byte { return c.run('0', '9') }

// capitals reads a word that has no other letters.
func (c *cursor) capitals() []byte {
	rest := *c
	word := rest.run('A', 'Z')
	if len(rest.run('a', 'z')) > 0 {
		return nil
	}
	*c = rest
	return word
}

func (c *cursor) run(lo, hi byte) []byte {
	from := c.i
	for c.i < len(c.b) && c.b[c.i] >= lo && c.b[c.i] <= hi {
		c.i++
	}
	return c.b[from:c.i]
}
