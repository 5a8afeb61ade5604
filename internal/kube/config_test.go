package kube

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

const twoContexts = `
clusters:
- {name: a, cluster: {server: "https://127.0.0.1:1"}}
- {name: b, cluster: {server: "https://127.0.0.1:2"}}
contexts:
- {name: a, context: {cluster: a}}
- {name: b, context: {cluster: b}}
`

func writeKubeconfig(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "kubeconfig")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestConfigPicksTheContext(t *testing.T) {
	path := writeKubeconfig(t, twoContexts+"current-context: a")
	for context, want := range map[string]string{"": "https://127.0.0.1:1", "b": "https://127.0.0.1:2"} {
		if config, err := Config(path, context); err != nil || config.Host != want {
			t.Errorf("context %q: got %v, %v; want %s", context, config, err, want)
		}
	}
}

func TestConfigNeverGuessesACluster(t *testing.T) {
	t.Setenv("KUBERNETES_SERVICE_HOST", "")
	t.Setenv("KUBECONFIG", writeKubeconfig(t, twoContexts+"current-context: a"))
	if _, err := Config("", ""); !errors.Is(err, ErrNoCluster) {
		t.Errorf("got %v, want ErrNoCluster", err)
	}
}

func TestConfigNamesWhatIsWrong(t *testing.T) {
	for _, tt := range []struct{ path, context, want string }{
		{filepath.Join(t.TempDir(), "absent"), "", "no such file"},
		{writeKubeconfig(t, "clusters: ["), "", "yaml"},
		{writeKubeconfig(t, twoContexts), "", "no current context"},
		{writeKubeconfig(t, twoContexts), "staging", "staging"},
		{"", "b", "needs --kubeconfig"},
	} {
		_, err := Config(tt.path, tt.context)
		if err == nil || errors.Is(err, ErrNoCluster) || !strings.Contains(err.Error(), tt.want) {
			t.Errorf("got %v, want an error with %q", err, tt.want)
		}
	}
}

func TestKubectlFollowsTheEnvironment(t *testing.T) {
	t.Setenv("KUBERNETES_SERVICE_HOST", "")
	t.Setenv("KUBECONFIG", writeKubeconfig(t, "current-context: a")+string(os.PathListSeparator)+writeKubeconfig(t, twoContexts))
	own := writeKubeconfig(t, strings.ReplaceAll(twoContexts, "{cluster: b}", "{cluster: b, namespace: slurm}")+"current-context: b")
	for _, c := range []struct{ file, context, want string }{{"", "", ":1 default"}, {"", "b", ":2 default"}, {own, "", ":2 slurm"}} {
		config, namespace, err := Kubectl(c.file, c.context)
		if err != nil || !strings.HasSuffix(config.Host+" "+namespace, c.want) {
			t.Errorf("%+v: got %v, %q, %v", c, config, namespace, err)
		}
	}
}
