package ingest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"strings"

	"tokenwatch/ingest/internal/unpack"
)

const (
	maxMembers = 20_000
	// maxArchives is how deep archives may lie in one another.
	maxArchives = 4
)

// Walk calls visit for each log that in holds, with a reader for [Read]: the
// files of a tar or zip archive under their paths, or else in itself under "". Hidden
// files are passed over. maxBytes, if positive, bounds what an archive unpacks
// to in all. The notes say what could not be read; an error of visit ends the walk.
func Walk(ctx context.Context, in io.Reader, maxBytes int64, visit func(path string, log io.Reader) error) (notes []string, err error) {
	text, err := unpack.Open(in)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrNoText, err)
	}
	defer text.Close()
	if text.Archive == nil {
		return nil, visit("", text)
	}
	w := walk{ctx: ctx, visit: visit, packed: bounded{ctx: ctx, in: text, limit: maxBytes}, unpacked: bounded{ctx: ctx, limit: maxBytes}}
	if err := w.archive(text, &w.packed, "", 1); err != nil {
		return nil, err
	}
	if w.logs == 0 {
		return nil, fmt.Errorf("%w: %s", ErrNoText, append(w.notes, "the archive holds no file")[0])
	}
	return w.notes, nil
}

type walk struct {
	ctx   context.Context
	visit func(string, io.Reader) error
	// packed counts the archive's bytes, and unpacked those of its files, which may be compressed again.
	packed, unpacked bounded
	members, logs    int
	notes            []string
}

func (w *walk) archive(archive *unpack.Reader, in io.Reader, dir string, depth int) error {
	files := archive.Archive(in)
	for where := "before its first file"; ; {
		name, contents, err := files.Next()
		if errors.Is(err, io.EOF) {
			// A compressor's checksum comes after the archive's end.
			if _, err = io.Copy(io.Discard, in); err == nil {
				return nil
			}
		}
		if err != nil {
			if !archive.Damaged() || errors.Is(err, ErrTooLarge) || w.ctx.Err() != nil {
				return err
			}
			w.notes = append(w.notes, fmt.Sprintf("the archive is truncated or damaged %s (%v)", where, err))
			return nil
		}
		if w.members++; w.members > maxMembers {
			return fmt.Errorf("%w: the archive holds more than %d files; unpack it and name the logs", ErrTooLarge, maxMembers)
		}
		name = path.Join(dir, path.Clean("/" + name)[1:])
		where = "in or after " + name
		if contents != nil && !strings.HasPrefix(path.Base(name), ".") {
			if err := w.member(archive, contents, name, depth); err != nil {
				return err
			}
		}
	}
}

func (w *walk) member(archive *unpack.Reader, file io.Reader, name string, depth int) error {
	text, err := archive.Member(file)
	if err != nil {
		w.notes = append(w.notes, fmt.Sprintf("skipped %s: %v", name, err))
		return nil
	}
	defer text.Close()
	text.Reader = &counted{text.Reader, &w.unpacked}
	switch {
	case text.Archive == nil:
		w.logs++
		return w.visit(name, text)
	case depth < maxArchives:
		return w.archive(text, text, name, depth+1)
	}
	w.notes = append(w.notes, fmt.Sprintf("skipped %s: it lies within %d other archives", name, depth))
	return nil
}

// counted reads in against a bound that it shares with other readers.
type counted struct {
	in    io.Reader
	bound *bounded
}

func (c *counted) Read(p []byte) (int, error) {
	c.bound.in = c.in
	return c.bound.Read(p)
}
