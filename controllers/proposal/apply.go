package proposal

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/approvals"
	"github.com/countersign/countersign/internal/audit"
	"github.com/countersign/countersign/internal/standing"
)

// run is one pass over an approved Proposal.
type run struct {
	client    client.Client
	cache     client.Reader
	policies  approvals.Policies
	grants    approvals.Grants
	audit     *audit.Log
	clock     clock.PassiveClock
	cluster   string
	previewer previewer
	granter   granter

	proposal *v1alpha1.Proposal
	grant    *v1alpha1.Grant
	// coverage is set once the policies were read in this pass.
	coverage *approvals.Coverage
	made     tally
	// read has the patches that this pass has read from the API server.
	read []v1alpha1.Patch
	// firstAbsent is the API server's answer, if this pass has found that the first patch does not exist.
	firstAbsent error
}

// apply makes the changes of an approved Proposal in order, as far as it can for now.
func (r *Reconciler) apply(ctx context.Context, p *v1alpha1.Proposal) (time.Duration, error) {
	r.Audit.Meter.Refund(audit.FromUser(p.Spec.Proposer), p.UID)
	patches, err := r.listedPatches(ctx, p)
	if err != nil {
		return 0, err
	}
	noteConfirmations(p, patches)
	pass := &run{
		client: r.Client, cache: r.cache, policies: r.Policies, grants: r.Grants, audit: r.Audit, clock: r.Clock, cluster: r.Cluster,
		previewer: r.previewer(), granter: r.granter(),
		proposal: p, made: tally{done: len(p.Status.Created) + max(0, len(p.Status.Patches)-1)},
	}
	err = pass.advance(ctx, patches)
	again, err := conclude(p, pass.made, err, r.Clock.Now())
	// The cache may not have a new patch yet, so here a missing one is not taken for deleted.
	noteChanges(p, slices.Concat(pass.read, slices.DeleteFunc(patches, func(object v1alpha1.Patch) bool { return object.GetUID() == "" })))
	return again, err
}

func (r *run) advance(ctx context.Context, cached []v1alpha1.Patch) error {
	p := r.proposal
	if err := r.verify(ctx); err != nil {
		return err
	}
	if begun, err := r.begun(ctx); err != nil {
		return err
	} else if !begun {
		if err := r.preflight(ctx); err != nil {
			return err
		}
	}
	for i := len(p.Status.Created); i < len(p.Spec.Objects); i++ {
		if err := r.createObject(ctx, i); err != nil {
			return err
		}
		r.made.done++
	}
	if standing.GitOnly(r.grant) {
		return r.advancePullRequests(ctx)
	}
	if err := r.checkWhole(ctx, cached); err != nil {
		return err
	}
	if len(p.Status.Evictions) > 0 { // Its patches were seen to be applied, whatever has become of them.
		r.made.done = len(p.Spec.Objects) + len(p.Spec.Patches)
	}
	for i := r.made.done - len(p.Spec.Objects); i < len(p.Spec.Patches); i++ {
		if err := r.advancePatch(ctx, i); err != nil {
			return err
		}
		r.made.done++
	}
	if err := r.checkWhole(ctx, cached); err != nil {
		return err
	}
	return r.advanceEvictions(ctx)
}

// verify trusts nothing in the status that the signature does not cover.
func (r *run) verify(ctx context.Context) error {
	p := r.proposal
	grant, err := r.grants.VerifyPlan(ctx, p)
	if err != nil && !errors.Is(err, approvals.ErrNoGrant) {
		return err
	}
	digest, err := approvals.Digest(r.cluster, p, p.Status.PreviewCount, p.Status.Preview)
	if err != nil {
		return err
	}
	if grant == nil || grant.Digest != digest || p.Status.Digest != digest {
		return approvals.Refuse(approvals.ReasonTargetChanged, "The approval is not signed for this preview.")
	}
	r.grant = grant
	return nil
}

// begun reports whether a change may have been made. The status alone cannot say, as a crash may
// have come between the first change and the note of it.
func (r *run) begun(ctx context.Context) (bool, error) {
	p := r.proposal
	if len(p.Status.Created)+len(p.Status.Patches)+len(p.Status.Evictions) > 0 {
		return true, nil
	}
	// Whichever the answer, the policies are asked next.
	r.policies = r.policies.ReadAhead(ctx)
	r.previewer.policies = r.policies
	if len(p.Spec.Objects) > 0 {
		uid, err := r.createdBy(ctx, p.Status.Preview[0].Target)
		return uid != "", err
	}
	if len(p.Spec.Patches) == 0 {
		return false, nil
	}
	ref := patchRef(p, 0)
	first := v1alpha1.NewPatch(ref.Namespace)
	if err := r.client.Get(ctx, ref.Key(), first); err != nil {
		r.firstAbsent = err
		return false, client.IgnoreNotFound(err)
	}
	return holdsGrantOf(first, p), nil
}

// preflight dry-runs all changes before the first is made.
func (r *run) preflight(ctx context.Context) error {
	p := r.proposal
	d, err := r.previewer.draw(ctx, p)
	if err != nil {
		return err
	}
	digest, err := approvals.Digest(r.cluster, p, p.Status.PreviewCount, d.preview)
	if err != nil {
		return err
	}
	if digest != r.grant.Digest {
		return approvals.Refuse(approvals.ReasonTargetChanged, "The cluster changed after the approval.")
	}
	r.coverage = d.coverage
	return r.checkStillAutomatic(ctx, d)
}

// cover reads today's policies, once a pass.
func (r *run) cover(ctx context.Context) (err error) {
	if r.coverage == nil {
		r.coverage, err = r.policies.Cover(ctx, r.proposal.Spec.Proposer, approvals.Previewed(r.proposal.Status.Preview)...)
	}
	return err
}

// permit checks the deadline and today's policies before a change is started.
func (r *run) permit(ctx context.Context) error {
	p, grant, now := r.proposal, r.grant, r.clock.Now()
	if standing.Lapsed(grant, now) {
		return lapsed(grant)
	}
	if err := r.cover(ctx); err != nil {
		return err
	}
	if err := cmp.Or(r.coverage.Lapsed(grant, now), r.coverage.Honours(grant), r.coverage.CheckAction(grant.Action, grant.BreakGlass)); err != nil {
		return err
	}
	// A lone patch waits for its window by itself, and says so in its own status.
	lone := p.Spec.Size() == 1 && p.Spec.OnlyPatches()
	if closed, recheck, why := r.coverage.Closed(now); closed && !lone && !grant.BreakGlass && grant.Deadline != nil {
		if lapses := r.coverage.Lapses(grant); lapses.Before(recheck) {
			recheck = lapses
		}
		return &waiting{reason: v1alpha1.ReasonWindowClosed, message: why, until: recheck}
	}
	return nil
}
