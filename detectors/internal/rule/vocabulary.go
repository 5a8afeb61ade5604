package rule

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"tokenwatch/internal/stamp"
	"tokenwatch/internal/text"
)

// Term names a list of phrases that mean the same to a file's rules.
type Term struct {
	Name string `yaml:"name"`
	// KindOf names an earlier term, which in an expression then stands for this one too.
	KindOf string `yaml:"kind_of"`
	// Quotes means that the rest of its line is only quoted, and so is not read.
	Quotes  bool     `yaml:"quotes"`
	Phrases []string `yaml:"phrases"`
}

const nameBytes = "abcdefghijklmnopqrstuvwxyz-"

// A term is one letter, so that a line becomes a short string which regular expressions can search.
const termLetters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_@#%&~=;<>" +
	"\x01\x02\x03\x04\x05\x06\x07\x08\x0e\x0f\x10\x11\x12\x13\x14\x15\x16\x17\x18\x19\x1a\x1b\x1c\x1d"

// The terms that every vocabulary has, in the order of builtInTerms.
const (
	termWord byte = 'a' + iota // any word that is in no phrase
	termTime
	termColon // or =
	termComma // or other punctuation that ends a clause
	termNewline
	termAddress // of IPv4, which is a kind of word
)

var (
	builtInTerms = []string{"word", "time", "colon", "comma", "newline", "address"}
	// longestGap stands for any longer run of other words too, so that more lines read alike.
	longestGap = bytes.Repeat([]byte{termWord}, 8)
)

// vocabulary is a file's terms.
type vocabulary struct {
	names []string
	// kinds has, by a term's name, the letters of those that are a kind of it.
	kinds map[string]string
	// quoting has the letters of the terms that quote.
	quoting string
	phrases phraseTable
}

// phraseTable gives the term of each phrase, by its words with a space after each, and 0 for a phrase's beginning.
type phraseTable map[string]byte

func newVocabulary(terms []Term) (*vocabulary, *problem) {
	v := &vocabulary{names: slices.Clone(builtInTerms), kinds: map[string]string{"word": string(termAddress)}, phrases: make(phraseTable, 48*len(terms))}
	var s sentence
	parents := map[string]string{"address": "word"}
	for i, t := range terms {
		key := fmt.Sprintf("vocabulary[%d]", i)
		switch {
		case t.Name == "" || strings.Trim(t.Name, nameBytes) != "" || slices.Contains(v.names, t.Name):
			return nil, problemf(key, "a term needs a name of its own, of a-z and hyphens, and not one of %v", builtInTerms)
		case t.KindOf != "" && !slices.Contains(v.names, t.KindOf):
			return nil, problemf(key, "kind_of must name an earlier term: %v", v.names)
		case len(v.names) == len(termLetters):
			return nil, problemf(key, "a vocabulary has at most %d terms", len(termLetters)-len(builtInTerms))
		}
		letter := termLetters[len(v.names)]
		v.names = append(v.names, t.Name)
		if t.Quotes {
			v.quoting += string(letter)
		}
		parents[t.Name] = t.KindOf
		for kind := t.KindOf; kind != ""; kind = parents[kind] {
			v.kinds[kind] += string(letter)
		}
		for _, phrase := range t.Phrases {
			if was := v.phrases.add(&s, phrase, letter); len(s.words) == 0 || was != 0 && was != letter {
				return nil, problemf(key, "the phrase %q is empty, or in another term too", phrase)
			}
		}
	}
	return v, nil
}

// compile makes a regular expression over letters from one over the names of terms.
func (v *vocabulary) compile(key, source string) (*regexp.Regexp, *problem) {
	var letters []byte
	for rest := source; rest != ""; {
		after := strings.TrimLeft(rest, nameBytes)
		name := rest[:len(rest)-len(after)]
		switch i := slices.Index(v.names, name); {
		case i >= 0 && bytes.LastIndexByte(letters, '[') > bytes.LastIndexByte(letters, ']'):
			letters = fmt.Appendf(letters, "%c%s", termLetters[i], v.kinds[name])
		case i >= 0:
			letters = fmt.Appendf(letters, "[%c%s]", termLetters[i], v.kinds[name])
		case name != "":
			return nil, problemf(key, "%q is not one of the terms: %v", name, v.names)
		case rest[0] > ' ':
			letters = append(letters, rest[0])
		}
		rest = rest[max(len(name), 1):]
	}
	re, err := regexp.Compile(string(letters))
	if err != nil {
		return nil, problemf(key, "%q is not a regular expression", source)
	}
	return re, nil
}

// add splits a phrase in s, and returns the term that it had before, or 0.
func (t phraseTable) add(s *sentence, phrase string, term byte) (was byte) {
	if s.split([]byte(phrase)); len(s.words) == 0 {
		return 0
	}
	whole := string(s.letters)
	for _, w := range s.words {
		was = t[whole[:w.to]]
		t[whole[:w.to]] = was
	}
	t[whole] = term
	return was
}

