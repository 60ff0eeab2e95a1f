package remedy

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	v1 "github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/approvals"
	"github.com/countersign/countersign/internal/fault"
	"github.com/countersign/countersign/internal/fieldpath"
	"github.com/countersign/countersign/internal/gitops"
	"github.com/countersign/countersign/internal/patch"
	"github.com/countersign/countersign/internal/pullrequest"
	"github.com/countersign/countersign/internal/standing"
	"github.com/countersign/countersign/internal/writeback"
)

// situation is one reading of a granted patch's policies, target and owner. What is offered and what
// is carried out are both judged on one, by the same pure functions.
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
	// previewed is the ownership that the approvers were shown. It is read only until the status has a basis.
	previewed *v1.Ownership
}

func (s *situation) change() writeback.Change {
	return writeback.Change{Target: s.target, Fields: s.fields, Spec: s.patch.GetSpec()}
}

// checkUnchanged refuses a pull request over values that Git has changed, even where an ignore rule lets the patch go on.
func checkUnchanged(source standing.Source) error {
	switch change := source.Record.Change; {
	case change == nil:
		return nil
	case change.Stopped:
		return errSourceChanged
	default:
		return fault.Refuse("Git has changed %s since the approval, and a pull request would overwrite that.", change.Values[0].Path)
	}
}

func allow(coverage *approvals.Coverage, remedy v1.RemedyType) error {
	if err := coverage.Broken(); err != nil {
		return fault.Obstacle("%v", err)
	}
	if !slices.Contains(coverage.Remedies(), remedy) {
		return fault.Refuse("The policies do not list %s among their remedies.", remedy)
	}
	return nil
}

// checkCoverage refuses consequences that the policies do not let into a pull request, or whose confirmation they no longer honour.
func checkCoverage(coverage *approvals.Coverage, order *v1.Order, consequences []v1.Consequence) error {
	if err := allow(coverage, v1.RemedyPullRequest); err != nil || !pullrequest.Confirms(order, consequences) {
		return err
	}
	return coverage.Honours(&v1.Grant{Approvers: order.Approvers})
}

// honours returns why an order's approvers are no quorum any more, or nil.
func (s *situation) honours(order *v1.Order) error {
	return s.coverage.Honours(&v1.Grant{Approvers: order.Approvers})
}

// checkOwner returns why a remedy that was chosen for an owner, which may be nil, cannot go on with the one that was found.
// gone tells an owner that was deleted, whose marks stay on the target, from one that cannot be confirmed for now.
func (s *situation) checkOwner(chosen *v1.GitOpsOwner, gone bool) error {
	switch {
	case s.inDoubt() && gone:
		return fault.Refuse("%s is gone.", gitops.Name(*chosen))
	case s.inDoubt():
		return fault.Obstacle("%s", s.ownership.Message)
	case s.found == nil:
		return fault.Refuse("%s", s.ownership.Message)
	case chosen != nil && !sameOwner(*chosen, s.found.Owner):
		owner := s.found.Owner
		return fault.Refuse("The owner has changed since this was chosen. It is now %s, which reads %s of %s.", gitops.Name(owner), owner.Path, owner.RepoURL)
	}
	return nil
}

func (s *situation) inDoubt() bool {
	return s.found == nil && s.ownership.Conflict == metav1.ConditionUnknown
}

// sameOwner ignores the revision, which moves with each commit.
func sameOwner(a, b v1.GitOpsOwner) bool {
	a.Revision = b.Revision
	return a == b
}

// allowPullRequest returns why the change may not go to Git, or nil.
func (s *situation) allowPullRequest(host gitops.Host) error {
	if err := allow(s.coverage, v1.RemedyPullRequest); err != nil {
		return err
	}
	// One approver's click must not make lasting what was approved only for a while.
	if s.patch.GetStatus().Grant.RevertAfter != "" || s.patch.GetSpec().RevertAfter != "" {
		return fault.Refuse("The change was approved for a limited time, and Git would keep it for good.")
	}
	_, err := pullrequest.Places(host, s.found)
	return cmp.Or(err, s.checkWhole(approvals.FieldPaths(s.fields)))
}

