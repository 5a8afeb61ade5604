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
	// A JWT's header always starts with {" in base64. A cut-off one is a secret too.
	{[]string{"eyJ"}, regexp.MustCompile(`eyJ[\w=-]{5,}(?:\.[\w=+/-]*){0,4}`), masked},
	// The same once more in base64, as in a Secret's data.
	{[]string{"ZXlK"}, regexp.MustCompile(`ZXlK[\w=+/]{16,}`), masked},
	{[]string{"earer", "EARER"}, regexp.MustCompile(`((?i:bearer)(?:\s+|%20))(?:[\w.~+/=-]{16,}|[\w.~+/=-]*\d[\w.~+/=-]*)`), "${1}" + masked},
	{[]string{"uthorization", "UTHORIZATION"}, regexp.MustCompile(`((?i:authorization)\\?"?\s*[:=]\s*[\[\\"]*(?i:bearer|basic|token)\s+)[^\s"\\\]]+`), "${1}" + masked},
	{
		[]string{"SLURM_JWT", "USER-TOKEN", "ser-Token", "user-token", "auth token: ", "_token=", "assword="},
		regexp.MustCompile(`((?:SLURM_JWT|(?i:x-slurm-user-token)|invalid auth token|_token|[pP]assword)\\?"?[:=] ?\\?"?)[^\s"\\&\[]+`), "${1}" + masked,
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
				s = secret.pattern.ReplaceAllString(s, secret.with)
				break
			}
		}
	}
	return s
}
