//go:build e2e && soak

package soak

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"tokenwatch/e2e/internal/rig"
)

// replica is one of the pair. Its store outlives its processes, as on a volume.
type replica struct {
	*rig.Service
	args []string
	pid  int
}

func (r *replica) start(t *testing.T) {
	cmd := rig.Command(t, r.args...)
	r.Service = rig.StartService(t, cmd)
	r.pid = cmd.Process.Pid
}

// replicas are two services that share a Lease and an account.
type replicas struct {
	user *rig.User
	all  [2]replica
	peak int
}

func startReplicas(t *testing.T, ns *rig.Namespace, loki *rig.Loki) *replicas {
	p := &replicas{user: ns.User(t, rig.WatchTokens, rig.NudgeTokens,
		rig.Rule("", "events", "create"), rig.Rule("coordination.k8s.io", "leases", "get", "create", "update"))}
	for i := range p.all {
		p.all[i].args = slices.Concat([]string{
			"serve", "--listen", "127.0.0.1:0", "--data-dir", t.TempDir(), "--remediate", "on",
			"--kubeconfig", p.user.Kubeconfig, "--namespace", ns.Name, "--leader-elect", "--leader-elect-namespace", ns.Name,
		}, loki.Flags())
		p.all[i].start(t)
	}
	p.awaitLeader(t)
	return p
}

func (p *replicas) awaitLeader(t *testing.T) (leader *replica) {
	rig.Eventually(t, rig.Patience, func() error {
		for i := range p.all {
			if leader = &p.all[i]; leader.Report(t).Instance.Leading {
				return nil
			}
		}
		return errors.New("no replica leads")
	})
	return leader
}

func kill(_ *testing.T, r *replica) { r.Kill() }

func terminate(t *testing.T, r *replica) {
	if status := r.Stop(t); status != 0 {
		t.Errorf("exit status %d after SIGTERM:\n%s", status, r.Log.Tail(20))
	}
}

// restartLeader ends the leader, starts it again, and waits until one of the two leads.
func (p *replicas) restartLeader(t *testing.T, end func(*testing.T, *replica)) {
	leader := p.awaitLeader(t)
	p.peakMemory(t)
	end(t, leader)
	leader.start(t)
	p.awaitLeader(t)
}

// peakMemory returns the highest resident size of any process so far, in bytes,
// or 0 where there is no /proc. A child's rusage would include its parent's peak.
func (p *replicas) peakMemory(t *testing.T) int {
	for _, r := range p.all {
		if err := r.Exited(); err != nil {
			t.Error(err)
		}
		status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", r.pid))
		_, line, _ := strings.Cut(string(status), "VmHWM:")
		var kib int
		if _, err := fmt.Sscan(line, &kib); err == nil {
			p.peak = max(p.peak, kib<<10)
		}
	}
	return p.peak
}
