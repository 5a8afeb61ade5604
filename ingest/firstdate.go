package ingest

import (
	"bufio"
	"bytes"
	"fmt"
	"time"

	"tokenwatch/ingest/internal/frame"
	"tokenwatch/internal/stamp"
	"tokenwatch/model"
)

// firstDate returns the time context of the first time in frames whose year is known.
// If that is in digits alone, all the frames have a say in its order.
func (r *reading) firstDate(rec *recordParser, frames []frame.Frame) timeContext {
	c := &rec.calendar
	if c.order = r.opts.DateOrder; c.order == 0 {
		seen := new(stamp.Orders)
		c.orders = seen
		defer func() { c.orders = nil }()
		for i := 0; i < len(frames) && (c.near.IsZero() || seen.Any()); i++ {
			rec.lookAt(&frames[i])
		}
		if !seen.Any() {
			return c.timeContext
		}
		r.lookAhead(rec)
		order, guessed := seen.Best()
		if c.timeContext = (timeContext{order: order}); guessed {
			r.orders = seen
		}
		c.orders = nil
	}
	for i := 0; i < len(frames) && c.near.IsZero(); i++ {
		rec.lookAt(&frames[i])
	}
	return c.timeContext
}

// lookAt shows the calendar a frame's times, and reports whether it has any.
func (r *recordParser) lookAt(f *frame.Frame) bool {
	return r.records(f, time.Time{}, func(*model.Record) {})
}

// maxLookAhead bounds what is held back in the search for a log's second day.
const maxLookAhead = 64 << 20

// lookAhead shows rec a line of each chunk to come, until the dates show their order. In the wrong one, midnight would pass for a month's gap.
func (r *reading) lookAhead(rec *recordParser) {
	orders := rec.calendar.orders
	if _, guessed := orders.Best(); !guessed || r.chunker.err != nil {
		return
	}
	ahead := bufio.NewReaderSize(r.chunker.in, maxLookAhead)
	r.chunker.in = ahead
	for size, guessed := chunkSize, true; guessed && size <= maxLookAhead; size += chunkSize {
		seen, err := ahead.Peek(size) // The reader gives an error again when its turn comes.
		const tail = 16 << 10
		lines := bytes.Split(seen[max(len(seen)-tail, 0):], []byte("\n"))
		for i := len(lines) - 2; i > 0; i-- {
			if rec.lookAt(&frame.Frame{Text: lines[i]}) {
				break
			}
		}
		if _, guessed = orders.Best(); err != nil {
			return
		}
	}
}

// noteOrder says what became of a guess at the dates' order.
func (r *reading) noteOrder(s *Summary) {
	if r.orders == nil {
		return
	}
	if order, guessed := r.orders.Best(); guessed {
		s.Notes = append(s.Notes, fmt.Sprintf("its dates do not show the order of day, month and year, and were read with the %s", r.times.order))
	} else if order != r.times.order {
		s.DateOrder = order
		s.Unread = append(s.Unread, fmt.Sprintf("its dates were read with the %s, but later ones have the %s, so its times and gaps are wrong; give every input as a file, so that it can be read again", r.times.order, order))
	}
}
