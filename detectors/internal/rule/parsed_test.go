package rule

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
)

func TestAParsedFileServesOnlyUntilItIsEdited(t *testing.T) {
	var parsed Parsed
	if err := parsed.Add("pack.yaml", []byte(sound)); err != nil {
		t.Fatal(err)
	}
	parsed.entries[0].File.Rules[0].About = "parsed ahead"
	data, err := parsed.MarshalBinary()
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		parsed             []byte
		file, about, where string
	}{
		{data, sound, "parsed ahead", "pack.yaml:4"},
		{data, "\n" + sound, "", "pack.yaml:5"},
		{data[:len(data)/2], sound, "", "pack.yaml:4"},
	} {
		s := Set{Parsed: ReadParsed(c.parsed)}
		if err := s.AddBuiltIn("pack.yaml", []byte(c.file)); err != nil {
			t.Fatal(err)
		}
		if r := s.Rules[0]; r.About != c.about || r.Where("event") != c.where {
			t.Errorf("got %q at %s, want %q at %s", r.About, r.Where("event"), c.about, c.where)
		}
	}
}

func TestTheParsedPacksAgreeWithTheirYAML(t *testing.T) {
	read := func(name string) []byte {
		data, err := os.ReadFile(name)
		if err != nil {
			t.Fatal(err)
		}
		return data
	}
	parsed := ReadParsed(read("../../packs.gob"))
	names, _ := filepath.Glob("../../packs/*.yaml")
	if len(names) == 0 || len(parsed.entries) == 0 {
		t.Fatal("no packs, or packs.gob is unreadable: run go generate ./detectors")
	}
	for _, name := range names {
		t.Run(filepath.Base(name), func(t *testing.T) {
			got, found := parsed.find(read(name))
			if !found {
				t.Fatal("edited since packs.gob was written: run go generate ./detectors")
			}
			want, _, _ := decode(read(name))
			if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
				t.Errorf("run go generate ./detectors:\n%s", diff)
			}
		})
	}
}
