package image

import (
	"archive/tar"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"syscall"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/match"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/partial"
)

// Extract unpacks one architecture's files from the archive at path into dir,
// and returns the path, under dir, of the image's entrypoint. The files belong
// to the caller, whoever owns them in the image.
func Extract(path, arch, dir string) (entrypoint string, err error) {
	scratch, err := os.MkdirTemp("", "tokenwatch-image-")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(scratch)
	image, err := open(path, arch, scratch)
	if err != nil {
		return "", fmt.Errorf("reading the image %s: %w", path, err)
	}
	config, err := image.ConfigFile()
	if err != nil {
		return "", err
	}
	if len(config.Config.Entrypoint) == 0 {
		return "", fmt.Errorf("the image %s has no entrypoint", path)
	}
	files := mutate.Extract(image)
	defer files.Close()
	if err := untar(files, dir); err != nil {
		return "", fmt.Errorf("unpacking the image %s: %w", path, err)
	}
	return filepath.Join(dir, config.Config.Entrypoint[0]), nil
}

// open returns an image that reads its blobs from scratch.
func open(path, arch, scratch string) (v1.Image, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if err := untar(file, scratch); err != nil {
		return nil, err
	}
	root, err := layout.ImageIndexFromPath(scratch)
	if err != nil {
		return nil, err
	}
	indexes, err := partial.FindIndexes(root, func(v1.Descriptor) bool { return true })
	if err != nil {
		return nil, err
	}
	for _, index := range indexes {
		images, err := partial.FindImages(index, match.Platforms(v1.Platform{OS: "linux", Architecture: arch}))
		if err != nil {
			return nil, err
		}
		if len(images) > 0 {
			return images[0], nil
		}
	}
	return nil, fmt.Errorf("it has nothing for linux/%s", arch)
}

func untar(r io.Reader, dir string) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	entries := tar.NewReader(r)
	for {
		header, err := entries.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		if err := create(root, header, entries); err != nil {
			return err
		}
	}
}

func create(root *os.Root, header *tar.Header, content io.Reader) error {
	name, mode := filepath.Clean(header.Name), header.FileInfo().Mode()
	switch {
	case mode.IsDir():
		return root.MkdirAll(name, mode.Perm())
	case !mode.IsRegular():
		return fmt.Errorf("%s is neither a file nor a folder", name)
	}
	// While a file is open for writing, a child that another goroutine forks
	// holds it too, and running it fails with "text file busy".
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	file, err := root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, mode.Perm())
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	return errors.Join(err, file.Close())
}
