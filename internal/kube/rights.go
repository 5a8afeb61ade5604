package kube

import (
	"context"
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

var accessReviews = schema.GroupVersionResource{Group: "authorization.k8s.io", Version: "v1", Resource: "selfsubjectaccessreviews"}

// Right is a call as RBAC sees it.
type Right struct {
	Verb, Group string
	// Resource may name a subresource, as in "pods/eviction".
	Resource string
	// An empty Namespace or Name means all.
	Namespace, Name string
}

// Denied is the error for a right that we lack. It names the rule to add.
type Denied struct{ Right }

func (d Denied) Error() string {
	role, group, names := "a ClusterRole", d.Group, ""
	if d.Namespace != "" {
		role = "a Role in namespace " + d.Namespace
	}
	if group == "" {
		group = `""`
	}
	if d.Name != "" {
		names = ", resourceNames: [" + d.Name + "]"
	}
	return fmt.Sprintf("not allowed to %s %s: bind %s with the rule {apiGroups: [%s], resources: [%s]%s, verbs: [%s]}",
		d.Verb, d.Resource, role, group, d.Resource, names, d.Verb)
}

type reviewManifest struct {
	metav1.TypeMeta `json:",inline"`
	Spec            struct {
		ResourceAttributes resourceAttributes `json:"resourceAttributes"`
	} `json:"spec"`
}

type resourceAttributes struct {
	Verb        string `json:"verb"`
	Group       string `json:"group"`
	Resource    string `json:"resource"`
	Subresource string `json:"subresource"`
	Namespace   string `json:"namespace"`
	Name        string `json:"name"`
}

// Check asks the API server whether we hold a right, and returns [Denied] if
// not. Any account may ask, and nothing is stored.
func (c *Client) Check(ctx context.Context, r Right) error {
	resource, subresource, _ := strings.Cut(r.Resource, "/")
	manifest := reviewManifest{TypeMeta: metav1.TypeMeta{APIVersion: accessReviews.GroupVersion().String(), Kind: "SelfSubjectAccessReview"}}
	manifest.Spec.ResourceAttributes = resourceAttributes{
		Verb: r.Verb, Group: r.Group, Resource: resource, Subresource: subresource, Namespace: r.Namespace, Name: r.Name,
	}
	review, err := create(ctx, c.dynamic.Resource(accessReviews), &manifest)
	if err != nil {
		return c.explainAny(err, Right{Verb: "create", Group: accessReviews.Group, Resource: accessReviews.Resource})
	}
	if allowed, _, _ := unstructured.NestedBool(review.Object, "status", "allowed"); !allowed {
		return Denied{r}
	}
	return nil
}
