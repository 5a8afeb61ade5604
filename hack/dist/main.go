// Command dist builds a release into dist/. Run it with `make dist`.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/signal"

	"tokenwatch/internal/release"
)

func main() {
	version := flag.String("version", "", "the release's version, such as 1.2.0 (default: from git describe)")
	platforms := flag.String("platforms", "", "OS/ARCH pairs, parted by commas or spaces (default: all)")
	flag.Parse()
	if err := run(*version, *platforms); err != nil {
		fmt.Fprintln(os.Stderr, "dist:", err)
		os.Exit(1)
	}
}

func run(version, list string) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	platforms, err := release.ParsePlatforms(list)
	if err != nil {
		return err
	}
	r, err := release.Describe(ctx, ".", version)
	if err != nil {
		return err
	}
	r.CABundle = os.Getenv("CA_BUNDLE")
	return r.Make(ctx, platforms, "dist", os.Stdout)
}
