package loki

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"slices"
	"sync"
	"time"
)

func newTransport(config *tls.Config) *http.Transport {
	return &http.Transport{
		Proxy: http.ProxyFromEnvironment, TLSClientConfig: config, ForceAttemptHTTP2: true,
		DialContext: (&net.Dialer{Timeout: backlogTimeout}).DialContext, TLSHandshakeTimeout: backlogTimeout,
		MaxIdleConnsPerHost: 8, IdleConnTimeout: 90 * time.Second,
		// Without pings, every query would go on using a connection whose peer has vanished.
		HTTP2: &http.HTTP2Config{SendPingTimeout: pollTimeout, PingTimeout: pollTimeout},
	}
}

// tlsTransport starts afresh when its files change, as an open connection would
// go on with the old certificate.
type tlsTransport struct {
	access Access

	mu      sync.Mutex
	files   [][]byte
	current *http.Transport
}

func (t *tlsTransport) RoundTrip(r *http.Request) (*http.Response, error) {
	t.mu.Lock()
	// Halfway through a rotation the files do not fit, and the old ones still serve.
	stale := t.reload()
	current := t.current
	t.mu.Unlock()
	resp, err := current.RoundTrip(r)
	if err != nil && stale != nil {
		err = fmt.Errorf("%w; also, %w", err, stale)
	}
	return resp, err
}

func (t *tlsTransport) reload() error {
	ca, errCA := readFile("CA", t.access.CAFile)
	cert, errCert := readFile("certificate", t.access.CertFile)
	key, errKey := readFile("key", t.access.KeyFile)
	files := [][]byte{ca, cert, key}
	if err := errors.Join(errCA, errCert, errKey); err != nil || slices.EqualFunc(files, t.files, bytes.Equal) {
		return err
	}
	config := &tls.Config{}
	if t.access.CAFile != "" {
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM(ca) {
			return fmt.Errorf("the Loki CA file %s holds no PEM certificate", t.access.CAFile)
		}
	}
	if t.access.CertFile != "" {
		pair, err := tls.X509KeyPair(cert, key)
		if err != nil {
			return fmt.Errorf("the Loki certificate %s and key %s: %w", t.access.CertFile, t.access.KeyFile, err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	if t.current != nil {
		t.current.CloseIdleConnections()
	}
	t.files, t.current = files, newTransport(config)
	return nil
}
