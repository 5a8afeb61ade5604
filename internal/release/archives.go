package release

import (
	"archive/tar"
	"compress/gzip"
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"path"
	"path/filepath"

	"tokenwatch/internal/release/internal/archive"
)

// companions go into each archive, at their paths in the checkout, so that the manual's commands work in both.
var companions = []string{"LICENSE", "README.md", "examples/incident.log", "deploy/systemd/tokenwatch.service"}

func (r Release) writeArchive(p Platform, binary, out string) error {
	name, suffix, pack := "tokenwatch", ".tar.gz", archive.TarGzip
	if p.OS == "windows" {
		name, suffix, pack = "tokenwatch.exe", ".zip", archive.Zip
	}
	program, err := os.ReadFile(binary)
	if err != nil {
		return err
	}
	entries := []archive.Entry{{Name: path.Join(r.stem(p), name), Mode: 0o755, Data: program}}
	for _, name := range companions {
		data, err := os.ReadFile(filepath.Join(r.Root, name))
		if err != nil {
			return err
		}
		entries = append(entries, archive.Entry{Name: path.Join(r.stem(p), name), Mode: 0o644, Data: data})
	}
	packed, err := pack(entries, r.Date)
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(out, r.stem(p)+suffix), packed, 0o644)
}

func (r Release) writeChart(ctx context.Context, out string) error {
	if _, err := output(exec.CommandContext(ctx, "helm", "package", filepath.Join(r.Root, "deploy", "chart"),
		"--version", r.Version, "--app-version", r.Version, "--destination", out)); err != nil {
		return err
	}
	// Helm dates the files by the clock or the disk, so pack them again.
	chart := filepath.Join(out, "tokenwatch-"+r.Version+".tgz")
	entries, err := readTarGzip(chart)
	if err != nil {
		return err
	}
	packed, err := archive.TarGzip(entries, r.Date)
	if err != nil {
		return err
	}
	return os.WriteFile(chart, packed, 0o644)
}

func readTarGzip(path string) (entries []archive.Entry, err error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	plain, err := gzip.NewReader(file)
	if err != nil {
		return nil, err
	}
	files := tar.NewReader(plain)
	for {
		header, err := files.Next()
		if errors.Is(err, io.EOF) {
			return entries, nil
		}
		if err != nil {
			return nil, err
		}
		data, err := io.ReadAll(files)
		if err != nil {
			return nil, err
		}
		entries = append(entries, archive.Entry{Name: header.Name, Mode: header.FileInfo().Mode(), Data: data})
	}
}
