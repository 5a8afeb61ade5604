// Command replay prints the example incident as though it were happening now,
// for `make run`. The log's last line gets the present time, and from then on
// the Tokens that have a timer go on refreshing, until the program is ended.
package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"time"
)

func main() {
	if len(os.Args) != 2 {
		fmt.Fprintln(os.Stderr, "usage: replay examples/incident.log")
		os.Exit(2)
	}
	if err := replay(context.Background(), os.Stdout, os.Args[1]); err != nil {
		fmt.Fprintln(os.Stderr, "replay:", err)
		os.Exit(1)
	}
}

func replay(ctx context.Context, out io.Writer, path string) error {
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	end := lastStamp(string(data))
	if end.IsZero() {
		return fmt.Errorf("%s has no time such as 2026-12-03T06:00:00", path)
	}
	log := shift(string(data), time.Now().Truncate(time.Second).Sub(end))
	if _, err := io.WriteString(out, log); err != nil {
		return err
	}
	// Reading the clock, rather than sleeping until a refresh, survives a laptop's suspension.
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	armed := armedRefreshes(log)
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-ticker.C:
		}
		for _, r := range armed {
			if _, err := io.WriteString(out, r.repeat(time.Now().Truncate(time.Second))); err != nil {
				return err
			}
		}
	}
}
