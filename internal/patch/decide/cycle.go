package decide

import (
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/approvals"
	"github.com/countersign/countersign/internal/standing"
)

// ApplyAnnotations each ask for a new cycle when they are "true".
var ApplyAnnotations = []string{v1alpha1.AnnotationApplyPatch, v1alpha1.AnnotationKubexApplyPatch}

// startCycle starts over on creation, on a new spec, on request, and when an ignore rule has become active.
func startCycle(l *look) Step {
	s, annotations := l.status, l.patch.GetAnnotations()
	edited := s.ObservedGeneration != l.patch.GetGeneration()
	asked := slices.ContainsFunc(ApplyAnnotations, func(key string) bool { return annotations[key] == "true" })
	// Like the annotation, this order gives no right to write, so its signature need not be checked.
	ordered := approvals.Ordered(l.patch, s.SteerOrder) && s.SteerOrder.Action == v1alpha1.ActionReapply
	remedy := standing.Remedy(l.patch)
	ignored := remedy.Type == v1alpha1.RemedyIgnoreRule && remedy.State == v1alpha1.RemedyActive
	if !ignored {
		s.RestartedBy = "" // A rule that is lost and then put back frees the patch again.
	}
	freed := ignored && remedy.Order != s.RestartedBy
	s.ObservedGeneration, s.Target = l.patch.GetGeneration(), l.spec.TargetRef.Kind+"/"+l.spec.TargetRef.Name

	if s.State != v1alpha1.StateRetired && (edited || asked || ordered || freed) {
		reset(l, edited)
		if freed {
			s.RestartedBy = remedy.Order
		}
	}
	switch {
	case asked:
		return Consume{}
	case s.State == v1alpha1.StateRetired && standing.Reason(l.patch) == v1alpha1.ReasonHandedOver && standing.RevertedInGit(l.patch):
		return because(v1alpha1.ReasonReverted, "Undone in Git, after its hand-over.")
	case standing.Done(l.patch):
		return resumeDone(l)
	case s.State == v1alpha1.StateRetired:
		return unchanged(l.patch)
	}
	return nil
}

func reset(l *look, edited bool) {
	s := l.status
	handWritten := l.patch.GetAnnotations()[v1alpha1.AnnotationAuthor] != ""
	lapsed := s.Grant != nil && s.Grant.Deadline != nil && !l.now.Before(s.Grant.Deadline.Time)
	if lapsed && handWritten && !edited && !standing.Applied(l.patch) {
		// This lets the new cycle ask again.
		s.VoidedDigest = s.Grant.Digest
	}
	s.Cycle++
	s.RetryCount, s.DriftRetryCount, s.NextDriftRetryTime, s.TargetUID = 0, 0, nil, ""
	s.State, s.Outcome, s.Reason = v1alpha1.StatePending, "", "A new cycle has started."
	meta.RemoveStatusCondition(&s.Conditions, v1alpha1.ConditionReady)
	if edited {
		shelveUndo(s)
		s.UndoReason, s.FirstAppliedTime, s.DriftFreeSince, s.Verified = "", nil, nil, false
		meta.RemoveStatusCondition(&s.Conditions, v1alpha1.ConditionDrifted)
	}
}

func shelveUndo(s *v1alpha1.PatchStatus) {
	if len(s.Undo) > 0 {
		// A write that was planned and never made must not displace the record of one that was.
		older := slices.DeleteFunc(slices.Clone(s.EarlierUndo), func(e v1alpha1.FieldChange) bool {
			return slices.ContainsFunc(s.Undo, func(f v1alpha1.FieldChange) bool { return f.Path == e.Path && f.After == e.After })
		})
		s.EarlierUndo, s.Undo, s.PendingWrite = slices.Concat(s.Undo, older), nil, ""
	}
}

// stayStopped keeps an error until the next cycle, unless it is one that can end by itself.
func stayStopped(l *look) Step {
	passing := []string{v1alpha1.ReasonTargetAlreadyClaimed, v1alpha1.ReasonUnsupportedTarget, v1alpha1.ReasonUndoIncomplete}
	if l.status.State == v1alpha1.StateError && !slices.Contains(passing, standing.Reason(l.patch)) {
		return unchanged(l.patch)
	}
	return nil
}
