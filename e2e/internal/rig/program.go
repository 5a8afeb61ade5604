//go:build e2e

package rig

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
)

var checkout = sync.OnceValues(func() (string, error) {
	out, err := exec.Command("go", "env", "GOMOD").Output()
	return filepath.Dir(strings.TrimSpace(string(out))), err
})

// Checkout returns the root of the repository.
func Checkout(t testing.TB) string {
	t.Helper()
	root, err := checkout()
	must(t, "finding the checkout", err)
	return root
}

var install = sync.OnceValues(func() (string, error) {
	root, err := checkout()
	if err != nil {
		return "", err
	}
	bin := filepath.Join(scratch, "bin")
	cmd := exec.Command("go", "install", "./cmd/tokenwatch")
	cmd.Dir, cmd.Env = root, append(os.Environ(), "GOBIN="+bin)
	if out, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("%w\n%s", err, out)
	}
	return filepath.Join(bin, "tokenwatch"), nil
})

// Binary returns the path of tokenwatch, installed once per run as a user
// would. That can take minutes, so call it, or [Serve], before creating Tokens.
func Binary(t testing.TB) string {
	t.Helper()
	path, err := install()
	must(t, "go install ./cmd/tokenwatch", err)
	return path
}

// Command prepares to run tokenwatch in an empty folder outside the checkout.
// That folder is also its home, and it inherits no settings or credentials.
func Command(t testing.TB, args ...string) *exec.Cmd {
	t.Helper()
	cmd := exec.Command(Binary(t), args...)
	cmd.Dir = t.TempDir()
	cmd.Env = []string{"HOME=" + cmd.Dir, "PATH=" + os.Getenv("PATH")}
	return cmd
}

// Result is what a finished command printed, and its exit status.
type Result struct {
	Stdout, Stderr string
	Status         int
}

// Run runs tokenwatch to its end, with the given standard input.
func Run(t testing.TB, stdin string, args ...string) Result {
	t.Helper()
	var stdout Buffer
	cmd := Command(t, args...)
	cmd.Stdin, cmd.Stdout = strings.NewReader(stdin), &stdout
	p := StartProcess(t, cmd)
	status := p.Wait(t)
	return Result{Stdout: stdout.String(), Stderr: p.Log.String(), Status: status}
}
