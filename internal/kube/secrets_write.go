package kube

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"tokenwatch/internal/slinky"
)

// ErrSecretChanged means that a Secret was written, made or deleted after it was read.
var ErrSecretChanged = errors.New("the Secret changed after it was read")

// SetSecret replaces the entry that was read, and touches nothing else. The
// error may be [ErrSecretChanged] or [Denied].
func (c *Client) SetSecret(ctx context.Context, read Secret, value Hidden) error {
	if read.ResourceVersion == "" {
		return errors.New("refusing to write a Secret whose version is unknown")
	}
	patch, err := json.Marshal(map[string]any{
		"metadata": map[string]string{"resourceVersion": read.ResourceVersion},
		"data":     map[string][]byte{read.Key: value},
	})
	if err != nil {
		return err
	}
	_, err = c.dynamic.Resource(secrets).Namespace(read.Namespace).Patch(ctx, read.Name, types.MergePatchType, patch, metav1.PatchOptions{FieldManager: agent})
	if apierrors.IsConflict(err) || apierrors.IsNotFound(err) {
		return ErrSecretChanged
	}
	return c.explainWrite(err, Right{Verb: "patch", Resource: secrets.Resource, Namespace: read.Namespace, Name: read.Name}, value)
}

// CreateSecret makes a Token's Secret as the operator does: owned by the Secret
// of its key, if that is in the same namespace. The error may be
// [ErrSecretChanged] or [Denied].
func (c *Client) CreateSecret(ctx context.Context, ref slinky.SecretRef, value Hidden, key Secret) error {
	create := func(blockOwner bool) error {
		object := &unstructured.Unstructured{Object: map[string]any{
			"apiVersion": "v1", "kind": "Secret", "type": "Opaque",
			"metadata": map[string]any{"namespace": ref.Namespace, "name": ref.Name},
			"data":     map[string]any{ref.Key: base64.StdEncoding.EncodeToString(value)},
		}}
		if key.Namespace == ref.Namespace {
			object.SetOwnerReferences([]metav1.OwnerReference{{
				APIVersion: "v1", Kind: "Secret", Name: key.Name, UID: types.UID(key.UID), Controller: new(true), BlockOwnerDeletion: &blockOwner,
			}})
		}
		_, err := c.dynamic.Resource(secrets).Namespace(ref.Namespace).Create(ctx, object, metav1.CreateOptions{FieldManager: agent})
		return err
	}
	err := create(true)
	if apierrors.IsForbidden(err) && strings.Contains(err.Error(), "blockOwnerDeletion") {
		err = create(false) // some clusters ask for a right on the owner, which is not worth holding
	}
	if apierrors.IsAlreadyExists(err) {
		return ErrSecretChanged
	}
	return c.explainWrite(err, Right{Verb: "create", Resource: secrets.Resource, Namespace: ref.Namespace}, value)
}

// explainWrite hides the value, since a server or a webhook may quote what it rejects.
func (c *Client) explainWrite(err error, r Right, value Hidden) error {
	if err == nil {
		return nil
	}
	err = c.explainAny(err, r)
	hide := strings.NewReplacer(base64.StdEncoding.EncodeToString(value), "[hidden]", string(value), "[hidden]")
	if hidden := hide.Replace(err.Error()); hidden != err.Error() {
		return errors.New(hidden)
	}
	return err
}
