package web

import (
	"net/http"
	"time"

	"github.com/gin-gonic/gin"

	"tokenwatch/internal/view"
	"tokenwatch/model"
)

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
