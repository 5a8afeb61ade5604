package guard

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/util/validation"

	"tokenwatch/internal/text"
)

// HandsOff returns the guards that keep every step away from a live Token.
func HandsOff() Chain {
	return Chain{notDeleting, refreshes, notPaused}
}

// validName keeps text from a log out of request paths.
func validName(c Case) *Objection {
	s := c.Finding.Subject
	if len(validation.IsDNS1123Label(s.Namespace)) == 0 && len(validation.IsDNS1123Subdomain(s.Name)) == 0 {
		return nil
	}
	return &Objection{"name", "The log gives a namespace or name that no Token can have."}
}

func inScope(namespaces []string) Guard {
	return func(c Case) *Objection {
		namespace := c.Finding.Subject.Namespace
		if len(namespaces) == 0 || slices.Contains(namespaces, namespace) {
			return nil
		}
		return &Objection{"scope", fmt.Sprintf("Namespace %s is out of scope: add it with --namespace.", namespace)}
	}
}

func notDeleting(c Case) *Objection {
	if !c.Live.Deleting {
		return nil
	}
	return &Objection{"deleting", "The Token is being deleted."}
}

func refreshes(c Case) *Objection {
	if c.Live.Refresh {
		return nil
	}
	return &Objection{"refresh", "The Token has refresh: false, so its JWT is meant to expire."}
}

func notPaused(c Case) *Objection {
	if c.Live.Paused == "" {
		return nil
	}
	return &Objection{"paused", fmt.Sprintf("The annotation tokenwatch/paused holds repairs: %.200q.", text.Mask(c.Live.Paused))}
}
