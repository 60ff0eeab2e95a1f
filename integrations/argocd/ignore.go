package argocd

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	v1 "github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/fieldpath"
	"github.com/countersign/countersign/internal/gitops"
)

// ruleSet is an Application's rules and sync options, each item as canonical JSON.
type ruleSet struct {
	rules, options []string
}

var respectItem = gitops.Canonical(respectOption)

func ruleSetOf(app *unstructured.Unstructured) ruleSet {
	return ruleSet{rules: gitops.Items(app, rulesPath), options: gitops.Items(app, optionsPath)}
}

// changes returns the edit that gives an Application this set.
func (s ruleSet) changes(app *unstructured.Unstructured) []v1.FieldChange {
	var fields []v1.FieldChange
	current := ruleSetOf(app)
	if !slices.Equal(s.rules, current.rules) {
		fields = append(fields, gitops.SetItems(app, rulesPath, s.rules))
	}
	if !slices.Equal(s.options, current.options) {
		fields = append(fields, gitops.SetItems(app, optionsPath, s.options))
	}
	return fields
}

// with adds a rule and the sync option, and returns what undoing that will need.
func (s ruleSet) with(entry string, ours []gitops.Rule) (ruleSet, gitops.Rule) {
	added := gitops.Rule{Entry: entry, OwnsOption: !slices.Contains(s.options, respectItem)}
	for _, other := range s.rules {
		if !gitops.Holds(ours, other) {
			added.Predating = append(added.Predating, digest(other))
		}
	}
	if added.OwnsOption {
		s.options = append(slices.Clone(s.options), respectItem)
	} else if i := slices.IndexFunc(ours, func(r gitops.Rule) bool { return r.OwnsOption }); i >= 0 {
		// Whichever of our rules goes last takes the option with it.
		added.OwnsOption, added.Predating = true, ours[i].Predating
	}
	if !slices.Contains(s.rules, entry) || !gitops.Holds(ours, entry) {
		s.rules = append(slices.Clone(s.rules), entry)
	}
	return s, added
}

// without removes a rule, and the sync option if we added it and no rule has come to rely on it.
func (s ruleSet) without(removed gitops.Rule, ours []gitops.Rule, along ...gitops.Rule) ruleSet {
	for _, other := range along {
		s = s.without(other, ours)
	}
	if gitops.Holds(ours, removed.Entry) {
		return s
	}
	// Someone may have had the same entry before us, and ours may be gone already.
	copies := len(slices.DeleteFunc(slices.Clone(s.rules), func(entry string) bool { return entry != removed.Entry }))
	if copies > 1 || !slices.Contains(removed.Predating, digest(removed.Entry)) {
		s.rules, _ = gitops.WithoutLast(s.rules, removed.Entry)
	}
	if removed.OwnsOption && s.predates(removed, ours) {
		s.options, _ = gitops.WithoutLast(s.options, respectItem)
	}
	return s
}

// predates reports whether every rule in the set is someone else's and was there before the removed one.
func (s ruleSet) predates(removed gitops.Rule, ours []gitops.Rule) bool {
	return !slices.ContainsFunc(s.rules, func(entry string) bool {
		return gitops.Holds(ours, entry) || !slices.Contains(removed.Predating, digest(entry))
	})
}

// digest identifies an entry however its empty members are spelled.
func digest(entry string) string {
	var r rule
	_ = json.Unmarshal([]byte(entry), &r) // What is no rule reads as the empty one.
	sum := sha256.Sum256([]byte(gitops.Canonical(r)))
	return fmt.Sprintf("%x", sum[:8])
}

