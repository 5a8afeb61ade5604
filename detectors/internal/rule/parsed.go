package rule

import (
	"bytes"
	"encoding/gob"

	"github.com/cespare/xxhash/v2"
)

// Parsed holds rule files whose YAML was parsed ahead of time, since that is most
// of the cost of loading them. Each is found by the hash of its text, so a file
// that was edited since is parsed as usual.
type Parsed struct{ entries []parsedFile }

type parsedFile struct {
	Hash uint64
	File file
}

// Add parses a rule file and keeps the result.
func (p *Parsed) Add(name string, data []byte) error {
	f, _, bad := decode(data)
	if bad != nil {
		return bad.in(name)
	}
	p.entries = append(p.entries, parsedFile{xxhash.Sum64(data), f})
	return nil
}

// MarshalBinary encodes the files.
func (p *Parsed) MarshalBinary() ([]byte, error) {
	var b bytes.Buffer
	err := gob.NewEncoder(&b).Encode(p.entries)
	return b.Bytes(), err
}

// ReadParsed undoes [Parsed.MarshalBinary]. What it cannot read holds no files.
func ReadParsed(data []byte) Parsed {
	var p Parsed
	if gob.NewDecoder(bytes.NewReader(data)).Decode(&p.entries) != nil {
		return Parsed{}
	}
	return p
}

func (p *Parsed) find(data []byte) (file, bool) {
	hash := xxhash.Sum64(data)
	for _, e := range p.entries {
		if e.Hash == hash {
			return e.File, true
		}
	}
	return file{}, false
}
