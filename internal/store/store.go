package store

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime/debug"
	"sync/atomic"
	"syscall"
	"time"

	bolt "go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"
)

// FileName is the store's file in the data directory.
const FileName = "tokenwatch.db"

// DefaultRetention is how long findings and actions are kept.
const DefaultRetention = 30 * 24 * time.Hour

// Reasons for refusing a file.
var (
	ErrLocked  = errors.New("another process is using it")
	ErrFormat  = errors.New("this release cannot read its format")
	ErrDamaged = errors.New("it is damaged")
)

// lockWait lets a predecessor that is shutting down let go of the file.
const lockWait = 2 * time.Second

// Options configure a [Store].
type Options struct {
	// Dir is the data directory, which is created if need be.
	Dir string
	// Retention is how long history is kept; 0 means [DefaultRetention].
	Retention time.Duration
}

// Store is an open file. It is safe for concurrent use.
type Store struct {
	db        *bolt.DB
	path      string
	retention time.Duration
	codec     codec
	// damaged holds the first damage seen. Nothing is written after that.
	damaged atomic.Pointer[error]
}

// Open opens or creates the store in opts.Dir.
func Open(opts Options) (*Store, error) {
	if err := os.MkdirAll(opts.Dir, 0o700); err != nil {
		return nil, fmt.Errorf("cannot create the data directory: %w", err)
	}
	codec, err := newCodec()
	if err != nil {
		return nil, err
	}
	s := &Store{path: filepath.Join(opts.Dir, FileName), retention: cmp.Or(opts.Retention, DefaultRetention), codec: codec}
	if err := s.guard(s.open); err != nil {
		return nil, err
	}
	return s, nil
}

func (s *Store) open() error {
	// Opening for writing may itself write, so look first.
	if info, err := os.Stat(s.path); err == nil && info.Size() > 0 {
		if err := inspect(s.path); err != nil {
			return err
		}
	}
	db, err := openBolt(s.path, bolt.Options{FreelistType: bolt.FreelistMapType})
	if err != nil {
		return err
	}
	if err := initialize(db); err != nil {
		return errors.Join(err, db.Close())
	}
	s.db = db
	return nil
}

func openBolt(path string, opts bolt.Options) (*bolt.DB, error) {
	opts.Timeout = lockWait
	db, err := bolt.Open(path, 0o600, &opts)
	if err == nil {
		return db, nil
	}
	if errors.Is(err, bolterrors.ErrTimeout) {
		return nil, ErrLocked
	}
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, pathErr.Err
	}
	if _, ok := errors.AsType[syscall.Errno](err); ok {
		return nil, err // The system refused, which says nothing of the content.
	}
	return nil, damage(err)
}

// Retention returns how long history is kept.
func (s *Store) Retention() time.Duration { return s.retention }

// Close waits for transactions to end, and releases the file.
func (s *Store) Close() error { return s.guard(s.db.Close) }

func (s *Store) view(fn func(*bolt.Tx) error) error {
	return s.guard(func() error { return s.db.View(fn) })
}

func (s *Store) update(fn func(*bolt.Tx) error) error {
	if err := s.damaged.Load(); err != nil {
		return *err
	}
	return s.guard(func() error { return s.db.Update(fn) })
}

// guard runs fn, and gives its error the file's name and what to do. It also
// catches the panics and memory faults by which bbolt reports a bad page.
func (s *Store) guard(fn func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			err = damage(cause)
		}
		if err == nil {
			return
		}
		err = fmt.Errorf("store %s: %w%s", s.path, err, advice(err))
		if errors.Is(err, ErrDamaged) {
			first := err
			s.damaged.CompareAndSwap(nil, &first)
		}
	}()
	return fn()
}

func advice(err error) string {
	switch {
	case errors.Is(err, ErrLocked):
		return "; stop that one, or use another --data-dir"
	case errors.Is(err, ErrFormat):
		return "; run the release that wrote it, or use another --data-dir"
	case errors.Is(err, ErrDamaged):
		return "; restore it from a backup, or move it away to start without its history"
	}
	return ""
}
