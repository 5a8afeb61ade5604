package web

import (
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"html/template"
	"io"
	"strconv"
	"sync"
	"time"

	"tokenwatch/internal/render"
	"tokenwatch/internal/view"
	"tokenwatch/model"
)

// finished is the report of a log that has ended: pasted, or written to a file.
type finished struct {
	*board
	Downloads []download
}

func newFinished(r *model.Report, window model.Span) finished {
	b := newBoard(view.Within(r, window), window, nil)
	// Healthy Tokens get their timelines too, where the troubled leave room.
	for _, s := range b.Stories {
		if len(b.anchors) < maxDetails && b.anchors[s] == "" && s.IsTokenResource() && s.Observed() > 0 {
			b.anchors[s] = "object-" + strconv.Itoa(len(b.anchors)+1)
		}
	}
	return finished{board: b}
}

// standalone is the data of a page that needs no server.
type standalone struct {
	frame
	Policy string
	Style  template.CSS
	Script template.JS
	Icon   template.URL
}

// reportTemplates are the dashboard's, in a frame that links to nothing.
var reportTemplates = sync.OnceValues(func() (*template.Template, error) {
	templates, err := parseTemplates()
	if err != nil {
		return nil, err
	}
	return templates.Parse(`{{define "top"}}{{template "file-top" .}}{{end}}{{define "bottom"}}{{template "file-bottom" .}}{{end}}`)
})

// ReportOptions says what a report is of.
type ReportOptions struct {
	// Window is the one that the report was narrowed to, if any.
	Window model.Span
	// ReadAt is set if the report is one reading of a cluster, and not of a log.
	ReadAt time.Time
}

// WriteReport writes r as one HTML file that opens offline and makes no request.
// The same report gives the same bytes.
func WriteReport(w io.Writer, r *model.Report, opts ReportOptions) error {
	templates, err := reportTemplates()
	if err != nil {
		return err
	}
	read := func(names ...string) []byte {
		var all []byte
		for _, name := range names {
			data, failure := files.ReadFile("assets/" + name)
			if all = append(all, data...); failure != nil {
				err = failure
			}
		}
		// A browser hashes what it has parsed, and a checkout may have other line ends.
		return bytes.ReplaceAll(all, []byte("\r\n"), []byte("\n"))
	}
	style, script, icon := read("app.css", "story.css"), read("app.js", "story.js"), read("icon.svg")
	if err != nil {
		return err
	}
	body := newFinished(r, opts.Window)
	if !opts.ReadAt.IsZero() {
		body.Verdict = view.New(r, opts.ReadAt).Verdict
		body.Verdict.Details = append(body.Verdict.Details, "The cluster was read at "+view.Stamp(model.At(opts.ReadAt))+" UTC.")
	}
	return templates.ExecuteTemplate(w, "overview.html", standalone{
		frame:  frame{Title: body.Verdict.Headline, Body: body},
		Policy: fmt.Sprintf("default-src 'none'; style-src %s; script-src %s; img-src data:; base-uri 'none'; form-action 'none'", hashSource(style), hashSource(script)),
		Style:  template.CSS(style), Script: template.JS(script),
		Icon: template.URL("data:image/svg+xml;base64," + base64.StdEncoding.EncodeToString(icon)),
	})
}

func hashSource(content []byte) string {
	sum := sha256.Sum256(content)
	return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
}

// download is a report that travels inside the page, since the server keeps none.
type download struct {
	Label, File string
	// Packed is the file in gzip and then base64.
	Packed string
}

func downloads(r *model.Report) ([]download, error) {
	var all []download
	for _, format := range []struct {
		label, extension string
		write            func(io.Writer) error
	}{
		{"HTML", "html", func(w io.Writer) error { return WriteReport(w, r, ReportOptions{}) }},
		{"Markdown", "md", func(w io.Writer) error { return render.Markdown(w, r, model.Span{}) }},
		{"JSON", "json", func(w io.Writer) error { return render.JSON(w, r) }},
	} {
		var packed bytes.Buffer
		w := gzip.NewWriter(&packed)
		if err := errors.Join(format.write(w), w.Close()); err != nil {
			return nil, fmt.Errorf("cannot write the report as %s: %w", format.label, err)
		}
		all = append(all, download{format.label, "tokenwatch-report." + format.extension, base64.StdEncoding.EncodeToString(packed.Bytes())})
	}
	return all, nil
}
