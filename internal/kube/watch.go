package kube

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/rest"

	"tokenwatch/model"
)

const (
	firstRetry = 250 * time.Millisecond
	lastRetry  = 4 * time.Second
)

// WatchOptions configures a [Watch].
type WatchOptions struct {
	Config *rest.Config
	// Cluster is the name that subjects carry.
	Cluster string
	// Namespaces limits the watch. With none, it covers the cluster.
	Namespaces []string
	// Logger may be nil.
	Logger *slog.Logger
}

// Update is news of Tokens.
type Update struct {
	// Events are of the kinds observed and gone.
	Events []model.Event
	// Listed is every Token in scope after a full list, and otherwise nil.
	Listed []model.Subject
}

// Watch follows a cluster's Tokens, and knows until when it has missed nothing.
// It needs the rights to list and watch tokens.
type Watch struct {
	client     *Client
	namespaces []string
	log        *slog.Logger

	delivering sync.Mutex // guards known, and keeps updates in order
	known      *inventory

	mu      sync.Mutex
	current map[string]time.Time // by namespace
	proven  map[string]bool      // namespaces that finished a round since the last failure
	err     error
}

// NewWatch returns a watch. It does not contact the server.
func NewWatch(opts WatchOptions) (*Watch, error) {
	for _, namespace := range opts.Namespaces {
		if len(validation.IsDNS1123Label(namespace)) > 0 {
			return nil, fmt.Errorf("%q is not a valid name for a namespace", namespace)
		}
	}
	client, err := NewClient(opts.Config)
	if err != nil {
		return nil, err
	}
	namespaces := slices.Compact(slices.Sorted(slices.Values(opts.Namespaces)))
	if len(namespaces) == 0 {
		namespaces = []string{metav1.NamespaceAll}
	}
	log := opts.Logger
	if log == nil {
		log = slog.New(slog.DiscardHandler)
	}
	return &Watch{
		client: client, namespaces: namespaces, log: log,
		known:   newInventory(opts.Cluster, log),
		current: map[string]time.Time{}, proven: map[string]bool{},
	}, nil
}

// Run watches until ctx ends, starting afresh after every failure. Calls of
// deliver never overlap, and [Watch.Status] covers an update only once its call has returned.
func (w *Watch) Run(ctx context.Context, deliver func(Update)) {
	delay := firstRetry
	for {
		began := time.Now()
		err := w.listAndFollow(ctx, deliver)
		if ctx.Err() != nil {
			return
		}
		if !errors.Is(err, errTooOld) {
			w.fail(err)
		}
		if time.Since(began) > lastRetry {
			delay = firstRetry
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(delay):
			delay = min(2*delay, lastRetry)
		}
	}
}

// Status returns the time up to which every change has been delivered, and why
// the watch is failing, if it is. The time is zero before the first list, and
// trails the clock by about two seconds at most while all is well.
func (w *Watch) Status() (current time.Time, err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for i, namespace := range w.namespaces {
		if t := w.current[namespace]; i == 0 || t.Before(current) {
			current = t
		}
	}
	return current, w.err
}

func (w *Watch) listAndFollow(ctx context.Context, deliver func(Update)) error {
	began := time.Now()
	var all []reading
	versions := make([]string, len(w.namespaces))
	for i, namespace := range w.namespaces {
		readings, version, err := w.client.list(ctx, namespace)
		if err != nil {
			return err
		}
		all, versions[i] = append(all, readings...), version
	}
	deliver(w.known.replace(all, time.Now()))
	w.listed(began)

	changed := func(r reading) {
		w.delivering.Lock()
		defer w.delivering.Unlock()
		if events := w.known.update(r, time.Now()); len(events) > 0 {
			deliver(Update{Events: events})
		}
	}
	group, ctx := errgroup.WithContext(ctx)
	for i, namespace := range w.namespaces {
		group.Go(func() (err error) {
			for version := versions[i]; ; {
				asked := time.Now()
				if version, err = w.client.watchRound(ctx, namespace, version, changed); err != nil {
					return err
				}
				w.watched(namespace, asked.Add(round))
			}
		})
	}
	return group.Wait()
}

// listed leaves the error standing: the right to list is not the right to watch.
func (w *Watch) listed(at time.Time) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, namespace := range w.namespaces {
		w.current[namespace] = at
	}
}

func (w *Watch) watched(namespace string, until time.Time) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.current[namespace], w.proven[namespace] = until, true
	if w.err != nil && len(w.proven) == len(w.namespaces) {
		w.err = nil
		w.log.Info("the Token watch works again")
	}
}

func (w *Watch) fail(err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.err == nil || w.err.Error() != err.Error() {
		w.log.Warn("the Token watch is failing; retrying", "error", err)
	}
	w.err = err
	clear(w.proven)
}
