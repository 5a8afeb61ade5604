//go:build e2e

package rig

import (
	"cmp"
	"fmt"
	"testing"
	"time"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"tokenwatch/internal/jwts"
)

// CreateAgedToken creates a Token and its Secret as an operator would have left
// them age ago, which saves waiting that long. The Token needs a Lifetime.
func (n *Namespace) CreateAgedToken(t testing.TB, token Token, age time.Duration) {
	t.Helper()
	issued := time.Now().Add(-age)
	signed, err := jwts.Mint(n.Key(t, cmp.Or(token.Key, DefaultKey)), DefaultUser, issued, token.Lifetime)
	must(t, "signing a JWT", err)
	n.PutSecret(t, SecretName(token.Name), JWTEntry, signed)
	n.CreateToken(t, token)
	patch := fmt.Appendf(nil, `{"status":{"issuedAt":%q}}`, issued.UTC().Format(time.RFC3339))
	_, err = n.Tokens.Patch(t.Context(), token.Name, types.MergePatchType, patch, metav1.PatchOptions{}, "status")
	must(t, "dating Token "+token.Name, err)
}

// Key reads the signing key in the named Secret.
func (n *Namespace) Key(t testing.TB, name string) []byte {
	t.Helper()
	secret, err := n.Secrets.Get(t.Context(), name, metav1.GetOptions{})
	must(t, "reading Secret "+name, err)
	return secret.Data[KeyEntry]
}

// JWT returns what a Token's Secret holds now, or nil if it is missing.
func (n *Namespace) JWT(t testing.TB, token string) []byte {
	secret, err := n.Secrets.Get(t.Context(), SecretName(token), metav1.GetOptions{})
	if err != nil {
		return nil
	}
	return secret.Data[JWTEntry]
}

// NamedSecrets allows some verbs on these Secrets, and on no other.
func NamedSecrets(names []string, verbs ...string) rbacv1.PolicyRule {
	rule := Rule("", "secrets", verbs...)
	rule.ResourceNames = names
	return rule
}
