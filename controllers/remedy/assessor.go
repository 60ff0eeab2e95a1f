package remedy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/utils/clock"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"

	v1 "github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/approvals"
	"github.com/countersign/countersign/internal/fault"
	"github.com/countersign/countersign/internal/gitops"
	"github.com/countersign/countersign/internal/pullrequest"
	"github.com/countersign/countersign/internal/standing"
	"github.com/countersign/countersign/internal/status"
	"github.com/countersign/countersign/internal/target"
	"github.com/countersign/countersign/internal/text/clip"
)

// The reasons of the GitOpsConflict condition, besides those of package gitops.
const (
	reasonNotApplied       = "NotApplied"
	reasonNotCovered       = "NotCovered"
	reasonTargetUnreadable = "TargetUnreadable"
	reasonOnce             = "Once"
	reasonRetired          = "Retired"
)

// assessor is the quick controller. It keeps a patch's owner, verdicts, offers and their conditions.
type assessor struct {
	client client.StatusClient
	cache  client.Reader
	grants approvals.Grants
	// cluster takes policies and other patches from the cache.
	cluster apiCluster
	// host takes pull requests, and reads may be cloned. Each is nil where no such host is configured.
	host, reads gitops.Host
	targets     *target.Watcher
	watcher     *target.Follower
	// prompts go to the acting controller.
	prompts chan<- event.GenericEvent
	clock   clock.PassiveClock
	holdMax time.Duration
}

