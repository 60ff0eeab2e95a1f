package proposal

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/approvals"
	"github.com/countersign/countersign/internal/hold"
)

// A waiting Proposal's preview is checked again after a quarter of its age, within these bounds.
const (
	soonestRefresh = 20 * time.Second
	latestRefresh  = 2 * time.Minute
)

const reasonPreviewFailing = "PreviewFailing"

// review previews a Proposal, and keeps that preview true while it waits for decisions.
func (r *Reconciler) review(ctx context.Context, p *v1alpha1.Proposal) (time.Duration, error) {
	if expire(p, deadline(p), r.Clock.Now()) {
		return 0, nil
	}
	if why, err := r.superseded(ctx, p); err != nil {
		return 0, err
	} else if why != "" {
		approvals.SetPhase(p, v1alpha1.PhaseSuperseded, string(v1alpha1.PhaseSuperseded), why)
		return 0, nil
	}
	err := r.show(ctx, p)
	if refusal, ok := errors.AsType[*approvals.Refusal](err); ok {
		approvals.SetPhase(p, v1alpha1.PhaseRefused, refusal.Reason, refusal.Message)
		return 0, nil
	}
	if err != nil {
		if r.expireUnseen(ctx, p) {
			return 0, nil
		}
		if p.Status.Phase != v1alpha1.PhaseAwaitingApproval {
			approvals.SetPhase(p, v1alpha1.PhasePending, reasonPreviewFailing, fmt.Sprintf("The preview will be tried again: %v.", err))
		}
		return 0, err
	}
	if p.Status.Phase == v1alpha1.PhaseApproved || expire(p, deadline(p), r.Clock.Now()) {
		return 0, nil
	}
	return nextLook(p, r.Clock.Now()), nil
}

// nextLook returns how long a previewed Proposal is left alone.
func nextLook(p *v1alpha1.Proposal, now time.Time) time.Duration {
	refresh := min(max(now.Sub(approvals.Submitted(p))/4, soonestRefresh), latestRefresh)
	return min(refresh, until(p.Status.Review.ExpiresAt.Time, now))
}

// show puts the current preview in the status. If it differs from the last one, it gets a new
// digest, and the decisions go.
func (r *Reconciler) show(ctx context.Context, p *v1alpha1.Proposal) error {
	if p.Status.PreviewCount == 0 {
		if err := r.admit(ctx, p); err != nil {
			return err
		}
	}
	d, err := r.previewer().draw(ctx, p)
	if err != nil {
		return err
	}
	if p.Status.PreviewCount == 0 {
		// A waiting Proposal outlives a slip in a policy: the gate refuses approvals until it is mended.
		if err := d.coverage.Broken(); err != nil {
			return err
		}
		if err := r.Cooldown.Check(ctx, &p.Spec, d.preview, r.Clock.Now()); err != nil {
			return err
		}
		if err := r.seat(ctx, p); err != nil {
			return err
		}
	}
	count, unshown := p.Status.PreviewCount, p.Status
	unshown.Conditions = slices.Clone(unshown.Conditions)
	digest, err := approvals.Digest(r.Cluster, p, count, d.preview)
	if err != nil {
		return err
	}
	if digest != p.Status.Digest {
		count++
		if digest, err = approvals.Digest(r.Cluster, p, count, d.preview); err != nil {
			return err
		}
		if err := r.recordPreview(ctx, p, count, previewRecords(p, digest, count, d)); err != nil {
			return err
		}
		p.Status.Decisions = nil
	}
	if count > 1 {
		d.preview[0].Warnings = append(d.preview[0].Warnings, "This preview was drawn again, so earlier decisions are void.")
	}
	p.Status.Digest, p.Status.PreviewCount, p.Status.Preview, p.Status.Review = digest, count, d.preview, summary(p, d)
	p.Status.Review.URL = r.pageOf(p)
	if len(d.kept) > 0 {
		p.Status.Review.Keep = &v1alpha1.KeepOffer{Changes: d.kept, HoldFor: hold.Length(r.HoldMax)}
	}
	offerKeep(p)
	approvals.Await(p, d.coverage)
	if unshown.PreviewCount > 0 {
		keepPersonNeeded(p, unshown.Review)
	} else if err = r.tryAutoApproval(ctx, p, d); err != nil {
		p.Status = unshown // Once it is shown, it is for people to decide.
	}
	return err
}

func summary(p *v1alpha1.Proposal, d *drawing) *v1alpha1.Review {
	review := &v1alpha1.Review{
		Policies: d.coverage.Names(), RequiredApprovals: d.coverage.Quorum(),
		ExpiresAt: expiresAt(p, d.coverage), Actions: []v1alpha1.Action{}, SlackChannels: d.coverage.SlackChannels(),
		GitOnly: d.gitOnlyPolicy != "" && !d.gitOnly,
	}
	if !d.gitOnly && !review.GitOnly {
		review.Actions = append(review.Actions, v1alpha1.ActionApply)
	}
	if d.offersPullRequest() {
		review.Actions = append(review.Actions, v1alpha1.ActionApproveAsPullRequest)
	}
	for _, policy := range d.coverage.Policies() {
		if route := policy.Spec.GitHub; route != nil && !slices.ContainsFunc(review.GitHubRepositories, func(name string) bool { return strings.EqualFold(name, route.Repository) }) {
			review.GitHubRepositories = append(review.GitHubRepositories, route.Repository)
		}
	}
	return review
}