// terms appends a letter for each phrase of s, the longest first, and for each word between them.
func (v *vocabulary) terms(terms []byte, s *sentence) []byte {
	for i := 0; i < len(s.words); {
		term, end := s.words[i].term, i+1
		for j := i; j < len(s.words); j++ {
			found, begun := v.phrases[string(s.letters[s.words[i].from:s.words[j].to])]
			if !begun {
				break
			}
			if found != 0 {
				term, end = found, j+1
			}
		}
		if i = end; term != termWord || !bytes.HasSuffix(terms, longestGap) {
			terms = append(terms, term)
		}
		for quoted := strings.IndexByte(v.quoting, term) >= 0; quoted && i < len(s.words) && s.words[i].term != termNewline; i++ {
			if s.words[i].term == termTime { // a reading finds a time by counting
				terms = append(terms, termTime)
			}
		}
	}
	return terms
}

// sentence is text as words in lower case, punctuation and times.
type sentence struct {
	letters []byte
	words   []word
	times   []stamp.Stamp
}

// word is a part of a sentence's letters, and its built-in term.
type word struct {
	from, to int
	term     byte
}

func (s *sentence) add(term byte, text []byte) {
	from := len(s.letters)
	for _, c := range text {
		if isUpper(c) {
			c += 'a' - 'A'
		}
		if c != '\'' {
			s.letters = append(s.letters, c)
		}
	}
	s.letters = append(s.letters, ' ')
	s.words = append(s.words, word{from, len(s.letters), term})
}

// mark adds punctuation, of which a run counts once.
func (s *sentence) mark(term byte) {
	if n := len(s.words); n == 0 || s.words[n-1].term != term {
		s.add(term, []byte{0, term})
	}
}

func (s *sentence) split(text []byte) {
	s.letters, s.words, s.times = s.letters[:0], s.words[:0], s.times[:0]
	for len(text) > 0 {
		n := 1
		switch c := text[0]; {
		case isAlphanumeric(c) || c == '/':
			n = s.splitRun(text)
		case c == '\n':
			s.mark(termNewline)
		case bytes.HasPrefix(text, []byte(`\n`)):
			s.mark(termNewline)
			n++
		case c == '\\' && len(text) > 1 && (text[1] == 't' || text[1] == 'r'):
			n++
		case bytes.HasPrefix(text, []byte(`"'"`)): // a parser quotes what it met
			s.add(termWord, nil)
			n += 2
		case c == '%' && len(text) > 2 && (text[1] == '2' || text[1] == '3') && !isLower(text[2]): // escaped punctuation
			n += 2
		case c == ':' || c == '=':
			s.mark(termColon)
		case bytes.IndexByte([]byte(",;.!?()[]{}<>|"), c) >= 0:
			s.mark(termComma)
		}
		text = text[n:]
	}
}

// splitRun takes a time, or the characters up to a space or punctuation, and returns their length.
func (s *sentence) splitRun(text []byte) int {
	var at stamp.Stamp
	if n := at.Parse(text); n > 0 && (n == len(text) || !isAlphanumeric(text[n])) {
		s.times = append(s.times, at)
		s.add(termTime, nil)
		return n
	}
	n := 0
	for n < len(text) && (isAlphanumeric(text[n]) || bytes.IndexByte([]byte("_-./@'"), text[n]) >= 0) {
		n++
	}
	run := bytes.TrimRight(text[:n], ".'")
	if bytes.Count(run, []byte(".")) == 3 && len(bytes.Trim(run, ".0123456789")) == 0 {
		s.add(termAddress, run)
		return len(run)
	}
	if s.isName(run) {
		s.add(termWord, run[max(0, bytes.LastIndexByte(run, '/')):]) // a phrase may name a path's end, as in /token
		if n < len(text) && text[n] == '?' {                         // a URL's query is part of it
			if end := bytes.IndexAny(text[n:], " \t\n\"'\\"); end >= 0 {
				return n + end
			}
			return len(text)
		}
		return len(run)
	}
	from := 0
	for i := 0; i <= len(run); i++ {
		separator := i == len(run) || !isAlphanumeric(run[i]) && run[i] != '\''
		if !separator && !startsWord(run, i) {
			continue
		}
		if i > from {
			s.add(termWord, run[from:i])
		}
		if from = i; separator {
			from++
		}
	}
	return len(run)
}

var sourceFiles = text.WordSet("go java kt scala py js ts rb php cs rs c cc cpp")

// isName knows a path, an address, an id and the parts of a stack's frame, whose words say nothing about what happened.
func (s *sentence) isName(run []byte) bool {
	if dot := bytes.LastIndexByte(run, '.'); dot >= 0 {
		if n := len(s.words); sourceFiles[string(run[dot+1:])] || n > 0 && string(s.letters[s.words[n-1].from:]) == "at " {
			return true
		}
	}
	if a, b, _ := bytes.Cut(run, []byte("/")); len(a) > 0 && len(b) > 0 && isUpper(a[0]) && isUpper(b[0]) && !bytes.ContainsAny(run[len(a)+1:], "/@.") {
		return false // two words, as in Grid/VOMS
	}
	return bytes.ContainsAny(run, "/@") || bytes.IndexByte(run, '-') >= 0 && bytes.ContainsAny(run, "0123456789")
}

// startsWord knows the E of tokenExpired and of JWTExpired.
func startsWord(run []byte, i int) bool {
	return i > 0 && isUpper(run[i]) && (!isUpper(run[i-1]) || i+1 < len(run) && isLower(run[i+1]))
}

func isUpper(c byte) bool { return c-'A' < 26 }

func isLower(c byte) bool { return c-'a' < 26 }

func isAlphanumeric(c byte) bool { return isLower(c) || isUpper(c) || c-'0' < 10 }
