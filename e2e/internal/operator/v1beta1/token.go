//go:build e2e

// Package v1beta1 has Go types for the parts of a Token that the operator reads.
package v1beta1

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// AddToScheme registers the types.
func AddToScheme(scheme *runtime.Scheme) {
	version := schema.GroupVersion{Group: "slinky.slurm.net", Version: "v1beta1"}
	scheme.AddKnownTypes(version, &Token{}, &TokenList{})
	metav1.AddToGroupVersion(scheme, version)
}

// Token asks for a JWT to be kept in a Secret.
type Token struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Spec              Spec   `json:"spec"`
	Status            Status `json:"status"`
}

// Spec has no pointers, so that assigning it copies it.
type Spec struct {
	Username  string          `json:"username"`
	Lifetime  metav1.Duration `json:"lifetime,omitzero"`
	Refresh   bool            `json:"refresh"`
	Key       Ref             `json:"jwtKeyRef,omitzero"`
	OlderKey  Ref             `json:"jwtHs256KeyRef,omitzero"`
	SecretRef Ref             `json:"secretRef,omitzero"`
}

// Ref names an entry of a Secret.
type Ref struct {
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
	Key       string `json:"key"`
}

// Status is what the operator last recorded, and others' conditions.
type Status struct {
	IssuedAt   metav1.Time        `json:"issuedAt,omitzero"`
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// TokenList is a list of Tokens.
type TokenList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata"`
	Items           []Token `json:"items"`
}

// DeepCopy returns a copy that shares nothing with t.
func (t *Token) DeepCopy() *Token {
	out := *t
	t.DeepCopyInto(&out.ObjectMeta)
	out.Status.Conditions = slices.Clone(t.Status.Conditions)
	return &out
}

// DeepCopyObject implements [runtime.Object].
func (t *Token) DeepCopyObject() runtime.Object { return t.DeepCopy() }

// DeepCopyObject implements [runtime.Object].
func (l *TokenList) DeepCopyObject() runtime.Object {
	out := &TokenList{TypeMeta: l.TypeMeta, ListMeta: *l.DeepCopy()}
	for i := range l.Items {
		out.Items = append(out.Items, *l.Items[i].DeepCopy())
	}
	return out
}
