package service

import (
	"encoding/json"
	"fmt"
	"slices"

	"tokenwatch/internal/store"
	"tokenwatch/model"
)

// outsideRecord names the stored JSON of the open findings of [Options.Finders].
const outsideRecord = "outside-findings"

// Finder finds one kind of finding without the tracker. Given those that were
// open, also before a restart, it returns those that hold now or that it cannot
// judge yet. It must not block. The service ends and files the others.
type Finder func(open []model.Finding) []model.Finding

func (s *Service) restoreOutside() error { return s.restoreRecord(outsideRecord, &s.outside) }

// judgeOutside asks the finders, and stores any change in which findings are open.
func (s *Service) judgeOutside() {
	was := make(map[string]*model.Finding, len(s.outside))
	for i := range s.outside {
		was[s.outside[i].ID] = &s.outside[i]
	}
	var open []model.Finding
	changed := false
	for kind, find := range s.opts.Finders {
		for _, f := range find(filter(s.outside, func(f *model.Finding) bool { return f.Kind == kind })) {
			if before := was[f.ID]; before != nil {
				f.Start, f.DetectedAt = before.Start, before.DetectedAt
				delete(was, f.ID)
			} else {
				changed = true
			}
			open = append(open, f)
		}
	}
	ended := filter(s.outside, func(f *model.Finding) bool { return was[f.ID] != nil })
	for i := range ended {
		ended[i].End, ended[i].Ongoing = model.At(later(now(), ended[i].Start.Time)), false
	}
	s.file(ended...)
	if s.outside = slices.Clip(open); changed || len(ended) > 0 {
		s.saveRecord(outsideRecord, open)
	}
}

// file moves findings that are over into the history.
func (s *Service) file(findings ...model.Finding) {
	for _, f := range findings {
		s.ledger.oweFinding(f)
	}
	s.history.findings.put(findings...)
}

// saveRecord stores a value as JSON, together with what was filed.
func (s *Service) saveRecord(name string, value any) {
	data, _ := json.Marshal(value) // Its times are our own, or were checked to be plausible.
	s.ledger.oweRecord(name, data)
	_ = s.ledger.commit() // The ledger reports a failure, and tries again.
}

// restoreRecord reads what saveRecord stored, if anything.
func (s *Service) restoreRecord(name string, value any) error {
	data, err := s.opts.Store.Record(name)
	if data == nil {
		return err
	}
	if json.Unmarshal(data, value) != nil {
		return unreadable(name)
	}
	return nil
}

func unreadable(record string) error {
	return fmt.Errorf("store: %w (%s cannot be read)", store.ErrFormat, record)
}