// Ignore implements gitops.Behaviour.
func (a *application) Ignore(live *unstructured.Unstructured, fields []v1.FieldChange, ours []gitops.Rule) (*gitops.Ignore, error) {
	narrow, err := narrowRule(live, fields)
	if err != nil {
		return nil, err
	}
	current, err := a.ruleSet()
	if err != nil {
		return nil, err
	}
	wanted, added := current.with(gitops.Canonical(narrow), ours)
	plan := &gitops.Ignore{Rule: added, Edit: gitops.Edit{Object: a.obj, Fields: wanted.changes(a.obj)}}
	if lists := listsOf(live, fields); len(lists) > 0 {
		plan.Notes = append(plan.Notes, "Until the rule is removed, syncs keep the live order of "+strings.Join(lists, ", ")+", whatever Git says.")
	}
	if a.set != nil {
		if plan.Edit, err = a.editSet(wanted); err != nil {
			return nil, err
		}
		plan.Rule.Generator = a.set.GetName()
		plan.Notes = append(plan.Notes, fmt.Sprintf("Only Application %s changes. Until the rule is removed, it no longer follows the template's ignoreDifferences and syncOptions.", a.obj.GetName()))
	}
	if !slices.Contains(current.options, respectItem) {
		plan.Wakes = a.dormant(ours)
		plan.Notes = append(plan.Notes, respectOption+" is turned on for the whole Application. A manual sync with options of its own goes without it.")
		if a.settings.unreadable {
			plan.Notes = append(plan.Notes, "argocd-cm cannot be read, so any global rules in it, which that option wakes too, are not listed.")
		}
	}
	return plan, nil
}

// listsOf returns the lists that hold the fields.
func listsOf(live *unstructured.Unstructured, fields []v1.FieldChange) []string {
	var lists []string
	for _, field := range fields {
		steps := gitops.Steps(live, field.Path)
		for i, step := range steps {
			if list := gitops.Prefix(steps[:i]); step.Item && !slices.Contains(lists, list) {
				lists = append(lists, list)
			}
		}
	}
	return lists
}

// dormant describes the rules that so far only hide differences, and with the sync option would also keep Git's values out.
func (a *application) dormant(ours []gitops.Rule) []string {
	var rules []string
	for _, r := range gitops.Read[[]rule](a.obj, rulesPath) {
		if !gitops.Holds(ours, gitops.Canonical(r)) {
			rules = append(rules, r.String())
		}
	}
	resources := resourcesOf(a.obj)
	for _, r := range a.settings.globalRules() {
		if len(resources) == 0 || slices.ContainsFunc(resources, r.matches) {
			rules = append(rules, r.String()+" (in argocd-cm)")
		}
	}
	return rules
}

// Unignore implements gitops.Behaviour.
func (a *application) Unignore(removed gitops.Rule, ours []gitops.Rule, along ...gitops.Rule) (*gitops.Edit, error) {
	if a.set == nil {
		return &gitops.Edit{Object: a.obj, Fields: ruleSetOf(a.obj).without(removed, ours, along...).changes(a.obj)}, nil
	}
	return a.unignoreInSet(removed, ours, along)
}

// RulePaths implements gitops.Behaviour.
func (a *application) RulePaths(ours gitops.Rule) []string {
	switch {
	case a.set != nil:
		return []string{templatePatchPath}
	case ours.OwnsOption:
		return []string{rulesPath, optionsPath}
	}
	return []string{rulesPath}
}

// Lists implements gitops.Behaviour.
func (a *application) Lists(key string) (listed, known bool) {
	compared := fieldpath.Lookup(a.obj.Object, "/status/sync") != ""
	return !compared || slices.Contains(inventory(a.obj), key), true
}

// Lacks implements gitops.Behaviour.
func (a *application) Lacks() string {
	if current, err := a.ruleSet(); err == nil && !slices.Contains(current.options, respectItem) {
		return respectOption
	}
	return ""
}

// PickedUp implements gitops.Behaviour.
func (a *application) PickedUp(ours gitops.Rule) bool {
	holds := func(path string) bool {
		return slices.ContainsFunc(gitops.Items(a.obj, path), func(entry string) bool { return digest(entry) == digest(ours.Entry) })
	}
	// A sync under way applies Git's value, or the live one that it read when it began. The rule would hide that it undid our write.
	if fieldpath.Lookup(a.obj.Object, runningSyncPath) != "" {
		return false
	}
	return a.hasOption(respectOption) && holds(rulesPath) && holds("/status/sync/comparedTo/ignoreDifferences")
}
