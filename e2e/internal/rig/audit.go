//go:build e2e

package rig

import (
	"bytes"
	"encoding/json"
	"os"
	"path"
	"slices"
	"strings"
	"testing"
	"time"
)

// auditPolicy records what every User asks for, and no bodies. It records a
// request on arrival, so that one which is refused or unanswered counts too.
const auditPolicy = `
apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [ResponseStarted, ResponseComplete]
rules:
  - level: Metadata
    userGroups: ["system:serviceaccounts"]
`

// Request is one attempt on a resource, as the API server's audit log has it.
type Request struct {
	Time time.Time
	Verb string
	// Resource includes the subresource, as in "tokens/status".
	Resource        string
	Namespace, Name string
}

// Requests returns all that the user has asked of the API server, oldest first.
func (u *User) Requests(t testing.TB) []Request {
	t.Helper()
	data, err := os.ReadFile(u.cluster.plane.path("audit.log"))
	must(t, "reading the audit log", err)
	var requests []Request
	for line := range bytes.Lines(data) {
		if !bytes.HasSuffix(line, []byte("\n")) || !bytes.Contains(line, []byte(`"`+u.Name+`"`)) {
			continue
		}
		var event struct {
			Verb                     string
			ObjectRef                *struct{ Resource, Subresource, Namespace, Name string }
			RequestReceivedTimestamp time.Time
		}
		must(t, "reading the audit log", json.Unmarshal(line, &event))
		if ref := event.ObjectRef; ref != nil {
			requests = append(requests, Request{
				Time: event.RequestReceivedTimestamp, Verb: event.Verb,
				Resource: path.Join(ref.Resource, ref.Subresource), Namespace: ref.Namespace, Name: ref.Name,
			})
		}
	}
	return requests
}

// Writes returns those of the user's requests that try to change something.
func (u *User) Writes(t testing.TB) []Request {
	t.Helper()
	return slices.DeleteFunc(u.Requests(t), func(r Request) bool {
		// Asking "may I?" is a create that stores nothing.
		return r.Verb == "get" || r.Verb == "list" || r.Verb == "watch" || strings.HasPrefix(r.Resource, "selfsubject")
	})
}

// Changes is [User.Writes] without the Events that tokenwatch leaves on Tokens. A dry run may have neither.
func (u *User) Changes(t testing.TB) []Request {
	t.Helper()
	return slices.DeleteFunc(u.Writes(t), func(r Request) bool { return r.Verb == "create" && r.Resource == "events" })
}
