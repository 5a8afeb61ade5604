//go:build e2e

package rig

import (
	"fmt"
	"math/rand/v2"
	"net"
	"sync"
	"testing"
)

var handedOut sync.Map

// FreeAddress returns a loopback host:port on which nothing listens. The port
// lies below those that the kernel hands out, so it stays free while a server
// that uses it is stopped.
func FreeAddress(t testing.TB) string {
	t.Helper()
	address, err := freeAddress()
	must(t, "finding a free port", err)
	return address
}

func freeAddress() (address string, err error) {
	for range 100 {
		address = fmt.Sprintf("127.0.0.1:%d", 12000+rand.IntN(18000))
		var listener net.Listener
		if listener, err = net.Listen("tcp", address); err != nil {
			continue
		}
		listener.Close()
		if _, taken := handedOut.LoadOrStore(address, true); !taken {
			return address, nil
		}
	}
	return "", fmt.Errorf("100 ports were all taken: %w", err)
}
