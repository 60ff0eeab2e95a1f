package decide

import (
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/approvals"
	"github.com/countersign/countersign/internal/audit"
	"github.com/countersign/countersign/internal/fieldpath"
	"github.com/countersign/countersign/internal/gitops"
	"github.com/countersign/countersign/internal/patch"
	"github.com/countersign/countersign/internal/standing"
	"github.com/countersign/countersign/internal/target"
)

// retireIfReplaced ends a patch whose change Git declares, or whose successor has taken effect or need not wait to.
func retireIfReplaced(l *look) Step {
	if standing.RevertedInGit(l.patch) {
		return retire(l, because(v1alpha1.ReasonReverted, "Undone in Git. %s", standing.Remedy(l.patch).Message))
	}
	if gitOps := l.status.GitOps; gitOps != nil && gitOps.HandedOverAt != "" {
		v := because(v1alpha1.ReasonHandedOver, "Git declares the change as of revision %s.", gitOps.HandedOverAt)
		if successor := gitOps.Remedy.Successor(); successor != nil {
			v.Message += fmt.Sprintf(" It is in %s, which has replaced the target.", successor)
		}
		return retire(l, v)
	}
	for _, newer := range l.facts.Others.Value {
		if supersedes(newer, l.patch) || followed(l.patch, newer) {
			if step := yieldTo(l, newer); step != nil {
				return step
			}
		}
	}
	return nil
}

// yieldTo gives up the leaves that a newer patch has set, for good. It has a step if none is left.
func yieldTo(l *look, newer v1alpha1.Patch) Step {
	grant, checked := l.facts.Grants[newer.GetUID()]
	switch status := newer.GetStatus(); {
	case !checked:
		return ReadGrant{Of: newer}
	case grant == nil:
	case l.unbegun() && l.status.PendingWrite == "":
		// If it went first, it would write what the approvers have since corrected, and void their correction.
		return retire(l, because(v1alpha1.ReasonSuperseded, "%s has replaced this patch before it was applied.", newer.Ref()))
	case standing.Applied(newer):
		return cede(l, newer, status.Undo)
	case standing.Reason(newer) == v1alpha1.ReasonHandedOver:
		return cede(l, newer, grant.Fields)
	case !Contends(newer) || status.State == v1alpha1.StateError:
	case status.PendingWrite != "" || standing.Remedy(newer).State == v1alpha1.RemedyMerged:
		l.yielding = true
	}
	return nil
}

func cede(l *look, newer v1alpha1.Patch, taken []v1alpha1.FieldChange) Step {
	if !l.facts.Target.Known {
		return needTarget(l)
	}
	var live map[string]any
	if l.live != nil {
		live = l.live.Object
	}
	s := l.status
	rest := patch.HolderOf(l.patch).Yield(taken, live)
	// A patch that is only a pull request has written nothing, and so has nothing to keep.
	if rest.Empty() {
		return retire(l, because(v1alpha1.ReasonSuperseded, "%s has replaced this patch.", newer.Ref()))
	}
	if gone := slices.DeleteFunc(slices.Clone(rest.Ceded), func(path string) bool { return slices.Contains(s.Ceded, path) }); len(gone) > 0 {
		message := fmt.Sprintf("%s has taken %s over. This patch keeps %s.", newer.Ref(), some(gone), some(named(rest.Fields)))
		l.record(audit.Record{Type: audit.TypeGrant, Stage: audit.Outcome, Result: "TakenOver", Message: message}, append(gone, "TakenOver")...)
	}
	s.Undo, s.Ceded = rest.Fields, rest.Ceded
	return nil
}

// retire gives up Countersign's ownership of the fields. While it co-owns one, a GitOps tool that
// drops the field from its manifest cannot remove it.
func retire(l *look, v Verdict) Step {
	// All patches write as one field manager, so what another one holds must stay.
	fields := slices.DeleteFunc(slices.Clone(l.status.Undo), func(f v1alpha1.FieldChange) bool { return heldByAny(l.facts.Others.Value, f) })
	if len(fields) == 0 {
		return finishRetiring(l, v, nil)
	}
	switch err := l.facts.Target.Value.Err; {
	case !l.facts.Target.Known:
		return needTarget(l)
	case apierrors.IsForbidden(err):
		v.Message += " Its fields could not be released: " + denied(l, "get", "").Message
		return finishRetiring(l, v, nil)
	case l.live == nil:
		return finishRetiring(l, v, err)
	}
	after, err := released(l, v.Reason, fields)
	if err != nil || after == nil {
		return finishRetiring(l, v, err)
	}
	message := "Releasing the ownership of " + some(approvals.FieldPaths(fields)) + "."
	l.record(audit.Record{Type: audit.TypeGrant, Stage: audit.Intent, Result: v.Reason, Message: message}, v.Reason)
	return Release{Before: l.live.Object, After: after.Object, from: l, verdict: v}
}

// finishRetiring takes what came of releasing the fields. Only a failure that may pass holds the patch back.
func finishRetiring(l *look, v Verdict, err error) Step {
	switch {
	case apierrors.IsConflict(err):
		return Fail{Err: ErrOvertaken}
	case target.Transient(err):
		return Fail{Err: err}
	case err != nil && !apierrors.IsNotFound(err):
		v.Message += fmt.Sprintf(" Its fields could not be released: %.1000v.", err)
	}
	l.status.NextDriftRetryTime, l.status.PendingWrite, l.status.Owed = nil, "", nil
	l.setCondition(v1alpha1.ConditionDrifted, false, v.Reason, "The patch is retired, and its target is no longer watched.")
	noteGrantEnded(l, v.Reason, v.Message)
	return v
}

// released passes the fields to whoever has the say over them next, as Git cannot remove what nobody owns either.
func released(l *look, reason string, fields []v1alpha1.FieldChange) (*unstructured.Unstructured, error) {
	switch reason {
	case v1alpha1.ReasonHandedOver:
		return gitops.HandOver(l.live, fields, l.status.GitOps.Owner)
	case v1alpha1.ReasonReverted:
		return gitops.GiveBack(l.live, fields)
	}
	return target.Release(l.live, approvals.FieldPaths(fields))
}

func heldByAny(patches []v1alpha1.Patch, field v1alpha1.FieldChange) bool {
	touches := func(f v1alpha1.FieldChange) bool { return fieldpath.Overlap(field.Path, f.Path) }
	return slices.ContainsFunc(patches, func(other v1alpha1.Patch) bool {
		return Contends(other) && slices.ContainsFunc(other.GetStatus().Undo, touches)
	})
}
