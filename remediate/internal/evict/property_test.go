package evict

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"tokenwatch/model"
)

// The world checks each eviction: never twice, never within the cooldown, never
// before the last one's replacement is ready, and never without an intent on record.
func TestNoFaultBreaksACooldownOrRepeatsAnEviction(t *testing.T) {
	for seed := range uint64(40) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			inWorld(t, func(w *world) { misbehave(w, rand.New(rand.NewPCG(seed, 0)), rand.New(rand.NewPCG(seed, 1))) })
		})
	}
}

func misbehave(w *world, plot, dice *rand.Rand) {
	seconds := func(limit int) time.Duration { return time.Duration(plot.IntN(limit)) * time.Second }
	w.deploy("web", 1+plot.IntN(4))
	w.deploy("api", 1+plot.IntN(2))
	w.deploy("operator", 1)
	// One that may read the pods' controllers can lose its store too.
	w.seesOwners = plot.IntN(2) == 0
	rate := plot.Float64() / 2
	w.fault = func(call string) fault {
		f := fault(1 + dice.IntN(int(refused)))
		if call != "evict" && dice.Float64() > rate || call == "evict" && dice.IntN(4) == 0 || f == landsLate && w.seesOwners {
			return works
		}
		return f
	}
	w.start()
	for range 30 {
		w.pass(seconds(40))
		w.createLag, w.readyLag = seconds(60), seconds(60)
		switch plot.IntN(8) {
		case 0, 1:
			w.hang(ignored, 2)
		case 2:
			w.hung, w.findings = false, nil
		case 3:
			if w.seesOwners {
				w.actions = nil
			}
			fallthrough
		case 4, 5:
			w.start()
		}
	}

	// Once the faults end, repairs go on, and nothing stays pending.
	w.fault, w.hung, w.findings = always("", works), false, nil
	before := len(w.evicted)
	w.pass(maxRetry + time.Minute)
	if len(w.evicted) == before {
		w.t.Errorf("nothing was evicted after the faults ended: %+v", w.actions)
	}
	w.token.Paused = "the end"
	w.start()
	w.pass(patience + time.Minute)
	for _, a := range w.actions {
		if a.Outcome == model.OutcomePending {
			w.t.Errorf("still pending: %+v", a)
		}
	}
}
