//go:build e2e

package rig

import (
	"fmt"
	"io"
	"net/http"
)

var httpClient = &http.Client{Timeout: Patience}

// fetchOK returns the body of a 200.
func fetchOK(url string) ([]byte, error) {
	response, err := httpClient.Get(url)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("GET %s: %s: %s", url, response.Status, body)
	}
	return body, err
}
