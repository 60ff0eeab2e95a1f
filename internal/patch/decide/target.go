package decide

import (
	"errors"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/patch"
	"github.com/countersign/countersign/internal/standing"
	"github.com/countersign/countersign/internal/target"
)

// checkKind refuses what no approval could mend. It reads nothing about the target itself.
func checkKind(l *look) Step {
	ref, own := l.patch.Target(), l.patch.Ref()
	if ref.GroupVersionKind().Group == v1alpha1.GroupVersion.Group && ref.Kind == own.Kind && ref.Name == own.Name {
		return because(v1alpha1.ReasonSelfTargetNotAllowed, "A patch cannot be its own target.")
	}
	if !l.facts.Kind.Known {
		return ReadKind{}
	}
	unsupported := l.facts.Kind.Value.Unsupported
	if errors.Is(unsupported, target.ErrUnknownKind) {
		if standing.Granted(l.patch) {
			// The kind was there at the approval. Its CRD was removed, and the target with it.
			return nil
		}
		// There is nothing to read, but this is how the patch hears of the CRD.
		if step := needTarget(l); step != nil {
			return step
		}
	}
	if unsupported != nil {
		return because(v1alpha1.ReasonUnsupportedTarget, "%s cannot be patched: %v.", ref, unsupported)
	}
	return nil
}

// needTarget returns nil once l.live can be relied on.
func needTarget(l *look) Step {
	switch err := l.facts.Target.Value.Err; {
	case !l.facts.Target.Known:
		return ReadTarget{Health: standing.Verifying(l.patch)}
	case apierrors.IsForbidden(err):
		return denied(l, "get", "")
	case err != nil:
		return Fail{Err: err}
	}
	return nil
}

// needChange returns what the spec does to the target, or else a step.
func needChange(l *look) (*patch.Change, Step) {
	switch run := l.facts.Run; {
	case !run.Known:
		return nil, RunSpec{Of: holder(l)}
	case run.Value.Err != nil:
		return nil, because(v1alpha1.ReasonInvalidPatch, "The patch does not fit %s: %v.", l.patch.Target(), run.Value.Err)
	}
	return l.facts.Run.Value.Change, nil
}

func denied(l *look, verb, subresource string) Verdict {
	kind := l.facts.Kind.Value.Resource
	resource := kind.Resource
	if subresource != "" {
		resource += "/" + subresource
	}
	return because(v1alpha1.ReasonTargetAccessDenied, "Countersign may not %s %s. Add the rule {apiGroups: [%q], resources: [%s], verbs: [%s]} to a ClusterRole labelled %s=true.",
		verb, l.patch.Target(), kind.Group, resource, verb, v1alpha1.LabelAggregate)
}
