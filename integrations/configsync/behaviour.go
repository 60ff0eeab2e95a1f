package configsync

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	v1 "github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/fieldpath"
	"github.com/countersign/countersign/internal/gitops"
)

const mutationAnnotation = "client.lifecycle.config.k8s.io/mutation"

var applier = gitops.Applier{Managers: []string{"configsync.gke.io"}}

// behaviour is the gitops.Behaviour of every RootSync and RepoSync: self-healing cannot be turned off.
type behaviour struct{}

func (behaviour) Judge(live *unstructured.Unstructured, field v1.FieldChange) v1.FieldVerdict {
	// The annotation counts only where it comes from Git.
	removal := v1.FieldChange{Path: fieldpath.Join("metadata", "annotations", mutationAnnotation), Before: `"ignore"`}
	if live.GetAnnotations()[mutationAnnotation] == "ignore" && applier.Judge(live, removal).Reverts == metav1.ConditionTrue {
		return gitops.Stays(field, "The object has "+mutationAnnotation+": ignore, so Config Sync never updates it.")
	}
	verdict := applier.Judge(live, field)
	if verdict.Reverts == metav1.ConditionTrue {
		verdict.Message += " Config Sync puts it back at once, or its webhook, if enabled, refuses the write."
	}
	return verdict
}

func (behaviour) Hold(time.Time) (time.Time, string) { return time.Time{}, "" }

func (behaviour) Ignore(*unstructured.Unstructured, []v1.FieldChange, []gitops.Rule) (*gitops.Ignore, error) {
	return nil, errNoRules
}

func (behaviour) Unignore(gitops.Rule, []gitops.Rule, ...gitops.Rule) (*gitops.Edit, error) {
	return nil, errNoRules
}

func (behaviour) RulePaths(gitops.Rule) []string { return nil }

// Lists cannot tell: the inventory is in a ResourceGroup, which is not read.
func (behaviour) Lists(string) (listed, known bool) { return false, false }

func (behaviour) Lacks() string { return "" }

func (behaviour) PickedUp(gitops.Rule) bool { return false }

var errNoRules = &gitops.Refusal{
	Reason:  gitops.ReasonUnsupported,
	Message: "Config Sync has no field-level ignore rule, and Countersign never ignores a whole object.",
}
