package rule

import (
	"bytes"
	"testing"
)

func spell(tb testing.TB, text string) *wordReader {
	tb.Helper()
	v, p := newVocabulary([]Term{
		{Name: "noun", Phrases: []string{"token", "jwt"}}, {Name: "verdict", Phrases: []string{"expired"}},
		{Name: "other", KindOf: "word", Phrases: []string{"page token"}},
	})
	if p != nil {
		tb.Fatal(p.text)
	}
	r := &wordReader{vocabulary: v}
	r.sentence.split([]byte(text))
	r.terms = v.terms(nil, &r.sentence)
	return r
}

func TestTextBecomesTerms(t *testing.T) {
	for text, want := range map[string]string{
		"JWTExpired":                            "noun verdict",
		"code=TOKEN_EXPIRED":                    "word colon noun verdict",
		"the pageToken expired":                 "word other verdict",
		"GET /token/expired token-7f-expired":   "word word word",
		`expired (2026-01-05T09:00:00Z)\ntoken`: "verdict comma time comma newline noun",
	} {
		if got := spell(t, text).spelled(); got != want {
			t.Errorf("%s: got %q, want %q", text, got, want)
		}
	}
}

func TestATermStandsForItsKinds(t *testing.T) {
	r := spell(t, "page token expired")
	for source, want := range map[string]bool{"word verdict": true, "[noun word] verdict": true, "[^word] verdict": false, "noun verdict": false} {
		if re, p := r.vocabulary.compile("", source); p != nil || re.Match(r.terms) != want {
			t.Errorf("%s: want %v; problem: %v", source, want, p)
		}
	}
}

func FuzzSentence(f *testing.F) {
	f.Add(`JWTExpired at 2026-01-05T09:00:00Z: page token\n/a@b '. \t`)
	f.Fuzz(func(t *testing.T, text string) {
		// A reading finds a time by counting the terms before it.
		if r := spell(t, text); bytes.Count(r.terms, []byte{termTime}) != len(r.sentence.times) {
			t.Errorf("%d times in %s", len(r.sentence.times), r.spelled())
		}
	})
}
