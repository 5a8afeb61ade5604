package store

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"tokenwatch/model"
)

const day = 24 * time.Hour

// ids lists the findings that q selects, and then "…" if some were cut.
func ids(t *testing.T, s *Store, q Query) string {
	t.Helper()
	list, cut, err := s.Findings(q)
	must(t, err)
	var names []string
	for _, f := range list {
		names = append(names, f.ID)
	}
	if cut {
		names = append(names, "…")
	}
	return strings.Join(names, " ")
}

func TestQueriesSelectNewestFirst(t *testing.T) {
	s := open(t, t.TempDir())
	ongoing := finding("open", other, 5, 0)
	ongoing.End, ongoing.Ongoing = model.Time{}, true
	must(t, s.Commit(Change{Findings: findings(
		finding("late", api, 50, 60), finding("long", api, 0, 100), ongoing, finding("early", api, 10, 20),
		finding("1950", other, -40_000_000, -40_000_000),
	)}))
	for want, q := range map[string]Query{
		"late early open long 1950": {Limit: 5},
		"late early …":              {Limit: 2},
		"late early long":           {Subject: &api},
		"open long":                 {Window: model.Span{From: minute(30), To: minute(40)}},
		"open":                      {Window: model.Span{From: minute(101)}},
		"long 1950":                 {Window: model.Span{To: minute(0)}},
		"early …":                   {Window: model.Span{To: minute(20)}, Subject: &api, Limit: 1},
		"":                          {Subject: &model.Subject{Name: "absent"}},
	} {
		if got := ids(t, s, q); got != want {
			t.Errorf("%+v selects %q, want %q", q, got, want)
		}
	}
}

func TestActionIsReplacedByID(t *testing.T) {
	s := open(t, t.TempDir())
	pending := model.Action{ID: "a", Outcome: model.OutcomePending, Time: minute(1)}
	verified := model.Action{ID: "a", Outcome: model.OutcomeVerified, Time: minute(2)}
	must(t, s.Commit(Change{Actions: []model.Action{pending}}))
	must(t, s.Commit(Change{Actions: []model.Action{verified}}))
	got, _, err := s.Actions(Query{})
	must(t, err)
	if diff := cmp.Diff([]model.Action{verified}, got); diff != "" {
		t.Error(diff)
	}
}

func TestRetentionCountsFromFiling(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := open(t, t.TempDir())
		must(t, s.Commit(sample()))
		time.Sleep(2 * day)
		must(t, s.Commit(Change{Findings: findings(finding("ancient", api, -20_000_000, -20_000_000))}))
		time.Sleep(29 * day)
		pruned, err := s.Prune()
		must(t, err)
		if got := ids(t, s, Query{}); got != "ancient" || pruned != 2 {
			t.Errorf("kept %q and pruned %d, want ancient and 2", got, pruned)
		}
	})
}

func TestFileStopsGrowingAtTheRetention(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := open(t, t.TempDir())
		s.db.NoSync, s.db.AllocSize = true, 4096
		sizeAfter := func(from, to int) int64 {
			for d := from; d < to; d++ {
				change := Change{Batches: []Batch{batch(d)}, FoldedBefore: minute(d).Time}
				for i := range 20 {
					change.Findings = append(change.Findings, finding(fmt.Sprint(d, "-", i), api, d, d))
				}
				must(t, s.Commit(change))
				_, err := s.Prune()
				must(t, err)
				time.Sleep(day)
			}
			info, err := os.Stat(s.path)
			must(t, err)
			return info.Size()
		}
		if early, late := sizeAfter(0, 60), sizeAfter(60, 240); late > early*3/2 {
			t.Errorf("the file grew from %d to %d bytes", early, late)
		}
	})
}
