// Package model holds the types that cross tokenwatch's packages.
//
// Data flows one way: a log line becomes a [Record], a rule turns that into an
// [Event], events fold into a [Finding], a finding leads to an [Action], and a
// [Report] gathers the result. The package imports no other part of tokenwatch.
package model
