package loki

import (
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"strings"
	"unicode"
)

const maxFileBytes = 4 << 20

// Access says how to be let in to a Loki. The files are read for every
// request, so they may be replaced at any time.
type Access struct {
	// Username and PasswordFile make basic authentication.
	Username, PasswordFile string
	BearerTokenFile        string
	// CAFile holds the authorities to trust in place of the system's.
	CAFile string
	// CertFile and KeyFile hold a client certificate.
	CertFile, KeyFile string
}

func (a Access) hasTLSFiles() bool { return a.CAFile != "" || a.CertFile != "" }

// check refuses what contradicts itself or the URL, or would have no effect.
func (a Access) check(u *url.URL) error {
	switch {
	case u.User != nil && a.Username+a.PasswordFile+a.BearerTokenFile != "":
		return errors.New("the Loki URL has a user in it, and other credentials are given too: keep one")
	case a.BearerTokenFile != "" && a.Username+a.PasswordFile != "":
		return errors.New("a Loki takes a bearer token file, or a username and a password file, but not both")
	case (a.Username == "") != (a.PasswordFile == ""):
		return errors.New("a Loki username and password file go together: give both")
	case strings.Contains(a.Username, ":"):
		return errors.New("a Loki username cannot hold a colon: put the password in the password file")
	case (a.CertFile == "") != (a.KeyFile == ""):
		return errors.New("a Loki certificate file and key file go together: give both")
	case a.hasTLSFiles() && u.Scheme != "https":
		return errors.New("a Loki CA file or client certificate needs a URL that starts with https://")
	}
	return nil
}

// login is a request's Authorization header, and what no message may repeat of it.
type login struct {
	header  string
	secrets []string
}

func (a Access) login(inURL *url.Userinfo) (login, error) {
	switch {
	case a.BearerTokenFile != "":
		token, err := readSecret("bearer token", a.BearerTokenFile)
		token = strings.TrimSpace(token)
		return login{"Bearer " + token, []string{token}}, err
	case a.PasswordFile != "":
		password, err := readSecret("password", a.PasswordFile)
		return basic(a.Username, password), err
	case inURL != nil:
		password, _ := inURL.Password()
		return basic(inURL.Username(), password), nil
	}
	return login{}, nil
}

func basic(user, password string) login {
	pair := base64.StdEncoding.EncodeToString([]byte(user + ":" + password))
	if password == "" {
		password = user // a key given in place of a user
	}
	return login{"Basic " + pair, []string{pair, password}}
}

// hide removes the credentials that a proxy may have echoed.
func (l login) hide(said string) string {
	for _, secret := range l.secrets {
		if secret != "" {
			said = strings.ReplaceAll(said, secret, "***")
		}
	}
	return said
}

func readSecret(what, path string) (string, error) {
	data, err := readFile(what, path)
	secret := strings.TrimRight(string(data), "\r\n")
	switch {
	case err != nil:
		return "", err
	case strings.TrimSpace(secret) == "":
		return "", fmt.Errorf("the Loki %s file %s is empty", what, path)
	case strings.ContainsFunc(secret, unicode.IsControl):
		return "", fmt.Errorf("the Loki %s file %s must hold one line of text", what, path)
	}
	return secret, nil
}

// readFile returns nothing for no path.
func readFile(what, path string) ([]byte, error) {
	if path == "" {
		return nil, nil
	}
	var data []byte
	file, err := os.Open(path)
	if err == nil {
		defer file.Close()
		data, err = io.ReadAll(io.LimitReader(file, maxFileBytes+1))
	}
	if pathErr, ok := errors.AsType[*os.PathError](err); ok {
		// A path that leads nowhere may be the secret itself, given by mistake.
		return nil, fmt.Errorf("cannot read the Loki %s file: %w", what, pathErr.Err)
	}
	if len(data) > maxFileBytes {
		return nil, fmt.Errorf("the Loki %s file %s is over %d MiB", what, path, maxFileBytes>>20)
	}
	return data, err
}
