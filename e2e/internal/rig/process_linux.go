//go:build e2e

package rig

import (
	"os/exec"
	"syscall"
)

// dieWithParent covers the ends that run no cleanup: a panic, a time-out, SIGKILL.
func dieWithParent(cmd *exec.Cmd) {
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = &syscall.SysProcAttr{}
	}
	cmd.SysProcAttr.Pdeathsig = syscall.SIGKILL
}
