package kube

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
)

var leaseResource = schema.GroupVersionResource{Group: "coordination.k8s.io", Version: "v1", Resource: "leases"}

// ErrLeaseChanged means that the Lease was written, made or deleted after it was read.
var ErrLeaseChanged = errors.New("the Lease changed after it was read")

// LeaseRecord is the content of a Lease. The zero value stands for one that does not exist.
type LeaseRecord struct {
	Holder            string
	Duration          time.Duration
	Acquired, Renewed time.Time
	Transitions       int64
	// Version is the resourceVersion that it was read at.
	Version string

	object *unstructured.Unstructured // keeps what others put on it, such as labels
}

// Lease reads and writes one Lease. It has a client of its own, so that a
// burst of repairs cannot use up the requests that a renewal needs.
type Lease struct {
	namespace, name string
	leases          dynamic.ResourceInterface
	client          Client // for its errors
}

// NewLease returns a client for the Lease. It does not contact the server.
func NewLease(config *rest.Config, namespace, name string) (*Lease, error) {
	if len(validation.IsDNS1123Label(namespace)) > 0 {
		return nil, fmt.Errorf("%q is not a valid name for a namespace", namespace)
	}
	if len(validation.IsDNS1123Subdomain(name)) > 0 {
		return nil, fmt.Errorf("%q is not a valid name for a Lease", name)
	}
	client, server, err := dialDynamic(config)
	if err != nil {
		return nil, err
	}
	return &Lease{namespace, name, client.Resource(leaseResource).Namespace(namespace), Client{server: server}}, nil
}

func (l *Lease) String() string { return l.namespace + "/" + l.name }

// Read returns the Lease as it is now.
func (l *Lease) Read(ctx context.Context) (LeaseRecord, error) {
	object, err := l.leases.Get(ctx, l.name, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err):
		return LeaseRecord{}, nil
	case err != nil:
		return LeaseRecord{}, l.explain(err, "get")
	}
	return leaseRecord(object), nil
}

// Write stores a record that Read or Write returned, provided that its Version
// is still current, and otherwise returns [ErrLeaseChanged].
func (l *Lease) Write(ctx context.Context, r LeaseRecord) (LeaseRecord, error) {
	object := cmp.Or(r.object, &unstructured.Unstructured{}).DeepCopy()
	object.SetGroupVersionKind(leaseResource.GroupVersion().WithKind("Lease"))
	object.SetName(l.name)
	object.SetResourceVersion(r.Version)
	object.Object["spec"] = map[string]any{
		"holderIdentity":       r.Holder,
		"leaseDurationSeconds": int64(r.Duration / time.Second),
		"acquireTime":          r.Acquired.UTC().Format(metav1.RFC3339Micro),
		"renewTime":            r.Renewed.UTC().Format(metav1.RFC3339Micro),
		"leaseTransitions":     r.Transitions,
	}
	var err error
	verb := "update"
	if r.Version == "" {
		verb = "create"
		object, err = l.leases.Create(ctx, object, metav1.CreateOptions{FieldManager: agent})
	} else {
		object, err = l.leases.Update(ctx, object, metav1.UpdateOptions{FieldManager: agent})
	}
	if err != nil {
		return LeaseRecord{}, l.explain(err, verb)
	}
	return leaseRecord(object), nil
}

func (l *Lease) explain(err error, verb string) error {
	switch {
	case apierrors.IsConflict(err), apierrors.IsAlreadyExists(err), apierrors.IsNotFound(err) && verb == "update":
		return ErrLeaseChanged
	case apierrors.IsNotFound(err):
		return fmt.Errorf("cannot create the Lease %s: its namespace does not exist", l)
	}
	right := Right{Verb: verb, Group: leaseResource.Group, Resource: leaseResource.Resource, Namespace: l.namespace}
	if verb != "create" { // RBAC cannot hold a create to one name
		right.Name = l.name
	}
	return l.client.explainAny(err, right)
}

// leaseRecord leaves absent fields zero. The server has checked the types of the others.
func leaseRecord(object *unstructured.Unstructured) LeaseRecord {
	spec, _ := object.Object["spec"].(map[string]any)
	moment := func(field string) time.Time {
		text, _ := spec[field].(string)
		t, _ := time.Parse(time.RFC3339Nano, text)
		return t
	}
	r := LeaseRecord{Acquired: moment("acquireTime"), Renewed: moment("renewTime"), Version: object.GetResourceVersion(), object: object}
	r.Holder, _ = spec["holderIdentity"].(string)
	r.Transitions, _ = spec["leaseTransitions"].(int64)
	seconds, _ := spec["leaseDurationSeconds"].(int64)
	r.Duration = time.Duration(seconds) * time.Second
	return r
}
