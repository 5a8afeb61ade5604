package store

import (
	"encoding/json"

	bolt "go.etcd.io/bbolt"
)

// Batches calls visit for each batch of the log, in the order of their commits.
func (s *Store) Batches(visit func(Batch)) error {
	return s.view(func(tx *bolt.Tx) error {
		return tx.Bucket(eventsBucket).ForEach(func(key, value []byte) error {
			batch := Batch{Arrived: batchArrival(key)}
			if err := s.codec.unpackJSON(value, &batch.Events); err != nil {
				return err
			}
			visit(batch)
			return nil
		})
	})
}

// States calls visit for each of the tracker's states, in no particular order,
// until it fails.
func (s *Store) States(visit func(key string, data []byte) error) error {
	return s.view(func(tx *bolt.Tx) error {
		return tx.Bucket(statesBucket).ForEach(func(_, value []byte) error {
			key, data, err := s.codec.unpackNamed(value)
			if err != nil {
				return err
			}
			return visit(key, data)
		})
	})
}

// Source returns what is stored of a source: only its name, if it is new.
func (s *Store) Source(name string) (Source, error) {
	source := Source{Name: name}
	err := s.named(sourcesBucket, name, func(data []byte) error {
		if err := json.Unmarshal(data, &source); err != nil {
			return damage(err)
		}
		return nil
	})
	return source, err
}

// Record returns a named record, or nil if there is none.
func (s *Store) Record(name string) ([]byte, error) {
	var record []byte
	err := s.named(recordsBucket, name, func(data []byte) error {
		record = data
		return nil
	})
	return record, err
}

func (s *Store) named(bucket []byte, name string, found func(data []byte) error) error {
	return s.view(func(tx *bolt.Tx) error {
		value := tx.Bucket(bucket).Get(digest(name))
		if value == nil {
			return nil
		}
		_, data, err := s.codec.unpackNamed(value)
		if err != nil {
			return err
		}
		return found(data)
	})
}
