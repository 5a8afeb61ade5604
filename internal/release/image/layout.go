package image

import (
	"encoding/json"
	"io/fs"
	"os"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"

	"tokenwatch/internal/release/internal/archive"
)

// repository is the image's name once loaded. With no host, each tool would add its own.
const repository = "localhost/tokenwatch"

// variant is the image for one architecture.
type variant struct {
	v1.Image
	arch string
}

// layOut returns the files of the archive, which names one index of all variants.
func layOut(variants []variant, tag string) ([]archive.Entry, error) {
	var index v1.ImageIndex = empty.Index
	for _, v := range variants {
		index = mutate.AppendManifests(index, mutate.IndexAddendum{
			Add: v.Image, Descriptor: v1.Descriptor{Platform: &v1.Platform{OS: "linux", Architecture: v.arch}},
		})
	}
	dir, err := os.MkdirTemp("", "tokenwatch-image-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	root, err := layout.Write(dir, empty.Index)
	if err != nil {
		return nil, err
	}
	if err := root.AppendIndex(index, layout.WithAnnotations(map[string]string{
		"org.opencontainers.image.ref.name": tag,
		"io.containerd.image.name":          repository + ":" + tag,
	})); err != nil {
		return nil, err
	}
	manifest, err := dockerManifest(variants, tag)
	if err != nil {
		return nil, err
	}
	entries, err := readFolder(os.DirFS(dir))
	return append(entries, archive.Entry{Name: "manifest.json", Mode: 0o644, Data: manifest}), err
}

// dockerManifest points Docker's classic store at the same blobs. It has one
// architecture to a tag, so several are told apart by a suffix.
func dockerManifest(variants []variant, tag string) ([]byte, error) {
	blob := func(d v1.Descriptor) string { return "blobs/" + d.Digest.Algorithm + "/" + d.Digest.Hex }
	var images tarball.Manifest
	for _, v := range variants {
		manifest, err := v.Manifest()
		if err != nil {
			return nil, err
		}
		name := repository + ":" + tag
		if len(variants) > 1 {
			name += "-" + v.arch
		}
		image := tarball.Descriptor{Config: blob(manifest.Config), RepoTags: []string{name}}
		for _, layer := range manifest.Layers {
			image.Layers = append(image.Layers, blob(layer))
		}
		images = append(images, image)
	}
	return json.Marshal(images)
}

func readFolder(folder fs.FS) (entries []archive.Entry, err error) {
	err = fs.WalkDir(folder, ".", func(name string, d fs.DirEntry, err error) error {
		if err != nil || name == "." {
			return err
		}
		entry := archive.Entry{Name: name, Mode: fs.ModeDir | 0o755}
		if !d.IsDir() {
			entry.Mode = 0o644
			entry.Data, err = fs.ReadFile(folder, name)
		}
		entries = append(entries, entry)
		return err
	})
	return entries, err
}
