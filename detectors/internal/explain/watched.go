package explain

import (
	"tokenwatch/internal/text"
	"tokenwatch/model"
)

// expiredInPlace words the lapse of a JWT in a Secret or a file.
func expiredInPlace(f *model.Finding) words {
	w := words{summary: "The JWT in " + f.Subject.Place() + " expired " + at(f.ExpiresAt) + ".", advice: f.Subject.RenewalAdvice()}
	if !f.End.IsZero() {
		w.summary = "The JWT in " + f.Subject.Place() + " expired " + at(f.ExpiresAt) + " and stayed there for " + text.Duration(f.End.Sub(f.Start.Time)) + "."
		w.advice = "Find out why whatever should renew it was late. A program that reads its JWT only at start still needs a restart."
	}
	return w
}
