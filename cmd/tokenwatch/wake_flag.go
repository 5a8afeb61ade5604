package main

import (
	"github.com/goccy/go-yaml"

	"tokenwatch/remediate"
)

// wakeList is the value of --wake.
type wakeList []remediate.Wake

const wakeForm = "controller=NAME,resource=PLURAL.VERSION.GROUP,annotation=KEY"

func wakeSettings(w *remediate.Wake) settings {
	return settings{singleSetting("controller", &w.Controller), singleSetting("resource", &w.Resource), singleSetting("annotation", &w.Annotation)}
}

func (l *wakeList) Type() string   { return "stringArray" }
func (l *wakeList) String() string { return "" }

func (l *wakeList) Set(text string) error {
	var w remediate.Wake
	if err := wakeSettings(&w).parse(text, wakeForm); err != nil {
		return err
	}
	*l = append(*l, w)
	return nil
}

// UnmarshalYAML adds one controller, given as a mapping.
func (l *wakeList) UnmarshalYAML(data []byte) error {
	var w remediate.Wake
	if err := yaml.UnmarshalWithOptions(data, &w, yaml.Strict()); err != nil {
		return wakeSettings(&w).explain(err)
	}
	*l = append(*l, w)
	return nil
}
