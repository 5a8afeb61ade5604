package store

import (
	"bytes"
	"encoding/json"
	"errors"
	"time"

	bolt "go.etcd.io/bbolt"

	"tokenwatch/model"
)

// Batch is events that arrived together.
type Batch struct {
	Arrived time.Time
	Events  []model.Event
}

// Source is how far a source has been read, and what it held.
type Source struct {
	Name string `json:"-"`
	// Position means something only to the source.
	Position []byte       `json:"position,omitempty"`
	Lines    int          `json:"lines"`
	From     model.Time   `json:"from"`
	To       model.Time   `json:"to"`
	Gaps     []model.Span `json:"gaps,omitempty"`
	// CaughtUp is when it had last read all that there was.
	CaughtUp time.Time `json:"caught_up,omitzero"`
}

// Change is a set of writes. Whatever has a name, key or ID replaces what was
// stored under it.
type Change struct {
	// Batches are appended to the log.
	Batches []Batch
	// FoldedBefore, unless zero, deletes the batches that arrived before it.
	FoldedBefore time.Time
	Sources      []Source
	// States are the tracker's, by key, and Records anything small, by name.
	// A nil value deletes.
	States, Records map[string][]byte
	Findings        []model.Finding
	Actions         []model.Action
}

// IsZero reports whether the change writes nothing.
func (c *Change) IsZero() bool {
	return c.FoldedBefore.IsZero() &&
		len(c.Batches)+len(c.Sources)+len(c.States)+len(c.Records)+len(c.Findings)+len(c.Actions) == 0
}

// Commit applies the changes in order, in one transaction, and returns nil once
// they are on disk. It costs about the same for a group as for one.
func (s *Store) Commit(changes ...Change) error {
	now := time.Now()
	return s.update(func(tx *bolt.Tx) error {
		for _, c := range changes {
			err := errors.Join(
				s.appendBatches(tx.Bucket(eventsBucket), c.Batches),
				deleteBatches(tx.Bucket(eventsBucket), c.FoldedBefore),
				s.putSources(tx.Bucket(sourcesBucket), c.Sources),
				s.putNamed(tx.Bucket(statesBucket), c.States),
				s.putNamed(tx.Bucket(recordsBucket), c.Records),
				findingShelf.put(tx, s.codec, c.Findings, now),
				actionShelf.put(tx, s.codec, c.Actions, now),
			)
			if err != nil {
				return err
			}
		}
		return nil
	})
}

func (s *Store) appendBatches(log *bolt.Bucket, batches []Batch) error {
	log.FillPercent = 1 // Nothing is ever inserted in between.
	for _, batch := range batches {
		value, err := s.codec.packJSON(nil, batch.Events)
		if err != nil {
			return err
		}
		sequence, err := log.NextSequence()
		if err != nil {
			return err
		}
		if err := log.Put(batchKey(sequence, batch.Arrived), value); err != nil {
			return err
		}
	}
	return nil
}

// deleteBatches looks at every key, as the clock may have been set back.
func deleteBatches(log *bolt.Bucket, before time.Time) error {
	if before.IsZero() {
		return nil
	}
	for _, key := range keysWhere(log, func(key, _ []byte) bool { return batchArrival(key).Before(before) }) {
		if err := log.Delete(key); err != nil {
			return err
		}
	}
	return nil
}

// keysWhere collects keys to delete, since deleting under a cursor skips some.
func keysWhere(bucket *bolt.Bucket, match func(key, value []byte) bool) [][]byte {
	var keys [][]byte
	cursor := bucket.Cursor()
	for key, value := cursor.First(); key != nil; key, value = cursor.Next() {
		if match(key, value) {
			keys = append(keys, bytes.Clone(key))
		}
	}
	return keys
}

func (s *Store) putSources(bucket *bolt.Bucket, sources []Source) error {
	for _, source := range sources {
		data, err := json.Marshal(source)
		if err != nil {
			return err
		}
		if err := bucket.Put(digest(source.Name), s.codec.packNamed(source.Name, data)); err != nil {
			return err
		}
	}
	return nil
}

func (s *Store) putNamed(bucket *bolt.Bucket, values map[string][]byte) error {
	for name, data := range values {
		var err error
		if data == nil {
			err = bucket.Delete(digest(name))
		} else {
			err = bucket.Put(digest(name), s.codec.packNamed(name, data))
		}
		if err != nil {
			return err
		}
	}
	return nil
}
