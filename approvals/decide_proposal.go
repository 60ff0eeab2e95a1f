package approvals

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/headline"
	"github.com/countersign/countersign/internal/standing"
	"github.com/countersign/countersign/internal/status"
)

func (g *Gate) readProposal(ctx context.Context, req Request) (*v1alpha1.Proposal, error) {
	p := &v1alpha1.Proposal{}
	err := g.Client.Get(ctx, req.Proposal.Key(), p)
	if apierrors.IsNotFound(err) || err == nil && !stillThere(p, req.Proposal.UID) {
		return nil, Refuse(ReasonGone, "Proposal %s was withdrawn or has been removed.", req.Proposal.Key())
	} else if err != nil {
		return nil, fmt.Errorf("reading Proposal %s: %w", req.Proposal.Key(), err)
	}
	return p, nil
}

func (g *Gate) decideProposal(ctx context.Context, req Request) (Result, error) {
	policies := g.Policies.ReadAhead(ctx)
	p, err := g.readProposal(ctx, req)
	if err != nil {
		return Result{}, err
	}
	if standing.Independent(p) {
		return Result{}, errNameChanges
	}
	if req.Verdict == v1alpha1.VerdictWithdraw {
		return g.withdraw(ctx, req, p)
	}
	coverage, err := policies.ForProposal(ctx, p)
	if err != nil {
		return Result{}, err
	}
	voters, err := policies.forVote(ctx, p, req.Action, coverage)
	if err != nil {
		return Result{}, err
	}
	if err := authorise(req, p.Spec.Proposer, voters); err != nil {
		return Result{}, err
	}
	decision := g.decision(req)
	if req.Action == v1alpha1.ActionKeep {
		decision.Digest, decision.Proof = p.Status.Digest, req.Digest
	}
	if at := slices.IndexFunc(p.Status.Decisions, req.repeats); at >= 0 {
		// A review can be dismissed, so the same vote from elsewhere takes its place.
		firmer := p.Status.Decisions[at].Channel == v1alpha1.ChannelGitHub && req.Channel != v1alpha1.ChannelGitHub
		// An approval of what has come to nothing is told so below.
		void := req.Verdict == v1alpha1.VerdictApprove && p.Status.Phase.Final() && p.Status.Phase != v1alpha1.PhaseApplied
		if !void && (p.Status.Phase != v1alpha1.PhaseAwaitingApproval || !firmer && !voters.completes(p.Status.Decisions, decision)) {
			return alreadyCounted, nil
		}
	}
	if err := g.checkOpen(req, p, coverage); err != nil {
		return Result{}, err
	}
	if at := slices.IndexFunc(p.Status.Decisions, req.overtakenBy); at >= 0 {
		how := map[v1alpha1.Action]string{v1alpha1.ActionApproveAsPullRequest: "only as a pull request", v1alpha1.ActionApply: "without keeping it"}
		return Result{}, Refuse(ReasonStale, "You have since approved this %s, and that stands.", how[p.Status.Decisions[at].Action])
	}
	if req.Verdict == v1alpha1.VerdictApprove {
		if err := g.checkApprovable(ctx, req, p, voters); err != nil {
			return Result{}, err
		}
	}

	DropStaleKeeps(p)
	p.Status.Decisions = append(slices.DeleteFunc(p.Status.Decisions, func(d v1alpha1.Decision) bool { return samePerson(d.Who, req.Who) }), decision)
	result, err := g.tally(ctx, p, decision, coverage, voters)
	if err != nil {
		return Result{}, err
	}
	return result, g.commit(ctx, p, DecisionRecord(p, decision), voters)
}

// ExpiresAt returns when a Proposal stops taking decisions.
func ExpiresAt(p *v1alpha1.Proposal, coverage *Coverage) time.Time {
	return Submitted(p).Add(coverage.Expiry())
}

// Submitted returns when a Proposal was made.
func Submitted(p *v1alpha1.Proposal) time.Time {
	if p.Spec.SubmittedAt != nil {
		return p.Spec.SubmittedAt.Time
	}
	return p.CreationTimestamp.Time
}

func (g *Gate) checkOpen(req Request, p *v1alpha1.Proposal, coverage *Coverage) error {
	shown, digest := "The preview", p.Status.Digest
	if req.Action == v1alpha1.ActionKeep {
		shown, digest = "The preview or the edit of Git", KeepDigest(p)
	}
	switch phase := p.Status.Phase; {
	case req.BreakGlass && headline.AwaitsWindow(p) && req.Digest == digest:
	case phase.Final() || phase == v1alpha1.PhaseApproved:
		return Refuse(ReasonClosed, "This Proposal is already %s.", strings.ToLower(string(phase)))
	case !g.now().Before(ExpiresAt(p, coverage)):
		return Refuse(ReasonExpired, "This Proposal has expired.")
	case phase != v1alpha1.PhaseAwaitingApproval || req.Digest == "" || req.Digest != digest:
		return Refuse(ReasonStale, "%s has changed since you saw it, so nothing was counted. Look at the new one and decide again.", shown)
	}
	return nil
}

