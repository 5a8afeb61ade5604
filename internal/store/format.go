package store

import (
	"bytes"
	"fmt"
	"os"

	bolt "go.etcd.io/bbolt"
)

const format = "1"

var (
	metaBucket    = []byte("meta")
	eventsBucket  = []byte("events")
	sourcesBucket = []byte("sources")
	statesBucket  = []byte("states")
	recordsBucket = []byte("records")

	formatKey = []byte("format")

	buckets = [][]byte{
		metaBucket, eventsBucket, sourcesBucket, statesBucket, recordsBucket,
		findingShelf.items, findingShelf.index, actionShelf.items, actionShelf.index,
	}
)

// inspect checks an existing file without writing to it.
func inspect(path string) error {
	db, err := openBolt(path, bolt.Options{ReadOnly: true})
	if err != nil {
		return err
	}
	defer func() { _ = db.Close() }() // Nothing was written.
	return db.View(func(tx *bolt.Tx) error {
		info, err := os.Stat(path)
		if err != nil {
			return err
		}
		if size := info.Size(); size < tx.Size() {
			return damage(fmt.Sprintf("cut short at %d of %d bytes", size, tx.Size()))
		}
		if isBlank(tx) {
			return nil
		}
		if err := checkFormat(tx); err != nil {
			return err
		}
		return visitPages(tx)
	})
}

// isBlank reports whether the file is new, or its first start was interrupted.
func isBlank(tx *bolt.Tx) bool {
	first, _ := tx.Cursor().First()
	return first == nil
}

func checkFormat(tx *bolt.Tx) error {
	meta := tx.Bucket(metaBucket)
	if meta == nil || meta.Get(formatKey) == nil {
		return fmt.Errorf("%w (it is not a tokenwatch store)", ErrFormat)
	}
	if found := string(meta.Get(formatKey)); found != format {
		return fmt.Errorf("%w (found %.20q, expected %q)", ErrFormat, found, format)
	}
	return nil
}

// visitPages makes bbolt trip over a bad page now, before anything is written.
// Its own Check runs on a goroutine where a memory fault cannot be caught.
func visitPages(tx *bolt.Tx) error {
	for _, name := range buckets {
		bucket := tx.Bucket(name)
		if bucket == nil {
			return damage(fmt.Sprintf("its %s are missing", name))
		}
		var previous []byte
		cursor := bucket.Cursor()
		for key, _ := cursor.First(); key != nil; key, _ = cursor.Next() {
			if bytes.Compare(previous, key) >= 0 {
				return damage(fmt.Sprintf("its %s are out of order", name))
			}
			previous = key
		}
	}
	return nil
}

// initialize lays out a blank file, and leaves any other alone.
func initialize(db *bolt.DB) error {
	tx, err := db.Begin(true)
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }() // It fails only after a commit.
	if !isBlank(tx) {
		return checkFormat(tx)
	}
	for _, name := range buckets {
		if _, err := tx.CreateBucket(name); err != nil {
			return err
		}
	}
	if err := tx.Bucket(metaBucket).Put(formatKey, []byte(format)); err != nil {
		return err
	}
	return tx.Commit()
}
