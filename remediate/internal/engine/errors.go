package engine

import "errors"

// The errors that package remediate exports.
var (
	ErrRefused = errors.New("the JWT was refused")
	ErrIdle    = errors.New("this instance is not repairing: it has no cluster, has --remediate off, or is not the leader")
)