// planRule returns the rule for the contested fields, or why there may be none.
func (s *situation) planRule(ours []gitops.Rule, host gitops.Host) (*gitops.Ignore, error) {
	if standing.GitOnly(s.patch.GetStatus().Grant) {
		return nil, fault.Refuse("The change was approved for Git alone.")
	}
	if err := allow(s.coverage, v1.RemedyIgnoreRule); err != nil {
		return nil, err
	}
	ignore, err := s.found.Ignore(s.live, s.fields, ours)
	if err != nil {
		return nil, err
	}
	if err := cmp.Or(s.allowIgnoring(ignore.Rule.Paths), s.checkWhole(ignore.Rule.Paths)); err != nil {
		return nil, err
	}
	if ignore.Through != nil {
		if _, err := pullrequest.Places(host, ignore.Through); err != nil {
			return nil, fault.Refuse("%s is itself managed by %s, so the rule needs a pull request. %v", gitops.RefOf(ignore.Object), gitops.Name(ignore.Through.Owner), err)
		}
	}
	return ignore, nil
}

func (s *situation) allowIgnoring(paths []string) error {
	target := s.patch.Target()
	for _, field := range s.fields {
		class := gitops.Sensitive(target, field)
		if class != "" && slices.Contains(paths, field.Path) && !s.coverage.Ignorable(target, field.Path) {
			return fault.Refuse("A rule over %s would hide drift that matters (%s), and the policies do not list that path in ignorablePaths.", field.Path, class)
		}
	}
	return nil
}

// ruleConsequences are what approvers must have seen before a rule is written.
func ruleConsequences(ignore *gitops.Ignore) []string {
	var all []string
	for _, rule := range ignore.Wakes {
		all = append(all, "Syncs stop applying Git's values to "+rule)
	}
	return all
}

// ignores reports whether the owner holds a rule, which may be nil, and leaves all of its fields alone.
func (s *situation) ignores(rule *v1.IgnoreRule) bool {
	return rule != nil && sight(s.found, *rule).holds && !slices.ContainsFunc(s.ownership.Fields, func(verdict v1.FieldVerdict) bool {
		return verdict.Reverts != metav1.ConditionFalse && slices.Contains(rule.Paths, verdict.Path)
	})
}

// closed says why the target may not be written now, or nothing, and when that may first have changed.
func (s *situation) closed(now time.Time) (until time.Time, why string) {
	if pause := patch.PauseOf(s.patch, s.live.Object, now); pause.Why != "" {
		return pause.Until, pause.Why
	}
	closed, until, why := s.coverage.Closed(now)
	if !closed {
		until, why = s.found.Behaviour.Hold(now)
	}
	if why != "" {
		why = fmt.Sprintf("It waits until %s: %s", until.UTC().Format(time.RFC3339), why)
	}
	return until, why
}

// adopted reports whether the owner has left its trace on each value that the patch sets. A deletion leaves none.
func (s *situation) adopted() bool {
	var set, traced int
	for _, field := range s.fields {
		if !field.SideEffect && field.After != "" {
			set++
		}
	}
	for _, verdict := range s.ownership.Fields {
		if verdict.Adopted {
			traced++
		}
	}
	return set > 0 && traced >= set
}

// predicted reports whether the fields have never been through the API server, and so lack what its defaults and webhooks do.
func (s *situation) predicted() bool {
	grant := s.patch.GetStatus().Grant
	return standing.GitOnly(grant) && grant.Predicted
}

func (s *situation) liveMatches() bool {
	if !s.predicted() {
		ceded := cededBy(s.patch)
		return !slices.ContainsFunc(s.fields, func(field v1.FieldChange) bool {
			return !field.SideEffect && s.without(ceded, field, fieldpath.Lookup(s.live.Object, field.Exact())) != s.without(ceded, field, field.After)
		})
	}
	return !slices.ContainsFunc(s.fields, func(field v1.FieldChange) bool {
		value := fieldpath.Lookup(s.live.Object, field.Path)
		return value != field.After && (field.After == "" || !patch.Expresses(value, field.After))
	})
}
