package remedy

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	v1 "github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/approvals"
	"github.com/countersign/countersign/internal/gitops"
)

// situation is one reading of a granted patch's policies, target and owner. What is offered and what
// is carried out are both judged on one, by the same functions.
type situation struct {
	patch v1.Patch
	// target is the patch's, or the successor that a merge has given it.
	target    v1.ObjectRef
	fields    []v1.FieldChange
	coverage  *approvals.Coverage
	live      *unstructured.Unstructured
	ownership v1.Ownership
	// found is nil unless exactly one owner is confirmed.
	found *gitops.Found
}

// observe needs a verified grant. It reads the target only if the policies still cover the change.
func (r *Reconciler) observe(ctx context.Context, patch v1.Patch, policies approvals.Policies) (s *situation, err error) {
	s = &situation{patch: patch, target: patch.Target(), fields: changeOf(patch)}
	if s.coverage, err = policies.ForGrant(ctx, patch.GetStatus().Grant, patch.Target(), approvals.FieldPaths(s.fields)); err != nil {
		return nil, err
	}
	if s.live, err = r.targets().Read(ctx, patch.Target()); err != nil {
		return nil, err
	}
	s.ownership, s.found, err = r.Finder.Examine(ctx, s.live, s.fields)
	return s, err
}

func (s *situation) allow(remedy v1.RemedyType) error {
	if err := s.coverage.Broken(); err != nil {
		return obstacle("%v", err)
	}
	if !slices.Contains(s.coverage.Remedies(), remedy) {
		return refuse("The policies do not list %s among their remedies.", remedy)
	}
	return nil
}

// allowPullRequest returns why the change may not go to Git, or nil.
func (r *Reconciler) allowPullRequest(s *situation) error {
	if err := s.allow(v1.RemedyPullRequest); err != nil {
		return err
	}
	// One approver's click must not make lasting what was approved only for a while.
	if s.patch.GetStatus().Grant.RevertAfter != "" || s.patch.GetSpec().RevertAfter != "" {
		return refuse("The change was approved for a limited time, and Git would keep it for good.")
	}
	_, err := r.places(s.found)
	return err
}

// planRule returns the rule for the contested fields, or why there may be none.
func (r *Reconciler) planRule(s *situation, ours []gitops.Rule) (*gitops.Ignore, error) {
	if gitOnly(s.patch.GetStatus().Grant) {
		return nil, refuse("The change was approved for Git alone.")
	}
	if err := s.allow(v1.RemedyIgnoreRule); err != nil {
		return nil, err
	}
	plan, err := s.found.Ignore(s.live, s.fields, ours)
	if err != nil {
		return nil, err
	}
	if err := s.allowIgnoring(plan.Rule.Paths); err != nil {
		return nil, err
	}
	if plan.Through != nil {
		if _, err := r.places(plan.Through); err != nil {
			return nil, refuse("%s is itself managed by %s, so the rule needs a pull request. %v", gitops.RefOf(plan.Object), gitops.Name(plan.Through.Owner), err)
		}
	}
	return plan, nil
}

func (s *situation) allowIgnoring(paths []string) error {
	target := s.patch.Target()
	for _, field := range s.fields {
		class := gitops.Sensitive(target, field)
		if class != "" && slices.Contains(paths, field.Path) && !s.coverage.Ignorable(target, field.Path) {
			return refuse("A rule over %s would hide drift that matters (%s), and the policies do not list that path in ignorablePaths.", field.Path, class)
		}
	}
	return nil
}

// ruleConsequences are what approvers must have seen before a rule is written.
func ruleConsequences(plan *gitops.Ignore) []string {
	var all []string
	for _, rule := range plan.Wakes {
		all = append(all, "Syncs stop applying Git's values to "+rule)
	}
	return all
}

// place is a source that a pull request can change.
type place struct {
	gitops.Source
	repository string
}

// holds reports whether a pull request goes to this place.
func (p place) holds(pull *v1.PullRequest) bool {
	return p.repository == pull.Repository && (p.Branch == "" || p.Branch == pull.Base)
}

// places returns an owner's branches on the configured host, the likeliest first, or why there is none.
// Only owner/name is taken from a source's URL, so no owner can send a clone or a token elsewhere.
func (r *Reconciler) places(owner *gitops.Found) ([]place, error) {
	if r.Forge == nil {
		return nil, errNoForge
	}
	sources, err := owner.Editable(r.Forge)
	var places []place
	for _, source := range sources {
		repository, _ := r.Forge.Repository(source.URL)
		if !slices.ContainsFunc(places, func(p place) bool { return p.repository == repository && p.Branch == source.Branch }) {
			places = append(places, place{source, repository})
		}
	}
	return places, err
}
