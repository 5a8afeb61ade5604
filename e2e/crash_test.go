//go:build e2e

package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"tokenwatch/e2e/internal/rig"
	"tokenwatch/model"
)

const (
	kills            = 50
	refusalsPerRound = 20
)

// crashRounds returns a round of writes for each life of the service: a Token
// stalls, Slurm refuses requests, two alike in each second, and the Token recovers.
func crashRounds() (rounds [][]string) {
	// Days back: a stamp within hours of the collector's could pass for local time, and be moved.
	at := time.Now().UTC().Add(-72 * time.Hour)
	reconcile := func(name, result string) string {
		line := fmt.Sprintf(`{"level":"info","ts":%q,"msg":"%%s syncing Token","controller":"token","controllerGroup":"slinky.slurm.net",`+
			`"controllerKind":"Token","namespace":"slurm","name":%q,"reconcileID":"%s-%d"%%s}`+"\n", at.Format(time.RFC3339), name, name, at.Unix())
		return fmt.Sprintf(line, "Started", "") + fmt.Sprintf(line, "Finished", `,"duration":0.004`+result)
	}
	const armed = `,"result":{"Requeue":false,"RequeueAfter":7200000000000000}`
	for i := range kills {
		name := fmt.Sprint("app-", i)
		round := []string{reconcile(name, "")}
		for n := range refusalsPerRound {
			round = append(round, at.Add(time.Duration(n/2)*time.Second).Format("[2006-01-02T15:04:05]")+" error: auth_p_verify: token expired\n")
		}
		at = at.Add(10 * time.Minute)
		rounds = append(rounds, append(round, reconcile(name, armed)))
		at = at.Add(time.Minute)
	}
	return rounds
}

// crashSummary lists the findings about the log, and counts the refusals. A
// service that was down may also have been blind, which analyze cannot be.
func crashSummary(r *model.Report) (findings []string, refusals int) {
	for _, f := range r.Findings {
		if f.Kind == model.KindAuthFailure {
			refusals += f.Count
		}
		if f.Kind != model.KindSourceBlind {
			findings = append(findings, fmt.Sprintln(f.ID, f.Kind, f.Cause, f.Subject, f.Severity, f.Start, f.End, f.Ongoing, f.Count))
		}
	}
	slices.Sort(findings)
	return findings, refusals
}

func TestKilledServiceEndsWithTheSameFindings(t *testing.T) {
	rounds := crashRounds()
	log := strings.Join(slices.Concat(rounds...), "")
	var analyzed model.Report
	if result := rig.Run(t, log, "analyze", "-o", "json"); json.Unmarshal([]byte(result.Stdout), &analyzed) != nil {
		t.Fatalf("analyze gave %+v", result)
	}
	want, refusals := crashSummary(&analyzed)
	if len(want) < 2*kills || refusals != kills*refusalsPerRound {
		t.Fatalf("analyze found %d refusals and %q", refusals, want)
	}
	for name, newFeed := range map[string]func(testing.TB) *rig.Feed{"loki": rig.LokiFeed, "push": rig.PushFeed, "file": rig.FileFeed} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			finish := func(feed *rig.Feed, run string) {
				service := rig.Serve(t, feed.Flags...)
				service.AwaitReport(t, func(r *model.Report) error {
					feed.Write("")
					if got, _ := crashSummary(r); !slices.Equal(got, want) {
						return fmt.Errorf("the %s run differs from analyze (-want +got):\n%s", run, cmp.Diff(want, got))
					}
					return nil
				})
				service.Kill()
			}
			calm := newFeed(t)
			calm.Write(log)
			finish(calm, "undisturbed")

			feed, random := newFeed(t), rand.New(rand.NewPCG(4, uint64(name[0])))
			for i, round := range rounds {
				killMidRound(t, feed, random, i, round)
			}
			finish(feed, "killed")
		})
	}
}

// killMidRound starts the service, and kills it while a round is being written.
func killMidRound(t *testing.T, feed *rig.Feed, random *rand.Rand, life int, round []string) {
	feed.Write(round[0] + round[1])
	service := rig.Serve(t, feed.Flags...)
	// The other lives end early, while the service is still catching up.
	if life%3 == 2 {
		service.AwaitReport(t, func(r *model.Report) error {
			feed.Write("")
			switch _, got := crashSummary(r); {
			case got > life*refusalsPerRound+1:
				t.Fatalf("life %d counts %d refusals, which is more than were written", life, got)
			case got <= life*refusalsPerRound:
				return errors.New("the service has not read up to this round")
			}
			return nil
		})
	}
	rest := round[2:]
	fatal, delay := random.IntN(len(rest)-1), time.Duration(random.IntN(3000))*time.Microsecond
	dead := make(chan error, 1)
	for n, lines := range rest {
		if n == fatal {
			time.AfterFunc(delay, func() {
				early := service.Exited()
				service.Kill()
				dead <- early
			})
		}
		// Holding back the last write keeps the kill inside the round.
		if n == len(rest)-1 {
			if err := <-dead; err != nil {
				t.Fatalf("before kill %d: %v", life, err)
			}
		}
		feed.Write(lines)
		if n < fatal {
			time.Sleep(15 * time.Millisecond) // A round then outlasts a poll of the file.
		}
	}
	if life%10 == 5 {
		feed.Rotate()
	}
}
