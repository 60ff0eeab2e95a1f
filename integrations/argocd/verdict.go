package argocd

import (
	"slices"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	v1 "github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/gitops"
)

const (
	rulesPath       = "/spec/ignoreDifferences"
	optionsPath     = "/spec/syncPolicy/syncOptions"
	respectOption   = "RespectIgnoreDifferences=true"
	runningSyncPath = "/operation/sync"
	syncManager     = "argocd-controller"
	skipAnnotation  = "argocd.argoproj.io/skip-reconcile"
)

// Argo CD reconciles RBAC objects under its program's name, and all else as its controller.
var applier = gitops.Applier{Managers: []string{syncManager, "argocd-application-controller", "argocd"}, ClientSide: true}

// application is the gitops.Behaviour of an Application.
type application struct {
	obj *unstructured.Unstructured
	// set is the ApplicationSet that generates it, if any.
	set *unstructured.Unstructured
	// children is how many Applications the set generates, or 0 if that is not known.
	children int
	settings settings
	windows  []window
}

// Judge implements gitops.Behaviour.
func (a *application) Judge(live *unstructured.Unstructured, field v1.FieldChange) v1.FieldVerdict {
	if entry, _ := listing(a.obj, live); entry.RequiresPruning {
		return gitops.Stays(field, "Git no longer holds this object. A sync that prunes will delete it.")
	}
	// A sync that respects a rule records the live value as Git's, so under a rule the object's traces prove nothing.
	ignored := slices.ContainsFunc(a.rules(), func(r rule) bool { return r.selects(live) && r.hides(live, field) })
	if ignored && a.hasOption(respectOption) {
		return gitops.Ignored(field, "An ignoreDifferences rule covers this field, and syncs respect it.")
	}
	verdict := applier.Judge(live, field)
	replaced := verdict.Reverts != metav1.ConditionTrue && field.Before == "" && field.After != "" && a.Replaces(live)
	if verdict.Reverts == metav1.ConditionFalse && !replaced {
		return verdict
	}
	switch {
	case ignored:
		return gitops.Reverts(field, "An ignoreDifferences rule hides the difference, but without "+respectOption+" the next sync of this object, as for an unrelated commit, puts Git's value back.")
	case replaced:
		return gitops.Reverts(field, "Git does not declare this field, but with Replace=true the next sync replaces the whole object.")
	}
	if verdict.Reverts == metav1.ConditionTrue {
		verdict.Message += " " + a.when()
	}
	return verdict
}

func (a *application) when() string {
	automated := gitops.Read[*struct {
		Enabled  *bool
		SelfHeal bool
	}](a.obj, "/spec/syncPolicy/automated")
	skipped, _ := strconv.ParseBool(a.obj.GetAnnotations()[skipAnnotation]) // Argo CD too takes nonsense for false.
	switch {
	case skipped:
		return "It is put back once " + skipAnnotation + " is taken off the Application."
	case automated == nil || (automated.Enabled != nil && !*automated.Enabled):
		return "It is put back at the next manual sync."
	case automated.SelfHeal:
		return "Self-heal puts it back within moments."
	}
	return "It is put back at the next sync, which the next commit starts."
}

// rules returns the Application's rules and then the global ones.
func (a *application) rules() []rule {
	return append(gitops.Read[[]rule](a.obj, rulesPath), a.settings.globalRules()...)
}

func (a *application) hasOption(option string) bool {
	return slices.Contains(gitops.Read[[]string](a.obj, optionsPath), option)
}

// Replaces reports whether a sync writes the whole object.
func (a *application) Replaces(live *unstructured.Unstructured) bool {
	own := strings.Split(strings.ReplaceAll(live.GetAnnotations()["argocd.argoproj.io/sync-options"], " ", ""), ",")
	return slices.Contains(own, "Replace=true") || a.hasOption("Replace=true")
}
