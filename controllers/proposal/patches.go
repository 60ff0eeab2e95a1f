package proposal

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/approvals"
	"github.com/countersign/countersign/internal/audit"
)

const reasonPatchGone = "PatchGone"

// derivedName is readable, and the same at every retry.
func derivedName(name string, uid types.UID, suffix string) string {
	sum := sha256.Sum256([]byte(uid))
	return fmt.Sprintf("%s-%x-%s", strings.TrimRight(name[:min(len(name), 40)], ".-"), sum[:5], suffix)
}

// patchRef names the patch for an entry of spec.patches.
func patchRef(p *v1alpha1.Proposal, index int) v1alpha1.PatchRef {
	if p.Spec.ForPatch != nil {
		return p.Spec.ForPatch.PatchRef
	}
	ref := v1alpha1.NewPatch(p.Spec.Patches[index].Namespace).Ref()
	ref.Namespace, ref.Name = p.Spec.Patches[index].Namespace, derivedName(p.Name, p.UID, fmt.Sprint(index))
	return ref
}

func grantedBy(object v1alpha1.Patch, p *v1alpha1.Proposal) bool {
	grant := object.GetStatus().Grant
	return grant != nil && grant.Digest == p.Status.Digest
}

// belongsTo is false once someone has edited the patch, or for a namesake: admission takes the
// annotation off both.
func belongsTo(object v1alpha1.Patch, p *v1alpha1.Proposal) bool {
	if p.Spec.ForPatch != nil {
		return isRevision(object, p.Spec.ForPatch)
	}
	return object.GetAnnotations()[v1alpha1.AnnotationProposal] == p.Ref().Key().String() && object.GetGeneration() == 1
}

// advancePatch grants one patch, and returns nil once it has been applied.
func (r *Reconciler) advancePatch(ctx context.Context, pass *run, index int) error {
	object, err := r.ensurePatch(ctx, pass, index)
	if err != nil {
		return err
	}
	status := object.GetStatus()
	switch {
	case status.AppliedGeneration == object.GetGeneration():
		return nil
	case status.VoidedDigest == pass.grant.Digest:
		return approvals.Refuse(approvals.ReasonTargetChanged, "%s changed after the approval.", object.Target())
	}
	return r.progress(pass, object)
}

// advancePullRequests grants every patch at once, since none writes, and returns nil once Git has taken them all over.
// They end in any order, and the Proposal ends with the last.
func (r *Reconciler) advancePullRequests(ctx context.Context, pass *run) error {
	var wait, refusal error
	pass.done = 0
	for i := range pass.proposal.Spec.Patches {
		object, err := r.ensurePatch(ctx, pass, i)
		if err != nil && (!refused(err) || i >= len(pass.proposal.Status.Patches)) {
			return err
		}
		if err == nil && readyReason(object) == v1alpha1.ReasonHandedOver {
			pass.handedOver = append(pass.handedOver, i)
			if gitOps := object.GetStatus().GitOps; gitOps != nil && gitOps.Remedy.Successor() != nil {
				pass.successions += fmt.Sprintf(" %s itself was not changed: Git has replaced it with %s, which holds the change.", object.Target(), gitOps.Remedy.Successor())
			}
			continue
		}
		if err == nil {
			err = r.progress(pass, object)
		}
		if refused(err) {
			refusal = cmp.Or(refusal, err)
		} else {
			wait = cmp.Or(wait, err)
		}
	}
	return cmp.Or(wait, refusal)
}

// progress reads a patch that has not been applied. It leaves even the deadline to the patch
// controller, so that a Proposal never reads Expired over a write made at the last moment.
func (r *Reconciler) progress(pass *run, object v1alpha1.Patch) error {
	status, reason := object.GetStatus(), readyReason(object)
	switch {
	case reason == v1alpha1.ReasonNotApproved && pass.grant.Deadline != nil && !r.Clock.Now().Before(pass.grant.Deadline.Time):
		return lapsed(pass.grant)
	case status.State == v1alpha1.StateRetired, status.State == v1alpha1.StateError && reason != v1alpha1.ReasonTargetAlreadyClaimed:
		return approvals.Refuse(reason, "%s stopped: %s", object.Ref(), status.Reason)
	case reason == "" || reason == v1alpha1.ReasonAwaitingApproval:
		return &waiting{reason: "Applying", message: fmt.Sprintf("Applying %s.", object.Ref())}
	case reason == v1alpha1.ReasonAwaitingPullRequest && status.GitOps != nil && status.GitOps.Remedy != nil && status.GitOps.Preparing == nil:
		return r.awaitPullRequest(pass, object, status.GitOps.Remedy)
	}
	return &waiting{reason: reason, message: fmt.Sprintf("%s is waiting: %s", object.Ref(), status.Reason)}
}

