package main

import "testing"

func TestNamedClustersNeedTheWatchedOneNamed(t *testing.T) {
	kubeconfig := configFile(t, `{current-context: a, contexts: [{name: a, context: {cluster: a}}], clusters: [{name: a, cluster: {server: "http://127.0.0.1:1"}}]}`)
	for _, arg := range []string{"--loki=url=http://127.0.0.1:1,cluster=east", "--loki=url=http://127.0.0.1:1,cluster-label=site", "--loki-cluster-label=site"} {
		startServe(t, "--kubeconfig", kubeconfig, "--push", arg).expectRefusal("or cluster or cluster-label in --loki), so give --cluster-name")
	}
}
