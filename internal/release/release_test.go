package release

import (
	"archive/zip"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestParsePlatforms(t *testing.T) {
	for list, want := range map[string]string{
		"":                                      "[linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64]",
		"darwin/arm64, linux/amd64":             "[darwin/arm64 linux/amd64]",
		"linux/arm64 windows/amd64 linux/arm64": "[linux/arm64 windows/amd64]",
		"linux":                                 `platform "linux" is not one of`,
	} {
		if got := fmt.Sprint(ParsePlatforms(list)); !strings.Contains(got, want) {
			t.Errorf("%q gave %s, want %s", list, got, want)
		}
	}
}

func TestDescribeFollowsGit(t *testing.T) {
	if _, err := exec.LookPath("git"); err != nil {
		t.Skip("git is not on PATH")
	}
	root := t.TempDir()
	t.Setenv("SOURCE_DATE_EPOCH", "")
	t.Setenv("GIT_CONFIG_GLOBAL", os.DevNull)
	t.Setenv("GIT_CEILING_DIRECTORIES", filepath.Dir(root))
	t.Setenv("GIT_COMMITTER_DATE", "1800000000 +0000")
	if _, err := Describe(t.Context(), root, ""); err == nil || !strings.Contains(err.Error(), "set VERSION") {
		t.Errorf("with no repository: %v", err)
	}
	if r, err := Describe(t.Context(), root, "v2.0.0-rc.1"); err != nil || r.Version != "2.0.0-rc.1" || r.Date.Unix() != 0 {
		t.Errorf("with no repository, and a version: %+v, %v", r, err)
	}
	const commit = "commit --allow-empty -m change"
	for _, step := range []struct {
		commands []string
		want     string
	}{
		{[]string{"init", commit, "tag nightly"}, `^0\.0\.0-g[0-9a-f]+$`},
		{[]string{"tag v1.2.0"}, `^1\.2\.0$`},
		{[]string{commit}, `^1\.2\.0-1-g[0-9a-f]+$`},
	} {
		for _, command := range step.commands {
			_, err := output(exec.Command("git", append([]string{"-C", root}, strings.Fields("-c user.name=t -c user.email=t@example.com "+command)...)...))
			must(t, err)
		}
		r, err := Describe(t.Context(), root, "")
		if err != nil || !regexp.MustCompile(step.want).MatchString(r.Version) || r.Date.Unix() != 1800000000 {
			t.Errorf("after %q: %+v, %v", step.commands, r, err)
		}
	}
	t.Setenv("SOURCE_DATE_EPOCH", "42")
	if r, err := Describe(t.Context(), root, ""); err != nil || r.Date.Unix() != 42 {
		t.Errorf("with SOURCE_DATE_EPOCH: %+v, %v", r, err)
	}
}

func TestDescribeRefusesVersionsThatHelmOrAnImageWould(t *testing.T) {
	for _, version := range []string{"latest", "1.2", "01.2.3", "1.2.3+site", "1.2.3 -X other", "1.2.3-a/b"} {
		if _, err := Describe(t.Context(), t.TempDir(), version); err == nil || !strings.Contains(err.Error(), version) {
			t.Errorf("%q gave %v", version, err)
		}
	}
}

func TestWindowsGetsAZipWithAnExe(t *testing.T) {
	r, out := Release{Root: "../..", Version: "1.2.0", Date: time.Unix(0, 0)}, t.TempDir()
	must(t, r.writeArchive(Platform{"windows", "amd64"}, "release.go", out))
	files, err := zip.OpenReader(filepath.Join(out, "tokenwatch_1.2.0_windows_amd64.zip"))
	must(t, err)
	defer files.Close()
	var names []string
	for _, file := range files.File {
		names = append(names, strings.TrimPrefix(file.Name, "tokenwatch_1.2.0_windows_amd64/"))
		if year := file.Modified.Year(); year != 1980 {
			t.Errorf("%s is dated %d, want the format's first year", file.Name, year)
		}
	}
	if want := append([]string{"tokenwatch.exe"}, companions...); !slices.Equal(names, want) {
		t.Errorf("it holds %q, want %q", names, want)
	}
}

func TestAFailedBuildKeepsTheLastRelease(t *testing.T) {
	dir := t.TempDir()
	out := filepath.Join(dir, "dist")
	must(t, os.MkdirAll(filepath.Join(out, "earlier"), 0o755))
	if err := (Release{Root: t.TempDir(), Version: "1.2.0"}).Make(t.Context(), platforms[:1], out, t.Output()); err == nil {
		t.Fatal("an empty checkout was released")
	}
	left, err := os.ReadDir(dir)
	must(t, err)
	if _, err := os.Stat(filepath.Join(out, "earlier")); err != nil || len(left) != 1 {
		t.Errorf("the folder holds %v: %v", left, err)
	}
}
