package web

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/gin-gonic/gin"
)

const (
	maxUpload = 64 << 20
	// formAllowance is room for a form's own framing, beside its logs.
	formAllowance     = 1 << 20
	maxFiles          = 100
	concurrentUploads = 2
	// uploadTimeout keeps a stalled client from holding an upload slot.
	uploadTimeout = 5 * time.Minute
)

var errTooLarge = errors.New("the log is over the limit of 64 MiB; run tokenwatch analyze on it instead")

// admitUpload bounds the body's size, and how many bodies are in memory at once.
func (s *server) admitUpload(limit int64) gin.HandlerFunc {
	return func(c *gin.Context) {
		if !s.pastingOn(c) {
			return
		}
		if c.Request.ContentLength > limit {
			s.fail(c, http.StatusRequestEntityTooLarge, errTooLarge)
			return
		}
		select {
		case s.uploads <- struct{}{}:
			defer func() { <-s.uploads }()
		case <-c.Request.Context().Done():
			s.fail(c, http.StatusServiceUnavailable, errors.New("other logs are being analysed; try again"))
			return
		}
		// Only a writer that is no network connection lacks deadlines.
		_ = http.NewResponseController(c.Writer).SetReadDeadline(time.Now().Add(uploadTimeout))
		c.Request.Body = http.MaxBytesReader(c.Writer, c.Request.Body, limit)
		c.Next()
	}
}

func (s *server) pastingOn(c *gin.Context) bool {
	if s.Analyze == nil {
		s.fail(c, http.StatusForbidden, errors.New("pasting is turned off on this server (--no-uploads)"))
	}
	return s.Analyze != nil
}

// readRaw takes the body as the log, whatever its content type: curl calls a file a form.
func readRaw(r *http.Request) (Upload, error) {
	var u Upload
	query := r.URL.Query()
	if err := u.assume(query.Get("timezone"), query.Get("year")); err != nil {
		return u, err
	}
	body := bytes.NewBuffer(make([]byte, 0, max(r.ContentLength, 0)+bytes.MinRead))
	if _, err := body.ReadFrom(r.Body); err != nil {
		return u, readError(err)
	}
	if body.Len() == 0 {
		return u, errors.New("the body is empty: send the log, as with curl --data-binary @operator.log")
	}
	u.Files = []File{{Name: "upload", Data: body.Bytes()}}
	return u, nil
}

// pasteForm is what was typed on the paste page, kept so that an error loses none of it.
type pasteForm struct {
	Text, Zone, Year string
	// Files says that some were sent, which a page cannot choose again.
	Files bool
}

// readForm streams the parts, because ParseMultipartForm would spill them to disk.
func readForm(r *http.Request) (u Upload, form pasteForm, err error) {
	parts, err := r.MultipartReader()
	if err != nil {
		return u, form, fmt.Errorf("reading the form: %w", err)
	}
	for size := 0; ; {
		part, err := parts.NextPart()
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return u, form, readError(err)
		}
		data, err := io.ReadAll(part)
		if err != nil {
			return u, form, readError(err)
		}
		switch name := part.FormName(); {
		case name == "timezone":
			form.Zone = strings.TrimSpace(string(data))
			continue
		case name == "year":
			form.Year = strings.TrimSpace(string(data))
			continue
		case name == "text" && len(bytes.TrimSpace(data)) > 0:
			form.Text = string(data)
			u.Files = append(u.Files, File{Name: "paste", Data: data})
		case name == "file" && part.FileName() != "":
			form.Files = true
			u.Files = append(u.Files, File{Name: part.FileName(), Data: data})
		}
		if size += len(data); size > maxUpload {
			if len(form.Text) > maxUpload {
				form.Text = ""
			}
			return u, form, errTooLarge
		}
		if len(u.Files) > maxFiles {
			return u, form, fmt.Errorf("that is more than %d files; run tokenwatch analyze on their folder instead", maxFiles)
		}
	}
	if len(u.Files) == 0 {
		return u, form, errors.New("there is nothing to analyse: paste a log or choose a file")
	}
	err = u.assume(form.Zone, form.Year)
	return u, form, err
}

func (u *Upload) assume(zone, year string) (err error) {
	if zone != "" {
		if u.Zone, err = time.LoadLocation(zone); err != nil || zone == "Local" { // that would be the server's
			return fmt.Errorf("the time zone %q is unknown; use a name such as UTC or Europe/Berlin", zone)
		}
	}
	if year != "" {
		if u.Year, err = strconv.Atoi(year); err != nil || u.Year < 1970 || u.Year > 9999 {
			return fmt.Errorf("the year %q is not between 1970 and 9999", year)
		}
	}
	return nil
}

func readError(err error) error {
	if _, over := errors.AsType[*http.MaxBytesError](err); over {
		return errTooLarge
	}
	return fmt.Errorf("reading the upload: %w", err)
}

func uploadStatus(err error) int {
	if errors.Is(err, errTooLarge) {
		return http.StatusRequestEntityTooLarge
	}
	return http.StatusBadRequest
}
