package kube

import (
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func leaseOn(t *testing.T, f fault) *Lease {
	t.Helper()
	lease, err := NewLease(configFor(f), "ops", "tw")
	if err != nil {
		t.Fatal(err)
	}
	return lease
}

func TestLeaseWriteIsConditionalAndKeepsLabels(t *testing.T) {
	var sent string
	lease := leaseOn(t, func(r *http.Request) (*http.Response, error) {
		if r.Method == http.MethodGet {
			return answer(200, `{"apiVersion":"coordination.k8s.io/v1","kind":"Lease","metadata":{"name":"tw","resourceVersion":"7","labels":{"by":"helm"},
				"creationTimestamp":"2026-03-01T11:00:00Z","managedFields":[{"manager":"helm","fieldsType":"FieldsV1","fieldsV1":{"f:spec":{}}}]},
				"spec":{"holderIdentity":"a","leaseDurationSeconds":20,"leaseTransitions":3,"renewTime":"2026-03-01T12:00:00.500000Z"}}`)(r)
		}
		body, _ := io.ReadAll(r.Body)
		sent = r.Method + " " + string(body)
		return answer(200, string(body))(r)
	})
	record, err := lease.Read(t.Context())
	if err != nil || record.Holder != "a" || record.Duration != 20*time.Second || record.Transitions != 3 {
		t.Fatalf("read %+v, %v", record, err)
	}
	record.Holder = "b"
	if written, err := lease.Write(t.Context(), record); err != nil || written.Holder != "b" {
		t.Fatalf("wrote %+v, %v", written, err)
	}
	for _, want := range []string{"PUT ", `"resourceVersion":"7"`, `"by":"helm"`, `"fieldsV1":{"f:spec":{}}`, `"renewTime":"2026-03-01T12:00:00.500000Z"`} {
		if !strings.Contains(sent, want) {
			t.Errorf("sent %s, want %s in it", sent, want)
		}
	}
}

func TestLeaseWriteNamesTheCause(t *testing.T) {
	for _, tt := range []struct {
		version      string
		code         int
		reason, want string
	}{
		{"", 403, "Forbidden", "{apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}"},
		{"1", 403, "Forbidden", "a Role in namespace ops with the rule {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [tw], verbs: [update]}"},
		{"", 404, "NotFound", "ops/tw: its namespace does not exist"},
		{"", 409, "AlreadyExists", ErrLeaseChanged.Error()},
		{"1", 409, "Conflict", ErrLeaseChanged.Error()},
		{"1", 404, "NotFound", ErrLeaseChanged.Error()},
		{"1", 401, "Unauthorized", "refused our credentials"},
	} {
		_, err := leaseOn(t, answer(tt.code, status(tt.code, tt.reason, "tw"))).Write(t.Context(), LeaseRecord{Version: tt.version})
		if err == nil || !strings.Contains(err.Error(), tt.want) {
			t.Errorf("%+v: got %v", tt, err)
		}
	}
}

func TestHomeNamespaceIsTheContexts(t *testing.T) {
	path := filepath.Join(t.TempDir(), "kubeconfig")
	file := "current-context: a\ncontexts:\n- {name: a, context: {namespace: one}}\n- {name: b, context: {namespace: two}}\n"
	if err := os.WriteFile(path, []byte(file), 0o600); err != nil {
		t.Fatal(err)
	}
	if current, named := HomeNamespace(path, ""), HomeNamespace(path, "b"); current != "one" || named != "two" {
		t.Errorf("got %q and %q, want one and two", current, named)
	}
}
