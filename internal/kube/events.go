package kube

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"tokenwatch/internal/slinky"
	"tokenwatch/internal/text"
)

const (
	// Events have a budget of their own, so that they never delay a repair.
	eventQPS, eventBurst = 20, 50
	eventTimeout         = 10 * time.Second
	maxEventMessage      = 1000
)

var coreEvents = schema.GroupVersionResource{Version: "v1", Resource: "events"}

// ErrEventRefused means that sending the Event again would not help.
var ErrEventRefused = errors.New("the API server refused an Event")

// Event is a note on a Token, as `kubectl describe` shows it.
type Event struct {
	Namespace, Token string
	// ID makes writing idempotent: a Token gets one Event for each.
	ID              string
	Warning         bool
	Reason, Message string
	Time            time.Time
}

// EventWriter writes Events on Tokens. It is safe for concurrent use.
type EventWriter struct {
	client   *Client
	events   dynamic.NamespaceableResourceInterface
	instance string
}

// NewEventWriter returns a writer that signs as instance. It does not contact the server.
func NewEventWriter(config *rest.Config, instance string) (*EventWriter, error) {
	client, err := NewClient(config)
	if err != nil {
		return nil, err
	}
	config = rest.CopyConfig(config)
	config.UserAgent, config.QPS, config.Burst = agent, eventQPS, eventBurst
	limited, err := dynamic.NewForConfig(config)
	if err != nil {
		return nil, fmt.Errorf("setting up the Kubernetes client: %w", err)
	}
	return &EventWriter{client: client, events: limited.Resource(coreEvents), instance: instance}, nil
}

// Write creates the Event, unless it exists. The error may be [ErrGone] or [ErrEventRefused].
func (w *EventWriter) Write(ctx context.Context, e Event) error {
	// The names may come from a log.
	if len(validation.IsDNS1123Label(e.Namespace))+len(validation.IsDNS1123Subdomain(e.Token)) > 0 {
		return ErrGone
	}
	ctx, cancel := context.WithTimeout(ctx, eventTimeout)
	defer cancel()
	// kubectl finds an object's Events by its UID.
	token, err := w.client.tokens.Namespace(e.Namespace).Get(ctx, e.Token, metav1.GetOptions{})
	if err != nil {
		explained := w.client.explain(err, tokenRight("get", slinky.Resource, e.Namespace))
		if apierrors.IsForbidden(err) {
			return fmt.Errorf("%w: %w", ErrEventRefused, explained)
		}
		return explained
	}
	_, err = w.events.Namespace(e.Namespace).Create(ctx, w.manifest(e, string(token.GetUID())), metav1.CreateOptions{})
	switch {
	case err == nil, apierrors.IsAlreadyExists(err):
		return nil
	case apierrors.IsNotFound(err), apierrors.HasStatusCause(err, "NamespaceTerminating"):
		return ErrGone
	case apierrors.IsInvalid(err), apierrors.IsBadRequest(err):
		return fmt.Errorf("%w: %w", ErrEventRefused, err)
	}
	explained := w.client.explainAny(err, Right{Verb: "create", Resource: coreEvents.Resource, Namespace: e.Namespace})
	if apierrors.IsForbidden(err) {
		return fmt.Errorf("%w: %w", ErrEventRefused, explained)
	}
	return explained
}

func (w *EventWriter) manifest(e Event, uid string) *unstructured.Unstructured {
	kind := "Normal"
	if e.Warning {
		kind = "Warning"
	}
	sum := sha256.Sum256([]byte(uid + " " + e.ID))
	// A name holds 253 characters, and each of its parts must end in a letter or a digit.
	name := fmt.Sprintf("%s.%x", strings.TrimRight(e.Token[:min(len(e.Token), 200)], ".-"), sum[:8])
	stamp := e.Time.UTC().Format(time.RFC3339)
	return &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": "v1",
		"kind":       "Event",
		"metadata":   map[string]any{"namespace": e.Namespace, "name": name},
		"involvedObject": map[string]any{
			"apiVersion": tokens.GroupVersion().String(), "kind": slinky.Kind, "namespace": e.Namespace, "name": e.Token, "uid": uid,
		},
		"type":               kind,
		"reason":             e.Reason,
		"message":            text.Clip(e.Message, maxEventMessage),
		"firstTimestamp":     stamp,
		"lastTimestamp":      stamp,
		"count":              int64(1),
		"source":             map[string]any{"component": agent},
		"reportingComponent": agent,
		"reportingInstance":  w.instance,
	}}
}
