// Package web serves tokenwatch's dashboard and its HTTP API.
//
// It knows nothing of parsing or of Kubernetes: reports come from the functions
// in [Options]. Pages use relative URLs, no inline script or style, and no other host.
package web

import (
	"context"
	"errors"
	"fmt"
	"html/template"
	"log/slog"
	"net/http"
	"time"

	"github.com/gin-gonic/gin"

	"tokenwatch/model"
)

// Options configures the handler. Only Report is required.
type Options struct {
	// Report returns the live report, which the handler only reads.
	Report func(ctx context.Context, q Query) (*model.Report, error)
	// Analyze reports on a pasted log; nil turns pasting off. Its error is
	// taken to be the user's, and is shown to them.
	Analyze func(ctx context.Context, u Upload) (*model.Report, error)
	// Nudge asks for a nudge in a person's name, and returns the recorded action; nil refuses all.
	Nudge func(ctx context.Context, token model.Subject, actor string) (model.Action, error)
	// Ready says why the service cannot serve yet; nil means always ready.
	// Its error is shown without authentication.
	Ready func() error
	// Metrics serves /metrics; nil leaves the route out.
	Metrics http.Handler
	// Push serves POST /loki/api/v1/push; nil leaves the route out.
	Push http.Handler
	// AuthToken returns the bearer token. It is called for every request, so
	// that the token may rotate; with OIDC nil too, authentication is off.
	AuthToken func() (string, error)
	// PushToken and MetricsToken are like AuthToken, but open only their own route.
	PushToken, MetricsToken func() (string, error)
	// OIDC, which needs ExternalURL, logs people in through a provider.
	OIDC *OIDC
	// LocalOnly refuses a Host that is not loopback's, except on the health routes.
	LocalOnly bool
	// ExternalURL is where people reach the dashboard, if that is known.
	ExternalURL string
	// PathPrefix is a path under which every route answers as well.
	PathPrefix string
	// Grafana is where incidents link to; nil leaves the links out.
	Grafana *Grafana
	// Version is shown at the foot of each page.
	Version string
	// Logger receives the server's own failures; nil discards them.
	Logger *slog.Logger
}

// Query narrows a report.
type Query struct {
	// Window is the time to report on. A zero bound is no bound.
	Window model.Span
	// Subject, if set, is the one object that the caller will show.
	Subject *model.Subject
}

// Upload is a pasted log, or several.
type Upload struct {
	Files []File
	// Zone and Year complete the stamps that lack them; nil and 0 if not given.
	Zone *time.Location
	Year int
}

// File is one part of an upload.
type File struct {
	Name string
	Data []byte
}

type server struct {
	Options
	templates *template.Template
	gate      *gate
	// uploads holds a slot for each upload in memory.
	uploads chan struct{}
}

// New returns the handler of every route.
func New(opts Options) (http.Handler, error) {
	if opts.Report == nil {
		return nil, errors.New("web: Options.Report is required")
	}
	if opts.Logger == nil {
		opts.Logger = slog.New(slog.DiscardHandler)
	}
	templates, err := parseTemplates()
	if err != nil {
		return nil, fmt.Errorf("web: %w", err)
	}
	s := &server{Options: opts, templates: templates, uploads: make(chan struct{}, concurrentUploads)}
	if s.gate, err = newGate(opts); err != nil {
		return nil, fmt.Errorf("web: %w", err)
	}

	gin.SetMode(gin.ReleaseMode) // the default mode prints to standard output
	r := gin.New()
	r.RedirectTrailingSlash = false // it would answer before authentication, and ignore a path prefix
	r.HandleMethodNotAllowed = true
	r.Use(gin.CustomRecoveryWithWriter(nil, s.panicked), secureHeaders, s.limitBody)

	// A route gets only the middleware added before it, so these three are open.
	get(r, "/healthz", func(c *gin.Context) { c.String(http.StatusOK, "ok\n") })
	get(r, "/readyz", s.ready)
	get(r, "/ready", s.ready)

	r.Use(s.knownHost, s.sameOrigin)
	s.loginRoutes(r)

	r.Use(s.authenticate, s.authorize)
	r.POST("/logout", s.logout)
	get(r, "/api/v1/openapi.yaml", apiDescription)
	get(r, "/api/v1/report", s.apiReport)
	r.POST("/api/v1/analyze", s.admitUpload(maxUpload), s.apiAnalyze)
	if opts.Push != nil {
		r.POST(pushRoute, gin.WrapH(opts.Push))
	}
	if opts.Metrics != nil {
		get(r, metricsRoute, gin.WrapH(opts.Metrics))
	}
	get(r, "/", s.overview)
	get(r, "/repairs", s.repairsPage)
	r.POST("/nudge", s.admitNudge, s.formNudge)
	r.POST("/api/v1/nudge", s.admitNudge, s.apiNudge)
	get(r, "/object", s.object)
	get(r, "/paste", s.pasteForm)
	r.POST("/paste", s.admitUpload(maxUpload+formAllowance), s.paste)
	get(r, "/assets/:name", s.asset)
	r.NoRoute(func(c *gin.Context) {
		s.fail(c, http.StatusNotFound, fmt.Errorf("there is nothing at %s", c.Request.URL.Path))
	})
	r.NoMethod(func(c *gin.Context) {
		s.fail(c, http.StatusMethodNotAllowed, fmt.Errorf("%s takes %s, not %s", c.Request.URL.Path, c.Writer.Header().Get("Allow"), c.Request.Method))
	})
	return underPrefix(opts.PathPrefix, r)
}

func get(r *gin.Engine, path string, h gin.HandlerFunc) {
	r.Match([]string{http.MethodGet, http.MethodHead}, path, h)
}

func (s *server) ready(c *gin.Context) {
	if s.Ready != nil {
		if err := s.Ready(); err != nil {
			c.String(http.StatusServiceUnavailable, "not ready: %v\n", err)
			return
		}
	}
	c.String(http.StatusOK, "ready\n")
}

func (s *server) panicked(c *gin.Context, value any) {
	s.Logger.Error("a request handler panicked", "route", c.FullPath(), "panic", value)
	s.fail(c, http.StatusInternalServerError, errors.New("internal error; tokenwatch's log has the cause"))
}
