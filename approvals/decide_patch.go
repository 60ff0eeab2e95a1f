package approvals

import (
	"context"
	"errors"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/standing"
)

// keptDecisions bounds the history in a patch's status. The audit log has all of it.
const keptDecisions = 50

// Actions returns what approvers can choose for a patch now.
func Actions(p v1alpha1.Patch) []v1alpha1.Action {
	status := p.GetStatus()
	switch {
	case !standing.Granted(p) || Ordered(p, status.RevertOrder):
		return nil
	case standing.UndoneInGit(p), standing.Done(p) && len(status.Undo) > 0:
		return []v1alpha1.Action{v1alpha1.ActionRevert}
	case standing.Retired(p) || standing.GitOnly(status.Grant) && standing.Remedy(p).Reverts != nil:
		return nil
	}
	var actions []v1alpha1.Action
	if standing.Extendable(p) && !Ordered(p, status.ExtendOrder) {
		actions = append(actions, v1alpha1.ActionExtendHold)
	}
	if gitOps := status.GitOps; gitOps != nil && !Ordered(p, status.RemedyOrder) && !standing.OpenOrMerged(gitOps.Remedy) {
		for _, offer := range gitOps.Offers {
			actions = append(actions, actionOf(offer))
		}
	}
	actions = append(actions, steering(p)...)
	inPart := status.FirstAppliedTime != nil && status.ObservedGeneration == p.GetGeneration()
	if (standing.Applied(p) || inPart) && len(status.Undo) > 0 {
		actions = append(actions, v1alpha1.ActionRevert)
	}
	return actions
}

func actionOf(remedy v1alpha1.RemedyType) v1alpha1.Action {
	if remedy == v1alpha1.RemedyHold {
		return v1alpha1.ActionKeep
	}
	return v1alpha1.Action(remedy)
}

func stillThere(object metav1.Object, uid types.UID) bool {
	return object.GetDeletionTimestamp() == nil && (uid == "" || object.GetUID() == uid)
}

func (g *Gate) decidePatch(ctx context.Context, req Request) (Result, error) {
	p := v1alpha1.NewPatch(req.Patch.Namespace)
	err := g.Client.Get(ctx, req.Patch.Key(), p)
	if apierrors.IsNotFound(err) || err == nil && !stillThere(p, req.Patch.UID) {
		return Result{}, Refuse(ReasonGone, "%s has been deleted.", req.Patch)
	} else if err != nil {
		return Result{}, fmt.Errorf("reading %s: %w", req.Patch, err)
	}
	grant, err := g.Grants.Verify(ctx, p)
	if errors.Is(err, ErrNoGrant) {
		return Result{}, Refuse(ReasonNotOffered, "%s is not approved as it now stands.", req.Patch)
	} else if err != nil {
		return Result{}, err
	}
	coverage, err := g.Policies.forAction(ctx, p, grant, req.Action)
	if err != nil {
		return Result{}, err
	}
	if err := authorise(req, grant.Proposer, coverage); err != nil {
		return Result{}, err
	}
	status := p.GetStatus()
	decision, voting := g.decision(req), takesQuorum(p, req.Action)
	if voting {
		// A patch can stay for months, and a vote must not outlive its author's place among the approvers by that long.
		status.Decisions = slices.DeleteFunc(status.Decisions, func(d v1alpha1.Decision) bool {
			return d.Digest == req.Digest && g.now().Sub(d.Time.Time) >= coverage.Expiry()
		})
	}
	if slices.ContainsFunc(status.Decisions, req.repeats) && (!voting || !coverage.completes(status.Decisions, decision)) {
		return alreadyCounted, nil
	}
	if err := checkOffered(req, p, coverage); err != nil {
		return Result{}, err
	}

	status.Decisions = append(status.Decisions[max(0, len(status.Decisions)+1-keptDecisions):], decision)
	result, err := g.order(ctx, p, decision, coverage)
	if err != nil {
		return Result{}, err
	}
	return result, g.commit(ctx, p, PatchDecisionRecord(p, decision), coverage)
}

func checkOffered(req Request, p v1alpha1.Patch, coverage *Coverage) error {
	allowed := Retreats(req.Action) || req.Action == v1alpha1.ActionReapply || slices.ContainsFunc(coverage.Remedies(), func(remedy v1alpha1.RemedyType) bool { return actionOf(remedy) == req.Action })
	allowed = allowed || req.Action == v1alpha1.ActionExtendHold && slices.Contains(coverage.Remedies(), v1alpha1.RemedyHold)
	if !allowed || !slices.Contains(Actions(p), req.Action) {
		return Refuse(ReasonNotOffered, "That is not on offer for %s now. Look again at what can be chosen.", p.Target())
	}
	if req.Digest != ActionDigest(p, req.Action) {
		return Refuse(ReasonStale, "The patch has changed since you saw it, so nothing was counted. Look again and decide again.")
	}
	if Retreats(req.Action) {
		return nil
	}
	return coverage.Broken()
}

// order signs the order once enough people have chosen it.
func (g *Gate) order(ctx context.Context, p v1alpha1.Patch, latest v1alpha1.Decision, coverage *Coverage) (Result, error) {
	status := p.GetStatus()
	people := approvers(status.Decisions, latest.Digest)
	if missing := coverage.missing(people); missing != "" && takesQuorum(p, latest.Action) {
		vote := map[v1alpha1.Action]string{v1alpha1.ActionKeep: "vote to keep the change", v1alpha1.ActionIgnoreRule: "vote for an ignore rule", v1alpha1.ActionPullRequest: "confirmation"}[latest.Action]
		return Result{Message: "Your " + vote + " is counted; " + missing + "."}, nil
	}
	order := &v1alpha1.Order{Action: latest.Action, Digest: latest.Digest, Approvers: people, Time: latest.Time}
	for _, d := range status.Decisions {
		if d.Digest == latest.Digest && d.Reason != "" {
			order.Reason = d.Reason
		}
	}
	switch latest.Action {
	case v1alpha1.ActionRevert:
		status.RevertOrder = order
	case v1alpha1.ActionExtendHold:
		status.ExtendOrder = order
	case v1alpha1.ActionReapply, v1alpha1.ActionPause:
		status.SteerOrder = order
	case v1alpha1.ActionEndRule:
		order.Confirmed, status.EndRuleOrder = standing.EndableRules(p), order
	default:
		if ConfirmationFor(p, latest.Action) != nil {
			order.Confirmed = status.GitOps.Confirm
		}
		order.Owner, status.RemedyOrder = status.GitOps.Owner, order
	}
	message := map[v1alpha1.Action]string{
		v1alpha1.ActionExtendHold:  "Counted. Countersign is extending the hold.",
		v1alpha1.ActionReapply:     "Counted. Countersign is applying the change again, as soon as windows allow.",
		v1alpha1.ActionPause:       "Counted. For a day, Countersign neither repairs nor holds the change.",
		v1alpha1.ActionEndRule:     "Counted. Countersign is removing the ignore rule.",
		v1alpha1.ActionRevert:      "Counted. Countersign is undoing the change.",
		v1alpha1.ActionPullRequest: "Counted. Countersign is preparing the pull request.",
		v1alpha1.ActionKeep:        "Counted. Countersign is putting a hold on the change.",
		v1alpha1.ActionIgnoreRule:  "Counted. Countersign is adding the ignore rule.",
	}[latest.Action]
	if latest.Action == v1alpha1.ActionRevert && standing.UndoneInGit(p) {
		message = "Counted. Countersign is preparing a pull request that reverts the change."
	}
	return Result{Message: message, Quorum: true}, g.Grants.SignOrder(ctx, p, order)
}
