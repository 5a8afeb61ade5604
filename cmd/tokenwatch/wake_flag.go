package main

import (
	"errors"
	"fmt"
	"strings"

	"github.com/goccy/go-yaml"

	"tokenwatch/remediate"
)

// wakeList is the value of --wake.
type wakeList []remediate.Wake

const wakeKeys = "the keys are controller, resource and annotation"

func (l *wakeList) Type() string   { return "stringArray" }
func (l *wakeList) String() string { return "" }

func (l *wakeList) Set(text string) error {
	var w remediate.Wake
	fields := map[string]*string{"controller": &w.Controller, "resource": &w.Resource, "annotation": &w.Annotation}
	for pair := range strings.SplitSeq(text, ",") {
		key, value, _ := strings.Cut(strings.TrimSpace(pair), "=")
		switch field := fields[key]; {
		case field == nil:
			return fmt.Errorf("unknown key %.50q; %s", key, wakeKeys)
		case *field != "":
			return fmt.Errorf("%s is given twice; give --wake once for each controller", key)
		default:
			*field = value
		}
	}
	*l = append(*l, w)
	return nil
}

// UnmarshalYAML adds one controller, given as a mapping.
func (l *wakeList) UnmarshalYAML(data []byte) error {
	var w remediate.Wake
	if err := yaml.UnmarshalWithOptions(data, &w, yaml.Strict()); err != nil {
		if bad, ok := errors.AsType[yaml.Error](err); ok {
			return fmt.Errorf("%s; %s", bad.GetMessage(), wakeKeys)
		}
		return err
	}
	*l = append(*l, w)
	return nil
}
