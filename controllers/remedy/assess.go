package remedy

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/approvals"
	"github.com/countersign/countersign/internal/gitops"
	"github.com/countersign/countersign/internal/target"
)

// The reasons of the GitOpsConflict condition, besides those of package gitops.
const (
	reasonNotApplied       = "NotApplied"
	reasonNotCovered       = "NotCovered"
	reasonTargetUnreadable = "TargetUnreadable"
	reasonRetired          = "Retired"
)

// assess keeps a patch's owner, verdicts, offers and their conditions.
func (r *Reconciler) assess(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	patch := v1.NewPatch(request.Namespace)
	if err := r.cache.Get(ctx, request.NamespacedName, patch); err != nil || patch.GetDeletionTimestamp() != nil {
		r.watcher.Forget(request.NamespacedName)
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	status := patch.GetStatus()
	// A status write before the first apply would only get in its way.
	if !applied(patch) && !gitOnly(status.Grant) && conflictOf(patch).Type == "" {
		return ctrl.Result{}, nil
	}
	before, state := status.DeepCopy(), stateOf(patch)
	wasAdopted := state.Adopted
	state.Offers, state.Confirm, state.Adopted = nil, nil, false
	var result ctrl.Result
	condition, err := r.exempt(ctx, patch, state)
	switch {
	case err != nil:
	case condition.Reason != "":
		r.watcher.Forget(request.NamespacedName)
	default:
		result.RequeueAfter = r.followTarget(patch, target.Content)
		if condition, err = r.judge(ctx, patch, state); condition.Reason == gitops.ReasonNotManaged {
			r.followTarget(patch, target.Marks)
		}
	}
	if err != nil {
		return ctrl.Result{}, fmt.Errorf("assessing %s: %w", patch.Ref(), err)
	}
	if state.Adopted && !wasAdopted {
		state.Undeclared = "" // The revision was only taken not to declare the change, or was looked at for another spec.
	}
	condition.Type, condition.ObservedGeneration = v1.ConditionGitOpsConflict, patch.GetGeneration()
	condition.Message = shorten(condition.Message, 2*maxMessage)
	meta.SetStatusCondition(&status.Conditions, condition)
	if status.GitOps = state; equality.Semantic.DeepEqual(state, &v1.GitOpsStatus{}) {
		status.GitOps = nil
	}
	if noteConfirmation(patch); equality.Semantic.DeepEqual(before, status) {
		return result, nil
	}
	if err = r.Client.Status().Update(ctx, patch); apierrors.IsConflict(err) {
		return ctrl.Result{RequeueAfter: conflictDelay}, nil
	} else if err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	return result, nil
}

func verdict(status metav1.ConditionStatus, reason, message string) metav1.Condition {
	return metav1.Condition{Status: status, Reason: reason, Message: message}
}

// exempt returns the condition of a patch whose target has no bearing on it, and otherwise an empty one.
func (r *Reconciler) exempt(ctx context.Context, patch v1.Patch, state *v1.GitOpsStatus) (metav1.Condition, error) {
	if patch.GetStatus().State == v1.StateRetired {
		state.Fields = nil
		return verdict(metav1.ConditionFalse, reasonRetired, "The patch has retired and holds no field."), nil
	}
	grant, err := r.Grants.Verify(ctx, patch)
	switch {
	case errors.Is(err, approvals.ErrNoGrant), err == nil && !applied(patch) && !gitOnly(grant):
		state.Fields = nil
		return verdict(metav1.ConditionUnknown, reasonNotApplied, "The patch is assessed once it has been approved and applied as it now stands."), nil
	case err != nil:
		return metav1.Condition{}, err
	case patch.Target().Subresource != "":
		resize := gitops.Resize()
		return verdict(resize.Conflict, resize.Reason, resize.Message), nil
	}
	return metav1.Condition{}, nil
}

// judge fills in the state and returns the condition. Where nothing can be told, the last known owner stays.
func (r *Reconciler) judge(ctx context.Context, patch v1.Patch, state *v1.GitOpsStatus) (metav1.Condition, error) {
	grant, policies := patch.GetStatus().Grant, r.Policies
	policies.Reader = r.cache
	s, err := r.observe(ctx, patch, policies)
	switch {
	case refused(err):
		return verdict(metav1.ConditionUnknown, reasonNotCovered, err.Error()), nil
	case err != nil && !target.Transient(err):
		return verdict(metav1.ConditionUnknown, reasonTargetUnreadable, "The owner cannot be told: "+sentence(err)), nil
	case err != nil:
		return metav1.Condition{}, err
	}
	state.Owner, state.OwnerName, state.Fields = s.ownership.Owner, "", s.ownership.Fields
	if owner := state.Owner; owner != nil {
		state.OwnerName = strings.TrimSuffix(string(owner.Tool)+"/"+owner.Name, "/")
	}
	if state.Adopted = s.adopted(); r.mayBeDeclared(patch, state) && s.liveMatches() {
		r.prompt(ctx, patch)
	}
	condition := verdict(s.ownership.Conflict, s.ownership.Reason, s.ownership.Message)
	if s.found == nil || s.ownership.Conflict == metav1.ConditionFalse && !gitOnly(grant) && awaiting(state) == nil {
		return condition, nil
	}
	if !state.Contested {
		state.Contested, state.Undeclared = true, state.Owner.Revision
	}
	if underWay(state) != nil || state.HandedOverAt != "" || undoing(patch) || gitOnly(grant) && state.Remedy == nil {
		return condition, nil
	}
	missing, err := r.offer(ctx, s, state)
	condition.Message += missing
	return condition, err
}

// offer lists the remedies that could be carried out, and says why each other could not.
func (r *Reconciler) offer(ctx context.Context, s *situation, state *v1.GitOpsStatus) (missing string, err error) {
	if err := r.allowPullRequest(s); err != nil {
		missing += " No pull request is offered: " + sentence(err)
	} else {
		state.Offers = append(state.Offers, v1.RemedyPullRequest)
		if last := awaiting(state); last != nil {
			state.Confirm = toConfirm(last.Edit.Consequences)
		}
	}
	ours, err := r.otherRules(ctx, r.cache, s.patch, s.found.Owner)
	if err != nil {
		return "", err
	}
	plan, err := r.planRule(s, append(ours, recordsOn(s.found.Owner, state.Rules)...))
	if err != nil {
		return missing + " No ignore rule is offered: " + sentence(err), nil
	}
	state.Offers = append(state.Offers, v1.RemedyIgnoreRule)
	if last := state.Remedy; last != nil && last.Type == v1.RemedyIgnoreRule {
		state.Confirm = ruleConsequences(plan)
	}
	return missing, nil
}
