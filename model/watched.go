package model

import (
	"strings"
	"time"
)

// The Controller of a JWT that is watched where it lies, with no operator behind it.
const (
	SecretController = "secret" // Name is the Secret's name, a colon and the key
	FileController   = "file"   // Name is an absolute path
)

// maxNotice bounds how long before its expiry a watched JWT is at risk.
const maxNotice = 7 * 24 * time.Hour

// IsWatchedJWT reports whether s is a JWT in a Secret or a file. An operator may
// call its controller "secret" too, but none of its objects can have such a name.
func (s Subject) IsWatchedJWT() bool {
	return s.Controller == SecretController && strings.Contains(s.Name, ":") ||
		s.Controller == FileController && s.Namespace == "" && strings.ContainsAny(s.Name, `/\`)
}

// NearsExpiry reports whether o is a watched JWT that has not been seen expired,
// and at now has no more than a tenth of its life left, nor more than a week.
func (o *Object) NearsExpiry(now time.Time) bool {
	if !o.IsWatchedJWT() || o.State == StateExpired || o.ExpiresAt.IsZero() {
		return false
	}
	return o.ExpiresAt.Sub(now) <= min(time.Duration(o.LifetimeSeconds)*time.Second/10, maxNotice)
}

// Place says where a watched JWT lies, as a sentence would.
func (s Subject) Place() string {
	if s.Controller == SecretController {
		return "Secret " + s.String()
	}
	return "the file " + s.Name
}

// RenewalAdvice says how to replace a watched JWT.
func (s Subject) RenewalAdvice() string {
	how := "Put a new JWT in the Secret"
	if s.Controller == FileController {
		how = "Write a new JWT to the file; for Slurm, scontrol token username=USER lifespan=SECONDS prints one"
	}
	return how + ". Then find out why whatever should renew it has not. A program that reads its JWT only at start needs a restart too."
}

// WatchName is the name of a watched JWT's place among a report's sources.
func (s Subject) WatchName() string { return s.Controller + " " + s.String() }
