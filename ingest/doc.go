// Package ingest turns log text into records, whatever its source and shape.
//
// [Read] takes a finished input such as a file or a paste. A live [Source]
// delivers entries instead, and a [Decoder] reads those. Both go through the
// same layers: undo compression and character encodings, frame the entries,
// drop those without a wanted literal, and parse the rest.
//
// The package knows nothing of Tokens or findings.
package ingest
