package unpack

import (
	"archive/zip"
	"bytes"
	"errors"
	"hash/crc32"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"
)

type zipEntry struct {
	Name, Text string
	// Err is why its contents could not be read to their end.
	Err string
}

// writing is a way to put a file into a zip archive.
type writing int

const (
	deflatedWithTrailer writing = iota
	storedWithTrailer
	storedWithSize
)

func zipped(how writing, files ...zipEntry) []byte {
	var out bytes.Buffer
	w := zip.NewWriter(&out)
	for _, f := range files {
		h, create := &zip.FileHeader{Name: f.Name}, w.CreateHeader
		switch size := uint64(len(f.Text)); how {
		case deflatedWithTrailer:
			h.Method = zip.Deflate
		case storedWithSize:
			h.CRC32, h.CompressedSize64, h.UncompressedSize64, create = crc32.ChecksumIEEE([]byte(f.Text)), size, size, w.CreateRaw
		case storedWithTrailer:
		}
		file, _ := create(h)
		_, _ = io.WriteString(file, f.Text)
	}
	_ = w.Close()
	return out.Bytes()
}

func unzip(in io.Reader) (entries []zipEntry, err error) {
	for files := newZipFiles(in); ; {
		name, contents, err := files.Next()
		if errors.Is(err, io.EOF) {
			return entries, nil
		} else if err != nil {
			return entries, err
		}
		entry := zipEntry{Name: name}
		if contents != nil {
			text, err := io.ReadAll(io.LimitReader(contents, 1<<20))
			if entry.Text = string(text); err != nil {
				entry.Err = err.Error()
			}
		}
		entries = append(entries, entry)
	}
}

func TestZipGivesBackWhatWasPutIn(t *testing.T) {
	// The signatures within a file must not end it.
	parts := rapid.SampledFrom([]string{"line\n", zipTrailer + "crc.size", zipFile, "PK", strings.Repeat("x", 40_000)})
	rapid.Check(t, func(t *rapid.T) {
		want := rapid.SliceOf(rapid.Custom(func(t *rapid.T) zipEntry {
			return zipEntry{Name: rapid.StringMatching(`[a-z]/[a-z]`).Draw(t, "name"), Text: strings.Join(rapid.SliceOfN(parts, 0, 4).Draw(t, "text"), "")}
		})).Draw(t, "files")
		in := io.Reader(bytes.NewReader(zipped(writing(rapid.IntRange(0, 2).Draw(t, "how")), want...)))
		if rapid.Bool().Draw(t, "trickles") {
			in = iotest.OneByteReader(in)
		}
		if got, err := unzip(in); err != nil || len(want) > 0 && !cmp.Equal(got, want) {
			t.Fatalf("got %d files of %d, %v", len(got), len(want), err)
		}
	})
}

func TestZipCutAnywhereIsTruncated(t *testing.T) {
	for how := range storedWithSize + 1 {
		whole := zipped(how, zipEntry{Name: "a", Text: sample}, zipEntry{Name: "b", Text: sample})
		for n := range bytes.Index(whole, []byte(zipIndex)) {
			if _, err := unzip(bytes.NewReader(whole[:n])); !errors.Is(err, io.ErrUnexpectedEOF) {
				t.Fatalf("way %d, cut at %d: %v", how, n, err)
			}
		}
	}
}

func TestZipGoesOnAfterAFileThatItCannotRead(t *testing.T) {
	const flags, method = 6, 8
	for want, spoil := range map[string]func(archive []byte){
		"zip: wrong checksum":                              func(b []byte) { b[bytes.Index(b, []byte(sample))] ^= 1 },
		"it is encrypted; unpack it first":                 func(b []byte) { b[flags] |= zipEncrypted },
		"it is packed by zip's method 14; unpack it first": func(b []byte) { b[method] = 14 },
	} {
		for _, how := range []writing{storedWithTrailer, storedWithSize} {
			archive := zipped(how, zipEntry{Name: "a", Text: sample}, zipEntry{Name: `logs\b`, Text: sample})
			spoil(archive)
			if got, err := unzip(bytes.NewReader(archive)); err != nil || len(got) != 2 || got[0].Err != want || got[1] != (zipEntry{Name: "logs/b", Text: sample}) {
				t.Errorf("way %d: got %q, %v; want %q and then the second file", how, got, err, want)
			}
		}
	}
}

func TestZip64SizesAreRead(t *testing.T) {
	// This size is written as "PK", just where a short trailer would be followed by a signature.
	text := strings.Repeat("x", int(le.Uint16([]byte("PK"))))
	size := le.AppendUint64(nil, uint64(len(text)))
	crc := le.AppendUint32(nil, crc32.ChecksumIEEE([]byte(text)))
	file := func(flags string) string {
		return zipFile + "\x2d\x00" + flags + "\x00\x00time" + string(crc) + strings.Repeat("\xff", 8) + "\x01\x00\x19\x00" +
			"a" + "UT\x01\x00-" + "\x01\x00\x10\x00" + string(size) + string(size) + text
	}
	archive := file("\x00\x00") + file("\x08\x00") + zipTrailer + string(crc) + string(size) + string(size) + zipIndex
	want := zipEntry{Name: "a", Text: text}
	if got, err := unzip(strings.NewReader(archive)); err != nil || !cmp.Equal(got, []zipEntry{want, want}) {
		t.Errorf("got %.20q, %v", got, err)
	}
}

func FuzzZip(f *testing.F) {
	for how := range storedWithSize + 1 {
		f.Add(zipped(how, zipEntry{Name: "a", Text: sample}, zipEntry{Name: "b/"}))
	}
	f.Fuzz(func(t *testing.T, in []byte) {
		whole, _ := unzip(bytes.NewReader(in))
		if got, _ := unzip(iotest.OneByteReader(bytes.NewReader(in))); !cmp.Equal(got, whole) {
			t.Errorf("read a byte at a time: %q; at once: %q", got, whole)
		}
	})
}
