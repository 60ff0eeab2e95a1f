package proposal

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/approvals"
	"github.com/countersign/countersign/internal/standing"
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

// holdsGrantOf is false for a grant that was given for an earlier preview.
func holdsGrantOf(object v1alpha1.Patch, p *v1alpha1.Proposal) bool {
	grant := object.GetStatus().Grant
	return grant != nil && grant.Digest == p.Status.Digest
}

// belongsTo is false once someone has edited the patch, or for a namesake: admission takes the
// annotation off both.
func belongsTo(object v1alpha1.Patch, p *v1alpha1.Proposal) bool {
	if p.Spec.ForPatch != nil {
		return standing.IsRevision(object, p.Spec.ForPatch)
	}
	return object.GetAnnotations()[v1alpha1.AnnotationProposal] == p.Ref().Key().String() && object.GetGeneration() == 1
}

// advancePatch grants one patch, and returns nil once it has been applied.
func (r *run) advancePatch(ctx context.Context, index int) error {
	object, err := r.ensurePatch(ctx, index)
	if err != nil {
		return err
	}
	switch {
	case standing.Applied(object):
		return nil
	case object.GetStatus().VoidedDigest == r.grant.Digest && standing.AutoApproved(r.grant):
		return approvals.Refuse(approvals.ReasonTargetChanged, "%s, or what the policies say of it, changed after the approval.", object.Target())
	case object.GetStatus().VoidedDigest == r.grant.Digest:
		return approvals.Refuse(approvals.ReasonTargetChanged, "%s changed after the approval.", object.Target())
	case standing.CurrentReason(object) == v1alpha1.ReasonNotApproved && r.cover(ctx) == nil:
		// If a shortened expiresAfter is what stopped the patch, the Proposal has expired rather than failed.
		if err := r.coverage.Lapsed(r.grant, r.clock.Now()); err != nil {
			return err
		}
	}
	return progress(r.proposal, r.grant, object, r.clock.Now())
}

// advancePullRequests grants every patch at once, since none writes, and returns nil once Git has taken them all over.
// They end in any order, and the Proposal ends with the last.
func (r *run) advancePullRequests(ctx context.Context) error {
	var wait, refusal error
	r.made.done = 0
	for i := range r.proposal.Spec.Patches {
		object, err := r.ensurePatch(ctx, i)
		if err != nil && (!refused(err) || i >= len(r.proposal.Status.Patches)) {
			return err
		}
		if err == nil && standing.CurrentReason(object) == v1alpha1.ReasonHandedOver {
			r.made.handedOver = append(r.made.handedOver, i)
			if successor := standing.GitOps(object).Remedy.Successor(); successor != nil {
				r.made.successions += fmt.Sprintf(" %s itself was not changed: Git has replaced it with %s, which holds the change.", object.Target(), successor)
			}
			continue
		}
		if err == nil {
			err = progress(r.proposal, r.grant, object, r.clock.Now())
		}
		if refused(err) {
			refusal = cmp.Or(refusal, err)
		} else {
			wait = cmp.Or(wait, err)
		}
	}
	return cmp.Or(wait, refusal)
}

// ensurePatch returns the patch for an entry of spec.patches, created and granted.
func (r *run) ensurePatch(ctx context.Context, index int) (v1alpha1.Patch, error) {
	p, ref := r.proposal, patchRef(r.proposal, index)
	listed := index < len(p.Status.Patches)
	object := v1alpha1.NewPatch(ref.Namespace)
	err := r.firstAbsent
	if err == nil || index > 0 {
		err = r.client.Get(ctx, ref.Key(), object)
	}
	if apierrors.IsNotFound(err) && !listed && p.Spec.ForPatch == nil {
		object, err = r.createPatch(ctx, index)
	} else if apierrors.IsNotFound(err) {
		return nil, patchGone(ref)
	}
	if err != nil {
		return nil, err
	}
	if !belongsTo(object, p) {
		return nil, patchGone(ref)
	}
	// Glass may be broken after the patch got the first approval.
	if !holdsGrantOf(object, p) || r.grant.BreakGlass && !object.GetStatus().Grant.BreakGlass {
		if object, err = r.grantPatch(ctx, index, object); err != nil {
			return nil, err
		}
	}
	r.read = append(r.read, object)
	if !listed {
		p.Status.Patches = append(p.Status.Patches, object.Ref())
	}
	return object, nil
}

func patchGone(ref v1alpha1.PatchRef) error {
	return approvals.Refuse(reasonPatchGone, "%s was edited or deleted before it was seen to be applied.", ref)
}

func (r *run) createPatch(ctx context.Context, index int) (v1alpha1.Patch, error) {
	if err := r.permit(ctx); err != nil {
		return nil, err
	}
	p, ref := r.proposal, patchRef(r.proposal, index)
	object := v1alpha1.NewPatch(ref.Namespace)
	object.SetNamespace(ref.Namespace)
	object.SetName(ref.Name)
	object.SetAnnotations(map[string]string{v1alpha1.AnnotationProposal: p.Ref().Key().String()})
	p.Spec.Patches[index].PatchSpec.DeepCopyInto(object.GetSpec())
	object.SetLabels(standing.Labels(object))
	err := r.client.Create(ctx, object, client.FieldOwner(v1alpha1.FieldManager))
	if err != nil && !apierrors.IsAlreadyExists(err) {
		err = explain(v1alpha1.ObjectRef{Kind: ref.Kind, Namespace: ref.Namespace, Name: ref.Name}, err)
	}
	return object, err
}

func (r *run) grantPatch(ctx context.Context, index int, object v1alpha1.Patch) (v1alpha1.Patch, error) {
	if err := r.permit(ctx); err != nil {
		return nil, err
	}
	p := r.proposal
	change := p.Status.Preview[len(p.Spec.Objects)+index]
	grant := r.grant.DeepCopy()
	approvals.Narrow(grant, len(p.Spec.Objects)+index+1)
	if of := p.Spec.PartOf; of != nil {
		grant.PartOf = &of.ProposalRef
	}
	grant.Fields, grant.Predicted, grant.Supersedes, grant.IssuedAt = change.Fields, change.Predicted, change.Supersedes, metav1.NewMicroTime(r.clock.Now())
	grant.Routes, grant.PinnedUID = r.coverage.Routes(len(p.Spec.Objects)+index), change.PinnedUID
	return r.granter.store(ctx, object, grant, r.coverage, decisionRecords(p)...)
}
