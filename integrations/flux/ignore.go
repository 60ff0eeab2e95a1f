package flux

import (
	"cmp"
	"context"
	"regexp"
	"slices"
	"strconv"

	"github.com/fluxcd/pkg/ssa/jsondiff"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	v1 "github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/fieldpath"
	"github.com/countersign/countersign/internal/gitops"
)

// support says whether the installed Kustomization CRD has spec.ignore.
type support int

const (
	// unchecked means that there is no CRD to look at, as without a cluster.
	unchecked support = iota
	supported
	unsupported
	unreadable
)

func (r *resolver) ignoreSupport(ctx context.Context) support {
	crd, err := r.cluster.Get(ctx, gitops.Definitions, "", kustomizations.Resource.GroupResource().String())
	r.note(err)
	if err != nil {
		return unreadable
	}
	if crd == nil {
		return unchecked
	}
	if fieldpath.Lookup(crd.Object, "/spec/versions/[name=v1]/schema/openAPIV3Schema/properties/spec/properties/ignore") == "" {
		return unsupported
	}
	return supported
}

func (o *owner) rulesPath() string {
	if o.helm {
		return "/spec/driftDetection/ignore"
	}
	return "/spec/ignore"
}

// ignores reports whether one of the owner's rules covers a field.
func (o *owner) ignores(live *unstructured.Unstructured, field v1.FieldChange) bool {
	var segments []string
	for _, step := range gitops.Steps(live, field.Path) {
		if step.Item {
			step.Segment = strconv.Itoa(step.Index)
		}
		segments = append(segments, step.Segment)
	}
	pointer := fieldpath.Join(segments...)
	var rules []jsondiff.IgnoreRule
	for _, rule := range gitops.Read[[]struct {
		Paths  []string
		Target *jsondiff.Selector
	}](o.obj, o.rulesPath()) {
		rules = append(rules, jsondiff.IgnoreRule{Paths: rule.Paths, Selector: rule.Target})
	}
	// As in Flux, only the last rule without a target counts. A target that does not compile leaves none.
	compiled, _ := jsondiff.CompileIgnoreRules(rules)
	for selector, paths := range compiled {
		if selector.MatchUnstructured(live) && slices.ContainsFunc(paths, func(path string) bool { return fieldpath.Within(pointer, path) }) {
			return true
		}
	}
	return false
}

// Ignore implements gitops.Behaviour.
func (o *owner) Ignore(live *unstructured.Unstructured, fields []v1.FieldChange, _ []gitops.Rule) (*gitops.Ignore, error) {
	if err := o.takesRules(live); err != nil {
		return nil, err
	}
	applier := kustomizeApplier
	if o.helm {
		applier = helmApplier
	}
	var paths []string
	for _, field := range fields {
		switch {
		case gitops.InList(gitops.Steps(live, field.Path)):
			return nil, gitops.Unsafe("%s is inside a list. Flux's rules go by index, so the value would move to another item when Git reorders the list.", field.Path)
		case field.After == "":
			return nil, gitops.Unsafe("The patch deletes %s. Under a rule, Flux brings a deleted field back with an empty value.", field.Path)
		case field.Before == "" && !applier.Declares(live, field):
			return nil, gitops.Unsafe("The patch adds %s, and Flux's rules keep only the values of fields that its manifest has.", field.Path)
		}
		paths = append(paths, field.Path)
	}
	entry := gitops.Canonical(map[string]any{"paths": paths, "target": exactTarget(live)})
	rules := append(gitops.Items(o.obj, o.rulesPath()), entry)
	plan := &gitops.Ignore{
		Rule: gitops.Rule{Entry: entry},
		Edit: gitops.Edit{Object: o.obj, Fields: []v1.FieldChange{gitops.SetItems(o.obj, o.rulesPath(), rules)}},
	}
	if o.helm {
		plan.Notes = []string{"The rule stops only drift correction. " + upgradeResets}
	} else if o.support == unchecked {
		plan.Notes = []string{"spec.ignore needs kustomize-controller 1.9 or later, which was not checked."}
	}
	return plan, nil
}

func (o *owner) takesRules(live *unstructured.Unstructured) error {
	var why string
	switch {
	case o.helm && !o.correctsDrift(live):
		why = "Drift is not corrected for this object, so a rule would change nothing: only a Helm upgrade resets the value, and upgrades read no rules."
	case o.support == unsupported:
		why = "The installed Kustomization CRD has no spec.ignore, which came with kustomize-controller 1.9 (Flux 2.9)."
	case o.support == unreadable:
		why = "It cannot be told whether this Flux has spec.ignore. Allow get on the CRD kustomizations.kustomize.toolkit.fluxcd.io."
	default:
		return nil
	}
	return &gitops.Refusal{Reason: gitops.ReasonUnsupported, Message: why}
}

// exactTarget selects one object. Each member is a regular expression, and an empty one matches
// anything, so the core group is spelled as the expression for the empty string.
func exactTarget(live *unstructured.Unstructured) map[string]string {
	target := map[string]string{
		"group": cmp.Or(regexp.QuoteMeta(live.GroupVersionKind().Group), "^$"),
		"kind":  regexp.QuoteMeta(live.GetKind()),
		"name":  regexp.QuoteMeta(live.GetName()),
	}
	if live.GetNamespace() != "" {
		target["namespace"] = regexp.QuoteMeta(live.GetNamespace())
	}
	return target
}

// Unignore implements gitops.Behaviour.
func (o *owner) Unignore(rule gitops.Rule, ours []gitops.Rule, along ...gitops.Rule) (*gitops.Edit, error) {
	edit, rules := &gitops.Edit{Object: o.obj}, gitops.Items(o.obj, o.rulesPath())
	for _, removed := range append(slices.Clone(along), rule) {
		if rest, found := gitops.WithoutLast(rules, removed.Entry); found && !gitops.Holds(ours, removed.Entry) {
			rules, edit.Fields = rest, []v1.FieldChange{gitops.SetItems(o.obj, o.rulesPath(), rest)}
		}
	}
	return edit, nil
}

// RulePaths implements gitops.Behaviour.
func (o *owner) RulePaths(gitops.Rule) []string { return []string{o.rulesPath()} }

// Lists implements gitops.Behaviour.
func (o *owner) Lists(key string) (listed, known bool) {
	return slices.Contains(inventory(o.obj), key), fieldpath.Lookup(o.obj.Object, "/status/inventory") != ""
}

// Lacks implements gitops.Behaviour.
func (*owner) Lacks() string { return "" }

// PickedUp implements gitops.Behaviour.
func (o *owner) PickedUp(rule gitops.Rule) bool {
	// The status's own generation moves only once all is healthy. A condition's moves as soon as a run with that spec begins.
	seen := observed(o.obj) || gitops.Read[int64](o.obj, readyGenerationPath) == o.obj.GetGeneration()
	return seen && slices.Contains(gitops.Items(o.obj, o.rulesPath()), rule.Entry)
}
