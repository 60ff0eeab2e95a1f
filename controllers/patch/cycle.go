package patch

import (
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/countersign/countersign/api/v1alpha1"
)

var applyAnnotations = []string{v1alpha1.AnnotationApplyPatch, v1alpha1.AnnotationKubexApplyPatch}

// startCycle starts over on creation, on a new spec, on request, and when an ignore rule has become active.
func (p *pass) startCycle(ctx context.Context) error {
	s := p.status
	edited := s.ObservedGeneration != p.object.GetGeneration()
	asked := slices.ContainsFunc(applyAnnotations, func(key string) bool { return p.object.GetAnnotations()[key] == "true" })
	remedy := latestRemedy(s)
	ignored := remedy.Type == v1alpha1.RemedyIgnoreRule && remedy.State == v1alpha1.RemedyActive
	if !ignored {
		s.RestartedBy = "" // A rule that is lost and then put back frees the patch again.
	}
	freed := ignored && remedy.Order != s.RestartedBy
	s.ObservedGeneration, s.Target = p.object.GetGeneration(), p.spec.TargetRef.Kind+"/"+p.spec.TargetRef.Name

	if s.State != v1alpha1.StateRetired && (edited || asked || freed) {
		p.reset(edited)
		if freed {
			s.RestartedBy = remedy.Order
		}
	}
	if asked {
		if err := p.consumeAnnotations(ctx); err != nil {
			return err
		}
	}
	if s.State == v1alpha1.StateRetired {
		return p.unchanged()
	}
	return nil
}

func (p *pass) reset(edited bool) {
	s := p.status
	handWritten := p.object.GetAnnotations()[v1alpha1.AnnotationAuthor] != ""
	if s.Grant != nil && handWritten && !edited && !applied(p.object) && p.lapsed(s.Grant) {
		// This lets the new cycle ask again.
		s.VoidedDigest = s.Grant.Digest
	}
	s.Cycle++
	s.RetryCount, s.DriftRetryCount, s.NextDriftRetryTime, s.TargetUID = 0, 0, nil, ""
	s.State, s.Outcome, s.Reason = v1alpha1.StatePending, "", "A new cycle has started."
	meta.RemoveStatusCondition(&s.Conditions, v1alpha1.ConditionReady)
	if edited {
		p.shelveUndo()
		s.UndoReason, s.FirstAppliedTime, s.DriftFreeSince, s.Verified = "", nil, nil, false
		meta.RemoveStatusCondition(&s.Conditions, v1alpha1.ConditionDrifted)
	}
}

func (p *pass) shelveUndo() {
	if s := p.status; len(s.Undo) > 0 {
		s.EarlierUndo, s.Undo, s.PendingWrite = s.Undo, nil, ""
	}
}

// consumeAnnotations stores the new cycle first, so that a crash cannot lose the request.
func (p *pass) consumeAnnotations(ctx context.Context) error {
	if err := p.commit(ctx); err != nil {
		return err
	}
	next := p.object.DeepCopyObject().(v1alpha1.Patch)
	for _, key := range applyAnnotations {
		delete(next.GetAnnotations(), key)
	}
	if err := p.Client.Patch(ctx, next, client.MergeFrom(p.object)); apierrors.IsNotFound(err) {
		return errOvertaken
	} else if err != nil {
		return fmt.Errorf("removing the annotation %s: %w", v1alpha1.AnnotationApplyPatch, err)
	}
	p.patches.remember(next)
	return errOvertaken
}

// stayStopped keeps an error until the next cycle, unless it is one that can end by itself.
func (p *pass) stayStopped(context.Context) error {
	reason := readyReason(p.status)
	if p.status.State == v1alpha1.StateError && reason != v1alpha1.ReasonTargetAlreadyClaimed && reason != v1alpha1.ReasonUnsupportedTarget {
		return p.unchanged()
	}
	return nil
}

// latestRemedy returns the patch's remedy, or an empty one.
func latestRemedy(status *v1alpha1.PatchStatus) v1alpha1.Remedy {
	if status.GitOps == nil || status.GitOps.Remedy == nil {
		return v1alpha1.Remedy{}
	}
	return *status.GitOps.Remedy
}
