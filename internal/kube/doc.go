// Package kube is tokenwatch's side of a cluster: Tokens and their watch, named
// Secrets, pods, Events, Leases and access reviews. Each write to an existing
// object is conditional on the version that was read, and its errors are written
// for the person who has to mend the connection.
//
// Its manifests have only the fields that tokenwatch uses, which keeps
// k8s.io/api out of the binary.
package kube
