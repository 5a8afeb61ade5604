// Command parsepacks writes packs.gob, which spares each run of tokenwatch the
// parsing of the built-in rules. go generate runs it in the folder detectors.
package main

import (
	"log"
	"os"
	"path/filepath"

	"tokenwatch/detectors/internal/rule"
)

func main() {
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	names, err := filepath.Glob("packs/*.yaml")
	if err != nil {
		return err
	}
	var parsed rule.Parsed
	for _, name := range names {
		data, err := os.ReadFile(name)
		if err != nil {
			return err
		}
		if err := parsed.Add(name, data); err != nil {
			return err
		}
	}
	data, err := parsed.MarshalBinary()
	if err != nil {
		return err
	}
	return os.WriteFile("packs.gob", data, 0o644)
}
