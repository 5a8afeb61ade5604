package remediate

import "fmt"

// Mode says how far a [Repairer] goes.
type Mode string

// The modes.
const (
	Off    Mode = "off"     // do and record nothing
	DryRun Mode = "dry-run" // read the cluster and record what would be done
	On     Mode = "on"      // repair
)

// ParseMode reads "off", "dry-run" or "on".
func ParseMode(s string) (Mode, error) {
	switch mode := Mode(s); mode {
	case Off, DryRun, On:
		return mode, nil
	}
	return "", fmt.Errorf("unknown repair mode %q: use off, dry-run or on", s)
}
