package evict

import (
	"fmt"

	"tokenwatch/internal/kube"
	"tokenwatch/model"
	"tokenwatch/remediate/internal/guard"
)

// Notes names the rights that the allowed steps lack. It never blocks.
func (e *Evictor) Notes() []string { return e.survey.Notes() }

// needs only inform. Each eviction checks again, in its own namespace.
func (e *Evictor) needs() (needs []guard.Need) {
	var sites []site
	if e.allows(model.StepRestartOperator) {
		sites = append(sites, site{model.StepRestartOperator, e.opts.Operator.Namespace})
	}
	if e.allows(model.StepRestartConsumer) {
		for _, namespace := range e.opts.Namespaces {
			sites = append(sites, site{model.StepRestartConsumer, namespace})
		}
		if len(e.opts.Namespaces) == 0 {
			sites = append(sites, site{model.StepRestartConsumer, ""})
		}
	}
	for _, at := range sites {
		loss := fmt.Sprintf("The step %s is off in namespace %s", at.step, at.namespace)
		if at.namespace == "" {
			loss = fmt.Sprintf("The step %s is off wherever no Role allows it", at.step)
		}
		needs = append(needs, guard.Need{Right: kube.ListPods(at.namespace), Loss: loss}, guard.Need{Right: kube.EvictPods(at.namespace), Loss: loss})
	}
	return needs
}
