package rule

import (
	"bytes"
	"cmp"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/cespare/xxhash/v2"

	"tokenwatch/internal/stamp"
	"tokenwatch/model"
)

// maxBody bounds the text that patterns search, and so their time.
const maxBody = 16 << 10

// Matcher turns records into events. It keeps nothing from one record to the
// next but caches, and is not safe for concurrent use.
type Matcher struct {
	set      *Set
	subjects subjects
	writers  writers
	callers  callers
	programs map[string]string

	rec      *model.Record
	message  []byte
	fields   fields
	captured captures
	// hit has the rules that the record could fit; those with contains, once scanned.
	hit     ruleBits
	scanned bool
	// dismissed means that the record is prose or a look-alike, and unfilled is a rule that it fitted but lacked the fields for.
	dismissed bool
	unfilled  *Rule
	recent    [16]recentMessage
	body      body
	reading   wordReader
}

// NewMatcher returns a matcher for the set, which must have been indexed.
func (s *Set) NewMatcher() *Matcher {
	return &Matcher{set: s, hit: newRuleBits(len(s.Rules))}
}

// Match appends the events that rec means, all but their Text and Hash.
func (m *Matcher) Match(rec *model.Record, events []model.Event) []model.Event {
	m.rec, m.scanned = rec, false
	m.body.reset()
	m.dismissed, m.unfilled = false, nil
	m.fields.index(rec.Fields)
	m.message = rec.Message
	if rec.Format == model.FormatConsole {
		m.message = bytes.TrimPrefix(m.message, []byte("- ")) // as flux logs prints it
	}
	var settled family
	m.shortlistMessage()
	for i := m.nextCandidate(-1); i >= 0; i = m.nextCandidate(i) {
		r := m.set.Rules[i]
		if settled&r.family != 0 || !m.fits(i, r) {
			continue
		}
		// The test for prose is costly, so it waits until a rule fits.
		if r.family == familyIgnore || settled == 0 && notLogged(rec) {
			m.dismissed = true
			break
		}
		events = append(events, model.Event{})
		if !m.fill(r, &events[len(events)-1]) {
			events, m.unfilled = events[:len(events)-1], cmp.Or(m.unfilled, r)
			continue
		}
		if r.Event == model.EventDeleted && r.Controller == "" && !r.Process {
			events = m.shareDeletion(events)
		}
		settled |= r.family
		if r.Final {
			break
		}
	}
	return events
}

// Unparsed reports whether the last record, which made no event, may have meant
// something if it had been whole. Another program's use of the same words does not count.
func (m *Matcher) Unparsed() bool { return !m.dismissed && m.fragment() && !notLogged(m.rec) }

// fragment reports whether the record looks like a part of a line that a rule is for.
func (m *Matcher) fragment() bool {
	rec := m.rec
	switch {
	case m.unfilled != nil && (rec.Cut || m.unfilled.ownMessage() && !rec.Time.IsZero()):
		return true
	case rec.Cut && bytes.Contains(rec.Text, []byte(`{"`)):
		return slices.ContainsFunc(m.set.Literals, func(l string) bool { return bytes.Contains(rec.Text, []byte(l)) })
	case rec.Format == model.FormatPlain && bytes.Contains(rec.Text, []byte(`":`)): // JSON that has lost its start
		return slices.ContainsFunc(m.set.Rules, func(r *Rule) bool {
			return r.ownMessage() && bytes.Contains(rec.Text, []byte(r.message.longestLiteral()))
		})
	}
	return false
}

// ownMessage reports whether the rule is for a message that one controller logs about its objects.
func (r *Rule) ownMessage() bool {
	return r.family == familyObject && r.Controller != "" && r.message != nil
}

// fits tries a rule's conditions, the cheapest first.
func (m *Matcher) fits(index int, r *Rule) bool {
	if len(r.Contains) > 0 && !m.contains(index) {
		return false
	}
	for i := range r.has {
		if m.fields.lookup(&r.has[i]) == nil {
			return false
		}
	}
	for i := range r.lacks {
		if m.rec.Cut || m.fields.lookup(&r.lacks[i]) != nil {
			return false
		}
	}
	m.captured = captures{}
	if r.message != nil && !r.message.match(m.message, &m.captured) {
		return false
	}
	if r.words != nil && !m.fitsWords(r.words) {
		return false
	}
	if r.pattern != nil {
		groups := r.pattern.FindSubmatch(m.searched())
		if groups == nil {
			return false
		}
		for i, c := range r.groups {
			if c >= 0 && groups[i] != nil {
				m.captured[c] = groups[i]
			}
		}
	}
	return r.unless == nil || !r.unless.Match(m.searched())
}

// searched returns what patterns see, the same for every encoding: the message,
// then a line of key=value for each field.
func (m *Matcher) searched() *body {
	b := &m.body
	if len(b.text) > 0 {
		return b
	}
	clip := func(text []byte) []byte { return text[:min(len(text), maxBody)] }
	b.text = append(b.text, clip(m.message)...)
	for _, f := range m.rec.Fields {
		if key := string(f.Key); key != "msg" && key != "stacktrace" && len(b.text) < maxBody {
			b.text = append(append(append(append(b.text, '\n'), f.Key...), '='), clip(f.Value)...)
		}
	}
	return b
}

func (m *Matcher) text() []byte { return m.searched().text }

