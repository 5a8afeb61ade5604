package kube

import (
	"context"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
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

	metadata metav1.ObjectMeta // keeps what others put on it, such as labels
}

type leaseManifest struct {
	metav1.TypeMeta `json:",inline"`
	Metadata        metav1.ObjectMeta `json:"metadata"`
	Spec            leaseSpec         `json:"spec"`
}

type leaseSpec struct {
	Holder      string           `json:"holderIdentity"`
	Seconds     int64            `json:"leaseDurationSeconds"`
	Acquired    metav1.MicroTime `json:"acquireTime"`
	Renewed     metav1.MicroTime `json:"renewTime"`
	Transitions int64            `json:"leaseTransitions"`
}

// Lease reads and writes one Lease. It has a client of its own, so that a
// burst of repairs cannot use up the requests that a renewal needs.
type Lease struct {
	namespace, name string
	leases          dynamic.ResourceInterface
	client          *Client
}

// NewLease returns a client for the Lease. It does not contact the server.
func NewLease(config *rest.Config, namespace, name string) (*Lease, error) {
	if err := checkNamespace(namespace); err != nil {
		return nil, err
	}
	if !IsName(name) {
		return nil, fmt.Errorf("%q is not a valid name for a Lease", name)
	}
	client, err := NewClient(config)
	if err != nil {
		return nil, err
	}
	return client.lease(namespace, name), nil
}

func (c *Client) lease(namespace, name string) *Lease {
	return &Lease{namespace, name, c.dynamic.Resource(leaseResource).Namespace(namespace), c}
}

// ReadLease reads somebody else's Lease. One that does not exist is zero.
func (c *Client) ReadLease(ctx context.Context, namespace, name string) (LeaseRecord, error) {
	return c.lease(namespace, name).Read(ctx)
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
	return leaseRecord(object)
}

// Write stores a record that Read or Write returned, provided that its Version
// is still current, and otherwise returns [ErrLeaseChanged].
func (l *Lease) Write(ctx context.Context, r LeaseRecord) (LeaseRecord, error) {
	r.metadata.Name, r.metadata.ResourceVersion = l.name, r.Version
	object, err := toObject(&leaseManifest{
		TypeMeta: metav1.TypeMeta{APIVersion: leaseResource.GroupVersion().String(), Kind: "Lease"},
		Metadata: r.metadata,
		Spec: leaseSpec{
			Holder: r.Holder, Seconds: int64(r.Duration / time.Second), Transitions: r.Transitions,
			Acquired: metav1.NewMicroTime(r.Acquired), Renewed: metav1.NewMicroTime(r.Renewed),
		},
	})
	if err != nil {
		return LeaseRecord{}, err
	}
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
	return leaseRecord(object)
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

func leaseRecord(object *unstructured.Unstructured) (LeaseRecord, error) {
	var m leaseManifest
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &m); err != nil {
		return LeaseRecord{}, fmt.Errorf("reading the Lease %s: %w", object.GetName(), err)
	}
	return LeaseRecord{
		Holder: m.Spec.Holder, Duration: time.Duration(m.Spec.Seconds) * time.Second, Transitions: m.Spec.Transitions,
		Acquired: m.Spec.Acquired.UTC(), Renewed: m.Spec.Renewed.UTC(), Version: m.Metadata.ResourceVersion, metadata: m.Metadata,
	}, nil
}
