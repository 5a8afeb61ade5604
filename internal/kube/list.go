package kube

import (
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/util/validation"

	"tokenwatch/internal/slinky"
)

// Listing is the Tokens of one namespace, or of all, at one moment.
type Listing struct {
	Tokens     []slinky.Token
	Unreadable []Unreadable
}

// Unreadable is a Token of which only the names are known, and why.
type Unreadable struct {
	slinky.Token
	Err error
}

// List reads a namespace's Tokens once; "" means every namespace. The error may be [Denied].
func (c *Client) List(ctx context.Context, namespace string) (Listing, error) {
	if namespace != "" && len(validation.IsDNS1123Label(namespace)) > 0 {
		return Listing{}, fmt.Errorf("%q is not a valid name for a namespace", namespace)
	}
	readings, _, err := c.list(ctx, namespace)
	var l Listing
	for _, r := range readings {
		if r.err != nil {
			l.Unreadable = append(l.Unreadable, Unreadable{r.token, r.err})
		} else {
			l.Tokens = append(l.Tokens, r.token)
		}
	}
	return l, err
}
