package main

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestAWakeReadsAlikeAsAFlagAndAsYAML(t *testing.T) {
	var list wakeList
	if err := list.Set("controller=a, resource=as.v1.example.com,annotation=example.com/at"); err != nil {
		t.Fatal(err)
	}
	if err := list.UnmarshalYAML([]byte("controller: a\nresource: as.v1.example.com\nannotation: example.com/at\n")); err != nil {
		t.Fatal(err)
	}
	one := wakeList{{Controller: "a", Resource: "as.v1.example.com", Annotation: "example.com/at"}}
	if diff := cmp.Diff(append(one, one...), list); diff != "" {
		t.Error(diff)
	}
	for _, err := range []error{list.Set("kind=a"), list.UnmarshalYAML([]byte("kind: a"))} {
		if err == nil || !strings.Contains(err.Error(), "the keys are controller, resource and annotation") {
			t.Errorf("an unknown key gave %v", err)
		}
	}
	for text, want := range map[string]string{"": wakeForm, "controller": wakeForm, "controller=a,controller=b": "controller is given twice"} {
		if err := list.Set(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gave %v, want %q", text, err, want)
		}
	}
}

func TestOnlyAFileIsWatchedWithoutACluster(t *testing.T) {
	for want, flags := range map[string]beyondFlags{
		"--watch-secret: ": {secrets: []string{"slurm/jwt"}},
		"--wake: ":         {wakes: wakeList{{Controller: "a", Resource: "as.v1.example.com", Annotation: "at"}}},
		"limit is 200":     {files: make([]string, 201)},
	} {
		if err := flags.plan(&servePlan{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	var p servePlan
	if err := (&beyondFlags{files: []string{"slurm.jwt"}}).plan(&p); err != nil || len(p.service.JWTs) != 1 {
		t.Errorf("a file gave %v and %d watches", err, len(p.service.JWTs))
	}
}
