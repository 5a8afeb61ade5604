package ingest

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"tokenwatch/ingest/internal/frame"
	"tokenwatch/ingest/internal/unpack"
	"tokenwatch/internal/literal"
	"tokenwatch/internal/stamp"
	"tokenwatch/internal/text"
	"tokenwatch/model"
)

// ErrNoText is returned for input that is empty or binary.
var ErrNoText = errors.New("no log text")

// Worker takes the records of some of an input's chunks. Workers run side by side.
type Worker interface {
	// Record takes the next record of a chunk. Its Text stays valid until
	// Commit returns, and the rest only during the call.
	Record(rec *model.Record)
	// Commit ends the chunk. Commits happen one at a time, in the input's order.
	Commit()
}

// timedSearch is how many frames at each end of a chunk are tried for a time.
const timedSearch = 32

// Read passes the records of in to workers, enough to fill the cores. Beside those
// that hold a literal, they get enough others to know what time the log covers.
// A damaged or cut-off archive is a note, not an error.
func Read(ctx context.Context, in io.Reader, opts Options, newWorker func() Worker) (Summary, error) {
	plain, err := unpack.Open(in, nil)
	if err != nil {
		return Summary{}, fmt.Errorf("%w: %w", ErrNoText, err)
	}
	defer plain.Close()
	// The transformer reads 4 KiB at a time, which is too little for a file.
	buffered := readers.Get().(*bufio.Reader)
	defer readers.Put(buffered)
	defer buffered.Reset(nil)
	buffered.Reset(bounded{ctx: ctx, in: plain})
	decoded := transform.NewReader(buffered, unicode.BOMOverride(transform.Nop))
	r := &reading{opts: &opts, chunker: chunker{in: decoded}, latest: newTurn()}
	r.lines.framer.Skip = r.lines.damage.add
	if opts.Neighbour != nil {
		r.neighbour = sync.OnceValue(opts.Neighbour)
	}
	close(r.latest.framed)
	close(r.latest.committed)
	// One spare keeps the cores busy while another waits its turn. Beyond eight,
	// the steps that take turns are the limit.
	var wg sync.WaitGroup
	r.work(newWorker(), func() {
		for range min(runtime.GOMAXPROCS(0), 8) {
			worker := newWorker()
			wg.Go(func() { r.work(worker, nil) })
		}
	})
	wg.Wait()
	return r.summary(plain.Damaged())
}

// A folder may hold thousands of logs that are far smaller than these buffers.
var (
	readers = sync.Pool{New: func() any { return bufio.NewReaderSize(nil, 64<<10) }}
	chunks  = sync.Pool{New: func() any { return new(chunk) }}
)

// reading is what the workers of one [Read] share.
type reading struct {
	opts      *Options
	neighbour func() time.Time
	timed     atomic.Bool
	// runOn counts the records that were found to share a line.
	runOn atomic.Int64

	mu      sync.Mutex
	chunker chunker
	chunks  int
	latest  turn
	filter  *literal.Set

	// The rest belongs to the worker whose turn it is to frame.
	lines lineReader
	// times dates the stamps that lack a year or a zone.
	times timeContext
	// orders has a sample of the dates in digits alone, if their order had to be guessed.
	orders *stamp.Orders
}

// turn orders the steps that must follow the input. A chunk closes each channel
// when it has taken that step, and the next chunk waits for it.
type turn struct{ framed, committed chan struct{} }

func newTurn() turn { return turn{make(chan struct{}), make(chan struct{})} }

// work takes one chunk after another through reading, scanning, framing, parsing
// and committing. Scanning and parsing are most of the work, and wait for nobody.
// It calls addWorkers if it takes the first chunk, and more follows.
func (r *reading) work(worker Worker, addWorkers func()) {
	c := chunks.Get().(*chunk)
	defer chunks.Put(c)
	rec, emit := &c.parser, worker.Record
	rec.reset(r.opts, nil)
	for {
		own := newTurn()
		before, ok := r.take(c, rec, own)
		if !ok {
			return
		}
		c.scan(rec.filter)

		<-before.framed
		r.lines.frame(c)
		if c.first {
			if r.times = r.firstDate(rec, c.frames); c.err == nil {
				addWorkers()
			}
		}
		rec.calendar.neighbour = r.neighbour
		start := r.times
		rec.calendar.timeContext = start
		if rec.calendar.sampled = true; c.err == nil || r.orders != nil {
			rec.calendar.orders = r.orders
			r.times = rec.contextAfter(c.frames)
			rec.calendar.orders = nil
		}
		close(own.framed)

		firstTimed, lastTimed := r.timedEnds(rec, c.frames)
		rec.calendar.timeContext, rec.runOn = start, 0
		c.choose(rec.wanted)
		for i := range c.frames {
			if i == firstTimed || i == lastTimed || c.chosen[i] {
				rec.records(&c.frames[i], time.Time{}, emit)
			}
		}

		r.runOn.Add(int64(rec.runOn))

		<-before.committed
		worker.Commit()
		close(own.committed)
	}
}

