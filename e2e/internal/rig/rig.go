//go:build e2e

// Package rig runs tokenwatch, as a user installs it, against real components
// on loopback. Whatever a function starts for a test ends with that test.
//
// Tests share one API server, take a namespace each, and call t.Parallel:
//
//	ns := rig.Shared(t).Namespace(t)
//	user := ns.User(t, rig.WatchTokens, rig.NudgeTokens)
//	rig.Serve(t, "--kubeconfig", user.Kubeconfig, "--namespace", ns.Name)
//	witness := ns.Witness(t)
//	operator.Start(t, operator.Options{Config: ns.Cluster.Config, Namespace: ns.Name})
//	ns.CreateTokens(t, "app", 20, rig.Token{Lifetime: 30 * time.Second})
package rig

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"testing"
	"time"
)

// Patience bounds a wait for something that takes moments on an idle machine.
const Patience = 2 * time.Minute

// scratch holds what outlives one test: the program and the shared cluster.
var scratch string

// Main runs a package's tests, and then removes what they shared. Call it from TestMain.
func Main(m *testing.M) int {
	// These tests mostly wait, so the default of one per core is far too few.
	// The command line, which m.Run parses later, still wins.
	err := flag.Set("test.parallel", "48")
	if err == nil {
		scratch, err = os.MkdirTemp("", "tokenwatch-e2e-")
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "preparing the tests:", err)
		return 1
	}
	defer os.RemoveAll(scratch)
	defer closeShared()
	return m.Run()
}

// Need returns the path of a program. If it is not on PATH the test is
// skipped, or fails when CI is set.
func Need(t testing.TB, program string) string {
	t.Helper()
	path, err := exec.LookPath(program)
	if err != nil {
		if os.Getenv("CI") != "" {
			t.Fatalf("%s must be on PATH in CI: %v", program, err)
		}
		t.Skipf("%s is not on PATH; `make e2e` installs it", program)
	}
	return path
}

// Eventually polls until check returns nil, and fails the test with the last
// error if that takes longer than limit.
func Eventually(t testing.TB, limit time.Duration, check func() error) {
	t.Helper()
	if err := poll(limit, check); err != nil {
		t.Fatalf("after %s: %v", limit, err)
	}
}

func poll(limit time.Duration, check func() error) error {
	deadline := time.Now().Add(limit)
	for pause := 20 * time.Millisecond; ; pause = min(2*pause, 500*time.Millisecond) {
		err := check()
		if err == nil || time.Now().After(deadline) {
			return err
		}
		time.Sleep(pause)
	}
}

func must(t testing.TB, doing string, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%s: %v", doing, err)
	}
}
