package audit

import (
	"context"
	"encoding/base64"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/keys"
)

const (
	// purposePack also names the format of the data. A later one gets another purpose.
	purposePack = "countersign.dev/audit-pack/v1"
	// packBytes is the room of the segments that fill a pack, however few they are.
	packBytes = 4 << 20
	// packOverhead and keySize are the room that a stored pack takes beside its data, and for each label.
	packOverhead = 900
	keySize      = 2*keyLength + 14
)

// newPack packs as many of the segments as fit one object, and never the last, which only gives its time.
func newPack(ctx context.Context, ring *keys.Ring, run []*v1alpha1.AuditSegment, offset int64) (*v1alpha1.AuditPack, error) {
	held := run[:len(run)-1]
	records, err := recordsOf(held...)
	if err != nil {
		return nil, err
	}
	following, err := recordsOf(run[len(held)])
	if err != nil {
		return nil, err
	}
	pack := &v1alpha1.AuditPack{Spec: v1alpha1.AuditPackSpec{First: held[0].Spec.Sequence, Last: held[len(held)-1].Spec.Sequence, Previous: held[0].Spec.Previous, Offset: offset}}
	spec := &pack.Spec
	for _, record := range slices.Concat(records, following) {
		spec.Latest = max(spec.Latest, record.Time.Unix())
	}
	pack.Name, pack.Labels = segmentName(spec.First), index(spec, records)
	if spec.Data, err = compress(held); err != nil {
		return nil, err
	}
	if room(pack) > maxSegment && len(held) > 1 {
		return newPack(ctx, ring, run[:len(held)/2+1], offset)
	}
	same := func(a, b *v1alpha1.AuditSegment) bool { return equality.Semantic.DeepEqual(a.Spec, b.Spec) }
	if again, err := expand(spec); err != nil || !slices.EqualFunc(again, held, same) {
		return nil, fmt.Errorf("a pack would not give %s back unchanged", span(spec.First, spec.Last))
	}
	spec.Signature, err = ring.Sign(ctx, purposePack, packPayload(spec))
	return pack, err
}

func packPayload(spec *v1alpha1.AuditPackSpec) []byte {
	return fmt.Appendf(nil, "%d\n%d\n%s\n%d\n%d\n%s", spec.First, spec.Last, spec.Previous, spec.Latest, spec.Offset, hash(string(spec.Data)))
}

// room is about what a pack takes in etcd.
func room(pack *v1alpha1.AuditPack) int64 {
	return int64(packOverhead + base64.StdEncoding.EncodedLen(len(pack.Spec.Data)) + keySize*len(pack.Labels))
}

// unchecked is for readers who hold no key.
func unchecked(string, []byte, v1alpha1.Signature) error { return nil }

// open checks a pack's own signature, and returns its segments.
func (verify trust) open(pack *v1alpha1.AuditPack) (run []*v1alpha1.AuditSegment, err error) {
	if err = verify(purposePack, packPayload(&pack.Spec), pack.Spec.Signature); err == nil {
		run, err = expand(&pack.Spec)
	}
	if err != nil {
		return nil, fmt.Errorf("AuditPack %s: %w", pack.Name, err)
	}
	return run, nil
}

// VerifyPack checks a pack's signature, and that readers will find it by its name and labels.
func VerifyPack(ctx context.Context, ring *keys.Ring, pack *v1alpha1.AuditPack) error {
	_, err := trustRing(ctx, ring).openIndexed(pack)
	return err
}

func (verify trust) openIndexed(pack *v1alpha1.AuditPack) ([]*v1alpha1.AuditSegment, error) {
	run, err := verify.open(pack)
	if err != nil {
		return nil, err
	}
	records, err := recordsOf(run...)
	if err != nil {
		return nil, err
	}
	// A backup tool may add labels of its own.
	if pack.Name != segmentName(pack.Spec.First) || !labels.ValidatedSetSelector(index(&pack.Spec, records)).Matches(labels.Set(pack.Labels)) {
		return nil, fmt.Errorf("AuditPack %s lacks the name or the labels that it was made with", pack.Name)
	}
	return run, nil
}
