package stamp

import (
	"fmt"
	"time"
)

// Zone returns the zone that a user names: an IANA name, Local, or an offset.
func Zone(name string) (*time.Location, error) {
	var s Stamp
	if c := (cursor{b: []byte(name)}); s.numericZone(&c) && c.i == len(name) {
		return time.FixedZone(name, s.offset), nil
	}
	zone, err := time.LoadLocation(name)
	if err != nil {
		return nil, fmt.Errorf("%q is not a time zone such as UTC, Europe/Berlin or +02:00", name)
	}
	return zone, nil
}
