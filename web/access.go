package web

import (
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"net/http"
	"strings"

	"github.com/gin-gonic/gin"

	"tokenwatch/web/internal/auth"
)

const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"form-action 'self'; base-uri 'none'; frame-ancestors 'none'"

func secureHeaders(c *gin.Context) {
	c.Header("Content-Security-Policy", contentPolicy)
	c.Header("X-Content-Type-Options", "nosniff")
	c.Header("Referrer-Policy", "same-origin")
	c.Header("Cache-Control", "no-store")
}

// authenticate lets a request pass only with the bearer token, if one is configured.
func (s *server) authenticate(c *gin.Context) {
	c.Set(personKey, auth.Person{Name: "anonymous", MayRepair: true})
	if s.AuthToken == nil {
		return
	}
	want, err := s.AuthToken()
	if err == nil && want == "" {
		err = errors.New("the token is empty")
	}
	if err != nil {
		s.Logger.Error("refusing a request, as the bearer token cannot be read", "error", err)
		failJSON(c, http.StatusServiceUnavailable, errors.New("the server cannot read its bearer token; its log has the cause"))
		return
	}
	scheme, got, _ := strings.Cut(c.GetHeader("Authorization"), " ")
	// Comparing digests hides the token's length too.
	a, b := sha256.Sum256([]byte(strings.TrimSpace(got))), sha256.Sum256([]byte(want))
	if subtle.ConstantTimeCompare(a[:], b[:]) != 1 || !strings.EqualFold(scheme, "Bearer") {
		c.Header("WWW-Authenticate", `Bearer realm="tokenwatch"`)
		failJSON(c, http.StatusUnauthorized, errors.New("the bearer token is missing or wrong: send it in the Authorization header"))
	}
}

// sameOrigin refuses a POST that a browser sends on behalf of another site.
func (s *server) sameOrigin() gin.HandlerFunc {
	guard := http.NewCrossOriginProtection()
	return func(c *gin.Context) {
		if err := guard.Check(c.Request); err != nil {
			s.fail(c, http.StatusForbidden, err)
		}
	}
}

const personKey = "tokenwatch/person"

// who returns the name that the audit trail records for a request's sender, and whether they may repair.
func who(c *gin.Context) (name string, mayRepair bool) {
	p := person(c)
	return p.Name, p.MayRepair
}

// signedIn returns the name of the person whose browser has a session, or "".
func signedIn(c *gin.Context) string {
	if p := person(c); p.Session {
		return p.Name
	}
	return ""
}

func person(c *gin.Context) auth.Person {
	value, _ := c.Get(personKey)
	p, _ := value.(auth.Person)
	return p
}
