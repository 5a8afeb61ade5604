package synth

import (
	"fmt"
	"io"
	"math/rand/v2"
	"time"
)

// Shape is a log that repeats one thing, to show how the cost grows with it.
type Shape struct {
	Title string
	// Size is how often the full-sized log repeats it.
	Size int
	// Found is how many stalls, exits and refused requests each repeat holds.
	Found int

	repeat func(w *writer, i int, timing *rand.Rand)
}

// Shapes are the logs whose cost must follow their size.
var Shapes = []Shape{
	{Title: "Healthy refreshes of 100 Tokens", Size: 500_000, repeat: func(w *writer, i int, timing *rand.Rand) {
		w.refresh(fmt.Sprint("api-", i%100), w.now.Add(refresh/100), timing)
	}},
	{Title: "Stalls of one Token", Size: 30_000, Found: 1, repeat: func(w *writer, _ int, timing *rand.Rand) {
		w.stall(w.now.Add(outage), timing)
	}},
	{Title: "Excerpts with a stall each, the latest first", Size: 30_000, Found: 1, repeat: func(w *writer, _ int, timing *rand.Rand) {
		w.end(append(w.begin(), "And this is from the hour before:"...))
		w.stall(w.now.Add(-refresh-outage-refresh), timing)
	}},
	{Title: "Refused requests", Size: 600_000, Found: 1, repeat: func(w *writer, i int, _ *rand.Rand) {
		w.refuse(i, w.now.Add(100*time.Millisecond))
	}},
	{Title: "Deletions of files", Size: 300_000, repeat: func(w *writer, i int, _ *rand.Rand) {
		w.now = w.now.Add(100 * time.Millisecond)
		w.end(fmt.Appendf(w.begin(), "%s INFO compactor: Deleting segment %d of volume scratch-%d, in /var/lib/store/segments/%08x", w.now.Format(time.RFC3339Nano), i, i%40, i))
	}},
	{Title: "Outages, each with a stall, a refusal and an exit", Size: 30_000, Found: 3, repeat: func(w *writer, i int, timing *rand.Rand) {
		w.stall(w.now.Add(refresh), timing)
		w.refuse(i, w.now.Add(2*refresh))
		w.operator(w.now.Add(time.Minute), `"logger":"setup","msg":"problem running manager","error":"leader election lost"`)
		w.operator(w.now.Add(time.Minute), `"msg":"Starting workers","controller":"token","worker count":1`)
		w.now = w.now.Add(-refresh)
	}},
}

// Write writes the log with n repeats.
func (s *Shape) Write(out io.Writer, n int) (Log, error) {
	w := newWriter(out, Spec{}, time.Date(2020, time.March, 2, 6, 0, 0, 0, time.UTC))
	timing := rand.New(rand.NewPCG(1, 2))
	for i := 0; i < n && w.err == nil; i++ {
		s.repeat(w, i, timing)
	}
	return w.close()
}

// refresh writes a healthy refresh, and returns the Token as it then is.
func (w *writer) refresh(name string, at time.Time, timing *rand.Rand) *token {
	t := &token{namespace: "slurm", name: name, due: at, cyclesToStall: 1}
	w.reconcile(t, timing)
	w.reconcile(t, timing)
	w.now = at
	return t
}

// stall writes a healthy refresh, and the next one, which loses its timer.
func (w *writer) stall(at time.Time, timing *rand.Rand) {
	w.reconcile(w.refresh("api", at, timing), timing)
}

func (w *writer) refuse(i int, at time.Time) {
	w.now = at
	stamp, port := at.Format("[2006-01-02T15:04:05.000]"), 32768+i%28000
	w.end(fmt.Appendf(w.begin(), "%s error: auth_p_verify: token expired", stamp))
	w.end(fmt.Appendf(w.begin(), "%s error: slurm_unpack_received_msg: [restd:%d] auth_g_verify: REQUEST_PING has authentication error: Authentication credential expired", stamp, port))
	w.end(fmt.Appendf(w.begin(), "%s error: slurm_unpack_received_msg: [restd:%d] Protocol authentication error", stamp, port))
}

func (w *writer) operator(at time.Time, fields string) {
	w.now = at
	w.end(fmt.Appendf(w.begin(), `{"level":"error","ts":%q,%s}`, at.Format(time.RFC3339), fields))
}
