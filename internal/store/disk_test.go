//go:build unix

package store

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

// inChild runs the test again in a process of its own, and reports whether this
// is that process. A limit on file size would also hit go test's own records.
func inChild(t *testing.T) bool {
	const marker = "STORE_TEST_CHILD"
	if os.Getenv(marker) != "" {
		return true
	}
	cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$", "-test.v", "-test.timeout=2m")
	cmd.Env = append(os.Environ(), marker+"=1")
	if out, err := cmd.CombinedOutput(); err != nil || !strings.Contains(string(out), "--- PASS") {
		t.Errorf("%v\n%s", err, out)
	}
	return false
}

// withRoom runs fn while no file of this process can be written beyond size.
func withRoom(t *testing.T, size uint64, fn func()) {
	var before syscall.Rlimit
	must(t, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &before))
	must(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: size, Max: before.Max}))
	defer func() { must(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &before)) }()
	fn()
}

func expectAdvice(t *testing.T, err error, advice string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), advice) || !strings.Contains(err.Error(), FileName) {
		t.Errorf("got %v, want the file's name and %q", err, advice)
	}
}

func TestFullDiskLosesNothing(t *testing.T) {
	if !inChild(t) {
		return
	}
	// The first cannot write its pages, and the second cannot grow the file.
	for _, room := range []uint64{10_000, 100_000} {
		dir := t.TempDir()
		s := open(t, dir)
		must(t, s.Commit(sample()))
		var large Change
		for i := range 500 {
			large.Findings = append(large.Findings, finding(fmt.Sprint(i), api, i, i))
		}
		withRoom(t, room, func() {
			for range 3 {
				expectAdvice(t, s.Commit(large), "ulimit -f")
			}
			expect(t, s, sample())
		})
		must(t, s.Commit(large))
		must(t, s.Close())
		stored, _, err := open(t, dir).Findings(Query{})
		if must(t, err); len(stored) != 501 {
			t.Errorf("%d findings are stored, want 501", len(stored))
		}
	}
}

func TestFirstStartOnAFullDiskCanBeRepeated(t *testing.T) {
	if !inChild(t) {
		return
	}
	for _, room := range []uint64{0, 5000, 9000, 20_000} {
		dir := t.TempDir()
		withRoom(t, room, func() {
			_, err := Open(Options{Dir: dir})
			expectAdvice(t, err, "ulimit -f")
		})
		must(t, open(t, dir).Commit(sample()))
	}
}

func TestRefusalsOfTheSystemSayWhatToDo(t *testing.T) {
	for errno, advice := range map[syscall.Errno]string{
		syscall.ENOSPC: "free some space", syscall.EDQUOT: "free some space", syscall.EROFS: "writable volume",
		syscall.EACCES: "let this user write", syscall.EIO: "check the disk",
	} {
		expectAdvice(t, explain(FileName, &fs.PathError{Op: "write", Path: FileName, Err: errno}), advice)
	}
}

func TestReadOnlyFolderSaysWhatToDo(t *testing.T) {
	if os.Geteuid() == 0 {
		t.Skip("root may write anywhere")
	}
	dir := filepath.Join(t.TempDir(), "data")
	must(t, os.Mkdir(dir, 0o500))
	_, err := Open(Options{Dir: dir})
	expectAdvice(t, err, "let this user write")
}

func TestPipeInPlaceOfTheFileIsNotWaitedFor(t *testing.T) {
	dir := t.TempDir()
	must(t, syscall.Mkfifo(filepath.Join(dir, FileName), 0o600))
	_, err := Open(Options{Dir: dir})
	expectAdvice(t, err, "not a plain file")
}
