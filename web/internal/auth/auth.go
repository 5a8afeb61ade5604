// Package auth finds out who sent a request.
package auth

// Person is the sender of a request.
type Person struct {
	// Name is what the audit trail records.
	Name      string
	MayRepair bool
	// Session is set if they logged in with a browser, and so can log out.
	Session bool
}
