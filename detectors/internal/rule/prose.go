package rule

import (
	"bytes"
	"regexp"
	"slices"

	"tokenwatch/internal/text"
	"tokenwatch/model"
)

// The longest message that passes without any of a program's punctuation, and the longest that opens with a credential.
const maxBareWords, maxCredentialWords = 4, 12

var (
	// sentenceOpeners start a person's sentence, and personalWords occur only in one.
	sentenceOpeners = text.WordSet("The This That These Those It It's Its There Here After Before When Whenever If Then So But And Also Once " +
		"Since Because Is Are Does Did Do Has Have Can Why How What Hi Hello Same Still Sometimes Every Each Both Maybe Note")
	personalWords = text.WordSet("I I'm I've I'd i we We we're We're we've We've my My our Our anyone Anyone thanks Thanks " +
		"says saying saw seeing seems think means complains")
	// loggerHead is a level, an exception's name or a server's reply, with which no person's sentence opens.
	loggerHead = text.LazyRegexp(`^[\s*]*(?:(?:##)?[\[(] ?(?i:error|err|warn|warning|fatal|critical)\b|(?:ERROR|ERRO?|WARN|WARNING|FATAL|SEVERE|CRITICAL)\b|<(?:\?xml|Error(?:Response)?\b)|The request signature |(?:npm (?:ERR!|error|notice)|Caused by:|[\w.$]*(?:Error|Exception):) )`)
	// errorOpener is how messages begin, and people's sentences seldom do.
	errorOpener = text.LazyRegexp(`^\s*(?:(?:(?i:unable|failed|could not|cannot|error|invalid)|Your|Authentication|The (?:provided|specified|referenced|remote|security token|SSO session|request you have made)) |\w+:\w|\w+_\w+(?:\(\))? (?:failed|error|returned)|\(?\w+\.\w+\.[\w.]*[A-Z])`)
	// verdict opens with a credential, and what is wrong with it ends the sentence or is followed by a second fault.
	verdict = text.LazyRegexp(`(?i)^\s*(?:[\w'-]+ ){0,4}(?:token|jwt|credentials?|certificate|ticket|key|password|session|signature|assertion|secret|log(?:in|on))s? (?:[\w'-]+ ){0,6}` +
		`(?:expired|revoked|invalid|rejected|failed|not (?:yet )?(?:valid|available|found))(?:[.!]|\s*$|, please | (?:or|due to|by|at|on) | and \w+ failed)`)
	// credentialOpener makes a short line worth reading, though nothing marks it as a program's.
	credentialOpener = text.LazyRegexp(`^\s*(?:[A-Z][\w-]* |(?:No|Missing|Bad|Expired) \w+ )?(?i:token|jw[tk]|credential|certificate|keytab|tgt|kerberos|api key|authenticat(?:e|ed|ion)|signature)s?\b`)
	// statement says what is wrong with a credential. Unless it is also a story, a program is its likelier author.
	statement = text.LazyRegexp(`(?i)\b(?:token|jwt|cred(?:ential)?|cert(?:ificate)?|ticket|key|password|session|signature|assertion|secret|proxy|log(?:in|on)|auth\w*)s?\b.*` +
		`\b(?:expired|revoked|invalid|rejected|failed|missing|future|no longer valid|(?:is|are|was|does|could) ?n[o']t)\b|` +
		`^\s*(?:you(?: are|'re| have been)? )?(?:not logged in|logged out|no|missing|bad|expired) `)
	story = text.LazyRegexp("(?i)`|\\b(?:after|before|when|whenever|while|because|but|so|if|once|until|then|every|still|sometimes|should|would|might|seems?|looks?|" +
		"gets?|getting|got|keeps?|shows?|returns?|answers|logs?|errors?|messages?|issues?|problems?|like|that|it|they|with|an? (?:expired|invalid))\\b")
	// loggerMark is a level, a thread or a time of day, which may stand anywhere in a logger's head.
	loggerMark = text.LazyRegexp(`\b(?:ERROR|WARN|WARNING|FATAL|SEVERE|FAILED)\b|\w\[\w+\]|^\W*\d\d:\d\d:\d\d\b`)
	// hint is a program's question to its user, after the error.
	hint    = text.LazyRegexp(`[.:;,(-] ?(?i:(?:did|have|are|do) you|is your) [^.?]*\?$`)
	hexDump = regexp.MustCompile(`^[0-9a-f]{8} +(?:[0-9a-f]{2} +)+\|`)
)

// notLogged reports whether a line with no logger's head only quotes a message.
// Pastes mix logs with what people say about them.
func notLogged(rec *model.Record) bool {
	if rec.Format != model.FormatPlain {
		return false
	}
	line, _, _ := bytes.Cut(rec.Text[:min(len(rec.Text), maxBody)], []byte("\n"))
	return hexDump.Match(line) || rec.Time.IsZero() && isProse(line)
}

func isProse(line []byte) bool {
	asks := bytes.HasSuffix(line, []byte("?")) && !hint().Match(line)
	if loggerHead().Match(line) && !asks {
		return false
	}
	words := bytes.Fields(line)
	if len(words) == 0 || asks {
		return true
	}
	// What follows the first sentence is mostly advice.
	sentence, advice, _ := bytes.Cut(line, []byte(". "))
	states := func() bool {
		return verdict().Match(line) || statement().Match(sentence) && (bytes.HasPrefix(advice, []byte("Please ")) || !story().Match(sentence))
	}
	if first := string(bytes.TrimRight(words[0], ",")); sentenceOpeners[first] && !errorOpener().Match(line) && (first != "The" && first != "This" || !states()) {
		return true
	}
	// A program's own prefix comes before anything that its message quotes.
	prefixed := false
	for _, word := range words {
		if !prefixed && (personalWords[string(bytes.TrimRight(word, ",.:"))] || word[0] == '`') {
			return true
		}
		prefixed = prefixed || len(word) > 1 && word[len(word)-1] == ':' && (word[0] >= 'a' || slices.ContainsFunc(word[1:], isUpper))
	}
	for _, mark := range [...]string{": ", "=", `":`, " failed with ", "</", "::", ") (", "\t", "   "} {
		if bytes.Contains(line, []byte(mark)) {
			return false
		}
	}
	return len(words) > maxBareWords && !loggerMark().Match(line) && !errorOpener().Match(line) && !states() &&
		(len(words) > maxCredentialWords || !credentialOpener().Match(line))
}
