package release

import (
	"fmt"
	"slices"
	"strings"
)

// Platform is a GOOS and a GOARCH.
type Platform struct{ OS, Arch string }

func (p Platform) String() string { return p.OS + "/" + p.Arch }

var platforms = []Platform{
	{"linux", "amd64"}, {"linux", "arm64"}, {"darwin", "amd64"}, {"darwin", "arm64"}, {"windows", "amd64"},
}

// ParsePlatforms reads a list such as "linux/amd64,darwin/arm64". An empty one means all.
func ParsePlatforms(list string) ([]Platform, error) {
	var chosen []Platform
	for name := range strings.FieldsSeq(strings.ReplaceAll(list, ",", " ")) {
		system, arch, _ := strings.Cut(name, "/")
		switch p := (Platform{system, arch}); {
		case !slices.Contains(platforms, p):
			return nil, fmt.Errorf("platform %q is not one of %v", name, platforms)
		case !slices.Contains(chosen, p):
			chosen = append(chosen, p)
		}
	}
	if len(chosen) == 0 {
		return slices.Clone(platforms), nil
	}
	return chosen, nil
}