// take reads the next chunk, gives rec the filter for it, and returns the turn
// of the chunk before.
func (r *reading) take(c *chunk, rec *recordParser, own turn) (before turn, ok bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.chunker.err != nil {
		return before, false
	}
	r.chunker.next(c)
	// All of the first chunk is parsed, which is all of most pastes. The second
	// shows the filter what is common in this log.
	if r.chunks == 1 {
		r.filter = newFilter(r.opts.Literals, c.text[:min(len(c.text), chunkSize)])
	}
	c.first, rec.filter = r.chunks == 0, r.filter
	r.chunks++
	before, r.latest = r.latest, own
	return before, true
}

// timedEnds finds the first and the last frame that have a time, or -1.
func (r *reading) timedEnds(rec *recordParser, frames []frame.Frame) (first, last int) {
	timed := func(i int) bool {
		// A long frame is a run of records, which is costly to parse twice.
		f := frames[i]
		f.Text = f.Text[:min(len(f.Text), 4096)]
		return rec.lookAt(&f)
	}
	first, last = -1, -1
	for i := range min(len(frames), timedSearch) {
		if last < 0 && timed(len(frames)-1-i) {
			last = len(frames) - 1 - i
		}
		if first < 0 && timed(i) {
			first = i
		}
	}
	if first >= 0 || last >= 0 {
		r.timed.Store(true)
	}
	return first, last
}

// ErrEmpty is the [ErrNoText] of an input that was read whole, and holds nothing.
var ErrEmpty = fmt.Errorf("%w: it is empty", ErrNoText)

// Summary describes an input that was read.
type Summary struct {
	Lines int
	// Notes say what was odd about it, and Unread which part of it could not be read.
	Notes, Unread []string
	// DateOrder, unless zero, is the order that its dates turned out to have, though they were read in another.
	DateOrder stamp.Order
}

// summary says what was read, or why the input is of no use.
func (r *reading) summary(archiveAtFault bool) (Summary, error) {
	l := &r.lines
	s := Summary{Lines: l.lines}
	for _, o := range l.damage {
		if o.why == frame.TooLong || o.why == frame.DamagedObject || o.why == wideText {
			s.Unread = append(s.Unread, o.String())
		} else { // the text around such bytes is read
			s.Notes = append(s.Notes, o.String())
		}
	}
	s.Unread = append(s.Unread, l.framer.Shortfalls()...)
	if n := int(r.runOn.Load()); n > 2*l.lines {
		s.Notes = append(s.Notes, fmt.Sprintf("its line ends are lost; %s were told apart", text.Count(n, "record")))
	}
	r.noteOrder(&s)
	switch err := r.chunker.err; {
	case errors.Is(err, io.EOF):
	case !archiveAtFault || errors.Is(err, ErrTooLarge) || errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded):
		return s, err
	case l.longest == 0:
		return s, fmt.Errorf("%w: the archive is truncated or damaged before its first line (%w)", ErrNoText, err)
	case errors.Is(err, io.ErrUnexpectedEOF):
		s.Unread = append(s.Unread, fmt.Sprintf("the archive is truncated; it was read as far as line %d", l.lines))
	default:
		s.Unread = append(s.Unread, fmt.Sprintf("the archive is truncated or damaged (%v); it was read as far as line %d", err, l.lines))
	}
	switch {
	case r.timed.Load(): // a line with a time shows that it is a log
	case r.chunker.size == 0:
		return s, ErrEmpty
	case l.longest == 0 && len(l.damage) == 0:
		return s, fmt.Errorf("%w but for blanks or control characters", ErrEmpty)
	case l.longest == 0 && len(l.damage) == 1 && l.damage[0].why == frame.TooLong:
		return s, fmt.Errorf("%w: its only line is %s", ErrNoText, frame.TooLong)
	case len(l.damage) > 0 && l.longest < minTextLine:
		return s, fmt.Errorf("%w: it is binary, or in %s", ErrNoText, unknownEncoding)
	}
	return s, nil
}
