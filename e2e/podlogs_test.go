//go:build e2e

package e2e

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"tokenwatch/e2e/internal/rig"
	"tokenwatch/model"
)

// The kubelet is a stand-in. The API server, its checks of each request and its RBAC are real.
func TestPodLogsNameTheMissingRightsAndThenFindAStall(t *testing.T) {
	t.Parallel()
	ns := rig.Shared(t).Namespace(t)
	at := time.Now().Add(-time.Minute).UTC()
	line := func(message string) string {
		return fmt.Sprintf(`%s {"level":"info","ts":%q,"msg":%q,"controller":"token","controllerKind":"Token","namespace":"elsewhere","name":"api","reconcileID":"1"}`+"\n",
			at.Format(time.RFC3339Nano), at.Format(time.RFC3339), message)
	}
	kubelet := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		query := r.URL.Query()
		switch {
		case r.URL.Path != "/containerLogs/"+ns.Name+"/operator/slurm-operator" || query.Get("timestamps") != "true" || !query.Has("sinceTime"):
			t.Errorf("the kubelet was asked for %s", r.URL)
		case query.Get("previous") == "true":
			http.Error(w, "previous terminated container not found", http.StatusBadRequest)
		default:
			_, _ = io.WriteString(w, line("Started syncing Token")+line("Finished syncing Token"))
			_ = http.NewResponseController(w).Flush()
			<-r.Context().Done()
		}
	}))
	t.Cleanup(func() { kubelet.CloseClientConnections(); kubelet.Close() })

	core := ns.Cluster.Client.CoreV1()
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: ns.Name}}
	node.Status.Addresses = []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: "127.0.0.1"}}
	node.Status.DaemonEndpoints.KubeletEndpoint.Port = int32(kubelet.Listener.Addr().(*net.TCPAddr).Port)
	if _, err := core.Nodes().Create(t.Context(), node, metav1.CreateOptions{}); err != nil {
		t.Fatal(err)
	}
	if _, err := core.Pods(ns.Name).Create(t.Context(), &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: "operator", Labels: map[string]string{"app.kubernetes.io/name": "slurm-operator"}},
		Spec:       corev1.PodSpec{NodeName: node.Name, Containers: []corev1.Container{{Name: "proxy", Image: "none"}, {Name: "slurm-operator", Image: "none"}}},
	}, metav1.CreateOptions{}); err != nil {
		t.Fatal(err)
	}

	user := ns.User(t, rig.WatchTokens)
	service := rig.Serve(t, "--kubeconfig", user.Kubeconfig, "--namespace", ns.Name, "--pod-logs", "--pod-namespace", ns.Name)
	for _, right := range [][2]string{{"pods", "list"}, {"pods/log", "get"}} {
		service.AwaitReport(t, func(r *model.Report) error {
			if want := fmt.Sprintf("resources: [%s], verbs: [%s]", right[0], right[1]); !strings.Contains(r.Sources[0].Error, want) {
				return fmt.Errorf("the source's error is %q, want %q", r.Sources[0].Error, want)
			}
			return nil
		})
		user.Grant(t, ns.Name, rig.Rule("", right[0], right[1]))
	}
	service.AwaitReport(t, func(r *model.Report) error {
		for _, f := range r.Findings {
			if f.Kind == model.KindStalledRefresh && r.Sources[0].Lines == 2 && r.Sources[0].Error == "" {
				return nil
			}
		}
		return fmt.Errorf("no stall from two lines: %+v", r.Sources[0])
	})
}
