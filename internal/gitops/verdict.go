package gitops

import (
	"fmt"
	"regexp"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	v1 "github.com/countersign/countersign/api/v1alpha1"
)

// Reverts is the verdict that the owner will put a field back.
func Reverts(field v1.FieldChange, message string) v1.FieldVerdict {
	return v1.FieldVerdict{Path: field.Path, Reverts: metav1.ConditionTrue, Message: message}
}

// Stays is the verdict that the owner will leave a field alone.
func Stays(field v1.FieldChange, message string) v1.FieldVerdict {
	return v1.FieldVerdict{Path: field.Path, Reverts: metav1.ConditionFalse, Message: message}
}

// Ignored is the verdict that an ignore rule has the owner leave a field alone.
func Ignored(field v1.FieldChange, message string) v1.FieldVerdict {
	verdict := Stays(field, message)
	verdict.Ignored = true
	return verdict
}

// Unsure is the verdict that it cannot be told.
func Unsure(field v1.FieldChange, message string) v1.FieldVerdict {
	return v1.FieldVerdict{Path: field.Path, Reverts: metav1.ConditionUnknown, Message: message}
}

// Resize is the verdict on a write to a Pod's resize subresource, whoever manages the Pod.
func Resize() v1.Ownership {
	return v1.Ownership{Conflict: metav1.ConditionFalse, Reason: ReasonNoConflict, Message: "GitOps tools do not write a Pod's resize subresource."}
}

// Assess judges each field that the patch names. Side effects follow the fields that cause them.
func (f *Found) Assess(live *unstructured.Unstructured, fields []v1.FieldChange) v1.Ownership {
	ownership := v1.Ownership{Owner: new(f.Owner), Chain: f.Chain(), Windows: f.Windows}
	if lagging, ok := f.Behaviour.(Lagging); ok && f.Owner.Revision != "" && !slices.ContainsFunc(f.Sources, func(s Source) bool { return s.Inherited }) {
		ownership.AppliedRevision = lagging.Applied(live)
	}
	by := map[metav1.ConditionStatus][]v1.FieldVerdict{}
	for _, field := range fields {
		if field.SideEffect {
			continue
		}
		verdict := f.judge(live, field)
		ownership.Fields = append(ownership.Fields, verdict)
		by[verdict.Reverts] = append(by[verdict.Reverts], verdict)
	}
	name := Name(f.Owner)
	switch reverted, unsure := by[metav1.ConditionTrue], by[metav1.ConditionUnknown]; {
	case len(reverted) > 0:
		ownership.Conflict, ownership.Reason = metav1.ConditionTrue, ReasonWillRevert
		ownership.Message = fmt.Sprintf("%s will revert %s. %s", name, summary(reverted), reverted[0].Message)
	case len(unsure) > 0:
		ownership.Conflict, ownership.Reason = metav1.ConditionUnknown, ReasonUndetermined
		ownership.Message = fmt.Sprintf("%s may revert %s. %s", name, summary(unsure), unsure[0].Message)
	default:
		ownership.Conflict, ownership.Reason = metav1.ConditionFalse, ReasonNoConflict
		ownership.Message = name + " manages this object and will leave the change alone."
		if len(ownership.Fields) == 1 {
			ownership.Message += " " + ownership.Fields[0].Message
		}
	}
	return ownership
}

func (f *Found) judge(live *unstructured.Unstructured, field v1.FieldChange) v1.FieldVerdict {
	if live.GetAPIVersion() == "v1" && live.GetKind() == "Pod" && podResources.MatchString(field.Path) {
		return Stays(field, "A running Pod's resources change only through its resize subresource, which GitOps tools do not write.")
	}
	return f.Behaviour.Judge(live, field)
}

var podResources = regexp.MustCompile(`^/spec/((containers|initContainers)/[^/]+/)?(resources|resizePolicy)(/|$)`)

func summary(verdicts []v1.FieldVerdict) string {
	if len(verdicts) == 1 {
		return verdicts[0].Path
	}
	return fmt.Sprintf("%s and %d more", verdicts[0].Path, len(verdicts)-1)
}
