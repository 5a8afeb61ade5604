package history

import (
	"hash/maphash"

	"tokenwatch/detectors/internal/fold"
	"tokenwatch/internal/hotpath"
	"tokenwatch/model"
)

// seed serves hashes that are never stored, and so can be the fastest there are.
var seed = maphash.MakeSeed()

// Batch gathers consecutive records for [Log.Append]. Batches can be filled side by side.
type Batch struct {
	entries []entry
	// keys has one for each run of entries that go to the same piece.
	keys []pieceKey
}

// entry is a record's step. One without a kind is only a time.
type entry struct {
	step   fold.Step
	format model.Format
	text   []byte
	// again marks a further step of the same record, and newKey the start of a run.
	again, newKey bool
	by            dating // of a clock
}

// Tick takes a record that meant nothing, for its time.
func (b *Batch) Tick(rec *model.Record) {
	next := hotpath.Extend(&b.entries)
	next.step.At, next.format = fold.InstantOf(rec.Time), rec.Format
	if rec.ZoneAssumed {
		next.by = zonelessClock
	}
}

// Add takes the events of rec, whose Text must stay valid until the batch is appended.
func (b *Batch) Add(rec *model.Record, events []model.Event) {
	for i := range events {
		e, next := &events[i], hotpath.Extend(&b.entries)
		s := &next.step
		s.Set(e)
		s.Hash = maphash.Bytes(seed, rec.Text)
		routine := s.Kind == fold.Started || s.Kind.Finishes() && s.Kind != fold.Failed
		if !routine || e.Took != 0 || !e.Expires.IsZero() {
			s.Detail = fold.DetailOf(e)
		}
		next.format, next.text, next.again = rec.Format, rec.Text, i > 0
		next.newKey = !b.continuesRun(s, &e.Subject, rec.Stream)
		if next.newKey {
			b.keys = append(b.keys, pieceKey{fold.TrackOf(s.Kind, e.Subject), rec.Stream, s.At == 0})
		}
	}
}

// continuesRun spares most steps a lookup: the lines of one reconcile mostly come together.
func (b *Batch) continuesRun(s *fold.Step, subject *model.Subject, stream string) bool {
	if len(b.keys) == 0 || !s.Kind.Reconcile() {
		return false
	}
	key := &b.keys[len(b.keys)-1]
	return key.track.Subject == *subject && key.track.Kind == fold.ObjectTrack && key.stream == stream && key.untimed == (s.At == 0)
}

// Append moves the batch's records to the end of the log.
func (l *Log) Append(b *Batch) {
	var p *piece
	run := -1
	for i := range b.entries {
		e := &b.entries[i]
		if !e.again {
			l.tick(e)
		}
		if e.newKey {
			p.ownText()
			p, run = nil, run+1
		}
		e.step.Seq = l.seq
		switch e.step.Kind {
		case 0:
		case fold.Observed:
			l.snapshots = append(l.snapshots, snapshot{b.keys[run].track.Subject, e.step})
		default:
			if p == nil {
				p = l.pieceOf(&b.keys[run])
			}
			l.add(p, e)
		}
	}
	p.ownText()
	b.entries, b.keys = b.entries[:0], b.keys[:0]
}
