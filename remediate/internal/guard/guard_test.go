package guard

import (
	"cmp"
	"strings"
	"testing"
	"time"

	"tokenwatch/model"
)

func second(n int) time.Time { return time.Date(2026, 8, 7, 12, 0, n, 0, time.UTC) }

type scene struct {
	Finding *model.Finding
	Live    model.Token
	Now     time.Time
}

// lostRefresh is a Token of 100 s whose refresh, due at second 80, was lost.
func lostRefresh() scene {
	return scene{
		Finding: &model.Finding{
			Subject: model.Subject{Namespace: "slurm", Name: "api"},
			Start:   model.At(second(80)), Witnesses: []model.Witness{model.WitnessLog},
		},
		Live: model.Token{Lifetime: 100 * time.Second, Refresh: true, IssuedAt: second(0)},
		Now:  second(85),
	}
}

func TestGuards(t *testing.T) {
	both := []model.Witness{model.WitnessLog, model.WitnessCluster}
	for name, tt := range map[string]struct {
		edit func(*scene)
		want string
	}{
		"a lost refresh":             {func(*scene) {}, ""},
		"a path for a name":          {func(c *scene) { c.Finding.Subject.Name = "api/status" }, "name"},
		"no namespace":               {func(c *scene) { c.Finding.Subject.Namespace = "" }, "name"},
		"another namespace":          {func(c *scene) { c.Finding.Subject.Namespace = "ml" }, "scope"},
		"being deleted":              {func(c *scene) { c.Live.Deleting = true }, "deleting"},
		"refresh off":                {func(c *scene) { c.Live.Refresh = false }, "refresh"},
		"paused":                     {func(c *scene) { c.Live.Paused = "upgrade" }, "paused"},
		"refreshed since":            {func(c *scene) { c.Live.IssuedAt = second(80) }, Disagrees},
		"refreshed since, witnessed": {func(c *scene) { c.Live.IssuedAt, c.Finding.Witnesses = second(80), both }, Disagrees},
		"our clock 2 s behind":       {func(c *scene) { c.Now = second(78) }, ""},
		"a stall from the future":    {func(c *scene) { c.Now = second(77) }, Disagrees},
		"a false line, refresh near": {func(c *scene) { c.Finding.Start, c.Now = model.At(second(30)), second(81) }, Disagrees},
		"a false line, but overdue":  {func(c *scene) { c.Finding.Start = model.At(second(30)) }, ""},
		"lifetime raised, log only":  {func(c *scene) { c.Live.Lifetime = time.Hour }, Disagrees},
		"lifetime raised, witnessed": {func(c *scene) { c.Live.Lifetime, c.Finding.Witnesses = time.Hour, both }, ""},
		"never minted":               {func(c *scene) { c.Live.IssuedAt, c.Live.Created = time.Time{}, second(0) }, ""},
		"only just created":          {func(c *scene) { c.Live.IssuedAt, c.Live.Created = time.Time{}, second(84) }, Disagrees},
	} {
		t.Run(name, func(t *testing.T) {
			c := lostRefresh()
			tt.edit(&c)
			var got Objection
			objection := cmp.Or(InScope(c.Finding.Subject, []string{"slurm"}), HandsOff(c.Live), Agrees(c.Live, c.Finding, c.Now))
			if objection != nil {
				got = *objection
			}
			if got.Guard != tt.want {
				t.Errorf("got %+v, want guard %q", got, tt.want)
			}
		})
	}
}

func TestThePauseReasonIsQuotedAndCutShort(t *testing.T) {
	c := lostRefresh()
	c.Live.Paused = "ask\x1b Dana " + strings.Repeat("x", 1000)
	if got := HandsOff(c.Live).Reason; !strings.Contains(got, `"ask\x1b Dana`) || len(got) > 300 {
		t.Errorf("got %q", got)
	}
}
