package text

import (
	"regexp"
	"strings"
)

const masked = "[masked]"

// secrets are tried only on text that holds one of their cues, since most
// lines hold none and regular expressions are slow.
var secrets = []struct {
	cues    []string
	pattern *regexp.Regexp
	with    string
}{
	// A JWT's header starts with a brace in base64, then a quote, a space or a
	// line end. A cut-off one is a secret too.
	{[]string{"eyJ", "eyAi", "ewog"}, regexp.MustCompile(`(?:eyJ|eyAi|ewog)[\w=-]{5,}(?:\.[\w=+/-]*){0,4}`), masked},
	// The same once more in base64, as in a Secret's data, at each of the three alignments.
	{[]string{"ZXlK", "V5S", "leUp"}, regexp.MustCompile(`(?:ZXlK|V5S[mn]|leUp)[\w=+/]{16,}`), masked},
	{[]string{"earer", "EARER"}, regexp.MustCompile(`((?i:bearer)(?:\s+|%20))(?:[\w.~+/=-]{16,}|[\w.~+/=-]*\d[\w.~+/=-]*)`), "${1}" + masked},
	{[]string{"uthorization", "UTHORIZATION"}, regexp.MustCompile(`((?i:authorization)\\?"?\s*[:=]\s*[\[\\"]*(?i:bearer|basic|token)\s+)[^\s"\\\]]+`), "${1}" + masked},
	{
		[]string{"SLURM_JWT", "USER-TOKEN", "ser-Token", "user-token", "auth token: ", "_token", "_TOKEN", "?token=", "&token=", "assword", "ASSWORD"},
		regexp.MustCompile(`((?:(?:SLURM_JWT|(?i:x-slurm-user-token)|invalid auth token)\\?"?[:=] ?|` +
			// In prose such as "bad password: try again", no secret follows the colon.
			`(?i:_token|[?&]token|password)(?:=|\\?"[:=] ?))[\[\\"']*)[^\s"'\\&\[\]]+`), "${1}" + masked,
	},
	// slurmrestd prints an Authorization header that it cannot read.
	{[]string{"unexpected format for"}, regexp.MustCompile(`(unexpected format for \S+ header: ).+`), "${1}" + masked},
	{[]string{"hvs.", "hvb."}, regexp.MustCompile(`\bhv[sb]\.[\w-]{16,}`), masked},
	{[]string{"://"}, regexp.MustCompile(`(://[^\s/:@"]+:)[^\s/@"]+@`), "${1}" + masked + "@"},
}

// Mask hides JWTs, bearer values and passwords.
func Mask(s string) string {
	for _, secret := range secrets {
		for _, cue := range secret.cues {
			if strings.Contains(s, cue) {
				s = secret.pattern.ReplaceAllStringFunc(s, func(match string) string {
					if strings.HasSuffix(match, strings.TrimSuffix(masked, "]")) {
						return match // hidden already
					}
					return secret.pattern.ReplaceAllString(match, secret.with)
				})
				break
			}
		}
	}
	return s
}
