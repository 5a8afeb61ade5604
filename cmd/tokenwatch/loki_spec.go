package main

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/goccy/go-yaml"

	"tokenwatch/ingest"
)

// lokiSpec is one Loki's settings. The keys are the flags' names without "loki-".
type lokiSpec struct {
	URL             string    `yaml:"url"`
	Tenant          string    `yaml:"tenant"`
	Selectors       oneOrMore `yaml:"selector"`
	Cluster         string    `yaml:"cluster"`
	ClusterLabel    string    `yaml:"cluster-label"`
	ExpectClusters  oneOrMore `yaml:"expect-cluster"`
	MaxQueries      int       `yaml:"max-queries"`
	Username        string    `yaml:"username"`
	PasswordFile    string    `yaml:"password-file"`
	BearerTokenFile string    `yaml:"bearer-token-file"`
	CAFile          string    `yaml:"ca-file"`
	CertFile        string    `yaml:"cert-file"`
	KeyFile         string    `yaml:"key-file"`
}

const lokiKeys = "url, tenant, selector, cluster, cluster-label, expect-cluster, max-queries, " +
	"username, password-file, bearer-token-file, ca-file, cert-file and key-file"

var errNoLokiURL = errors.New("each Loki needs a url")

// oneOrMore is a list that YAML may give as a single string.
type oneOrMore []string

func (l *oneOrMore) UnmarshalYAML(decode func(any) error) error {
	var one string
	if decode(&one) == nil {
		*l = []string{one}
		return nil
	}
	if decode((*[]string)(l)) != nil {
		return errors.New("selector and expect-cluster take a string or a list of strings; put a selector in single quotes")
	}
	return nil
}

func (s *lokiSpec) access() ingest.LokiAccess {
	return ingest.LokiAccess{
		Username: s.Username, PasswordFile: s.PasswordFile, BearerTokenFile: s.BearerTokenFile,
		CAFile: s.CAFile, CertFile: s.CertFile, KeyFile: s.KeyFile,
	}
}

// inherit fills in what s leaves open. Credentials come whole or not at all.
// Among several Lokis, those with their own user or no TLS do without the shared ones.
func (s *lokiSpec) inherit(shared lokiSpec, alone bool) {
	s.Tenant, s.ClusterLabel = cmp.Or(s.Tenant, shared.Tenant), cmp.Or(s.ClusterLabel, shared.ClusterLabel)
	s.MaxQueries = cmp.Or(s.MaxQueries, shared.MaxQueries)
	if len(s.Selectors) == 0 {
		s.Selectors = shared.Selectors
	}
	if len(s.ExpectClusters) == 0 {
		s.ExpectClusters = shared.ExpectClusters
	}
	if s.Username+s.PasswordFile+s.BearerTokenFile == "" && (alone || !strings.Contains(s.URL, "@")) {
		s.Username, s.PasswordFile, s.BearerTokenFile = shared.Username, shared.PasswordFile, shared.BearerTokenFile
	}
	if alone || strings.HasPrefix(strings.ToLower(s.URL), "https:") {
		if s.CAFile = cmp.Or(s.CAFile, shared.CAFile); s.CertFile+s.KeyFile == "" {
			s.CertFile, s.KeyFile = shared.CertFile, shared.KeyFile
		}
	}
}

var (
	// lokiPair runs to the next comma that is outside quotes and braces.
	lokiPair = regexp.MustCompile(`(?s)(?:\{(?:` + logQLString + `|[^}])*\}|` + logQLString + `|[^,])+`)
	lokiKey  = regexp.MustCompile(`^[a-zA-Z_-]{1,30}$`)
)

const logQLString = `"(?:[^"\\]|\\.)*"|` + "`[^`]*`"

// parseLokiSpec quotes no value in an error, as a URL may hold a password.
func parseLokiSpec(text string) (s lokiSpec, err error) {
	single := map[string]*string{
		"url": &s.URL, "tenant": &s.Tenant, "cluster": &s.Cluster, "cluster-label": &s.ClusterLabel,
		"username": &s.Username, "password-file": &s.PasswordFile, "bearer-token-file": &s.BearerTokenFile,
		"ca-file": &s.CAFile, "cert-file": &s.CertFile, "key-file": &s.KeyFile,
	}
	for _, pair := range lokiPair.FindAllString(text, -1) {
		key, value, ok := strings.Cut(strings.TrimSpace(pair), "=")
		switch field := single[key]; {
		case !ok || !lokiKey.MatchString(key):
			return s, errors.New("write it like url=http://loki:3100,tenant=hpc, and repeat a key for each of its values")
		case key == "selector":
			s.Selectors = append(s.Selectors, value)
		case key == "expect-cluster":
			s.ExpectClusters = append(s.ExpectClusters, value)
		case key == "max-queries":
			if s.MaxQueries, err = strconv.Atoi(value); err != nil {
				return s, errors.New("max-queries must be a whole number")
			}
		case field == nil:
			return s, fmt.Errorf("unknown key %q; the keys are %s", key, lokiKeys)
		case *field != "":
			return s, fmt.Errorf("%s is given twice; give --loki once for each Loki", key)
		default:
			*field = value
		}
	}
	if s.URL == "" {
		return s, errNoLokiURL
	}
	return s, nil
}

// lokiList is the value of --loki.
type lokiList struct {
	specs []lokiSpec
	// err waits for check: pflag would quote the whole argument, with any password.
	err error
}

func (l *lokiList) Type() string   { return "stringArray" }
func (l *lokiList) String() string { return "" }

func (l *lokiList) Set(text string) error {
	spec, err := parseLokiSpec(text)
	l.specs, l.err = append(l.specs, spec), cmp.Or(l.err, err)
	return nil
}

// UnmarshalYAML adds one Loki, given as a mapping.
func (l *lokiList) UnmarshalYAML(data []byte) error {
	var spec lokiSpec
	if err := yaml.UnmarshalWithOptions(data, &spec, yaml.Strict()); err != nil {
		// The library's own text shows the source, with any password.
		if unknown, ok := errors.AsType[*yaml.UnknownFieldError](err); ok {
			return fmt.Errorf("%s on line %d; the keys are %s", unknown.GetMessage(), unknown.GetToken().Position.Line, lokiKeys)
		}
		if bad, ok := errors.AsType[yaml.Error](err); ok {
			return errors.New(bad.GetMessage())
		}
		return err
	}
	if spec.URL == "" {
		return errNoLokiURL
	}
	l.specs = append(l.specs, spec)
	return nil
}
