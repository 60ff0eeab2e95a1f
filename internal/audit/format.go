package audit

import (
	"encoding/json"
	"time"

	"github.com/countersign/countersign/api/v1alpha1"
)

// An export is a header, then each segment's line followed by its records as they are stored, then
// a checkpoint. The records' own lines begin with {"version":.
const (
	exportFormat = "countersign.dev/audit-export/v1"
	// unsealedFormat is the same but for the signatures of the header and the checkpoint, which take the private key.
	unsealedFormat    = "countersign.dev/audit-export-unsealed/v1"
	purposeHeader     = "countersign.dev/audit-header/v1"
	purposeCheckpoint = "countersign.dev/audit-checkpoint/v1"

	headerPrefix     = `{"header":`
	segmentPrefix    = `{"segment":`
	checkpointPrefix = `{"checkpoint":`
)

// frame is a line of an export that is not a record.
type frame struct {
	Header     json.RawMessage    `json:"header,omitempty"`
	Segment    *segmentFrame      `json:"segment,omitempty"`
	Checkpoint json.RawMessage    `json:"checkpoint,omitempty"`
	Signature  v1alpha1.Signature `json:"signature"`
}

// Header says what an export sets out to hold.
type Header struct {
	Format string    `json:"format"`
	Time   time.Time `json:"time"`
	// First is the first segment that was looked at.
	First     int64     `json:"first"`
	Selection Selection `json:"selection,omitzero"`
	// Pruned is the floor, if the selection may reach below it.
	Pruned int64 `json:"pruned,omitempty"`
	// Complete is false if a filter leaves records out. A time range is complete in itself.
	Complete bool `json:"complete"`
}

// Sealed reports whether the header and the checkpoint are signed. The segments always are.
func (h Header) Sealed() bool { return h.Format != unsealedFormat }

// segmentFrame holds what a segment's hash covers, so that each record is proved on its own line.
type segmentFrame struct {
	Sequence int64  `json:"sequence"`
	Previous string `json:"previous"`
	// Records are the hashes of all of the segment's records.
	Records []string `json:"records"`
	// Unselected are the indexes of the records that do not follow.
	Unselected []int `json:"unselected,omitempty"`
	// Skipped counts the segments right before this one, in which nothing was selected.
	Skipped int64 `json:"skipped,omitempty"`
}

// Checkpoint ends an export, and fixes the state of the log at that time.
type Checkpoint struct {
	// Last is the last segment that was looked at, and Hash is its hash.
	Last int64  `json:"last"`
	Hash string `json:"hash"`
	// Head is the log's last segment. It is beyond Last where the export is one part of a longer one.
	Head int64 `json:"head"`
	// Skipped counts the segments at the end in which nothing was selected.
	Skipped int64 `json:"skipped,omitempty"`
	Records int64 `json:"records"`
	// Digest is the SHA-256 of all lines before the checkpoint.
	Digest string `json:"digest"`
}

// Summary is what an export states: under its signatures, if it is sealed.
type Summary struct {
	Header
	Checkpoint
}

// Segments names the run of segments that was looked at.
func (s Summary) Segments() string {
	if s.Last < s.First {
		return "no segments"
	}
	return span(s.First, s.Last)
}