// awaitPullRequest waits without end for one that is open or merged. One that failed or was closed can be asked for
// again, for as long after the approval as the Proposal could wait before it. A confirmation gets that long once it is asked for.
func (r *Reconciler) awaitPullRequest(pass *run, object v1alpha1.Patch, remedy *v1alpha1.Remedy) error {
	p, ref, since := pass.proposal, object.Ref(), pass.grant.IssuedAt.Time
	wait := &waiting{reason: v1alpha1.ReasonAwaitingPullRequest, message: strings.TrimSpace(fmt.Sprintf("The pull request for %s is %s. %s", ref, strings.ToLower(string(remedy.State)), remedy.Message))}
	switch remedy.State {
	case v1alpha1.RemedyClosed:
	case v1alpha1.RemedyFailed:
		wait.message = fmt.Sprintf("The pull request for %s failed. %s", ref, remedy.Message)
	case v1alpha1.RemedyAwaitingConfirmation:
		wait.message = fmt.Sprintf("The pull request for %s has consequences that approvers have not confirmed.", ref)
		asked := awaitedConfirmation(object)
		if asked == nil {
			return wait
		}
		since = asked.LastTransitionTime.Time
	default:
		return wait
	}
	if wait.until = since.Add(p.Status.Review.ExpiresAt.Sub(approvals.Submitted(p))); r.Clock.Now().Before(wait.until) {
		return wait
	}
	return approvals.Refuse(approvals.ReasonExpired, "%s", wait.message)
}

func readyReason(object v1alpha1.Patch) string {
	status := object.GetStatus()
	if ready := meta.FindStatusCondition(status.Conditions, v1alpha1.ConditionReady); ready != nil && status.ObservedGeneration == object.GetGeneration() {
		return ready.Reason
	}
	return ""
}

// ensurePatch returns the patch for an entry of spec.patches, created and granted.
func (r *Reconciler) ensurePatch(ctx context.Context, pass *run, index int) (v1alpha1.Patch, error) {
	p, ref := pass.proposal, patchRef(pass.proposal, index)
	listed := index < len(p.Status.Patches)
	object := v1alpha1.NewPatch(ref.Namespace)
	err := pass.firstAbsent
	if err == nil || index > 0 {
		err = r.Client.Get(ctx, ref.Key(), object)
	}
	if apierrors.IsNotFound(err) && !listed && p.Spec.ForPatch == nil {
		object, err = r.createPatch(ctx, pass, index)
	} else if apierrors.IsNotFound(err) {
		return nil, patchGone(ref)
	}
	if err != nil {
		return nil, err
	}
	if !belongsTo(object, p) {
		return nil, patchGone(ref)
	}
	if !grantedBy(object, p) {
		if object, err = r.grantPatch(ctx, pass, index, object); err != nil {
			return nil, err
		}
	}
	if !listed {
		p.Status.Patches = append(p.Status.Patches, object.Ref())
	}
	return object, nil
}

func patchGone(ref v1alpha1.PatchRef) error {
	return approvals.Refuse(reasonPatchGone, "%s was edited or deleted before it was seen to be applied.", ref)
}

func (r *Reconciler) createPatch(ctx context.Context, pass *run, index int) (v1alpha1.Patch, error) {
	if err := r.permit(ctx, pass); err != nil {
		return nil, err
	}
	p, ref := pass.proposal, patchRef(pass.proposal, index)
	object := v1alpha1.NewPatch(ref.Namespace)
	object.SetNamespace(ref.Namespace)
	object.SetName(ref.Name)
	object.SetAnnotations(map[string]string{v1alpha1.AnnotationProposal: p.Ref().Key().String()})
	p.Spec.Patches[index].PatchSpec.DeepCopyInto(object.GetSpec())
	err := r.Client.Create(ctx, object, client.FieldOwner(v1alpha1.FieldManager))
	if err != nil && !apierrors.IsAlreadyExists(err) {
		err = explain(v1alpha1.ObjectRef{Kind: ref.Kind, Namespace: ref.Namespace, Name: ref.Name}, err)
	}
	return object, err
}

func (r *Reconciler) grantPatch(ctx context.Context, pass *run, index int, object v1alpha1.Patch) (v1alpha1.Patch, error) {
	if err := r.permit(ctx, pass); err != nil {
		return nil, err
	}
	p := pass.proposal
	change := p.Status.Preview[len(p.Spec.Objects)+index]
	grant := pass.grant.DeepCopy()
	grant.Fields, grant.Predicted, grant.Supersedes, grant.IssuedAt = change.Fields, change.Predicted, change.Supersedes, metav1.NewMicroTime(r.Clock.Now())
	return r.storeGrant(ctx, object, grant, pass.coverage, decisionRecords(p)...)
}

// storeGrant records a grant and puts it in the patch's status, unless the patch changes meanwhile.
func (r *Reconciler) storeGrant(ctx context.Context, object v1alpha1.Patch, grant *v1alpha1.Grant, coverage *approvals.Coverage, earlier ...audit.Record) (v1alpha1.Patch, error) {
	if err := r.Grants.Sign(ctx, object, grant); err != nil {
		return nil, err
	}
	if err := r.Audit.Append(ctx, append(earlier, grantRecord(object, grant, coverage))...); err != nil {
		return nil, err
	}
	signed := &v1alpha1.PatchRevision{PatchRef: object.Ref(), Generation: object.GetGeneration()}
	object.GetStatus().Grant = grant
	if err := r.Client.Status().Update(ctx, object); !apierrors.IsConflict(err) {
		return object, err
	}
	err := retry.RetryOnConflict(retry.DefaultRetry, func() error {
		object = v1alpha1.NewPatch(signed.Namespace)
		if err := r.Client.Get(ctx, signed.Key(), object); err != nil {
			return err
		}
		if !isRevision(object, signed) {
			return patchGone(signed.PatchRef)
		}
		object.GetStatus().Grant = grant
		return r.Client.Status().Update(ctx, object)
	})
	return object, err
}
