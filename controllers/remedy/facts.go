package remedy

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/gitops"
	"github.com/countersign/countersign/internal/standing"
)

// facts are what a decision knows without asking anyone. It must not change them.
type facts struct {
	// patch is as it was last read or written.
	patch v1.Patch
	// state is the working copy of its GitOps status.
	state *v1.GitOpsStatus
	// grant and order are nil unless they are signed for the patch as it stands, and it has not ended or begun its undo.
	grant *v1.Grant
	order *v1.Order
	// undo is the signed order to undo the patch, if its change has been merged. The patch's stored grant is then verified too.
	undo *v1.Order
	// endRules is the signed order to remove the rules that it lists.
	endRules *v1.Order
}

// ordered reports whether the order with this digest still stands.
func (f facts) ordered(digest string) bool {
	return f.order != nil && f.order.Digest == digest && !f.source().Stopped()
}

func (f facts) source() standing.Source { return standing.SourceIn(f.patch, f.state) }

// inEffect reports whether the patch has done all that its grant allows without a remedy.
func (f facts) inEffect() bool {
	return f.grant != nil && (standing.Applied(f.patch) || standing.GitOnly(f.grant))
}

// preparing reports whether a remedy has no outcome yet.
func (f facts) preparing(remedy v1.Remedy) bool {
	return f.state.Preparing != nil && f.state.Preparing.Order == remedy.Order
}

// rule returns an order's rule, or nil. The pointer lasts until a rule is added or forgotten.
func (f facts) rule(order string) *v1.IgnoreRule { return ruleFor(f.state, order) }

// remedyOf returns the remedy that made a rule, unless a later one has taken its place.
func (f facts) remedyOf(rule v1.IgnoreRule) *v1.Remedy {
	if remedy := f.state.Remedy; remedy != nil && remedy.Order == rule.Order {
		return remedy
	}
	return nil
}

func ruleFor(state *v1.GitOpsStatus, order string) *v1.IgnoreRule {
	if i := slices.IndexFunc(state.Rules, func(rule v1.IgnoreRule) bool { return rule.Order == order }); i >= 0 {
		return &state.Rules[i]
	}
	return nil
}

// remedyFor returns the remedy with which an order was taken up, or nil.
func remedyFor(state *v1.GitOpsStatus, order string) *v1.Remedy {
	for _, remedy := range []*v1.Remedy{state.Preparing, state.Remedy} {
		if remedy != nil && remedy.Order == order {
			return remedy
		}
	}
	return nil
}

// underWay returns the remedy that has been taken up and has not ended, or nil.
func underWay(state *v1.GitOpsStatus) *v1.Remedy {
	if state.Preparing == nil && standing.OpenOrMerged(state.Remedy) {
		return state.Remedy
	}
	return state.Preparing
}

// awaiting returns the remedy that waits for a confirmation, or nil.
func awaiting(state *v1.GitOpsStatus) *v1.Remedy {
	if state.Preparing == nil && standing.InState(state.Remedy, v1.RemedyAwaitingConfirmation) && state.Remedy.Edit != nil {
		return state.Remedy
	}
	return nil
}

// whyEnded says why a patch needs no remedy any more, or returns "".
func whyEnded(patch v1.Patch) string {
	switch {
	case patch.GetDeletionTimestamp() != nil:
		return "The patch was deleted."
	case standing.Retired(patch):
		return "The patch has retired."
	}
	return ""
}

// overruled reports whether a patch was undone or replaced after its change had reached Git, and before the hand-over.
func overruled(patch v1.Patch) bool {
	state := standing.GitOps(patch)
	merged := standing.InState(state.Remedy, v1.RemedyMerged) && state.Remedy.Type == v1.RemedyPullRequest && state.Remedy.Reverts == nil && state.HandedOverAt == ""
	return merged && (standing.Undoing(patch) || standing.Retired(patch))
}

// changeOf returns the fields that a granted patch sets and has not lost, with their side effects.
func changeOf(patch v1.Patch) []v1.FieldChange {
	status := patch.GetStatus()
	if standing.GitOnly(status.Grant) || len(status.Undo) == 0 {
		return status.Grant.Fields
	}
	return status.Undo
}

// claimedOrder returns the latest order for a remedy, not yet verified. Approving as a pull request is one, and so is keeping.
func claimedOrder(patch v1.Patch) *v1.Order {
	status := patch.GetStatus()
	grant, order := status.Grant, status.RemedyOrder
	if !standing.GitOnly(grant) && !standing.Kept(grant) || order != nil && order.Time.Unix() >= grant.IssuedAt.Unix() {
		return due(patch, order)
	}
	return orderIn(patch, grant)
}

// orderIn returns what a grant orders now, or nil.
func orderIn(patch v1.Patch, grant *v1.Grant) *v1.Order {
	if standing.GitOnly(grant) {
		return grantOrder(grant)
	}
	return due(patch, keepOrder(patch, grant))
}

func grantOrder(grant *v1.Grant) *v1.Order {
	return &v1.Order{Action: v1.ActionPullRequest, Digest: grant.Digest, Approvers: grant.Approvers, Time: metav1.NewTime(grant.IssuedAt.Time)}
}

func hasFinalizer(patch v1.Patch) bool { return slices.Contains(patch.GetFinalizers(), Finalizer) }

// hasWork reports whether a patch needs a pass. It judges by the patch alone, and errs towards yes.
func hasWork(patch v1.Patch, host gitops.Host) bool {
	state := standing.GitOps(patch)
	if hasFinalizer(patch) || len(state.Rules) > 0 || unanswered(state) || overruled(patch) || undoOrdered(patch, state) || undoAwaitsSync(patch, state) {
		return true
	}
	if standing.Ended(patch) {
		return false
	}
	order, source := claimedOrder(patch), standing.SourceOf(patch)
	return standing.InState(state.Remedy, v1.RemedyMerged) || order != nil && remedyFor(state, order.Digest) == nil && !source.Stopped() ||
		mayBeDeclared(patch, state, host) || decideSource(source) != sourceAtRest && !standing.Undoing(patch)
}

// waiting reports whether something is under way that no watch is sure to announce.
func waiting(f facts) bool {
	merged := standing.InState(f.state.Remedy, v1.RemedyMerged) && f.state.Remedy.Reverts == nil && f.state.HandedOverAt == "" && !standing.Ended(f.patch)
	return merged || unanswered(f.state) || undoAwaitsSync(f.patch, f.state) ||
		slices.ContainsFunc(f.state.Rules, func(rule v1.IgnoreRule) bool { return rule.State == v1.RuleWritten || rule.State == v1.RuleRemoving })
}

// unanswered reports whether a remedy has yet to be prepared, confirmed, merged or picked up.
func unanswered(state *v1.GitOpsStatus) bool {
	return state.Preparing != nil || standing.InState(state.Remedy, v1.RemedyOpen, v1.RemedyAwaitingConfirmation)
}
