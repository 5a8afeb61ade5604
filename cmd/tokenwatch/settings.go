package main

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/goccy/go-yaml"
)

// settings are the parts of a flag's value that is key=value,key=value on the
// command line, and a mapping in YAML. Their errors quote no value, as a URL may
// hold a password.
type settings []setting

type setting struct {
	key string
	set func(value string) error
}

func singleSetting(key string, into *string) setting {
	return setting{key, func(value string) error {
		if *into != "" {
			return fmt.Errorf("%s is given twice; for a second one, repeat the flag", key)
		}
		*into = value
		return nil
	}}
}

func listSetting(key string, into *oneOrMore) setting {
	return setting{key, func(value string) error {
		*into = append(*into, value)
		return nil
	}}
}

func numberSetting(key string, into *int) setting {
	return setting{key, func(value string) (err error) {
		if *into, err = strconv.Atoi(value); err != nil {
			return fmt.Errorf("%s must be a whole number", key)
		}
		return nil
	}}
}

const logQLString = `"(?:[^"\\]|\\.)*"|` + "`[^`]*`"

var (
	// settingPair runs to the next comma that is outside a selector's quotes and braces.
	settingPair = regexp.MustCompile(`(?s)(?:\{(?:` + logQLString + `|[^}])*\}|` + logQLString + `|[^,])+`)
	// settingKey is what is safe to quote as an unknown key.
	settingKey = regexp.MustCompile(`^[a-zA-Z_-]{1,30}$`)
)

// parse sets what text gives. If that is not pairs, the error shows the example.
func (all settings) parse(text, example string) error {
	errForm := errors.New("write it like " + example)
	pairs := settingPair.FindAllString(text, -1)
	if len(pairs) == 0 {
		return errForm
	}
	for _, pair := range pairs {
		key, value, ok := strings.Cut(strings.TrimSpace(pair), "=")
		if !ok || !settingKey.MatchString(key) {
			return errForm
		}
		i := slices.IndexFunc(all, func(s setting) bool { return s.key == key })
		if i < 0 {
			return fmt.Errorf("unknown key %q; %s", key, all.hint())
		}
		if err := all[i].set(value); err != nil {
			return err
		}
	}
	return nil
}

// explain rewords an error of decoding YAML, whose own text shows the source.
func (all settings) explain(err error) error {
	if unknown, ok := errors.AsType[*yaml.UnknownFieldError](err); ok {
		return fmt.Errorf("%s on line %d; %s", unknown.GetMessage(), unknown.GetToken().Position.Line, all.hint())
	}
	if bad, ok := errors.AsType[yaml.Error](err); ok {
		return errors.New(bad.GetMessage())
	}
	return err
}

func (all settings) hint() string {
	var keys []string
	for _, s := range all {
		keys = append(keys, s.key)
	}
	last := len(keys) - 1
	return "the keys are " + strings.Join(keys[:last], ", ") + " and " + keys[last]
}
