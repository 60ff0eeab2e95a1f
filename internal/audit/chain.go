package audit

import (
	"context"
	"fmt"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/keys"
)

// chain knows the last segment that this replica has seen.
type chain struct {
	client client.Client
	ring   *keys.Ring

	mu   sync.Mutex
	seen Mark
}

// advance notes a segment, and returns the latest one known.
func (c *chain) advance(to Mark) Mark {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.seen = later(c.seen, to)
	return c.seen
}

// extend creates the next segment. Creating its name is the compare-and-swap: the replica that
// loses catches up and tries the next one.
func (c *chain) extend(ctx context.Context, lines []string, labels map[string]string, size int) (err error) {
	head := c.advance(Mark{})
	for stale := head.Sequence == 0; ; stale = true {
		if stale {
			if head, _, err = c.catchUp(ctx); err != nil {
				return err
			}
		}
		spec := v1alpha1.AuditSegmentSpec{Sequence: head.Sequence + 1, Previous: head.Hash, Records: lines, LogBytes: head.LogBytes + int64(size)}
		spec.Hash = segmentHash(spec.Sequence, spec.Previous, recordHashes(&spec))
		if spec.Signature, err = c.ring.Sign(ctx, purposeSegment, []byte(spec.Hash)); err != nil {
			return err
		}
		segment := &v1alpha1.AuditSegment{ObjectMeta: metav1.ObjectMeta{Name: segmentName(spec.Sequence), Labels: labels}, Spec: spec}
		if err := c.client.Create(ctx, segment); apierrors.IsAlreadyExists(err) {
			continue
		} else if err != nil {
			return err
		}
		if linked, err := c.linked(ctx, segment); err != nil {
			return err
		} else if linked {
			c.advance(markOf(segment))
			return nil
		}
		// If this fails, readers pass over the stray segment and the next prune or pack deletes it.
		_ = c.client.Delete(ctx, segment)
	}
}

// linked reports whether a segment that was just created is part of the log. Pruning and packing free
// names. They write the ledger before they delete, so a look at it after the write, and only after it,
// tells whether the name was free for that reason.
func (c *chain) linked(ctx context.Context, segment *v1alpha1.AuditSegment) (bool, error) {
	l, err := c.ledger(ctx)
	if err != nil {
		return false, err
	}
	sequence := segment.Spec.Sequence
	if sequence <= l.Floor.Sequence || sequence > l.Packs.Last.Sequence {
		return sequence > l.Floor.Sequence, nil
	}
	// It may itself have been packed since.
	run, err := c.from(ctx, l, sequence)
	return err == nil && run[0].Spec.Hash == segment.Spec.Hash, err
}

// catchUp finds the head in few reads, as the numbers have no gaps. It never returns less than
// what is exported or packed, so a tail that was cut off stays a visible gap and is not written over.
func (c *chain) catchUp(ctx context.Context) (Mark, *ledger, error) {
	l, err := c.ledger(ctx)
	if err != nil {
		return Mark{}, nil, err
	}
	seen := c.advance(Mark{})
	var head *v1alpha1.AuditSegment
	if seen.Sequence == 0 {
		// A ledger that was lost, or restored from an older backup, does not say how far names are freed.
		if head, err = oldest(ctx, c.client); err != nil {
			return Mark{}, nil, err
		}
	}
	seen = later(seen, later(l.Exported, l.Packs.Last))
	known := seen.Sequence
	switch {
	case head != nil && head.Spec.Sequence > known:
		known = head.Spec.Sequence
	case known == 0:
		return Mark{}, l, nil
	default:
		head = nil
	}
	for step := int64(1); step > 0; {
		switch segment, err := c.segment(ctx, known+step); {
		case apierrors.IsNotFound(err):
			step /= 2
		case err != nil:
			return Mark{}, nil, err
		default:
			head, known, step = segment, known+step, step*2
		}
	}
	if head == nil {
		return c.advance(seen), l, nil
	}
	if err := VerifySegment(ctx, c.ring, head); err != nil {
		return Mark{}, nil, fmt.Errorf("the head of the log cannot be trusted: %w", err)
	}
	return c.advance(markOf(head)), l, nil
}

func (c *chain) segment(ctx context.Context, sequence int64) (*v1alpha1.AuditSegment, error) {
	segment := &v1alpha1.AuditSegment{}
	if err := c.client.Get(ctx, client.ObjectKey{Name: segmentName(sequence)}, segment); err != nil {
		return nil, fmt.Errorf("reading the audit log: %w", err)
	}
	return segment, nil
}

// oldest returns nil if no segment is stored outside packs.
func oldest(ctx context.Context, c client.Reader) (*v1alpha1.AuditSegment, error) {
	switch first := readPage(ctx, c, "", 1, nil); {
	case first.err != nil:
		return nil, fmt.Errorf("reading the audit log: %w", first.err)
	case len(first.Items) > 0:
		return &first.Items[0], nil
	}
	return nil, nil
}
