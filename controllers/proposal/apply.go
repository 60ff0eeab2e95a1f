package proposal

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/approvals"
)

// run is one pass over an approved Proposal.
type run struct {
	proposal *v1alpha1.Proposal
	grant    *v1alpha1.Grant
	// coverage is set once the policies were read in this pass.
	coverage *approvals.Coverage
	// done counts the changes, in preview order, that are known to be made.
	done int
	// handedOver holds the places of the changes that Git has taken over, which come in no order.
	handedOver []int
	// successions says which of them Git has made by replacing the target.
	successions string
	// firstAbsent is the API server's answer, if this pass has found that the first patch does not exist.
	firstAbsent error
}

// waiting ends a pass without ending the Proposal.
type waiting struct {
	reason, message string
	// until is zero if a watch will tell.
	until time.Time
}

func (w *waiting) Error() string { return w.message }

func refused(err error) bool {
	_, ok := errors.AsType[*approvals.Refusal](err)
	return ok
}

// apply makes the changes of an approved Proposal in order, as far as it can for now.
func (r *Reconciler) apply(ctx context.Context, p *v1alpha1.Proposal) (time.Duration, error) {
	pass := &run{proposal: p, done: len(p.Status.Created) + max(0, len(p.Status.Patches)-1)}
	if _, err := r.noteConfirmations(ctx, p); err != nil {
		return 0, err
	}
	err := r.advance(ctx, pass)
	if wait, ok := errors.AsType[*waiting](err); ok {
		approvals.SetPhase(p, v1alpha1.PhaseApproved, wait.reason, wait.message)
		if wait.until.IsZero() {
			return 0, nil
		}
		return r.until(wait.until), nil
	}
	if refusal, ok := errors.AsType[*approvals.Refusal](err); ok {
		stop(pass, refusal)
		return 0, nil
	}
	if err == nil {
		approvals.SetPhase(p, v1alpha1.PhaseApplied, v1alpha1.ReasonApplied, "Applied: "+list(p.Status.Preview)+"."+pass.successions)
	}
	return 0, err
}

// stop ends a Proposal that cannot go on. Only one that has changed nothing may start over.
func stop(pass *run, refusal *approvals.Refusal) {
	p := pass.proposal
	var made, unmade []v1alpha1.ChangePreview
	for i, change := range p.Status.Preview {
		if i < pass.done || slices.Contains(pass.handedOver, i) {
			made = append(made, change)
		} else {
			unmade = append(unmade, change)
		}
	}
	switch {
	case len(made) == 0 && refusal.Reason == approvals.ReasonTargetChanged:
		approvals.Void(p, refusal.Message)
	case len(made) == 0 && refusal.Reason == approvals.ReasonExpired:
		approvals.SetPhase(p, v1alpha1.PhaseExpired, refusal.Reason, refusal.Message)
	case len(made) == 0 && refusal.Reason == v1alpha1.ReasonSuperseded:
		approvals.SetPhase(p, v1alpha1.PhaseSuperseded, refusal.Reason, refusal.Message)
	default:
		approvals.SetPhase(p, v1alpha1.PhaseFailed, refusal.Reason,
			fmt.Sprintf("%s Applied: %s. Not applied: %s.%s", refusal.Message, list(made), list(unmade), pass.successions))
	}
}

func list(changes []v1alpha1.ChangePreview) string {
	if len(changes) == 0 {
		return "nothing"
	}
	names := make([]string, len(changes))
	for i, change := range changes {
		names[i] = fmt.Sprintf("%s %s", change.Verb, change.Target)
	}
	return strings.Join(names, ", ")
}

