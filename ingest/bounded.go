package ingest

import (
	"context"
	"fmt"
	"io"
)

// bounded stops reading at a size or at a context's end, even within a line.
type bounded struct {
	ctx         context.Context
	in          io.Reader
	limit, size int64
}

func (b *bounded) Read(p []byte) (int, error) {
	if err := b.ctx.Err(); err != nil {
		return 0, err
	}
	n, err := b.in.Read(p)
	b.size += int64(n)
	switch {
	case b.limit <= 0 || b.size <= b.limit:
		return n, err
	case b.limit%(1<<20) == 0:
		return 0, fmt.Errorf("%w: it unpacks to more than %d MiB", ErrTooLarge, b.limit>>20)
	}
	return 0, fmt.Errorf("%w: it unpacks to more than %d bytes", ErrTooLarge, b.limit)
}
