package audit

import (
	"context"
	"fmt"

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
	head   int64
	hash   string
}

// extend creates the next segment. Creating its name is the compare-and-swap: the replica that
// loses catches up and tries the next one.
func (c *chain) extend(ctx context.Context, lines []string, labels map[string]string) (err error) {
	for {
		spec := v1alpha1.AuditSegmentSpec{Sequence: c.head + 1, Previous: c.hash, Records: lines}
		spec.Hash = segmentHash(&spec)
		if spec.Signature, err = c.ring.Sign(ctx, purposeSegment, []byte(spec.Hash)); err != nil {
			return err
		}
		err = c.client.Create(ctx, &v1alpha1.AuditSegment{ObjectMeta: metav1.ObjectMeta{Name: segmentName(spec.Sequence), Labels: labels}, Spec: spec})
		if err == nil {
			c.head, c.hash = spec.Sequence, spec.Hash
		}
		if !apierrors.IsAlreadyExists(err) {
			return err
		}
		if err := c.catchUp(ctx); err != nil {
			return err
		}
	}
}

// catchUp finds the head in a logarithmic number of reads, as the numbers have no gaps.
func (c *chain) catchUp(ctx context.Context) error {
	var head *v1alpha1.AuditSegment
	for known, step := c.head, int64(1); step > 0; {
		segment := &v1alpha1.AuditSegment{}
		switch err := c.client.Get(ctx, client.ObjectKey{Name: segmentName(known + step)}, segment); {
		case apierrors.IsNotFound(err):
			step /= 2
		case err != nil:
			return err
		default:
			head, known, step = segment, known+step, step*2
		}
	}
	if head == nil {
		return nil
	}
	if err := VerifySegment(ctx, c.ring, head); err != nil {
		return fmt.Errorf("the head of the log cannot be trusted: %w", err)
	}
	c.head, c.hash = head.Spec.Sequence, head.Spec.Hash
	return nil
}
