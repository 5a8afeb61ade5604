//go:build e2e

package e2e

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"tokenwatch/e2e/internal/rig"
)

// chartPod stands in for the kubelet. It runs the container's command as a
// process, with its volumes under a folder and every address on loopback.
type chartPod struct {
	*rig.Service
	container corev1.Container
	// root stands for the container's /.
	root   string
	client *http.Client
}

func startChartPod(t *testing.T, objects chartObjects, program, kubeconfig string) *chartPod {
	t.Helper()
	spec := objects.pod(t).Spec
	p := &chartPod{container: spec.Containers[0], root: t.TempDir()}
	secrets := p.certify(t)
	for _, mount := range p.container.VolumeMounts {
		volume := spec.Volumes[slices.IndexFunc(spec.Volumes, func(v corev1.Volume) bool { return v.Name == mount.Name })]
		dir := p.root + mount.MountPath
		err := os.MkdirAll(dir, 0o700)
		for name, content := range p.files(t, objects, volume, secrets) {
			err = errors.Join(err, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o400))
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	cmd := exec.Command(program)
	for _, arg := range p.container.Args {
		cmd.Args = append(cmd.Args, p.localise(t, arg))
	}
	cmd.Dir, cmd.Env = p.root, []string{"TOKENWATCH_LISTEN=127.0.0.1:0", "TOKENWATCH_KUBECONFIG=" + kubeconfig}
	for _, variable := range p.container.Env {
		cmd.Env = append(cmd.Env, variable.Name+"="+variable.Value)
	}
	p.Service = rig.StartService(t, cmd)
	return p
}

// certify trusts the certificate of Go's test servers, and returns it as the entries of a Secret.
func (p *chartPod) certify(t *testing.T) map[string]string {
	server := httptest.NewTLSServer(nil)
	defer server.Close()
	key, err := x509.MarshalPKCS8PrivateKey(server.TLS.Certificates[0].PrivateKey)
	if err != nil {
		t.Fatal(err)
	}
	trusted := &tls.Config{RootCAs: x509.NewCertPool()}
	trusted.RootCAs.AddCert(server.Certificate())
	p.client = &http.Client{Timeout: rig.Patience, Transport: &http.Transport{TLSClientConfig: trusted, DisableKeepAlives: true}}
	certificate := string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
	return map[string]string{
		"ca.crt": certificate, "tls.crt": certificate, "tls.key": string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})),
		"url": "http://" + rig.FreeAddress(t),
	}
}

// files returns a volume's content. A Secret's entry that is not among secrets holds the Secret's name.
func (p *chartPod) files(t *testing.T, objects chartObjects, volume corev1.Volume, secrets map[string]string) map[string]string {
	files := map[string]string{}
	for _, config := range chartKinds[corev1.ConfigMap](t, objects, "ConfigMap") {
		if volume.ConfigMap != nil && volume.ConfigMap.Name == config.Name {
			for name, content := range config.Data {
				files[name] = p.localise(t, content)
			}
		}
	}
	if volume.Projected == nil {
		return files
	}
	for _, source := range volume.Projected.Sources {
		for _, item := range source.Secret.Items {
			if files[item.Path] = secrets[item.Key]; files[item.Path] == "" {
				files[item.Path] = source.Secret.Name
			}
		}
	}
	return files
}

var chartHost = regexp.MustCompile(`://[a-z][^/\s"']*`)

// localise moves mounted paths under the root, and turns host names into loopback ports where nothing listens.
func (p *chartPod) localise(t *testing.T, text string) string {
	for _, mount := range p.container.VolumeMounts {
		text = strings.ReplaceAll(text, mount.MountPath, p.root+mount.MountPath)
	}
	return chartHost.ReplaceAllStringFunc(text, func(string) string { return "://" + rig.FreeAddress(t) })
}

func (p *chartPod) get(t *testing.T, path, token string) (status int, body []byte) {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, p.URL+path, nil)
	if err != nil {
		t.Fatal(err)
	}
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	response, err := p.client.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	if body, err = io.ReadAll(response.Body); err != nil {
		t.Fatal(err)
	}
	return response.StatusCode, body
}

// checkReadyAndClosed passes the probes, and finds the rest closed to strangers.
func (p *chartPod) checkReadyAndClosed(t *testing.T) {
	t.Helper()
	for _, probe := range []*corev1.Probe{p.container.StartupProbe, p.container.ReadinessProbe, p.container.LivenessProbe} {
		status, _ := p.get(t, probe.HTTPGet.Path, "")
		if status != http.StatusOK || !strings.HasPrefix(p.URL, strings.ToLower(string(probe.HTTPGet.Scheme))+":") {
			t.Errorf("the %s probe of %s%s: status %d", probe.HTTPGet.Scheme, p.URL, probe.HTTPGet.Path, status)
		}
	}
	for _, path := range []string{"/", "/api/v1/report", "/metrics"} {
		if status, _ := p.get(t, path, ""); status != http.StatusUnauthorized {
			t.Errorf("%s with no credentials: status %d", path, status)
		}
	}
}
