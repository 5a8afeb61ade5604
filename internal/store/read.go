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
	return s.eachNamed(statesBucket, visit)
}

// Sources returns the sources that were read within the retention, by name.
func (s *Store) Sources() (map[string]Source, error) {
	sources := map[string]Source{}
	err := s.eachNamed(sourcesBucket, func(name string, data []byte) error {
		source := Source{Name: name}
		if err := json.Unmarshal(data, &source); err != nil {
			return damage(err)
		}
		sources[name] = source
		return nil
	})
	return sources, err
}

// Record returns a named record, or nil if there is none.
func (s *Store) Record(name string) (record []byte, err error) {
	err = s.view(func(tx *bolt.Tx) (err error) {
		if value := tx.Bucket(recordsBucket).Get(digest(name)); value != nil {
			_, record, err = s.codec.unpackNamed(value)
		}
		return err
	})
	return record, err
}

func (s *Store) eachNamed(bucket []byte, visit func(name string, data []byte) error) error {
	return s.view(func(tx *bolt.Tx) error {
		return tx.Bucket(bucket).ForEach(func(_, value []byte) error {
			name, data, err := s.codec.unpackNamed(value)
			if err != nil {
				return err
			}
			return visit(name, data)
		})
	})
}
