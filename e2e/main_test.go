//go:build e2e

// Package e2e tests the installed program against real components. Run it with `make e2e`.
package e2e

import (
	"os"
	"testing"

	"tokenwatch/e2e/internal/rig"
)

func TestMain(m *testing.M) { os.Exit(rig.Main(m)) }
