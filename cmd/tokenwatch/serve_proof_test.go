package main

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"k8s.io/client-go/rest"

	"tokenwatch/remediate"
)

func slurmrestdAnswering(t *testing.T, status int, body string) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(status)
		fmt.Fprint(w, body)
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func TestEachNamespacesJWTGoesToItsOwnSlurmrestd(t *testing.T) {
	flags := proofFlags{urls: []string{
		"refusing=" + slurmrestdAnswering(t, 511, `{"errors":[{"error_number":1007}]}`),
		"down=" + slurmrestdAnswering(t, 502, `{"errors":[{"error_number":1800}]}`),
		"old=" + slurmrestdAnswering(t, 500, `{"errors":[{"error_number":-1}]}`),
	}}
	expect := func(namespace, says string, refused bool) {
		t.Helper()
		opts := remediate.Options{Config: &rest.Config{}}
		if err := flags.fill(&opts); err != nil {
			t.Fatal(err)
		}
		err := opts.Prove(t.Context(), namespace, "slurm", []byte("a.b.c"))
		if !strings.Contains(fmt.Sprint(err), says) || errors.Is(err, remediate.ErrRefused) != refused {
			t.Errorf("%s: got %v, want %q and refused=%t", namespace, err, says, refused)
		}
	}
	expect("other", "no --slurmrestd-url", false)
	flags.urls = append(flags.urls, slurmrestdAnswering(t, 200, `{"statistics":{}}`)+"/a=b")
	expect("other", "<nil>", false)
	expect("refusing", "refused", true)
	expect("down", "cannot reach slurmctld", false)
	expect("old", "either refused", false)
}

func TestBadProofFlagsSayWhy(t *testing.T) {
	const url = "http://127.0.0.1:1"
	for says, flags := range map[string]proofFlags{
		"needs --slurmrestd-url": {caFile: "ca.pem"},
		"no PEM certificate":     {urls: []string{url}, caFile: serveFile(t, "junk")},
		"starts with http://":    {urls: []string{"slurm=restapi:6820"}},
		"name of a namespace":    {urls: []string{"=" + url}},
		"not among":              {urls: []string{"other=" + url}},
		"given twice":            {urls: []string{"slurm=" + url, "slurm=" + url}},
		"NAMESPACE=URL":          {urls: []string{url, url}},
		"cluster":                {urls: []string{url}},
	} {
		if err := flags.fill(&remediate.Options{Namespaces: []string{"slurm"}}); err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("%+v: got %v, want %q", flags, err, says)
		}
	}
}