func (r *Reconciler) advance(ctx context.Context, pass *run) error {
	p := pass.proposal
	if err := r.verify(ctx, pass); err != nil {
		return err
	}
	if begun, err := r.begun(ctx, pass); err != nil {
		return err
	} else if !begun {
		if err := r.preflight(ctx, pass); err != nil {
			return err
		}
	}
	for i := len(p.Status.Created); i < len(p.Spec.Objects); i++ {
		if err := r.createObject(ctx, pass, i); err != nil {
			return err
		}
		pass.done++
	}
	if pass.grant.Action == v1alpha1.ActionApproveAsPullRequest {
		return r.advancePullRequests(ctx, pass)
	}
	for i := pass.done - len(p.Spec.Objects); i < len(p.Spec.Patches); i++ {
		if err := r.advancePatch(ctx, pass, i); err != nil {
			return err
		}
		pass.done++
	}
	return nil
}

// verify trusts nothing in the status that the signature does not cover.
func (r *Reconciler) verify(ctx context.Context, pass *run) error {
	p := pass.proposal
	grant, err := r.Grants.VerifyPlan(ctx, p)
	if err != nil && !errors.Is(err, approvals.ErrNoGrant) {
		return err
	}
	digest, err := approvals.Digest(r.Cluster, p, p.Status.PreviewCount, p.Status.Preview)
	if err != nil {
		return err
	}
	if grant == nil || grant.Digest != digest || p.Status.Digest != digest {
		return approvals.Refuse(approvals.ReasonTargetChanged, "The approval is not signed for this preview.")
	}
	pass.grant = grant
	return nil
}

// begun reports whether a change may have been made. The status alone cannot say, as a crash may
// have come between the first change and the note of it.
func (r *Reconciler) begun(ctx context.Context, pass *run) (bool, error) {
	p := pass.proposal
	if len(p.Status.Created)+len(p.Status.Patches) > 0 {
		return true, nil
	}
	if len(p.Spec.Objects) > 0 {
		return r.createdBy(ctx, p, p.Status.Preview[0].Target)
	}
	ref := patchRef(p, 0)
	first := v1alpha1.NewPatch(ref.Namespace)
	if err := r.Client.Get(ctx, ref.Key(), first); err != nil {
		pass.firstAbsent = err
		return false, client.IgnoreNotFound(err)
	}
	return grantedBy(first, p), nil
}

// preflight dry-runs all changes before the first is made.
func (r *Reconciler) preflight(ctx context.Context, pass *run) error {
	p := pass.proposal
	d, err := r.draw(ctx, p)
	if err != nil {
		return err
	}
	digest, err := approvals.Digest(r.Cluster, p, p.Status.PreviewCount, d.preview)
	if err != nil {
		return err
	}
	if digest != pass.grant.Digest {
		return approvals.Refuse(approvals.ReasonTargetChanged, "The cluster changed after the approval.")
	}
	pass.coverage = d.coverage
	return nil
}

// permit checks the deadline and today's policies before a change is started.
func (r *Reconciler) permit(ctx context.Context, pass *run) (err error) {
	p, grant, now := pass.proposal, pass.grant, r.Clock.Now()
	if grant.Deadline != nil && !now.Before(grant.Deadline.Time) {
		return lapsed(grant)
	}
	if pass.coverage == nil {
		if pass.coverage, err = r.Policies.Cover(ctx, p.Spec.Proposer, approvals.Previewed(p.Status.Preview)...); err != nil {
			return err
		}
	}
	if err := pass.coverage.Honours(grant); err != nil {
		return err
	}
	// A lone patch waits for its window by itself, and says so in its own status.
	lone := len(p.Spec.Objects) == 0 && len(p.Spec.Patches) == 1
	if closed, recheck, why := pass.coverage.Closed(now); closed && !lone && !grant.BreakGlass && grant.Deadline != nil {
		if grant.Deadline.Time.Before(recheck) {
			recheck = grant.Deadline.Time
		}
		return &waiting{reason: v1alpha1.ReasonWindowClosed, message: why, until: recheck}
	}
	return nil
}

func lapsed(grant *v1alpha1.Grant) error {
	return approvals.Refuse(approvals.ReasonExpired, "The approval lapsed at %s, before the change could be made.", grant.Deadline.UTC().Format(time.RFC3339))
}
