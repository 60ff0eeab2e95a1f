package audit

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/types"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/keys"
)

const (
	purposeSegment = "countersign.dev/audit-segment/v1"
	// maxSegment keeps a segment's records and labels below the 1.5 MiB that etcd accepts.
	maxSegment = 1 << 20
	// labelSize is the room that a label takes, in the labels and again in managedFields.
	labelSize = 136
	// keyLabelSize is the same for the label of a target's name.
	keyLabelSize = 24
	// labelIndexed marks a segment that has such a label for each of its targets. Those of older releases have none.
	labelIndexed = "targets"
	// segmentOverhead is about the room that a stored segment takes without records and labels.
	segmentOverhead = 800
)

// Mark is a place in the log: the end of one segment. The zero Mark is the log's beginning.
type Mark struct {
	Sequence int64  `json:"sequence"`
	Hash     string `json:"hash"`
	LogBytes int64  `json:"logBytes"`
}

func markOf(segment *v1alpha1.AuditSegment) Mark {
	return Mark{Sequence: segment.Spec.Sequence, Hash: segment.Spec.Hash, LogBytes: segment.Spec.LogBytes}
}

func later(a, b Mark) Mark {
	if b.Sequence > a.Sequence {
		return b
	}
	return a
}

// trust checks a signature, against the cluster's keys or against a file of public keys.
type trust func(purpose string, payload []byte, signature v1alpha1.Signature) error

func trustRing(ctx context.Context, ring *keys.Ring) trust {
	return func(purpose string, payload []byte, signature v1alpha1.Signature) error {
		return ring.Verify(ctx, purpose, payload, signature)
	}
}

// segmentName pads the number so that the API lists segments in order.
func segmentName(sequence int64) string { return fmt.Sprintf("%012d", sequence) }

// span names a run of segments in a message.
func span(first, last int64) string {
	if first == last {
		return fmt.Sprintf("segment %d", first)
	}
	return fmt.Sprintf("segments %d to %d", first, last)
}

// aboutLabel marks the segments that hold a record about a Proposal or a patch.
func aboutLabel(uid types.UID) string { return "about.countersign.dev/" + string(uid) }

func hash(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:])
}

func recordHashes(spec *v1alpha1.AuditSegmentSpec) []string {
	hashes := make([]string, len(spec.Records))
	for i, record := range spec.Records {
		hashes[i] = hash(record)
	}
	return hashes
}

// segmentHash covers each record through its own hash, so that a record can be proved without its neighbours.
func segmentHash(sequence int64, previous string, records []string) string {
	return hash(strings.Join(append([]string{strconv.FormatInt(sequence, 10), previous}, records...), "\n"))
}

// VerifySegment checks a segment's name, hash and signature.
func VerifySegment(ctx context.Context, ring *keys.Ring, segment *v1alpha1.AuditSegment) error {
	return trustRing(ctx, ring).segment(segment)
}

func (verify trust) segment(segment *v1alpha1.AuditSegment) error {
	spec := &segment.Spec
	if segment.Name != segmentName(spec.Sequence) || spec.Hash != segmentHash(spec.Sequence, spec.Previous, recordHashes(spec)) {
		return fmt.Errorf("AuditSegment %s does not match its hash", segment.Name)
	}
	if err := verify(purposeSegment, []byte(spec.Hash), spec.Signature); err != nil {
		return fmt.Errorf("AuditSegment %s: %w", segment.Name, err)
	}
	return nil
}

// link checks a segment, and that it is the one after the mark.
func (verify trust) link(last Mark, segment *v1alpha1.AuditSegment) error {
	switch spec := &segment.Spec; {
	case spec.Sequence > last.Sequence+1:
		return missing(last.Sequence+1, spec.Sequence-1)
	case spec.Sequence != last.Sequence+1 || spec.Previous != last.Hash:
		return fmt.Errorf("AuditSegment %s does not follow %s", segment.Name, segmentName(last.Sequence))
	}
	return verify.segment(segment)
}

var errMissing = errors.New("the stored audit log lacks")

func missing(first, last int64) error {
	return fmt.Errorf("%w %s, which no signed floor covers", errMissing, span(first, last))
}
