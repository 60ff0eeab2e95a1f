// Package why explains who has authority over an object's fields, and is the `countersign why` command.
package why

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/fieldpath"
	"github.com/countersign/countersign/internal/gitops"
	"github.com/countersign/countersign/internal/patch"
	"github.com/countersign/countersign/internal/standing"
	"github.com/countersign/countersign/internal/target"
	"github.com/countersign/countersign/internal/view"
)

// Report says who has authority over an object.
type Report struct {
	// Target is the object.
	Target v1.ObjectRef `json:"target"`
	// Owner manages the object. It is absent if nothing does, or if the claims do not settle on one owner.
	Owner *v1.GitOpsOwner `json:"owner,omitempty"`
	// Chain names the objects that manage the owner in turn, nearest first.
	Chain []string `json:"chain,omitempty"`
	// Windows describes the owner's sync windows.
	Windows []string `json:"windows,omitempty"`
	// Conflict is True if the owner will put one of the fields back.
	Conflict metav1.ConditionStatus `json:"conflict"`
	// Message is the verdict in a sentence or two.
	Message string `json:"message"`
	// Patches are the object's patches that have not retired.
	Patches []Patch `json:"patches,omitempty"`
	// Fields are the patched fields and those asked about.
	Fields []Field `json:"fields,omitempty"`
	// Remedies are what could end a conflict. A policy may allow fewer.
	Remedies []Remedy `json:"remedies,omitempty"`
	// Warnings say what could not be read.
	Warnings []string `json:"warnings,omitempty"`
}

// Patch is a patch of the object.
type Patch struct {
	v1.PatchRef
	// State is the patch's state.
	State v1.State `json:"state,omitempty"`
	// Offers are the remedies that approvers can choose now.
	Offers []v1.RemedyType `json:"offers,omitempty"`
	// Remedy is the remedy that was last chosen.
	Remedy *v1.Remedy `json:"remedy,omitempty"`
	// Rules are the ignore rules that Countersign added for the patch.
	Rules []v1.IgnoreRule `json:"rules,omitempty"`
}

// Field is one field, its writers, and the owner's verdict on a change to it.
type Field struct {
	v1.FieldVerdict
	// Value is the live value as JSON. It is empty if the field is absent.
	Value string `json:"value,omitempty"`
	// Writers are the field managers of the live value.
	Writers []string `json:"writers,omitempty"`
	// Patch names the patch that sets the field, if any.
	Patch string `json:"patch,omitempty"`
}

// Remedy says whether one way to end the conflict is open.
type Remedy struct {
	// Type is PullRequest or IgnoreRule.
	Type v1.RemedyType `json:"type"`
	// Possible is false if the owner rules it out.
	Possible bool `json:"possible"`
	// Message says where it would be made, or why not.
	Message string `json:"message"`
}

// Explain reports on an object's patched fields, and on a change to each of the given paths. It only reads.
func Explain(ctx context.Context, reader client.Reader, finder gitops.Finder, live *unstructured.Unstructured, paths []string) (*Report, error) {
	report := &Report{Target: gitops.RefOf(live)}
	if report.Target.APIVersion == "v1" && report.Target.Kind == "Secret" {
		return nil, fmt.Errorf("%s: Countersign never patches or shows a Secret", report.Target)
	}
	patches, err := patchesOf(ctx, reader, live)
	if apierrors.IsForbidden(err) || meta.IsNoMatchError(err) {
		report.Warnings = append(report.Warnings, "Patches are not shown: "+err.Error())
	} else if err != nil {
		return nil, fmt.Errorf("listing the patches of %s: %w", report.Target, err)
	}
	owners := target.OwnersOf(live)
	var changes []v1.FieldChange
	add := func(change v1.FieldChange, by string) {
		changes = append(changes, change)
		report.Fields = append(report.Fields, Field{
			FieldVerdict: gitops.Stays(change, "No GitOps tool manages this object."),
			Value:        fieldpath.Lookup(live.Object, change.Path), Writers: owners.Managers(change.Path), Patch: by,
		})
	}
	for _, p := range patches {
		report.Patches = append(report.Patches, describe(p))
		for _, change := range changesOf(p, live) {
			add(change, p.Ref().String())
		}
	}
	for _, path := range paths {
		if !strings.HasPrefix(path, "/") {
			return nil, fmt.Errorf("the field %q is not a JSON pointer such as /spec/replicas", path)
		}
		if !slices.ContainsFunc(changes, func(change v1.FieldChange) bool { return change.Path == path }) {
			add(v1.FieldChange{Path: path, Before: fieldpath.Lookup(live.Object, path), After: `"any other value"`, Managers: owners.Managers(path)}, "")
		}
	}
	return report, report.assess(ctx, finder, live, changes)
}

