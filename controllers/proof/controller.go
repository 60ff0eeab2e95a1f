package proof

import (
	"context"
	"errors"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/utils/clock"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/approvals"
	"github.com/countersign/countersign/internal/fault"
	"github.com/countersign/countersign/internal/pullrequest"
	"github.com/countersign/countersign/internal/standing"
	"github.com/countersign/countersign/internal/status"
	"github.com/countersign/countersign/internal/target"
)

const (
	// nextTurn sends a Proposal to the back of the queue, so that one with many owners takes turns with the others.
	nextTurn = time.Millisecond
	// afterYield is how soon a proof that gave way to approved work is tried again.
	afterYield = time.Second
)

// Reconciler proves one owner's edit at a time.
type Reconciler struct {
	// Client and Policies read from the API server.
	Client   client.Client
	Policies approvals.Policies
	// Publisher's Git must give way to approved work.
	Publisher pullrequest.Publisher
	// MayRead refuses a proposer from whom RBAC hides an object.
	MayRead func(context.Context, v1.Proposer, v1.ObjectRef) error
	Clock   clock.PassiveClock

	cache  client.Reader
	shares shares
}

// Reconcile proves the first edit that is missing or out of date. A Proposal without one costs no request.
func (r *Reconciler) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	p := &v1.Proposal{}
	if err := r.cache.Get(ctx, request.NamespacedName, p); err != nil || !standing.Open(p) || p.Status.Review.Keep == nil && p.Status.Proof == nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	policies, err := approvals.Policies{Reader: r.cache}.Edition(ctx, p.Spec.Proposer)
	if err != nil || due(p, policies) == nil && equality.Semantic.DeepEqual(p.Status.Proof, with(p, nil, "")) {
		return ctrl.Result{}, err
	}
	p = &v1.Proposal{} // The cache may lack the last proof.
	if err := r.Client.Get(ctx, request.NamespacedName, p); err != nil || !standing.Open(p) {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	wanted, proposer, start := due(p, policies), p.Spec.Proposer.Username, r.Clock.Now()
	if wanted == nil {
		return ctrl.Result{}, r.store(ctx, p, nil, "")
	}
	if wait := r.shares.wait(proposer, start); wait > 0 {
		return ctrl.Result{RequeueAfter: wait}, r.store(ctx, p, nil, "Its proposer has used up its share of the time for proofs, so this one waits.")
	}
	edit, err := prover{target.Client{Client: r.Client}, r.Policies, r.Publisher, r.MayRead}.prove(ctx, p, *wanted, policies)
	r.shares.charge(proposer, start, r.Clock.Now())
	switch {
	case errors.Is(err, pullrequest.ErrYielded):
		return ctrl.Result{RequeueAfter: afterYield}, nil
	case err != nil:
		return ctrl.Result{}, errors.Join(err, r.store(ctx, p, nil, "It is being tried again: "+fault.Sentence(err)))
	}
	return ctrl.Result{RequeueAfter: nextTurn}, r.store(ctx, p, &edit, "")
}

// store drops what it is given if the preview that it was worked out for has gone.
func (r *Reconciler) store(ctx context.Context, p *v1.Proposal, edit *v1.ProvenEdit, heldUp string) error {
	_, err := status.Update(ctx, r.Client, p, status.Patient, func(latest *v1.Proposal) error {
		proof := with(latest, edit, heldUp)
		if !standing.Open(latest) || latest.Status.Digest != p.Status.Digest || equality.Semantic.DeepEqual(proof, latest.Status.Proof) {
			return status.ErrUnchanged
		}
		latest.Status.Proof = proof
		return nil
	})
	if client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("storing the proof: %w", err)
	}
	return nil
}
