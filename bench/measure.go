package main

import (
	"bytes"
	"cmp"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"syscall"
	"time"

	"tokenwatch/bench/internal/synth"
)

//go:embed requeue.mtail
var mtailProgram []byte

// literals are what an admin might grep for.
var literals = []string{
	"syncing Token", "JWT is expired", "Protocol authentication error", "token is expired",
	"leader election lost", "request timed out", "Unauthorized", "Reconciler error",
}

// usage is what a program took. The kernel starts a child's peak at its
// parent's, so this program must itself stay small.
type usage struct {
	wall, cpu time.Duration
	peakBytes int64
}

// row is the result for one log. A program that did not run has a zero usage.
type row struct {
	workload
	log                     synth.Log
	analyze, mtail, ripgrep usage
}

func (b *bench) path(w workload) string { return filepath.Join(b.dir, w.name+".log") }

func (b *bench) measure(ctx context.Context, w workload) (r row, err error) {
	r.workload = w
	if w.piped {
		return r, b.pipe(ctx, &r)
	}
	path := b.path(w)
	if r.log, err = w.write(path); err != nil {
		return r, err
	}
	output, _, err := execute(exec.CommandContext(ctx, b.tokenwatch, "analyze", "-o", "json", path), nil)
	if err != nil {
		return r, err
	}
	if err := checkOutput(output, r.log); err != nil {
		return r, err
	}
	if _, r.analyze, err = repeat(ctx, b.runs, b.tokenwatch, "analyze", path); err != nil || b.alone || !w.rivals {
		return r, err
	}
	if r.mtail, err = b.mtail(ctx, w); err != nil {
		return r, err
	}
	r.ripgrep, err = b.ripgrep(ctx, w, r.log)
	return r, err
}

// pipe generates the log while analyze reads it, so only CPU time and memory mean anything.
func (b *bench) pipe(ctx context.Context, r *row) error {
	cmd := exec.CommandContext(ctx, b.tokenwatch, "analyze", "-o", "json")
	in, err := cmd.StdinPipe()
	if err != nil {
		return err
	}
	output, used, err := execute(cmd, func() (err error) {
		r.log, err = synth.Write(in, r.spec)
		return errors.Join(err, in.Close())
	})
	if err != nil {
		return err
	}
	r.analyze = usage{cpu: used.cpu, peakBytes: used.peakBytes}
	return checkOutput(output, r.log)
}

func (b *bench) mtail(ctx context.Context, w workload) (usage, error) {
	program := filepath.Join(b.dir, "requeue.mtail")
	if err := os.WriteFile(program, mtailProgram, 0o644); err != nil {
		return usage{}, err
	}
	output, used, err := repeat(ctx, min(b.runs, 3), "mtail", "--one_shot", "--one_shot_format=prometheus", "--logtostderr",
		"--address=127.0.0.1", "--port=0", "--progs", program, "--logs", b.path(w))
	if n := bytes.Count(output, []byte("token_requeue_after_ns{")); err == nil && n != w.spec.Tokens {
		err = fmt.Errorf("mtail saw %d Tokens of %d", n, w.spec.Tokens)
	}
	return used, err
}

func (b *bench) ripgrep(ctx context.Context, w workload, log synth.Log) (usage, error) {
	args := []string{"--no-config", "-cF"}
	for _, l := range literals {
		args = append(args, "-e", l)
	}
	output, used, err := repeat(ctx, b.runs, "rg", append(args, b.path(w))...)
	if got, want := string(bytes.TrimSpace(output)), strconv.Itoa(log.Lines/(w.spec.Chatter+1)); err == nil && got != want {
		err = fmt.Errorf("ripgrep counted %s reconcile lines of %s", got, want)
	}
	return used, err
}

// repeat returns the last output, the times of the median run, and the highest peak.
func repeat(ctx context.Context, runs int, program string, args ...string) (output []byte, _ usage, err error) {
	all, peak := make([]usage, runs), int64(0)
	for i := range all {
		if output, all[i], err = execute(exec.CommandContext(ctx, program, args...), nil); err != nil {
			return nil, usage{}, err
		}
		peak = max(peak, all[i].peakBytes)
	}
	slices.SortFunc(all, func(a, b usage) int { return cmp.Compare(a.wall, b.wall) })
	median := all[runs/2]
	median.peakBytes = peak
	return output, median, nil
}

// execute runs cmd, and meanwhile feed if there is one.
func execute(cmd *exec.Cmd, feed func() error) ([]byte, usage, error) {
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	began := time.Now()
	err := cmd.Start()
	if err != nil {
		return nil, usage{}, err
	}
	if feed != nil {
		err = feed()
	}
	if err = errors.Join(cmd.Wait(), err); err != nil {
		return nil, usage{}, fmt.Errorf("%s: %w\n%s", cmd.Args[0], err, &stderr)
	}
	state := cmd.ProcessState
	used := usage{wall: time.Since(began), cpu: state.UserTime() + state.SystemTime(), peakBytes: state.SysUsage().(*syscall.Rusage).Maxrss}
	if runtime.GOOS != "darwin" {
		used.peakBytes *= 1024
	}
	return stdout.Bytes(), used, nil
}
