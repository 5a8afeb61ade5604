package leader

import (
	"cmp"
	"context"
	"time"

	"tokenwatch/internal/kube"
)

// leader returns whose claim stands, or "".
func (e *Elector) leader() string {
	if time.Now().Before(e.lapses) {
		return e.holder
	}
	return ""
}

func (e *Elector) read(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	record, err := e.lease.Read(ctx)
	if err == nil {
		e.observe(record)
	}
	return err
}

// write names the holder, provided that the Lease is as it was last seen.
func (e *Elector) write(ctx context.Context, holder string) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	record := e.record
	record.Duration, record.Renewed = leaseDuration, time.Now()
	if holder != "" && holder != record.Holder {
		record.Acquired = record.Renewed
		if record.Version != "" {
			record.Transitions++
		}
	}
	record.Holder = holder
	record, err := e.lease.Write(ctx, record)
	if err == nil {
		e.observe(record)
	}
	return err
}

// observe restarts the holder's time at each renewal, whatever time that bears.
func (e *Elector) observe(r kube.LeaseRecord) {
	if r.Version != "" && (r.Holder != e.record.Holder || !r.Renewed.Equal(e.record.Renewed)) {
		e.holder, e.lapses = r.Holder, time.Now().Add(cmp.Or(r.Duration, leaseDuration))
	}
	e.record = r
}