// fill makes the rule's event, and reports whether the record had what that needs.
func (m *Matcher) fill(r *Rule, e *model.Event) bool {
	rec := m.rec
	e.Kind, e.Time, e.Origin, e.Rule = r.Event, rec.Time, rec.Origin, r.ID
	e.Cause, e.Join = m.cause(r), r.Join.join()
	for i := range r.fields {
		m.captured[r.fields[i].into] = m.fields.lookup(&r.fields[i].path)
	}
	id := m.captured[captureID]
	if id == nil {
		id = m.fields.get("reconcileID")
	}
	e.Pass = passOf(id)
	e.Subject.Cluster = rec.Cluster
	if !m.subjects.name(r, &m.fields, m.captured[captureObject], &e.Subject) {
		return false
	}
	if r.Process && e.Subject.Name == "" {
		m.process(e)
	}
	if r.family == familyRefusal {
		if m.caller(r, e); r.Controller == Slurmctld && !r.Join.Relayed && !r.Join.Opens {
			e.Subject.Controller = m.writers.daemon(rec)
		}
	}
	if r.words != nil {
		m.infer(r, e)
	}
	return m.times(r, e)
}

func (m *Matcher) cause(r *Rule) model.Cause {
	for _, c := range r.Causes {
		if slices.ContainsFunc(c.Contains, func(s string) bool { return bytes.Contains(m.text(), []byte(s)) }) {
			return c.Cause
		}
	}
	if r.family == familyRefusal || r.Event == model.EventFailed || r.Event == model.EventStopped {
		return cmp.Or(r.Cause, model.CauseUnknown)
	}
	return r.Cause
}

// passOf hashes an id. One that was masked by hand identifies nothing.
func passOf(id []byte) uint64 {
	if len(id) > 0 && (id[0] == '"' || id[len(id)-1] == '"') {
		id = bytes.Trim(id, `"`)
	}
	if !slices.ContainsFunc(id, func(c byte) bool { return c >= '1' && c <= '9' }) && !randomLetters(id) {
		return 0
	}
	return xxhash.Sum64(id) | 1
}

// randomLetters knows Kubernetes' random strings, which have no vowels and may have no digit.
func randomLetters(id []byte) bool {
	return len(bytes.Trim(id, "bcdfghjklmnpqrstvwxz")) == 0 && len(bytes.Trim(id, "x")) > 0
}

// maxDuration keeps sums of times and delays from overflowing.
const maxDuration = 20 * 365 * 24 * time.Hour

// times fills in the event's typed captures, and reports whether those that
// its kind needs were readable.
func (m *Matcher) times(r *Rule, e *model.Event) bool {
	c := &m.captured
	if e.Kind == model.EventRenewed {
		e.Lifetime, _ = duration(c[captureLifetime], r.Unit)
	}
	if c[captureDelay] == nil && c[captureTook] == nil && c[captureDue] == nil && c[captureExpires] == nil && c[captureFrom] == nil && c[captureTo] == nil {
		return e.Kind != model.EventTimer && e.Kind != model.EventLate
	}
	delay, hasDelay := duration(c[captureDelay], r.Unit)
	e.Took, _ = duration(c[captureTook], r.Unit)
	e.Delay, e.Expires = delay, m.moment(c[captureExpires])
	e.From, e.To = m.moment(c[captureFrom]), m.moment(c[captureTo])
	// A rule that captures one end of a gap alone means the line's own time for the other.
	if r.Join.Gap > 0 && r.Join.Stage == 0 && e.From.IsZero() != e.To.IsZero() {
		known := cmp.Or(e.From, e.To)
		e.From, e.To = cmp.Or(e.From, m.recordTime(known)), cmp.Or(e.To, m.recordTime(known))
	}
	due := m.moment(c[captureDue])
	if !due.IsZero() && !e.Time.IsZero() && !hasDelay {
		e.Delay, hasDelay = due.Sub(m.recordTime(due)), true
	}
	switch {
	case e.Kind == model.EventLate:
		e.From, e.Delay = e.Time.Add(e.Delay), 0
		return hasDelay
	case e.Kind == model.EventTimer && hasDelay && e.Delay <= 0:
		e.Kind, e.Delay = model.EventNoTimer, 0 // as controller-runtime takes it
	}
	return hasDelay && e.Delay.Abs() < maxDuration || e.Kind != model.EventTimer
}

// recordTime returns the record's time for comparing with one that it mentions,
// whose year is better than a guess.
func (m *Matcher) recordTime(mentioned time.Time) time.Time {
	t := m.rec.Time
	if !m.rec.YearAssumed {
		return t
	}
	years := math.Round(mentioned.Sub(t).Hours() / 24 / 365)
	return t.AddDate(int(years), 0, 0)
}

func (m *Matcher) moment(b []byte) time.Time {
	var s stamp.Stamp
	if b == nil || s.Parse(bytes.Trim(b, `"`)) == 0 || !s.HasYear {
		return time.Time{}
	}
	return s.Time(0, time.UTC)
}

// duration reads Go's notation, or a number of units, by default nanoseconds.
// Words may follow it.
func duration(b []byte, unit time.Duration) (time.Duration, bool) {
	if i := bytes.IndexByte(b, ' '); i >= 0 {
		if bytes.HasPrefix(b[i:], []byte(" hours")) {
			unit = time.Hour
		}
		b = b[:i]
	}
	if len(b) == 0 {
		return 0, false
	}
	if last := b[len(b)-1]; last > '9' {
		d, err := time.ParseDuration(string(b))
		return d, err == nil && d.Abs() < maxDuration
	}
	n, err := number(b)
	n *= float64(cmp.Or(unit, time.Nanosecond))
	if err != nil || math.Abs(n) > float64(maxDuration) {
		return 0, false
	}
	return time.Duration(n), true
}

// number is [strconv.ParseFloat], with a short cut for the whole numbers that
// timers mostly are. b is not empty.
func number(b []byte) (float64, error) {
	const exactDigits = 15
	var n int64
	for i, c := range b {
		if c-'0' > 9 || i == exactDigits {
			return strconv.ParseFloat(string(b), 64)
		}
		n = 10*n + int64(c-'0')
	}
	return float64(n), nil
}
