package main

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net/http"
	"os"
	"time"

	"tokenwatch/internal/httpserver"
)

// secretFile returns the reader of a secret that may rotate, and its present value. Without a path there is neither.
func secretFile(flag, path string) (read func() (string, error), now string, err error) {
	if path == "" {
		return nil, "", nil
	}
	read = func() (string, error) {
		secret, err := httpserver.ReadToken(path)
		if err != nil {
			return "", fmt.Errorf("%s: %w", flag, err)
		}
		return secret, nil
	}
	now, err = read()
	return read, now, err
}

// authorities returns the certificates in caFile. Without a path it returns nil, which stands for the system's.
func authorities(caFile string) (*x509.CertPool, error) {
	if caFile == "" {
		return nil, nil
	}
	pem, err := os.ReadFile(caFile)
	if err != nil {
		return nil, err
	}
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM(pem) {
		return nil, fmt.Errorf("%s holds no PEM certificate", caFile)
	}
	return roots, nil
}

// trusting returns a transport that trusts only the certificates in caFile, or nil if there is none.
func trusting(caFile string) (http.RoundTripper, error) {
	roots, err := authorities(caFile)
	if roots == nil {
		return nil, err
	}
	return &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: &tls.Config{RootCAs: roots}, IdleConnTimeout: time.Minute}, nil
}
