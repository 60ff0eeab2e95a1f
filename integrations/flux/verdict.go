package flux

import (
	"cmp"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	v1 "github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/fieldpath"
	"github.com/countersign/countersign/internal/gitops"
)

const (
	ssaSwitch       = "kustomize.toolkit.fluxcd.io/ssa"
	reconcileSwitch = "kustomize.toolkit.fluxcd.io/reconcile"
	driftSwitch     = "helm.toolkit.fluxcd.io/driftDetection"
	upgradeResets   = "A Helm upgrade still resets it to the chart's value."
)

var (
	kustomizeApplier = gitops.Applier{Managers: []string{"kustomize-controller"}}
	helmApplier      = gitops.Applier{Managers: []string{"helm-controller"}}
)

// owner is the gitops.Behaviour of a Kustomization or a HelmRelease.
type owner struct {
	obj     *unstructured.Unstructured
	helm    bool
	support support
}

// Hold implements gitops.Behaviour. Flux has no windows.
func (*owner) Hold(time.Time) (time.Time, string) { return time.Time{}, "" }

// Judge implements gitops.Behaviour.
func (o *owner) Judge(live *unstructured.Unstructured, field v1.FieldChange) v1.FieldVerdict {
	if o.helm {
		return o.judgeRelease(live, field)
	}
	if why := skipped(live); why != "" {
		return gitops.Stays(field, why)
	}
	verdict := kustomizeApplier.Judge(live, field)
	switch ignored := o.ignores(live, field); {
	case ignored && field.After != "":
		// Flux applies the live value as if it were Git's, so under a rule the object's traces prove nothing.
		return gitops.Ignored(field, "A spec.ignore rule covers this field."+byPosition(live, field))
	case ignored && verdict.Reverts != metav1.ConditionFalse:
		return gitops.Reverts(field, "A spec.ignore rule covers this field, but the next change to this object brings a deleted field back with an empty value.")
	}
	return o.scheduled(verdict, "It is put back at the next reconciliation, "+o.interval()+".")
}

func (o *owner) judgeRelease(live *unstructured.Unstructured, field v1.FieldChange) v1.FieldVerdict {
	verdict := helmApplier.Judge(live, field)
	verdict.Message = strings.Replace(verdict.Message, "Git", "The chart", 1)
	switch {
	case verdict.Reverts == metav1.ConditionFalse && gitops.Read[bool](o.obj, "/spec/upgrade/force"):
		return o.scheduled(gitops.Reverts(field, verdict.Message), "But upgrade.force is set, so the next upgrade replaces the whole object.")
	case verdict.Reverts == metav1.ConditionFalse:
		return verdict
	case !o.correctsDrift(live):
		return o.scheduled(verdict, "Drift is not corrected for this object, so it stays only until the next Helm upgrade.")
	case o.ignores(live, field):
		return gitops.Ignored(field, "A driftDetection.ignore rule covers this field."+byPosition(live, field)+" "+upgradeResets)
	}
	return o.scheduled(verdict, "Drift detection puts it back at the next reconciliation, "+o.interval()+".")
}

func (o *owner) correctsDrift(live *unstructured.Unstructured) bool {
	return gitops.Read[string](o.obj, "/spec/driftDetection/mode") == "enabled" && switchPath(live, driftSwitch, "disabled") == ""
}

// scheduled adds when a field is put back. Suspension only delays that.
func (o *owner) scheduled(verdict v1.FieldVerdict, when string) v1.FieldVerdict {
	if verdict.Reverts != metav1.ConditionTrue {
		return verdict
	}
	verdict.Message += " " + when
	if gitops.Read[bool](o.obj, "/spec/suspend") {
		verdict.Message += " The " + o.obj.GetKind() + " is suspended: nothing happens until it is resumed."
	}
	return verdict
}

func (o *owner) interval() string {
	return "within " + cmp.Or(gitops.Read[string](o.obj, "/spec/interval"), "its interval")
}

// skipped returns why kustomize-controller does not update an object, or "".
func skipped(live *unstructured.Unstructured) string {
	switch {
	case switchPath(live, reconcileSwitch, "disabled") != "":
		return "The object has " + reconcileSwitch + ": disabled, so Flux does not apply it."
	case switchPath(live, ssaSwitch, "Ignore") != "":
		return "The object has " + ssaSwitch + ": Ignore, so Flux does not apply it."
	}
	// IfNotPresent counts only where it comes from Git.
	if path := switchPath(live, ssaSwitch, "IfNotPresent"); path != "" {
		removal := v1.FieldChange{Path: path, Before: fieldpath.Lookup(live.Object, path)}
		if kustomizeApplier.Judge(live, removal).Reverts == metav1.ConditionTrue {
			return "The object has " + ssaSwitch + ": IfNotPresent, so Flux creates it and never updates it."
		}
	}
	return ""
}

// switchPath returns the path of the annotation or label that sets a switch to a value, or "".
func switchPath(live *unstructured.Unstructured, key, value string) string {
	switch {
	case strings.EqualFold(live.GetAnnotations()[key], value):
		return fieldpath.Join("metadata", "annotations", key)
	case strings.EqualFold(live.GetLabels()[key], value):
		return fieldpath.Join("metadata", "labels", key)
	}
	return ""
}

func byPosition(live *unstructured.Unstructured, field v1.FieldChange) string {
	if gitops.InList(gitops.Steps(live, field.Path)) {
		return " If it names the item by position, the value moves to another item when Git reorders the list."
	}
	return ""
}
