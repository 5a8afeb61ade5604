//go:build e2e

package rig

import (
	"crypto/rand"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/dynamic"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
)

// Defaults of a [Token], and the entries of its Secrets.
const (
	DefaultKey  = "signing-key" // the key Secret that every Namespace starts with
	DefaultUser = "slurm"
	KeyEntry    = "jwt.key"
	JWTEntry    = "SLURM_JWT"
)

// Namespace is one test's part of a cluster.
type Namespace struct {
	Name    string
	Cluster *Cluster
	// Tokens and Secrets are an administrator's clients for it.
	Tokens  dynamic.ResourceInterface
	Secrets typedcorev1.SecretInterface
}

// Namespace makes a namespace with a unique name, holding the key [DefaultKey].
func (c *Cluster) Namespace(t testing.TB) *Namespace {
	t.Helper()
	made, err := c.Client.CoreV1().Namespaces().Create(t.Context(),
		&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "slurm-"}}, metav1.CreateOptions{})
	must(t, "creating a namespace", err)
	n := &Namespace{
		Name: made.Name, Cluster: c,
		Tokens:  c.Dynamic.Resource(Tokens).Namespace(made.Name),
		Secrets: c.Client.CoreV1().Secrets(made.Name),
	}
	n.CreateKey(t, DefaultKey)
	return n
}

// CreateKey stores a new random signing key in the named Secret, replacing any
// key that was there, and returns it.
func (n *Namespace) CreateKey(t testing.TB, name string) []byte {
	t.Helper()
	key := make([]byte, 32)
	rand.Read(key)
	n.PutSecret(t, name, KeyEntry, key)
	return key
}

// PutSecret makes value the only entry of a Secret, which need not exist.
func (n *Namespace) PutSecret(t testing.TB, name, entry string, value []byte) {
	t.Helper()
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: name}, Data: map[string][]byte{entry: value}}
	_, err := n.Secrets.Update(t.Context(), secret, metav1.UpdateOptions{})
	if apierrors.IsNotFound(err) {
		_, err = n.Secrets.Create(t.Context(), secret, metav1.CreateOptions{})
	}
	must(t, "writing Secret "+name, err)
}

// Key reads the signing key in the named Secret.
func (n *Namespace) Key(t testing.TB, name string) []byte {
	t.Helper()
	secret, err := n.Secrets.Get(t.Context(), name, metav1.GetOptions{})
	must(t, "reading Secret "+name, err)
	return secret.Data[KeyEntry]
}
