//go:build e2e

package rig

import (
	"context"
	_ "embed"
	"fmt"
	"path/filepath"
	"sync"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
)

//go:embed token-crd.json
var tokenCRD []byte

// Cluster is a real etcd and kube-apiserver with RBAC on. It has no kubelet
// and no controller manager, so no pod runs and nothing is garbage-collected.
type Cluster struct {
	// Config, Kubeconfig, Client and Dynamic are an administrator's.
	Config     *rest.Config
	Kubeconfig string
	Client     kubernetes.Interface
	Dynamic    dynamic.Interface

	plane   *controlPlane
	private bool
}

var shared struct {
	once    sync.Once
	cluster *Cluster
	err     error
}

// Shared returns the cluster that all tests share, with the Token CRD
// installed. Keep to a namespace of your own in it.
func Shared(t testing.TB) *Cluster {
	t.Helper()
	Need(t, "etcd")
	Need(t, "kube-apiserver")
	shared.once.Do(func() {
		if shared.cluster, shared.err = startCluster(filepath.Join(scratch, "cluster")); shared.err == nil {
			shared.err = shared.cluster.installCRD()
		}
	})
	must(t, "starting the shared cluster", shared.err)
	return shared.cluster
}

func closeShared() {
	if shared.cluster != nil {
		shared.cluster.plane.close()
	}
}

// ClusterOptions configures [Private].
type ClusterOptions struct {
	// WithoutCRD leaves the Token CRD for [Cluster.InstallCRD].
	WithoutCRD bool
}

// Private starts a cluster for one test, which may stop and start it. That
// costs several seconds of CPU: prefer [Shared].
func Private(t testing.TB, opts ClusterOptions) *Cluster {
	t.Helper()
	Need(t, "etcd")
	Need(t, "kube-apiserver")
	c, err := startCluster(t.TempDir())
	must(t, "starting a cluster", err)
	t.Cleanup(c.plane.close)
	c.private = true
	if !opts.WithoutCRD {
		c.InstallCRD(t)
	}
	return c
}

func startCluster(dir string) (*Cluster, error) {
	plane, err := startControlPlane(dir)
	if err != nil {
		return nil, err
	}
	c := &Cluster{Config: plane.admin, Kubeconfig: filepath.Join(dir, "kubeconfig"), plane: plane}
	if err := c.connect(); err != nil {
		plane.close()
		return nil, err
	}
	return c, nil
}

func (c *Cluster) connect() (err error) {
	if c.Client, err = kubernetes.NewForConfig(c.Config); err != nil {
		return err
	}
	if c.Dynamic, err = dynamic.NewForConfig(c.Config); err != nil {
		return err
	}
	return writeKubeconfig(c.Kubeconfig, c.Config)
}

// Stop kills a private cluster's API server. Its data stays in etcd.
func (c *Cluster) Stop(t testing.TB) {
	t.Helper()
	if !c.private {
		t.Fatal("other tests use the shared cluster: stop a private one")
	}
	c.plane.apiServer.Kill()
}

// Start brings a stopped API server back, at the same address and with the same credentials.
func (c *Cluster) Start(t testing.TB) {
	t.Helper()
	if c.plane.apiServer.Exited() == nil {
		t.Fatal("the API server is already running")
	}
	must(t, "starting the API server again", c.plane.startAPIServer())
}

// InstallCRD installs the Token CRD, and waits until Tokens are served.
func (c *Cluster) InstallCRD(t testing.TB) {
	t.Helper()
	must(t, "installing the Token CRD", c.installCRD())
}

func (c *Cluster) installCRD() error {
	ctx := context.Background()
	var crd unstructured.Unstructured
	if err := crd.UnmarshalJSON(tokenCRD); err != nil {
		return err
	}
	crds := schema.GroupVersionResource{Group: "apiextensions.k8s.io", Version: "v1", Resource: "customresourcedefinitions"}
	if _, err := c.Dynamic.Resource(crds).Create(ctx, &crd, metav1.CreateOptions{}); err != nil {
		return err
	}
	return poll(Patience, func() error {
		if _, err := c.Dynamic.Resource(Tokens).List(ctx, metav1.ListOptions{}); err != nil {
			return err
		}
		// Clients that map kinds to resources also need discovery, which lags.
		_, lists, err := c.Client.Discovery().ServerGroupsAndResources()
		if err != nil {
			return err
		}
		for _, list := range lists {
			if list.GroupVersion == Tokens.GroupVersion().String() && len(list.APIResources) > 0 {
				return nil
			}
		}
		return fmt.Errorf("discovery does not list %s", Tokens.GroupVersion())
	})
}
