// Package detectors turns records into events by rules, and events into findings.
//
// It is pure: it does no I/O, leaves no goroutine running, and takes the time as
// an argument. An [Analysis] serves finished inputs and a [Tracker] live ones.
// Both run the same folds, so a paste and a stream of the same lines agree.
package detectors
