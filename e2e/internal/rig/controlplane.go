//go:build e2e

package rig

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
)

// controlPlane is the two processes behind a Cluster, and their files.
type controlPlane struct {
	dir, address, etcdURL string
	etcd, apiServer       *Process
	admin                 *rest.Config
}

func startControlPlane(dir string) (*controlPlane, error) {
	p := &controlPlane{dir: dir}
	for _, step := range []func() error{p.configure, p.startEtcd, p.startAPIServer} {
		if err := step(); err != nil {
			p.close()
			return nil, err
		}
	}
	return p, nil
}

func (p *controlPlane) path(name string) string { return filepath.Join(p.dir, name) }

func (p *controlPlane) configure() error {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		return err
	}
	if p.address, err = freeAddress(); err != nil {
		return err
	}
	p.admin = &rest.Config{
		Host:        "https://" + p.address,
		BearerToken: rand.Text(),
		QPS:         -1,
	}
	keyPEM := pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)})
	return errors.Join(
		os.MkdirAll(p.dir, 0o700),
		os.WriteFile(p.path("accounts.key"), keyPEM, 0o600),
		os.WriteFile(p.path("users.csv"), []byte(p.admin.BearerToken+",admin,admin,system:masters\n"), 0o600),
		os.WriteFile(p.path("audit.yaml"), []byte(auditPolicy), 0o600),
	)
}

func (p *controlPlane) startEtcd() error {
	client, err := freeAddress()
	if err != nil {
		return err
	}
	peer, err := freeAddress()
	if err != nil {
		return err
	}
	p.etcdURL = "http://" + client
	p.etcd, err = startProcess(exec.Command("etcd",
		"--data-dir="+p.path("etcd"),
		"--listen-client-urls="+p.etcdURL,
		"--advertise-client-urls="+p.etcdURL,
		"--listen-peer-urls=http://"+peer,
		"--initial-advertise-peer-urls=http://"+peer,
		"--initial-cluster=default=http://"+peer,
		"--unsafe-no-fsync",
	))
	if err != nil {
		return err
	}
	return p.etcd.await(func() error {
		conn, err := net.Dial("tcp", client)
		if err != nil {
			return err
		}
		return conn.Close()
	})
}

func (p *controlPlane) startAPIServer() error {
	host, port, err := net.SplitHostPort(p.address)
	if err != nil {
		return err
	}
	server, err := startProcess(exec.Command("kube-apiserver",
		"--etcd-servers="+p.etcdURL,
		"--bind-address="+host,
		"--advertise-address="+host,
		"--endpoint-reconciler-type=none", // the default refuses a loopback address
		"--secure-port="+port,
		"--cert-dir="+p.dir,
		"--token-auth-file="+p.path("users.csv"),
		"--authorization-mode=RBAC",
		"--service-account-issuer="+p.admin.Host,
		"--service-account-key-file="+p.path("accounts.key"),
		"--service-account-signing-key-file="+p.path("accounts.key"),
		"--service-cluster-ip-range=10.0.0.0/24",
		"--disable-admission-plugins=ServiceAccount", // no controller makes the default account that pods need
		"--audit-policy-file="+p.path("audit.yaml"),
		"--audit-log-path="+p.path("audit.log"),
	))
	if err != nil {
		return err
	}
	p.apiServer = server
	return server.await(func() error {
		// Read anew each time: client-go would cache a half-written file.
		ca, err := os.ReadFile(p.path("apiserver.crt"))
		if err != nil {
			return err
		}
		if !bytes.Equal(ca, p.admin.CAData) {
			p.admin.CAData = ca // the server signs its own certificate
		}
		client, err := kubernetes.NewForConfig(p.admin)
		if err != nil {
			return err
		}
		return client.RESTClient().Get().AbsPath("/readyz").Timeout(10 * time.Second).Do(context.Background()).Error()
	})
}

func (p *controlPlane) close() {
	for _, process := range []*Process{p.apiServer, p.etcd} {
		if process != nil {
			process.Kill()
		}
	}
}
