package release

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// semantic is what Helm takes as a chart's version, less the "+" that no image's tag may hold.
var semantic = regexp.MustCompile(`^(0|[1-9]\d*)(\.(0|[1-9]\d*)){2}(-[0-9A-Za-z-]+(\.[0-9A-Za-z-]+)*)?$`)

// Describe names the release of the checkout at root. An empty version is taken
// from git: 1.2.0 at the tag v1.2.0, 1.2.0-3-gabc1234 after it, and 0.0.0-gabc1234
// before any. The date is SOURCE_DATE_EPOCH, else the commit's, else the Unix epoch.
func Describe(ctx context.Context, root, version string) (Release, error) {
	git := func(args ...string) (string, error) {
		return output(exec.CommandContext(ctx, "git", append([]string{"-C", root}, args...)...))
	}
	if version == "" {
		var err error
		if version, err = git("describe", "--tags", "--match", "v[0-9]*", "--always", "--dirty"); err != nil {
			return Release{}, fmt.Errorf("set VERSION, as git cannot name this checkout: %w", err)
		}
		if !strings.HasPrefix(version, "v") {
			version = "0.0.0-g" + version
		}
	}
	r := Release{Root: root, Version: strings.TrimPrefix(version, "v"), Date: time.Unix(0, 0)}
	if !semantic.MatchString(r.Version) {
		return Release{}, fmt.Errorf("version %q must look like 1.2.0 or 1.2.0-rc.1", version)
	}
	epoch := os.Getenv("SOURCE_DATE_EPOCH")
	if epoch == "" {
		epoch, _ = git("log", "-1", "--no-show-signature", "--format=%ct") // a source archive has no commit
	}
	if epoch != "" {
		seconds, err := strconv.ParseInt(epoch, 10, 64)
		if err != nil {
			return Release{}, fmt.Errorf("SOURCE_DATE_EPOCH %q must be a number of seconds", epoch)
		}
		r.Date = time.Unix(seconds, 0)
	}
	return r, nil
}
