package web

import (
	_ "embed"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/gin-gonic/gin"

	"tokenwatch/internal/render"
	"tokenwatch/model"
)

//go:embed openapi.yaml
var openAPI []byte

func apiDescription(c *gin.Context) { c.Data(http.StatusOK, "application/yaml", openAPI) }

func (s *server) apiReport(c *gin.Context) {
	if report, _ := s.report(c, nil); report != nil {
		s.writeJSON(c, report)
	}
}

func (s *server) apiAnalyze(c *gin.Context) {
	upload, err := readRaw(c.Request)
	if err != nil {
		s.fail(c, uploadStatus(err), err)
		return
	}
	report, err := s.Analyze(c.Request.Context(), upload)
	if err != nil {
		s.fail(c, http.StatusUnprocessableEntity, err)
		return
	}
	s.writeJSON(c, report)
}

// report returns the live report for the request's window, or answers with an error and returns nil.
func (s *server) report(c *gin.Context, subject *model.Subject) (*model.Report, model.Span) {
	window, err := parseWindow(c.Request.URL.Query(), time.Now())
	if err != nil {
		s.fail(c, http.StatusBadRequest, err)
		return nil, window
	}
	report, err := s.Report(c.Request.Context(), Query{Window: window, Subject: subject})
	if err != nil {
		s.Logger.Error("cannot build the report", "error", err)
		s.fail(c, http.StatusInternalServerError, fmt.Errorf("cannot build the report: %w", err))
		return nil, window
	}
	return report, window
}

// parseWindow reads from and to, or else last: a length of time that ends now.
func parseWindow(query url.Values, now time.Time) (window model.Span, err error) {
	from, to := query.Get("from"), query.Get("to")
	if last := query.Get("last"); last != "" {
		length, err := parseLength(last)
		switch {
		case err != nil || length <= 0:
			return window, fmt.Errorf("last=%q is not a positive duration, such as 90m, 24h or 7d", last)
		case from != "" || to != "":
			return window, errors.New("last cannot be combined with from or to")
		}
		return model.Span{From: model.At(now.Add(-length))}, nil
	}
	if window.From, err = parseTime("from", from); err != nil {
		return window, err
	}
	if window.To, err = parseTime("to", to); err != nil {
		return window, err
	}
	if !window.To.IsZero() && window.To.Before(window.From.Time) {
		return window, fmt.Errorf("to (%s) is before from (%s)", window.To, window.From)
	}
	return window, nil
}

// parseLength takes whole days as well, since the pages offer "7d".
func parseLength(value string) (time.Duration, error) {
	if count, ok := strings.CutSuffix(value, "d"); ok {
		days, err := strconv.ParseUint(count, 10, 16)
		return time.Duration(days) * 24 * time.Hour, err
	}
	return time.ParseDuration(value)
}

func parseTime(name, value string) (model.Time, error) {
	if value == "" {
		return model.Time{}, nil
	}
	t, err := time.Parse(time.RFC3339, value)
	if err != nil {
		return model.Time{}, fmt.Errorf("%s=%q is not an RFC 3339 time, such as 2026-12-01T08:00:00Z (write a plus sign as %%2B)", name, value)
	}
	return model.At(t), nil
}

func (s *server) writeJSON(c *gin.Context, report *model.Report) {
	c.Header("Content-Type", "application/json; charset=utf-8")
	if err := render.JSON(c.Writer, report); err != nil {
		s.Logger.Debug("the report was not delivered", "error", err)
	}
}

type apiError struct {
	Error string `json:"error"`
}

func failJSON(c *gin.Context, status int, err error) {
	c.AbortWithStatusJSON(status, apiError{err.Error()})
}
