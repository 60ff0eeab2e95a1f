package approvals

import (
	"context"
	"errors"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/keys"
)

// ErrNoGrant means that a grant or an order is missing, void, forged, copied or for another generation.
var ErrNoGrant = errors.New("no valid grant")

// Each kind of signature has its own purpose, so that one can never stand in for another.
const (
	purposePatch    = "countersign.dev/patch-grant/v1"
	purposePlan     = "countersign.dev/plan-grant/v1"
	purposeOrder    = "countersign.dev/order/v1"
	purposeDeletion = "countersign.dev/deletion-order/v1"
)

// Grants signs and verifies permissions to write.
type Grants struct {
	Keys *keys.Ring
}

// statement is what a signature covers.
type statement struct {
	UID        types.UID              `json:"uid"`
	Generation int64                  `json:"generation"`
	Patch      *v1alpha1.PatchSpec    `json:"patch,omitempty"`
	Proposal   *v1alpha1.ProposalSpec `json:"proposal,omitempty"`
	Grant      *v1alpha1.Grant        `json:"grant,omitempty"`
	Order      *v1alpha1.Order        `json:"order,omitempty"`
}

func about(object metav1.Object, grant *v1alpha1.Grant, order *v1alpha1.Order) statement {
	s := statement{UID: object.GetUID(), Generation: object.GetGeneration(), Grant: grant.DeepCopy(), Order: order.DeepCopy()}
	switch object := object.(type) {
	case v1alpha1.Patch:
		s.Patch = object.GetSpec()
	case *v1alpha1.Proposal:
		s.Proposal = &object.Spec
	}
	if grant != nil {
		s.Grant.Signature = v1alpha1.Signature{}
	}
	if order != nil {
		s.Order.Signature = v1alpha1.Signature{}
	}
	return s
}

// Sign binds the grant to the patch as it is stored now.
func (g Grants) Sign(ctx context.Context, p v1alpha1.Patch, grant *v1alpha1.Grant) (err error) {
	grant.Generation = p.GetGeneration()
	grant.Signature, err = g.sign(ctx, purposePatch, about(p, grant, nil))
	return err
}

// Verify returns the patch's grant if it is ours, for this very patch and spec, and has not been given up.
func (g Grants) Verify(ctx context.Context, p v1alpha1.Patch) (*v1alpha1.Grant, error) {
	status := p.GetStatus()
	if status.Grant != nil && status.VoidedDigest != "" && status.Grant.Digest == status.VoidedDigest {
		return nil, ErrNoGrant
	}
	return g.verifyGrant(ctx, purposePatch, p, status.Grant)
}

// VerifyPlan returns the grant that a Proposal got at quorum.
func (g Grants) VerifyPlan(ctx context.Context, p *v1alpha1.Proposal) (*v1alpha1.Grant, error) {
	return g.verifyGrant(ctx, purposePlan, p, p.Status.Grant)
}

// SignOrder binds the order to the patch as it is stored now.
func (g Grants) SignOrder(ctx context.Context, p v1alpha1.Patch, order *v1alpha1.Order) (err error) {
	order.Signature, err = g.sign(ctx, purposeOrder, about(p, nil, order))
	return err
}

// VerifyOrder checks that the order is ours, for this very patch and spec.
func (g Grants) VerifyOrder(ctx context.Context, p v1alpha1.Patch, order *v1alpha1.Order) error {
	if order == nil {
		return ErrNoGrant
	}
	return g.verify(ctx, purposeOrder, about(p, nil, order), order.Signature)
}

func (g Grants) signPlan(ctx context.Context, p *v1alpha1.Proposal, grant *v1alpha1.Grant) (err error) {
	grant.Generation = p.Generation
	grant.Signature, err = g.sign(ctx, purposePlan, about(p, grant, nil))
	return err
}

func (g Grants) verifyGrant(ctx context.Context, purpose string, holder metav1.Object, grant *v1alpha1.Grant) (*v1alpha1.Grant, error) {
	if grant == nil || grant.Generation != holder.GetGeneration() {
		return nil, ErrNoGrant
	}
	if err := g.verify(ctx, purpose, about(holder, grant, nil), grant.Signature); err != nil {
		return nil, err
	}
	return grant, nil
}

func (g Grants) sign(ctx context.Context, purpose string, s statement) (v1alpha1.Signature, error) {
	payload, err := canonical(s)
	if err != nil {
		return v1alpha1.Signature{}, err
	}
	return g.Keys.Sign(ctx, purpose, payload)
}

func (g Grants) verify(ctx context.Context, purpose string, s statement, signature v1alpha1.Signature) error {
	payload, err := canonical(s)
	if err != nil {
		return err
	}
	err = g.Keys.Verify(ctx, purpose, payload, signature)
	if errors.Is(err, keys.ErrInvalid) {
		return fmt.Errorf("%w: %w", ErrNoGrant, err)
	}
	return err
}
