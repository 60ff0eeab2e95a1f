package gitops

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	v1 "github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/fieldpath"
)

// RuleVersion is the version of Rule that this release writes.
const RuleVersion = 1

// Rule is what must be kept of an ignore rule in order to recognise it and remove it later.
type Rule struct {
	// Version is the format's version.
	Version int `json:"version"`
	// Entry is the item in the owner's list of rules, as compact JSON with sorted keys.
	Entry string `json:"entry"`
	// Paths are the fields of the target that the rule gives away.
	Paths []string `json:"paths"`
	// OwnsOption is set if Countersign turned RespectIgnoreDifferences on, for this rule or an earlier one.
	OwnsOption bool `json:"ownsOption,omitempty"`
	// Predating holds digests of the entries that did without that option, and so do not need it.
	Predating []string `json:"predating,omitempty"`
	// Generator names the ApplicationSet that holds the entry, and keeps it when the owner is gone.
	Generator string `json:"generator,omitempty"`
	// Parent applied the owner or its generator when the rule was written, so the rule went into its repository.
	Parent *v1.GitOpsOwner `json:"parent,omitempty"`
	// ParentOnHub is true if Parent is on the hub, and deploys there.
	ParentOnHub bool `json:"parentOnHub,omitempty"`
	// Sibling is set for a rule that is removed along with one of another child of its Generator.
	Sibling *Sibling `json:"-"`
}

// Sibling is a generated owner, and the rules of ours that stay on it.
type Sibling struct {
	Name    string
	Staying []Rule
}

// Edit is a change to the object that holds an owner's rules.
type Edit struct {
	// Object is the owner, or the ApplicationSet that generates it.
	Object *unstructured.Unstructured
	// Fields are the changes to Object; a list is given whole. None means that nothing is left to do.
	Fields []v1.FieldChange
	// Through manages Object, so the edit belongs in its source. If it is nil, Object is edited live.
	Through *Found
}

// Ignore is a planned ignore rule.
type Ignore struct {
	Edit
	// Rule is for Unignore and PickedUp.
	Rule Rule
	// Wakes describes other people's rules that begin to act on syncs with this edit. Approvers must confirm them.
	Wakes []string
	// Notes are the consequences, in sentences, for the card and the pull request.
	Notes []string
}

// Ignore plans a rule over those fields that the owner would put back, or returns a *Refusal.
// Without a cluster, live is the rendered object. Ours are Countersign's other rules on this owner.
// It does not consider Sensitive.
func (f *Found) Ignore(live *unstructured.Unstructured, fields []v1.FieldChange, ours []Rule) (*Ignore, error) {
	var contested []v1.FieldChange
	var paths []string
	for _, field := range fields {
		if !field.SideEffect && f.judge(live, field).Reverts != metav1.ConditionFalse {
			contested = append(contested, field)
			paths = append(paths, field.Path)
		}
	}
	if len(contested) == 0 {
		return nil, &Refusal{ReasonNoConflict, Name(f.Owner) + " puts none of these fields back, so there is nothing to ignore."}
	}
	if i := slices.IndexFunc(contested, func(field v1.FieldChange) bool { return tooWide(live, field) }); i >= 0 {
		return nil, &Refusal{ReasonUnsafeRule, fmt.Sprintf("A rule over %q would give away more than the patched fields: all that Git later puts there. Patch single fields instead.", paths[i])}
	}
	plan, err := f.Behaviour.Ignore(live, contested, ours)
	if err != nil {
		return nil, err
	}
	plan.Rule.Version, plan.Rule.Paths = RuleVersion, paths
	plan.Notes = slices.Insert(plan.Notes, 0, fmt.Sprintf(
		"Git no longer controls %s of %s: later commits will not change it, and a re-created object starts from Git's value.",
		strings.Join(paths, ", "), RefOf(live)))
	if err := f.route(&plan.Edit); err != nil {
		return nil, err
	}
	if parent := plan.Through; parent != nil {
		plan.Rule.Parent = &v1.GitOpsOwner{Tool: parent.Owner.Tool, Kind: parent.Owner.Kind, Namespace: parent.Owner.Namespace, Name: parent.Owner.Name}
		plan.Rule.ParentOnHub = parent.Remote
	}
	return plan, nil
}

// tooWide reports whether a field is no leaf: it is an object, a list that is merged item by item, a whole item,
// or in an item that is not known yet. A field with no value before or after could be any of these.
func tooWide(live *unstructured.Unstructured, field v1.FieldChange) bool {
	opens := func(bracket string) bool {
		return strings.HasPrefix(field.Before, bracket) || strings.HasPrefix(field.After, bracket)
	}
	steps := Steps(live, field.Path+"/[name=any]")
	return len(steps) < 2 || field.Before+field.After == "" || opens("{") || opens("[") && steps[len(steps)-1].Merged || steps[len(steps)-2].Item || strings.Contains(field.Path+"/", "/@/")
}

// Unignore plans the removal of a rule, of those that go along with it and of nothing else, or returns a *Refusal.
// Ours are Countersign's rules that stay on this owner.
func (f *Found) Unignore(rule Rule, ours []Rule, along ...Rule) (*Edit, error) {
	for _, rule := range append([]Rule{rule}, along...) {
		if rule.Version != RuleVersion {
			return nil, &Refusal{ReasonUnsupported, fmt.Sprintf("The rule has format %d, which this release cannot read. Remove it from %s by hand.", rule.Version, Name(f.Owner))}
		}
	}
	edit, err := f.Behaviour.Unignore(rule, ours, along...)
	if err != nil {
		return nil, err
	}
	if len(edit.Fields) > 0 {
		if err := f.route(edit); err != nil {
			return nil, err
		}
	}
	return edit, nil
}

// Unchanged returns an edit that leaves the fields which hold a rule as the cluster has them, for comparing with Git.
func (f *Found) Unchanged(rule Rule) *Edit {
	edit := &Edit{Object: cmp.Or(f.Generator, f.Object), Through: f.Parent}
	for _, path := range f.Behaviour.RulePaths(rule) {
		value := fieldpath.Lookup(edit.Object.Object, path)
		edit.Fields = append(edit.Fields, v1.FieldChange{Path: path, Before: value, After: value})
	}
	return edit
}

// Applies reports whether this owner's inventory may hold the object on which another owner's rule was written.
func (f *Found) Applies(owner v1.GitOpsOwner, rule Rule) (listed, known bool) {
	kind, name := owner.Kind, owner.Name
	if rule.Generator != "" {
		kind, name = "ApplicationSet", rule.Generator
	}
	return f.Behaviour.Lists(Key(ownerGroups[owner.Kind], kind, owner.Namespace, name))
}

// PickedUp reports whether the owner holds the rule and its controller has seen it.
func (f *Found) PickedUp(rule Rule) bool { return f.Behaviour.PickedUp(rule) }

// route decides where an edit will last.
func (f *Found) route(edit *Edit) error {
	switch {
	case f.Parent != nil:
		edit.Through = f.Parent
	case f.ParentDoubt != "":
		return &Refusal{ReasonOwnerUnreadable, fmt.Sprintf("An edit of %s might not last. %s", RefOf(edit.Object), f.ParentDoubt)}
	case f.Remote:
		return &Refusal{ReasonUnsupported, fmt.Sprintf("%s is on the hub cluster, which Countersign only reads, and no repository declares it. Edit it there.", RefOf(edit.Object))}
	}
	return nil
}
