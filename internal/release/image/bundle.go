package image

import (
	"crypto/x509"
	"fmt"
	"os"
	"slices"
)

// systemBundles are those of Debian and Alpine, Fedora, SUSE, and macOS.
var systemBundles = []string{
	"/etc/ssl/certs/ca-certificates.crt",
	"/etc/pki/tls/certs/ca-bundle.crt",
	"/etc/ssl/ca-bundle.pem",
	"/etc/ssl/cert.pem",
}

// readBundle reads the authorities at path, or this machine's if path is empty.
func readBundle(path string) ([]byte, error) {
	if path == "" {
		i := slices.IndexFunc(systemBundles, func(path string) bool {
			_, err := os.Stat(path)
			return err == nil
		})
		if i < 0 {
			return nil, fmt.Errorf("no CA bundle at any of %v: install ca-certificates, or name a bundle", systemBundles)
		}
		path = systemBundles[i]
	}
	bundle, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	if !x509.NewCertPool().AppendCertsFromPEM(bundle) {
		return nil, fmt.Errorf("the CA bundle %s holds no PEM certificate", path)
	}
	return bundle, nil
}
