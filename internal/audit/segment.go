package audit

import (
	"context"
	"crypto/sha256"
	"fmt"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/types"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/keys"
)

const (
	purposeSegment = "countersign.dev/audit-segment/v1"
	// maxSegment keeps a segment's records below the 1.5 MiB that etcd accepts.
	maxSegment = 1 << 20
)

// segmentName pads the number so that the API lists segments in order.
func segmentName(sequence int64) string { return fmt.Sprintf("%012d", sequence) }

// aboutLabel marks the segments that hold a record about a Proposal or a patch.
func aboutLabel(uid types.UID) string { return "about.countersign.dev/" + string(uid) }

func hash(text string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(text))) }

// segmentHash covers each record through its own hash, so that a record can be proved without its neighbours.
func segmentHash(spec *v1alpha1.AuditSegmentSpec) string {
	lines := []string{strconv.FormatInt(spec.Sequence, 10), spec.Previous}
	for _, record := range spec.Records {
		lines = append(lines, hash(record))
	}
	return hash(strings.Join(lines, "\n"))
}

// VerifySegment checks a segment's name, hash and signature.
func VerifySegment(ctx context.Context, ring *keys.Ring, segment *v1alpha1.AuditSegment) error {
	spec := &segment.Spec
	if segment.Name != segmentName(spec.Sequence) || spec.Hash != segmentHash(spec) {
		return fmt.Errorf("AuditSegment %s does not match its hash", segment.Name)
	}
	if err := ring.Verify(ctx, purposeSegment, []byte(spec.Hash), spec.Signature); err != nil {
		return fmt.Errorf("AuditSegment %s: %w", segment.Name, err)
	}
	return nil
}
