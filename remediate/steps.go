package remediate

import (
	"fmt"

	"tokenwatch/model"
)

// ParseStep reads the name of a step.
func ParseStep(s string) (model.Step, error) {
	switch step := model.Step(s); step {
	case model.StepNudge, model.StepMint, model.StepRestartOperator, model.StepRestartConsumer:
		return step, nil
	}
	return "", fmt.Errorf("unknown repair step %q: use mint, restart-operator or restart-consumer", s)
}
