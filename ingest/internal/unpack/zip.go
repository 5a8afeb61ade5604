package unpack

import (
	"bufio"
	"bytes"
	"compress/bzip2"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"math"
	"strings"

	"github.com/klauspost/compress/flate"
)

// The signatures of a zip archive's parts.
const (
	zipFile    = "PK\x03\x04"
	zipTrailer = "PK\x07\x08" // follows a file whose size was not known ahead
	zipIndex   = "PK\x01\x02"
	zipEnd     = "PK\x05\x06"
)

// zipHeader follows the signature of each file.
type zipHeader struct {
	_, Flags, Method, _, _ uint16
	CRC, Packed, _         uint32
	NameSize, ExtraSize    uint16
}

const (
	zipEncrypted = 1 << 0
	zipTrailed   = 1 << 3
)

var le = binary.LittleEndian

func isZip(head []byte) bool {
	return bytes.HasPrefix(head, []byte(zipFile)) || bytes.HasPrefix(head, []byte(zipEnd))
}

// zipFiles goes by the header before each file. archive/zip needs the index at
// the end, which a pipe cannot seek to and a cut-off archive has lost.
type zipFiles struct {
	in      *bufio.Reader
	current *zipData
}

func newZipFiles(in io.Reader) Files {
	return &zipFiles{in: bufio.NewReaderSize(in, 64<<10), current: new(zipData)}
}

func (z *zipFiles) Next() (string, io.Reader, error) {
	if _, err := io.Copy(io.Discard, z.current); err != nil {
		return "", nil, err
	}
	var signature [len(zipFile)]byte
	switch _, err := io.ReadFull(z.in, signature[:]); {
	case err != nil:
		return "", nil, unexpected(err)
	case string(signature[:]) == zipIndex || string(signature[:]) == zipEnd:
		return "", nil, io.EOF
	case string(signature[:]) != zipFile:
		return "", nil, errors.New("zip: no header where a file should begin")
	}
	var h zipHeader
	if err := binary.Read(z.in, le, &h); err != nil {
		return "", nil, unexpected(err)
	}
	more := make([]byte, int(h.NameSize)+int(h.ExtraSize))
	if _, err := io.ReadFull(z.in, more); err != nil {
		return "", nil, unexpected(err)
	}
	// Some writers on Windows keep their own separator.
	name := strings.ReplaceAll(string(more[:h.NameSize]), `\`, "/")
	data := &zipData{in: z.in, crc: h.CRC, trailed: h.Flags&zipTrailed != 0}
	z.current = data
	if !data.trailed {
		data.left = packedSize(&h, more[h.NameSize:])
	}
	if strings.HasSuffix(name, "/") || !data.trailed && data.left == 0 {
		return name, nil, nil
	}
	return name, data.contents(&h), nil
}

// packedSize takes a size that does not fit the header from the zip64 field.
func packedSize(h *zipHeader, extra []byte) uint64 {
	const zip64, fieldHead = 1, 4
	for h.Packed == math.MaxUint32 && len(extra) >= fieldHead+16 {
		if le.Uint16(extra) == zip64 {
			return le.Uint64(extra[fieldHead+8:])
		}
		extra = extra[min(len(extra), fieldHead+int(le.Uint16(extra[2:]))):]
	}
	return uint64(h.Packed)
}

// zipData reads one file as it is packed.
type zipData struct {
	in *bufio.Reader
	// left is how much more is known to be the file's, and passed how much was read.
	left, passed uint64
	// trailed means that the trailer, which gives crc, has yet to be found.
	trailed bool
	crc     uint32
}

// contents returns the unpacked file, or a reader that says why there is none.
func (d *zipData) contents(h *zipHeader) io.Reader {
	const stored, deflated, bzipped = 0, 8, 12
	switch {
	case h.Flags&zipEncrypted != 0:
		return failing{&BinaryError{"encrypted; unpack it first"}}
	case h.Method == stored:
		return &checked{in: d, data: d}
	case h.Method == deflated:
		return &checked{in: flate.NewReader(d), data: d}
	case h.Method == bzipped:
		return &checked{in: bzip2.NewReader(d), data: d}
	}
	return failing{&BinaryError{fmt.Sprintf("packed by zip's method %d; unpack it first", h.Method)}}
}

func (d *zipData) Read(p []byte) (int, error) {
	if d.left == 0 && d.trailed {
		d.lookAhead()
	}
	if d.left == 0 {
		return 0, io.EOF
	}
	n, err := d.in.Read(p[:min(uint64(len(p)), d.left)])
	d.left, d.passed = d.left-uint64(n), d.passed+uint64(n)
	return n, unexpected(err)
}

// lookAhead takes the trailer if it comes next, or else sets left to what lies
// before the next place where it could be. A trailer is its signature, the checksum
// and two sizes; the packed size tells it from the same four bytes within the file.
func (d *zipData) lookAhead() {
	const short, long = 16, 24 // zip64's has sizes of eight bytes
	ahead, _ := d.in.Peek(long)
	if len(ahead) >= short && string(ahead[:4]) == zipTrailer && le.Uint32(ahead[8:]) == uint32(d.passed) {
		d.trailed, d.crc = false, le.Uint32(ahead[4:])
		if len(ahead) == long && !followsFile(ahead[short:]) {
			_, _ = d.in.Discard(long - short)
		}
		_, _ = d.in.Discard(short)
		return
	}
	ahead, _ = d.in.Peek(d.in.Buffered())
	next := bytes.Index(ahead, []byte(zipTrailer))
	if next < 0 {
		next = len(ahead) - len(zipTrailer) // one may have begun
	}
	d.left = uint64(max(next, 1))
}

// followsFile reports whether b starts with one of the parts that can come after a file.
func followsFile(b []byte) bool { return isZip(b) || bytes.HasPrefix(b, []byte(zipIndex)) }

// checked holds an unpacked file to its checksum.
type checked struct {
	in   io.Reader
	data *zipData
	crc  uint32
}

func (c *checked) Read(p []byte) (int, error) {
	n, err := c.in.Read(p)
	c.crc = crc32.Update(c.crc, crc32.IEEETable, p[:n])
	if !errors.Is(err, io.EOF) {
		return n, err
	}
	if _, err := io.Copy(io.Discard, c.data); err != nil { // the checksum may be in the trailer
		return n, err
	}
	if c.crc != c.data.crc {
		return n, errors.New("zip: wrong checksum")
	}
	return n, io.EOF
}

func unexpected(err error) error {
	if errors.Is(err, io.EOF) {
		return io.ErrUnexpectedEOF
	}
	return err
}