func (a *assessor) assess(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	patch := v1.NewPatch(request.Namespace)
	if err := a.cache.Get(ctx, request.NamespacedName, patch); err != nil || patch.GetDeletionTimestamp() != nil {
		a.watcher.Forget(request.NamespacedName)
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	current := patch.GetStatus()
	// A status write before the first apply would only get in its way.
	if !standing.Applied(patch) && !standing.GitOnly(current.Grant) && standing.Conflict(patch).Type == "" {
		return ctrl.Result{}, nil
	}
	before, state := current.DeepCopy(), standing.GitOps(patch)
	wasAdopted, hadFields := state.Adopted, len(state.Fields)
	state.Offers, state.Quorum, state.HoldFor, state.Confirm, state.Adopted = nil, 0, "", nil, false
	var result ctrl.Result
	condition, err := a.exempt(ctx, patch, state)
	switch {
	case err != nil:
	case condition.Reason != "":
		a.watcher.Forget(request.NamespacedName)
	default:
		result.RequeueAfter = a.followTarget(patch, target.Content)
		if condition, err = a.judge(ctx, patch, state); condition.Reason == gitops.ReasonNotManaged {
			a.followTarget(patch, target.Marks)
		}
	}
	if err != nil {
		return ctrl.Result{}, fmt.Errorf("assessing %s: %w", patch.Ref(), err)
	}
	if state.Adopted && !wasAdopted || len(cededBy(patch)) > 0 && len(state.Fields) < hadFields {
		state.Undeclared = "" // The revision was only taken not to declare the change, or was looked at for other fields.
	}
	condition.Type, condition.ObservedGeneration = v1.ConditionGitOpsConflict, patch.GetGeneration()
	condition.Message = clip.Text(condition.Message, 2*fault.MaxMessage)
	meta.SetStatusCondition(&current.Conditions, condition)
	if current.GitOps = state; equality.Semantic.DeepEqual(state, &v1.GitOpsStatus{}) {
		current.GitOps = nil
	}
	noteSourceChange(patch)
	if noteConfirmation(patch); equality.Semantic.DeepEqual(before, current) {
		return result, nil
	}
	if err = status.Store(ctx, a.client, patch); apierrors.IsConflict(err) {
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
func (a *assessor) exempt(ctx context.Context, patch v1.Patch, state *v1.GitOpsStatus) (metav1.Condition, error) {
	if standing.Retired(patch) {
		state.Fields = nil
		return verdict(metav1.ConditionFalse, reasonRetired, "The patch has retired and holds no field."), nil
	}
	grant, err := a.grants.Verify(ctx, patch)
	switch {
	case errors.Is(err, approvals.ErrNoGrant), err == nil && !standing.Applied(patch) && !standing.GitOnly(grant):
		state.Fields = nil
		return verdict(metav1.ConditionUnknown, reasonNotApplied, "The patch is assessed once it has been approved and applied as it now stands."), nil
	case err != nil:
		return metav1.Condition{}, err
	case patch.GetSpec().Once:
		return verdict(metav1.ConditionFalse, reasonOnce, "A one-time change is not kept against an owner, so none is looked for."), nil
	case patch.Target().Subresource != "":
		resize := gitops.Resize()
		return verdict(resize.Conflict, resize.Reason, resize.Message), nil
	}
	return metav1.Condition{}, nil
}

// judge fills in the state and returns the condition. Where nothing can be told, the last known owner stays.
func (a *assessor) judge(ctx context.Context, patch v1.Patch, state *v1.GitOpsStatus) (metav1.Condition, error) {
	grant := patch.GetStatus().Grant
	s, err := a.cluster.observe(ctx, patch)
	switch {
	case fault.Refused(err):
		state.Watch = unreadable(state.Watch)
		return verdict(metav1.ConditionUnknown, reasonNotCovered, err.Error()), nil
	case err != nil && !target.Transient(err):
		// A target that returns may come from a newer commit, and its repair must wait for the look.
		if !apierrors.IsNotFound(err) {
			state.Watch = unreadable(state.Watch)
		}
		return verdict(metav1.ConditionUnknown, reasonTargetUnreadable, "The owner cannot be told: "+fault.Sentence(err)), nil
	case err != nil:
		return metav1.Condition{}, err
	}
	state.Owner, state.OwnerName, state.Fields = s.ownership.Owner, "", s.ownership.Fields
	if owner := state.Owner; owner != nil {
		state.OwnerName = strings.TrimSuffix(string(owner.Tool)+"/"+owner.Name, "/")
	}
	state.Watch = watchFor(s, state, a.reads, a.clock.Now())
	if state.Adopted = s.adopted(); mayBeDeclared(patch, state, a.reads) && s.liveMatches() {
		a.prompt(ctx, patch)
	}
	condition := verdict(s.ownership.Conflict, s.ownership.Reason, s.ownership.Message)
	toGit := standing.GitOnly(grant) || standing.Kept(grant) && lasting(patch)
	if s.found == nil || s.ownership.Conflict == metav1.ConditionFalse && !toGit && awaiting(state) == nil {
		return condition, nil
	}
	if !state.Contested {
		state.Contested, state.Undeclared = true, state.Owner.Revision
	}
	if pastChoosing(patch, state) || toGit && state.Remedy == nil {
		return condition, nil
	}
	missing, err := a.offer(ctx, s, state)
	if len(state.Offers) > 0 {
		state.Quorum = s.coverage.Quorum()
	}
	condition.Message += missing
	return condition, err
}

// pastChoosing reports whether a remedy is being seen to, or none could help any more.
func pastChoosing(patch v1.Patch, state *v1.GitOpsStatus) bool {
	return confirmedElsewhere(state) || underWay(state) != nil || state.HandedOverAt != "" || standing.Undoing(patch) || standing.SourceOf(patch).Stopped()
}

// offer lists the remedies that could be carried out, and says why each other could not.
func (a *assessor) offer(ctx context.Context, s *situation, state *v1.GitOpsStatus) (missing string, err error) {
	noPull := cmp.Or(s.allowPullRequest(a.host), checkUnchanged(standing.SourceOf(s.patch)))
	if missing, err = a.offerKeep(ctx, s, state, noPull); err != nil {
		return "", err
	}
	if noPull != nil {
		missing += " No pull request is offered: " + fault.Sentence(noPull)
	} else {
		state.Offers = append(state.Offers, v1.RemedyPullRequest)
		if last := awaiting(state); last != nil {
			state.Confirm = pullrequest.ToConfirm(last.Edit.Consequences)
		}
	}
	ours, err := a.cluster.otherRules(ctx, s.patch, s.found.Owner)
	if err != nil {
		return "", err
	}
	ignore, err := s.planRule(append(ours, recordsOn(s.found.Owner, state.Rules, nil)...), a.host)
	if err != nil {
		return missing + " No ignore rule is offered: " + fault.Sentence(err), nil
	}
	state.Offers = append(state.Offers, v1.RemedyIgnoreRule)
	if last := state.Remedy; last != nil && last.Type == v1.RemedyIgnoreRule {
		state.Confirm = ruleConsequences(ignore)
	}
	return missing, nil
}

// targetDelay lets a repair go first, and makes one assessment of a drift and its repair.
const targetDelay = 500 * time.Millisecond

// watchTargets has the assessor hear of changes to targets, also those of patches that have stopped.
func (a *assessor) watchTargets(_ context.Context, queue workqueue.TypedRateLimitingInterface[ctrl.Request]) error {
	a.watcher = a.targets.Follower(func(patch types.NamespacedName, urgent bool) {
		options := priorityqueue.AddOpts{After: targetDelay}
		if !urgent {
			options.Priority = new(handler.LowPriority)
		}
		queue.(priorityqueue.PriorityQueue[ctrl.Request]).AddWithOpts(options, ctrl.Request{NamespacedName: patch})
	})
	return nil
}

// followTarget comes before the target is read. It returns how soon to look again, or 0 if the target is watched.
func (a *assessor) followTarget(patch v1.Patch, interest target.Interest) time.Duration {
	mapping, _ := a.cluster.targets.Resolve(patch.Target()) // Reading the target reports the failure.
	return a.watcher.Follow(patch.Ref().Key(), patch.Target(), mapping, interest, patch.GetSpec().RequeueInterval.Or(5*time.Minute))
}

// prompt has the acting controller look at a patch whose status may show nothing new.
func (a *assessor) prompt(ctx context.Context, patch v1.Patch) {
	named := &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{Namespace: patch.GetNamespace(), Name: patch.GetName()}}
	select {
	case a.prompts <- event.GenericEvent{Object: named}:
	case <-ctx.Done():
	}
}
