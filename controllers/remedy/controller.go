package remedy

import (
	"context"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/utils/clock"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/approvals"
	"github.com/countersign/countersign/internal/audit"
	"github.com/countersign/countersign/internal/forge"
	"github.com/countersign/countersign/internal/gitops"
	"github.com/countersign/countersign/internal/standing"
	"github.com/countersign/countersign/internal/target"
)

// conflictDelay lets the cache catch up with a write that overtook ours.
const conflictDelay = 50 * time.Millisecond

// Finalizer keeps a deleted patch until its pull request is closed and its rules are removed, or CleanupTimeout has passed.
const Finalizer = "countersign.dev/remedy"

// Git clones, proves and pushes. It and Forge are no aliases, as apidiff takes a move to another package for a break.
type Git interface{ forge.Git }

// Forge is where pull requests are opened.
type Forge interface{ forge.Host }

// Settings are the installation's choices.
type Settings struct {
	// Cluster is the cluster's name in branches and pull requests.
	Cluster string
	// PageURL is the base of the review pages.
	PageURL string
	// PollInterval is the time between two looks at a remedy that is under way.
	PollInterval time.Duration
	// CleanupTimeout is the longest that a deleted patch is kept for its clean-up.
	CleanupTimeout time.Duration
	// HoldMax is how long a hold lasts, for the offer to keep. Zero stands for the default.
	HoldMax time.Duration
}

// Reconciler is three controllers: a quick one that assesses, one that acts for a patch and may wait for Git, and one that does so for a batch.
type Reconciler struct {
	Settings
	// Client and Policies read from the API server.
	Client   client.Client
	Policies approvals.Policies
	Grants   approvals.Grants
	Audit    *audit.Log
	Finder   gitops.Finder
	Targets  *target.Watcher
	// Owners announce changes to GitOps owners.
	Owners []*gitops.Cache
	// Git is nil where no Git host is configured, and Forge where none takes pull requests.
	Git   Git
	Forge Forge
	// Readable, if set, knows Forge's repositories and those that may only be read, which is enough for a hand-over.
	Readable gitops.Host
	Clock    clock.PassiveClock

	cache client.Reader
	means means
	turns *turns
}

// act follows orders, pull requests and rules. A patch with none of them costs no request.
func (r *Reconciler) act(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	r.means.leadingSince()
	cached, current := v1.NewPatch(request.Namespace), v1.NewPatch(request.Namespace)
	if err := r.cache.Get(ctx, request.NamespacedName, cached); err != nil || !hasWork(cached, r.means.publisher.Reads()) {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	done, free := r.turns.forPatch(batchOf(cached))
	if !free {
		return ctrl.Result{RequeueAfter: turnDelay}, nil
	}
	defer done()
	if err := r.Client.Get(ctx, request.NamespacedName, current); err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	again := false
	read, err := r.verify(ctx, current)
	if err == nil {
		again, err = runPass(ctx, r.means, read)
	}
	return r.outcome(current.Ref().String(), again, err)
}

// outcome says when the remedy of something is looked at next.
func (r *Reconciler) outcome(of string, again bool, err error) (ctrl.Result, error) {
	switch {
	case errors.Is(err, errOvertaken), apierrors.IsConflict(err):
		return ctrl.Result{RequeueAfter: conflictDelay}, nil
	case err != nil:
		return ctrl.Result{}, fmt.Errorf("the remedy of %s: %w", of, err)
	case again:
		return ctrl.Result{RequeueAfter: r.PollInterval}, nil
	}
	return ctrl.Result{}, nil
}

// verifyUndo returns the order to undo a change that has reached Git, or nil.
func (r *Reconciler) verifyUndo(ctx context.Context, patch v1.Patch) (*v1.Order, error) {
	order := patch.GetStatus().RevertOrder
	if order == nil || order.Action != v1.ActionRevert || patch.GetDeletionTimestamp() != nil || !standing.InGit(patch) && reverting(standing.GitOps(patch)) == nil {
		return nil, nil
	}
	_, err := r.Grants.Verify(ctx, patch)
	if err == nil {
		err = r.Grants.VerifyOrder(ctx, patch, order)
	}
	if errors.Is(err, approvals.ErrNoGrant) {
		return nil, nil
	}
	return order.DeepCopy(), err
}

// verify returns the facts that a pass starts from.
func (r *Reconciler) verify(ctx context.Context, patch v1.Patch) (f facts, err error) {
	f = facts{patch: patch, state: standing.GitOps(patch).DeepCopy()}
	if f.undo, err = r.verifyUndo(ctx, patch); err != nil || standing.Ended(patch) || standing.Undoing(patch) {
		return f, err
	}
	if order := patch.GetStatus().EndRuleOrder; order != nil && order.Action == v1.ActionEndRule {
		if err := r.Grants.VerifyOrder(ctx, patch, order); err == nil {
			f.endRules = order.DeepCopy()
		} else if !errors.Is(err, approvals.ErrNoGrant) {
			return f, err
		}
	}
	if f.grant, err = r.Grants.Verify(ctx, patch); err == nil {
		order := patch.GetStatus().RemedyOrder
		if err = r.Grants.VerifyOrder(ctx, patch, order); err == nil {
			f.order = due(patch, order.DeepCopy())
		} else {
			f.order = orderIn(patch, f.grant)
		}
	}
	if errors.Is(err, approvals.ErrNoGrant) {
		return f, nil
	}
	return f, err
}
