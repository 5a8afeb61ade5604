package kube

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"tokenwatch/internal/slinky"
)

const (
	// agent is the user agent, and the field manager of our condition.
	agent = "tokenwatch"

	// A nudge is three requests, and Tokens that were created together stall together.
	qps   = 200
	burst = 600
)

var tokens = schema.GroupVersionResource{Group: slinky.Group, Version: slinky.Version, Resource: slinky.Resource}

// Client reads Tokens and sets conditions on them. It is safe for concurrent use.
type Client struct {
	dynamic dynamic.Interface
	tokens  dynamic.NamespaceableResourceInterface
	server  string // the address, without credentials
}

// NewClient returns a client. It does not contact the server.
func NewClient(config *rest.Config) (*Client, error) {
	client, server, err := dialDynamic(config)
	if err != nil {
		return nil, err
	}
	return &Client{dynamic: client, tokens: client.Resource(tokens), server: server}, nil
}

// dialDynamic returns a client with its own rate limit, and the server's address without credentials.
func dialDynamic(config *rest.Config) (*dynamic.DynamicClient, string, error) {
	if config == nil {
		return nil, "", ErrNoCluster
	}
	config = rest.CopyConfig(config)
	config.UserAgent, config.QPS, config.Burst = agent, qps, burst
	config.Timeout = 0 // each call has its own
	client, err := dynamic.NewForConfig(config)
	if err != nil {
		return nil, "", fmt.Errorf("setting up the Kubernetes client: %w", err)
	}
	server := config.Host
	if u, err := url.Parse(server); err == nil && u.Host != "" {
		server = u.Scheme + "://" + u.Host
	}
	return client, server, nil
}

// Token reads a Token as it is now. The error may be [ErrGone] or [ErrUnreadable].
func (c *Client) Token(ctx context.Context, namespace, name string) (slinky.Token, error) {
	object, err := c.tokens.Namespace(namespace).Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return slinky.Token{}, c.explain(err, tokenRight("get", slinky.Resource, namespace))
	}
	return parse(object)
}

// Condition is a status condition that holds.
type Condition struct {
	Type, Reason, Message string
	Time                  time.Time
}

// SetCondition applies one condition to the Token's status and touches nothing
// else. It returns [ErrChanged] if the Token has changed since it was read, and
// [ErrGone] if it was deleted.
func (c *Client) SetCondition(ctx context.Context, token slinky.Token, condition Condition) error {
	if token.ResourceVersion == "" {
		return errors.New("refusing to write a Token whose version is unknown")
	}
	patch := &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": tokens.GroupVersion().String(),
		"kind":       slinky.Kind,
		"metadata": map[string]any{
			"namespace":       token.Namespace,
			"name":            token.Name,
			"resourceVersion": token.ResourceVersion,
		},
		"status": map[string]any{"conditions": []any{map[string]any{
			"type":               condition.Type,
			"status":             string(metav1.ConditionTrue),
			"reason":             condition.Reason,
			"message":            condition.Message,
			"lastTransitionTime": condition.Time.UTC().Format(time.RFC3339),
		}}},
	}}
	// A racing operator takes ownership of the condition, which would lock out an unforced apply for good.
	options := metav1.ApplyOptions{FieldManager: agent, Force: true}
	if _, err := c.tokens.Namespace(token.Namespace).ApplyStatus(ctx, token.Name, patch, options); err != nil {
		return c.explain(err, tokenRight("patch", slinky.Resource+"/status", token.Namespace))
	}
	return nil
}

// parse names the Token even when it returns an error.
func parse(object *unstructured.Unstructured) (slinky.Token, error) {
	var token slinky.Token
	data, err := object.MarshalJSON()
	if err == nil {
		token, err = slinky.Parse(data)
	}
	if err != nil {
		return slinky.Token{Namespace: object.GetNamespace(), Name: object.GetName()}, fmt.Errorf("%w: %w", ErrUnreadable, err)
	}
	return token, nil
}