func (r *Report) assess(ctx context.Context, finder gitops.Finder, live *unstructured.Unstructured, changes []v1.FieldChange) error {
	ownership, found, err := finder.Examine(ctx, live, changes)
	if err != nil {
		return err
	}
	r.Owner, r.Chain, r.Windows, r.Conflict, r.Message = ownership.Owner, ownership.Chain, ownership.Windows, ownership.Conflict, ownership.Message
	for i, verdict := range ownership.Fields {
		r.Fields[i].FieldVerdict = verdict
	}
	switch {
	case found == nil:
	case len(changes) == 0:
		r.Message = gitops.Name(found.Owner) + " manages this object. No patch changes it."
	case r.Conflict != metav1.ConditionFalse:
		rule, err := ignoreRule(found, live, changes)
		r.Remedies = []Remedy{pullRequest(found), rule}
		return err
	}
	return nil
}

func patchesOf(ctx context.Context, reader client.Reader, live *unstructured.Unstructured) ([]v1.Patch, error) {
	var list client.ObjectList = &v1.ObjectPatchList{}
	if live.GetNamespace() == "" {
		list = &v1.ClusterObjectPatchList{}
	}
	if err := reader.List(ctx, list, client.InNamespace(live.GetNamespace())); err != nil {
		return nil, err
	}
	items, err := meta.ExtractList(list)
	var patches []v1.Patch
	for _, item := range items {
		p := item.(v1.Patch)
		if ref := p.Target(); !standing.Retired(p) && gitops.Key(ref.GroupVersionKind().Group, ref.Kind, ref.Namespace, ref.Name) == gitops.KeyOf(live) {
			patches = append(patches, p)
		}
	}
	return patches, err
}

func describe(p v1.Patch) Patch {
	shown := view.OfPatch(p)
	return Patch{PatchRef: shown.Ref, State: shown.State, Offers: shown.GitOps.Possible, Remedy: shown.GitOps.Remedy, Rules: shown.GitOps.Rules}
}

// changesOf returns what a patch changed, or else was approved to change, or else would change.
func changesOf(p v1.Patch, live *unstructured.Unstructured) []v1.FieldChange {
	changes := view.OfPatch(p).Fields
	if len(changes) == 0 {
		// A spec that does not fit the object changes nothing; the patch's own status says why.
		changes, _ = patch.Predict(p.GetSpec(), live.Object)
	}
	return slices.DeleteFunc(slices.Clone(changes), func(change v1.FieldChange) bool { return change.SideEffect })
}

func pullRequest(found *gitops.Found) Remedy {
	for _, source := range found.Sources {
		if source.Refusal == "" {
			return Remedy{v1.RemedyPullRequest, true, "To " + place(source) + ", if the edit can be proven."}
		}
	}
	return Remedy{v1.RemedyPullRequest, false, found.Sources[0].Refusal}
}

func place(source gitops.Source) string {
	if source.Branch == "" {
		return "the default branch of " + source.URL
	}
	return "branch " + source.Branch + " of " + source.URL
}

func ignoreRule(found *gitops.Found, live *unstructured.Unstructured, changes []v1.FieldChange) (Remedy, error) {
	plan, err := found.Ignore(live, changes, nil)
	if refusal, ok := errors.AsType[*gitops.Refusal](err); ok {
		return Remedy{v1.RemedyIgnoreRule, false, refusal.Message}, nil
	}
	if err != nil {
		return Remedy{}, err
	}
	message := "A live edit of " + gitops.RefOf(plan.Object).String() + "."
	if plan.Through != nil {
		through := pullRequest(plan.Through)
		if !through.Possible {
			return Remedy{v1.RemedyIgnoreRule, false, gitops.RefOf(plan.Object).String() + " cannot be edited. " + through.Message}, nil
		}
		message = "A pull request for " + gitops.RefOf(plan.Object).String() + ". " + through.Message
	}
	for _, change := range changes {
		if class := gitops.Sensitive(gitops.RefOf(live), change); class != "" && slices.Contains(plan.Rule.Paths, change.Path) {
			message += fmt.Sprintf(" %s is sensitive (%s): the policy must list it in ignorablePaths.", change.Path, class)
		}
	}
	if len(plan.Wakes) > 0 {
		message += " It would wake: " + strings.Join(plan.Wakes, "; ") + "."
	}
	return Remedy{v1.RemedyIgnoreRule, true, message}, nil
}
