package kube

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/url"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"tokenwatch/internal/slinky"
)

// Errors about one Token.
var (
	ErrGone       = errors.New("the Token does not exist")
	ErrChanged    = errors.New("the Token changed after it was read")
	ErrUnreadable = errors.New("the Token cannot be understood")
)

func tokenRight(verb, resource, namespace string) Right {
	return Right{Verb: verb, Group: slinky.Group, Resource: resource, Namespace: namespace}
}

// explain is [Client.explainAny] for a call about Tokens.
func (c *Client) explain(err error, r Right) error {
	switch {
	case apierrors.IsNotFound(err) && namesObject(err):
		return ErrGone
	case apierrors.IsNotFound(err):
		return fmt.Errorf("the cluster at %s does not serve %s.%s/%s: install Slinky's Token CRD, or check that this is the right cluster",
			c.server, slinky.Resource, slinky.Group, slinky.Version)
	case apierrors.IsConflict(err):
		return ErrChanged
	}
	return c.explainAny(err, r)
}

// explainAny turns a client-go error into its cause, and the cure where there is one.
func (c *Client) explainAny(err error, r Right) error {
	var (
		certificate *tls.CertificateVerificationError
		transport   *url.Error
	)
	switch {
	case apierrors.IsUnauthorized(err):
		return fmt.Errorf("the API server at %s refused our credentials: renew those in the kubeconfig or service account", c.server)
	case apierrors.IsForbidden(err):
		return fmt.Errorf("%w (%w)", Denied{r}, err)
	case errors.Is(err, context.DeadlineExceeded):
		return fmt.Errorf("the API server at %s does not answer", c.server)
	case errors.As(err, &certificate):
		return fmt.Errorf("the certificate of the API server at %s is not trusted: %w", c.server, certificate.Err)
	case errors.As(err, &transport):
		return fmt.Errorf("cannot reach the API server at %s: %w", c.server, transport.Err)
	}
	return fmt.Errorf("the API server at %s failed to %s %s: %w", c.server, r.Verb, r.Resource, err)
}

// namesObject tells a missing object from a missing resource: both are 404.
func namesObject(err error) bool {
	var status apierrors.APIStatus
	if !errors.As(err, &status) || apierrors.IsUnexpectedServerError(err) {
		return false
	}
	details := status.Status().Details
	return details != nil && details.Name != ""
}
