package guard

import (
	"fmt"
	"slices"

	"tokenwatch/internal/kube"
	"tokenwatch/internal/text"
	"tokenwatch/model"
)

// InScope decides whether to ask the cluster about a Token at all. With no
// namespaces, all are in scope.
func InScope(s model.Subject, namespaces []string) *Objection {
	switch {
	case !kube.IsNamespace(s.Namespace), !kube.IsName(s.Name): // keeps text from a log out of request paths
		return &Objection{"name", "The log gives a namespace or name that no Token can have."}
	case len(namespaces) > 0 && !slices.Contains(namespaces, s.Namespace):
		return &Objection{"scope", fmt.Sprintf("Namespace %s is out of scope: add it with --namespace.", s.Namespace)}
	}
	return nil
}

// HandsOff objects where every step must keep away from a live Token.
func HandsOff(live model.Token) *Objection {
	switch {
	case live.Deleting:
		return &Objection{"deleting", "The Token is being deleted."}
	case !live.Refresh:
		return &Objection{"refresh", "The Token has refresh: false, so its JWT is meant to expire."}
	case live.Paused != "":
		return Paused(live.Paused)
	}
	return nil
}

// Paused is the objection to an object that has the annotation tokenwatch/paused.
func Paused(reason string) *Objection {
	return &Objection{"paused", fmt.Sprintf("The annotation tokenwatch/paused holds repairs: %.200q.", text.Mask(reason))}
}
