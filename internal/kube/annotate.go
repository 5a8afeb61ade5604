package kube

import (
	"context"
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Errors about one object of another operator.
var (
	ErrNoObject      = errors.New("the object does not exist")
	ErrObjectChanged = errors.New("the object changed after it was read")
)

// ObjectRef names an object of any resource. Namespace is empty if the resource has none.
type ObjectRef struct {
	Resource        schema.GroupVersionResource
	Namespace, Name string
}

// Object is what decides whether an object of any resource may be woken.
type Object struct {
	ObjectRef
	ResourceVersion string
	Annotations     map[string]string
	Deleting        bool
	// Suspended is spec.suspend, as Flux, Argo and batch jobs use it.
	Suspended bool
}

// Object reads an object as it is now. The error may be [ErrNoObject] or [Denied].
func (c *Client) Object(ctx context.Context, ref ObjectRef) (Object, error) {
	live, err := c.dynamic.Resource(ref.Resource).Namespace(ref.Namespace).Get(ctx, ref.Name, metav1.GetOptions{})
	if err != nil {
		return Object{}, c.explainObject(err, "get", ref)
	}
	o := Object{ObjectRef: ref, ResourceVersion: live.GetResourceVersion(), Annotations: live.GetAnnotations(), Deleting: live.GetDeletionTimestamp() != nil}
	o.Suspended, _, _ = unstructured.NestedBool(live.Object, "spec", "suspend") // A field of another type is not that switch.
	return o, nil
}

// Annotate sets one annotation and touches nothing else. It returns
// [ErrObjectChanged] if the object has changed since it was read.
func (c *Client) Annotate(ctx context.Context, o Object, key, value string) error {
	if o.ResourceVersion == "" {
		return errors.New("refusing to write an object whose version is unknown")
	}
	patch := mergePatch{Metadata: metav1.ObjectMeta{ResourceVersion: o.ResourceVersion, Annotations: map[string]string{key: value}}}
	if err := patch.send(ctx, c.dynamic.Resource(o.Resource).Namespace(o.Namespace), o.Name); err != nil {
		return c.explainObject(err, "patch", o.ObjectRef)
	}
	return nil
}

func (c *Client) explainObject(err error, verb string, ref ObjectRef) error {
	r := ref.Resource
	switch {
	case apierrors.IsNotFound(err) && namesObject(err):
		return ErrNoObject
	case apierrors.IsNotFound(err):
		return fmt.Errorf("the cluster at %s does not serve %s in %s at this scope: compare the mapping with kubectl api-resources", c.server, r.Resource, r.GroupVersion())
	case apierrors.IsConflict(err):
		return ErrObjectChanged
	}
	return c.explainAny(err, Right{Verb: verb, Group: r.Group, Resource: r.Resource, Namespace: ref.Namespace})
}
