package remediate

import (
	"strings"
	"testing"
	"time"
)

func TestEvictionsRefusesValuesThatCouldHitTheWrongPod(t *testing.T) {
	if err := DefaultEvictions().Check(); err != nil {
		t.Fatal(err)
	}
	for want, edit := range map[string]func(*Evictions){
		"must be positive":      func(e *Evictions) { e.Cooldown = -time.Second },
		"operator namespace":    func(e *Evictions) { e.OperatorNamespace = "" },
		"operator Lease":        func(e *Evictions) { e.OperatorLease = "a/b" },
		"operator selector":     func(e *Evictions) { e.OperatorSelector = "app in (" },
		"would match every pod": func(e *Evictions) { e.OperatorSelector = " " },
	} {
		e := DefaultEvictions()
		edit(&e)
		if err := e.Check(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
