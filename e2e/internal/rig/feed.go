//go:build e2e

package rig

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
)

// Feed is a way for lines to reach a service, which outlives its restarts.
type Feed struct {
	// Flags make serve read the feed, always with the same store.
	Flags []string
	// Write delivers whole lines, after any that were not acknowledged.
	Write func(lines string)
	// Rotate moves on to a new file, if the feed has files.
	Rotate func()
}

// LokiFeed pushes to a new Loki.
func LokiFeed(t testing.TB) *Feed {
	loki := StartLoki(t)
	return agentFeed(t, loki.URL, loki.Flags()...)
}

// PushFeed pushes to the service itself.
func PushFeed(t testing.TB) *Feed {
	address := FreeAddress(t)
	return agentFeed(t, "http://"+address, "--push", "--listen", address)
}

func agentFeed(t testing.TB, url string, flags ...string) *Feed {
	a := &agent{url: url + "/loki/api/v1/push", labels: OperatorStream}
	return &Feed{Flags: append(flags, "--data-dir", t.TempDir()), Rotate: func() {}, Write: func(lines string) {
		_, _ = a.Write([]byte(lines)) // It only queues them.
		a.flush()
	}}
}

// FileFeed appends to a file, and rotates it by renaming.
func FileFeed(t testing.TB) *Feed {
	path, rotations := filepath.Join(t.TempDir(), "operator.log"), 0
	return &Feed{
		Flags: []string{"--follow", path, "--data-dir", t.TempDir()},
		Write: func(lines string) {
			file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
			must(t, "opening the log", err)
			defer file.Close()
			_, err = file.WriteString(lines)
			must(t, "writing the log", err)
		},
		Rotate: func() {
			rotations++
			must(t, "rotating the log", os.Rename(path, fmt.Sprint(path, ".", rotations)))
		},
	}
}
