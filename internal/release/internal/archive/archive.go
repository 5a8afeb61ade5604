// Package archive writes tar and zip files whose bytes depend only on their
// entries and one given time, and not on the machine, its user or its umask.
package archive

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"io/fs"
	"time"
)

// Entry is a file, or a folder if its Mode says so.
type Entry struct {
	// Name has forward slashes, and none at either end.
	Name string
	Mode fs.FileMode
	// Owner is both the user and the group. A zip file has neither.
	Owner int
	Data  []byte
}

func (e Entry) path() string {
	if e.Mode.IsDir() {
		return e.Name + "/"
	}
	return e.Name
}

// Tar returns the entries as a tar file.
func Tar(entries []Entry, modified time.Time) ([]byte, error) {
	var out bytes.Buffer
	err := writeTar(&out, entries, modified)
	return out.Bytes(), err
}

// TarGzip returns the entries as a gzipped tar file.
func TarGzip(entries []Entry, modified time.Time) ([]byte, error) {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	err := errors.Join(writeTar(w, entries, modified), w.Close())
	return out.Bytes(), err
}

func writeTar(out io.Writer, entries []Entry, modified time.Time) error {
	w := tar.NewWriter(out)
	for _, e := range entries {
		header := &tar.Header{
			Name: e.path(), Mode: int64(e.Mode.Perm()), Size: int64(len(e.Data)),
			Uid: e.Owner, Gid: e.Owner, ModTime: modified,
		}
		if e.Mode&fs.ModeSticky != 0 {
			header.Mode |= 0o1000
		}
		if err := w.WriteHeader(header); err != nil {
			return err
		}
		if _, err := w.Write(e.Data); err != nil {
			return err
		}
	}
	return w.Close()
}

// Zip returns the entries as a zip file.
func Zip(entries []Entry, modified time.Time) ([]byte, error) {
	// The format cannot hold an earlier time.
	if first := time.Date(1980, 1, 1, 0, 0, 0, 0, time.UTC); modified.Before(first) {
		modified = first
	}
	var out bytes.Buffer
	w := zip.NewWriter(&out)
	for _, e := range entries {
		header := &zip.FileHeader{Name: e.path(), Method: zip.Deflate, Modified: modified.UTC()}
		header.SetMode(e.Mode)
		file, err := w.CreateHeader(header)
		if err != nil {
			return nil, err
		}
		if _, err := file.Write(e.Data); err != nil {
			return nil, err
		}
	}
	err := w.Close()
	return out.Bytes(), err
}
