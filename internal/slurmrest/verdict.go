package slurmrest

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
)

// Slurm's error numbers.
const (
	unspecified    = -1
	authentication = 1007
	// From a failed connect to a failed shutdown, all on the way to slurmctld.
	firstUnreachable, lastUnreachable = 1800, 1803
)

type reply struct {
	Statistics *struct{} `json:"statistics"`
	Errors     []struct {
		Number int `json:"error_number"`
	} `json:"errors"`
}

// verdict reads an answer to /diag. The error's number decides: the status
// differs between releases, and a proxy in front has statuses of its own.
func verdict(status int, body []byte) error {
	var r reply
	if json.Unmarshal(body, &r) != nil {
		r = reply{}
	}
	if status == http.StatusOK && r.Statistics != nil && len(r.Errors) == 0 {
		return nil
	}
	for _, e := range r.Errors {
		switch {
		case e.Number == authentication:
			return fmt.Errorf("%w (status %d, Slurm error %d): its log says why; check that it has the Token's key", ErrRefused, status, e.Number)
		case e.Number >= firstUnreachable && e.Number <= lastUnreachable:
			return fmt.Errorf("%w (status %d, Slurm error %d)", ErrControllerDown, status, e.Number)
		}
	}
	switch {
	case len(r.Errors) > 0 && r.Errors[0].Number == unspecified:
		return fmt.Errorf("%w (status %d): this release of Slurm answers both alike, so read slurmctld's log", ErrRefusedOrDown, status)
	case len(r.Errors) > 0:
		return fmt.Errorf("slurmrestd answered with status %d and Slurm error %d", status, r.Errors[0].Number)
	case status == http.StatusUnauthorized:
		return errors.New("slurmrestd, or a proxy before it, answered 401 without asking slurmctld: check that it runs with -a rest_auth/jwt")
	case status/100 == 3:
		return fmt.Errorf("the address answered with a redirect (%d), which is not followed: give the final URL", status)
	}
	return fmt.Errorf("the address answered with status %d, but not as slurmrestd does: check the URL, and any proxy before it", status)
}
