package detectors

import (
	"embed"
	"io/fs"
	"slices"

	"tokenwatch/detectors/internal/rule"
	"tokenwatch/internal/text"
	"tokenwatch/model"
)

//go:embed packs/*.yaml
var packs embed.FS

// maxEvidenceText bounds a quoted line, in bytes.
const maxEvidenceText = 1500

// RuleFile is a user's rules, as YAML. Name appears in errors.
type RuleFile struct {
	Name string
	Data []byte
}

// Rules say what log lines mean. They are safe for concurrent use.
type Rules struct{ set rule.Set }

// LoadRules compiles the built-in packs and extra. An extra rule is tried
// before the built-in ones, and replaces one of the same id. An error names the
// file and the line.
func LoadRules(extra ...RuleFile) (*Rules, error) {
	files := slices.Clone(extra)
	names, err := fs.Glob(packs, "packs/*.yaml")
	if err != nil {
		return nil, err
	}
	for _, name := range names {
		data, err := packs.ReadFile(name)
		if err != nil {
			return nil, err
		}
		files = append(files, RuleFile{name, data})
	}
	r := &Rules{}
	for _, f := range files {
		if err := r.set.Add(f.Name, f.Data); err != nil {
			return nil, err
		}
	}
	r.set.Index()
	return r, nil
}

// Literals returns strings of which every line that a rule matches contains one.
func (r *Rules) Literals() []string { return slices.Clone(r.set.Literals) }

// Matcher turns records into events. It is not safe for concurrent use.
type Matcher struct{ matcher *rule.Matcher }

// NewMatcher returns a matcher for one goroutine.
func (r *Rules) NewMatcher() *Matcher { return &Matcher{r.set.NewMatcher()} }

// Match appends the events that rec means. They share no memory with it, and
// their text has its secrets masked.
func (m *Matcher) Match(rec *model.Record, events []model.Event) []model.Event {
	from := len(events)
	events = m.matcher.Match(rec, events)
	for i := from; i < len(events); i++ {
		events[i].Text = quote(string(rec.Text[:min(len(rec.Text), 2*maxEvidenceText)]))
	}
	return events
}

func quote(line string) string { return text.Clip(text.Mask(line), maxEvidenceText) }