func (g *Gate) checkApprovable(ctx context.Context, req Request, p *v1alpha1.Proposal, coverage *Coverage) error {
	if err := coverage.Broken(); err != nil {
		return err
	}
	forbidden := slices.ContainsFunc(remediesFor(p, req.Action), func(remedy v1alpha1.RemedyType) bool { return !slices.Contains(coverage.Remedies(), remedy) })
	if err := coverage.CheckAction(req.Action, req.BreakGlass); err != nil {
		return err
	}
	if review := p.Status.Review; forbidden || review == nil || !slices.Contains(review.Actions, req.Action) && (!req.BreakGlass || !review.GitOnly) {
		return Refuse(ReasonNotOffered, "This Proposal cannot be approved that way.")
	}
	if req.BreakGlass && !p.Spec.OnlyPatches() {
		return Refuse(ReasonNotOffered, "A Proposal that creates objects or evicts Pods cannot be approved by breaking glass, as neither is undone by itself.")
	}
	if p.Status.Phase == v1alpha1.PhaseApproved {
		return nil // Only its patches can tell their own writes from a move, and they look before each.
	}
	moved, err := Moved(ctx, g.Client, p.Status.Preview)
	if err != nil || moved == "" {
		return err
	}
	Void(p, moved)
	if err := status.Store(ctx, g.Client, p); err != nil {
		return fmt.Errorf("voiding the preview of Proposal %s: %w", req.Proposal.Key(), err)
	}
	return Refuse(ReasonTargetChanged, "%s Nothing was counted or written. Decide again on the new preview.", moved)
}

// tally moves the Proposal to where its latest decision leaves it. voters are the policies that it was taken under.
func (g *Gate) tally(ctx context.Context, p *v1alpha1.Proposal, latest v1alpha1.Decision, coverage, voters *Coverage) (Result, error) {
	if latest.Verdict == v1alpha1.VerdictReject {
		message := "Rejected by " + latest.Who.Username + "."
		if latest.Reason != "" {
			message = fmt.Sprintf("Rejected by %s: %s", latest.Who.Username, latest.Reason)
		}
		SetPhase(p, v1alpha1.PhaseRejected, string(v1alpha1.PhaseRejected), message)
		return Result{Message: "Rejected. Nothing will be changed."}, nil
	}
	var keeping *Coverage
	if latest.Action == v1alpha1.ActionKeep {
		keeping = voters
	}
	action, people, missing := agreement(p.Status.Decisions, latest.Digest, coverage, keeping)
	if latest.BreakGlass {
		action, people = v1alpha1.ActionApply, []v1alpha1.Identity{latest.Who}
	} else if missing != "" {
		Await(p, coverage)
		return Result{Message: "Your approval is counted; " + missing + "."}, nil
	}
	grant := &v1alpha1.Grant{
		Action: action, Digest: latest.Digest, Proposal: new(p.Ref()), Proposer: p.Spec.Proposer,
		BreakGlass: latest.BreakGlass, RevertAfter: latest.RevertAfter,
		IssuedAt: metav1.NewMicroTime(g.now()), Deadline: new(metav1.NewTime(g.now().Add(coverage.Expiry()))),
	}
	result := Result{Quorum: true, Message: "Approved. Countersign is applying the change."}
	closed, opens, why := coverage.Closed(g.now())
	switch {
	case latest.BreakGlass && p.Status.Grant != nil:
		result.Message += fmt.Sprintf(" This replaces the earlier approval: the change is undone after %s, and does not come back with its window.", latest.RevertAfter)
	case latest.BreakGlass:
	case action == v1alpha1.ActionApproveAsPullRequest:
		grant.Deadline = nil
		result.Message = "Approved as a pull request. The live object will not be written."
	case closed && !opens.Before(grant.Deadline.Time):
		result.Message = fmt.Sprintf("Approved, but the approval lapses at %s, before its window opens: %s", grant.Deadline.UTC().Format(time.RFC3339), why)
	case closed:
		result.Message = "Approved. The change waits for its window: " + why
	}
	if action == v1alpha1.ActionKeep {
		grant.Kept = keptChanges(p)
		result.Message += " It will be held against its GitOps owner."
	} else if action == v1alpha1.ActionApply && len(votesFor(p.Status.Decisions, v1alpha1.ActionKeep)) > 0 {
		result.Message += " It is not kept, as too few approvers chose that."
	}
	grant.Approvers, grant.ApprovedBy = people, standing.Names(people)
	if err := g.Grants.signPlan(ctx, p, grant); err != nil {
		return Result{}, err
	}
	// Glass may be broken on what the policies have approved.
	p.Status.Grant, p.Status.Review.AutoApproved = grant, false
	SetPhase(p, v1alpha1.PhaseApproved, string(v1alpha1.PhaseApproved), "Approved by "+grant.ApprovedBy+".")
	return result, nil
}

// withdraw needs no authorisation: it can only take a person's own vote away.
func (g *Gate) withdraw(ctx context.Context, req Request, p *v1alpha1.Proposal) (Result, error) {
	i := slices.IndexFunc(p.Status.Decisions, func(d v1alpha1.Decision) bool {
		return d.Who.Is(req.Who) && d.Channel == req.Channel && d.Source == req.Source && d.Verdict == v1alpha1.VerdictApprove
	})
	if i < 0 {
		return Result{Message: "There is no such approval to withdraw."}, nil
	}
	if p.Status.Phase != v1alpha1.PhaseAwaitingApproval {
		return Result{}, Refuse(ReasonClosed, "It is too late to withdraw: this Proposal is already %s.", strings.ToLower(string(p.Status.Phase)))
	}
	req.Digest = p.Status.Digest
	p.Status.Decisions = slices.Delete(p.Status.Decisions, i, i+1)
	p.Status.Withdrawals++
	if coverage, err := g.Policies.ForProposal(ctx, p); err == nil { // A withdrawal stands whatever has become of the policies.
		Await(p, coverage)
	}
	return Result{Message: "Your approval is withdrawn."}, g.commit(ctx, p, DecisionRecord(p, g.decision(req)), &Coverage{})
}
