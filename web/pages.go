package web

import (
	"bytes"
	"embed"
	"fmt"
	"html/template"
	"net/http"
	"net/url"
	"path"
	"strings"
	"time"

	"github.com/gin-gonic/gin"

	"tokenwatch/internal/text"
	"tokenwatch/internal/view"
	"tokenwatch/model"
)

//go:embed templates assets
var files embed.FS

var assetTypes = map[string]string{
	".css": "text/css; charset=utf-8",
	".js":  "text/javascript; charset=utf-8",
	".svg": "image/svg+xml",
}

func parseTemplates() (*template.Template, error) {
	return template.New("").Funcs(template.FuncMap{
		"show": text.Printable, "duration": text.Duration, "count": text.Count,
		"stamp": view.Stamp, "between": view.Between, "when": view.When, "label": view.Label,
	}).ParseFS(files, "templates/*.html")
}

// frame is what surrounds every page, with the page's own data as Body.
type frame struct {
	Title, Tab, Version string
	// Root leads from this page to the top of the site, wherever a proxy has put that.
	Root    string
	Pasting bool
	// Live pages fetch themselves anew.
	Live bool
	Body any
}

func (s *server) show(c *gin.Context, status int, name string, f frame) {
	f.Version, f.Pasting = s.Version, s.Analyze != nil
	f.Root = "./" + strings.Repeat("../", max(0, strings.Count(c.Request.URL.EscapedPath(), "/")-1))
	var page bytes.Buffer
	if err := s.templates.ExecuteTemplate(&page, name, f); err != nil {
		s.Logger.Error("cannot render a page", "page", name, "error", err)
		c.String(http.StatusInternalServerError, "cannot render the page; tokenwatch's log has the cause\n")
		return
	}
	c.Data(status, "text/html; charset=utf-8", page.Bytes())
}

// fail answers with an error: JSON for the API, and a page elsewhere.
func (s *server) fail(c *gin.Context, status int, err error) {
	if strings.HasPrefix(c.Request.URL.Path, "/api/") {
		failJSON(c, status, err)
		return
	}
	s.show(c, status, "error.html", frame{Title: http.StatusText(status), Body: view.Sentence(err.Error())})
	c.Abort()
}

func (s *server) asset(c *gin.Context) {
	name := c.Param("name")
	data, err := files.ReadFile("assets/" + name)
	if err != nil {
		s.fail(c, http.StatusNotFound, fmt.Errorf("there is no asset %q", name))
		return
	}
	c.Data(http.StatusOK, assetTypes[path.Ext(name)], data)
}

func (s *server) overview(c *gin.Context) {
	report, window := s.report(c, nil)
	if report == nil {
		return
	}
	b := newBoard(view.New(report, time.Now()), window, c.Request.URL.Query())
	s.show(c, http.StatusOK, "overview.html", frame{Title: b.Verdict.Headline, Tab: "overview", Live: true, Body: b})
}

func (s *server) object(c *gin.Context) {
	query := c.Request.URL.Query()
	subject := parseSubject(query)
	report, window := s.report(c, &subject)
	if report == nil {
		return
	}
	b := newBoard(view.New(report, time.Now()), window, query)
	for _, story := range b.Stories {
		if story.Subject == subject {
			s.show(c, http.StatusOK, "object.html", frame{Title: story.Title(), Live: true, Body: b.detail(story)})
			return
		}
	}
	s.fail(c, http.StatusNotFound, fmt.Errorf("nothing is known of %q in this time range", subject))
}

type pastePage struct {
	pasteForm
	Error string
}

func (s *server) pasteForm(c *gin.Context) {
	if s.pastingOn(c) {
		s.showForm(c, http.StatusOK, pastePage{})
	}
}

func (s *server) showForm(c *gin.Context, status int, page pastePage) {
	s.show(c, status, "paste.html", frame{Title: "Analyse a log", Tab: "paste", Body: page})
}

func (s *server) paste(c *gin.Context) {
	upload, form, err := readForm(c.Request)
	if err != nil {
		s.showForm(c, uploadStatus(err), pastePage{form, view.Sentence(err.Error())})
		return
	}
	report, err := s.Analyze(c.Request.Context(), upload)
	if err != nil {
		s.showForm(c, http.StatusUnprocessableEntity, pastePage{form, err.Error()})
		return
	}
	b := newBoard(view.New(report, time.Time{}), model.Span{}, nil)
	s.show(c, http.StatusOK, "overview.html", frame{Title: b.Verdict.Headline, Tab: "paste", Body: b})
}

// A subject travels in the query, since a log may name an object anything.
func subjectQuery(s model.Subject) url.Values {
	query := url.Values{"name": {s.Name}}
	if s.Namespace != "" {
		query.Set("namespace", s.Namespace)
	}
	if s.Cluster != "" {
		query.Set("cluster", s.Cluster)
	}
	if s.Controller != model.TokenController {
		query.Set("controller", s.Controller)
	}
	return query
}

func parseSubject(query url.Values) model.Subject {
	s := model.Subject{Cluster: query.Get("cluster"), Controller: model.TokenController, Namespace: query.Get("namespace"), Name: query.Get("name")}
	if query.Has("controller") {
		s.Controller = query.Get("controller")
	}
	return s
}
