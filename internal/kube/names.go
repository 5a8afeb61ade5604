package kube

import (
	"fmt"

	"k8s.io/apimachinery/pkg/util/validation"
)

// IsNamespace reports whether a namespace can have this name.
func IsNamespace(name string) bool { return len(validation.IsDNS1123Label(name)) == 0 }

// IsName reports whether a Token, a Secret, a Lease or the like can have this name.
func IsName(name string) bool { return len(validation.IsDNS1123Subdomain(name)) == 0 }

func checkNamespace(name string) error {
	if !IsNamespace(name) {
		return fmt.Errorf("%q is not a valid name for a namespace", name)
	}
	return nil
}
