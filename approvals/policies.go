package approvals

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/beside"
)

// Policies reads the ApprovalPolicies, anew for each question.
type Policies struct {
	Reader    client.Reader
	Protected Protected

	// ahead is nil unless ReadAhead made these.
	ahead *reading
}

// reading is one list of the policies, which may still be on its way.
type reading struct {
	await func() ([]v1alpha1.ApprovalPolicy, error)
}

// ReadAhead starts to read the policies beside the caller's other reads. What it returns answers every question
// from that one reading, so it is for one decision or one pass, and is not kept.
func (p Policies) ReadAhead(ctx context.Context) Policies {
	ahead := p
	ahead.ahead = &reading{await: beside.Start(func() ([]v1alpha1.ApprovalPolicy, error) { return p.list(ctx) })}
	return ahead
}

// Cover returns the policies that govern the changes, or a Refusal if a field has none.
func (p Policies) Cover(ctx context.Context, proposer v1alpha1.Proposer, changes ...Change) (*Coverage, error) {
	for _, change := range changes {
		if err := p.Protected.Check(change.Target); err != nil {
			return nil, err
		}
	}
	policies, err := p.list(ctx)
	if err != nil {
		return nil, err
	}
	return cover(policies, proposer, changes)
}

func (p Policies) list(ctx context.Context) ([]v1alpha1.ApprovalPolicy, error) {
	if p.ahead != nil {
		policies, err := p.ahead.await()
		return slices.Clone(policies), err
	}
	var list v1alpha1.ApprovalPolicyList
	if err := p.Reader.List(ctx, &list); err != nil {
		return nil, fmt.Errorf("reading the ApprovalPolicies: %w", err)
	}
	return list.Items, nil
}

// ForGrant checks that today's policies still allow a granted write to these paths.
func (p Policies) ForGrant(ctx context.Context, grant *v1alpha1.Grant, target v1alpha1.ObjectRef, paths []string) (*Coverage, error) {
	coverage, err := p.Cover(ctx, grant.Proposer, Change{Verb: v1alpha1.VerbPatch, Target: target, Paths: paths})
	if err != nil {
		return nil, err
	}
	if err := coverage.Honours(grant); err != nil {
		return nil, err
	}
	return coverage, nil
}

func cover(policies []v1alpha1.ApprovalPolicy, proposer v1alpha1.Proposer, changes []Change) (*Coverage, error) {
	return coverBy(slices.DeleteFunc(policies, func(policy v1alpha1.ApprovalPolicy) bool {
		return !among(policy.Spec.Proposers, proposer.Username, proposer.Groups)
	}), proposer, changes)
}

// coverBy takes all the policies to apply to the proposer.
func coverBy(policies []v1alpha1.ApprovalPolicy, proposer v1alpha1.Proposer, changes []Change) (*Coverage, error) {
	if len(changes) == 0 {
		return nil, Refuse(ReasonBadRequest, "There is no change to judge.")
	}
	for _, change := range changes {
		if err := checkCovered(policies, proposer, change); err != nil {
			return nil, err
		}
	}
	policies = slices.DeleteFunc(policies, func(policy v1alpha1.ApprovalPolicy) bool {
		return !slices.ContainsFunc(changes, func(change Change) bool { return governs(&policy, change) })
	})
	slices.SortFunc(policies, func(a, b v1alpha1.ApprovalPolicy) int { return strings.Compare(a.Name, b.Name) })
	return &Coverage{policies: policies}, nil
}

// patterns returns the policy's paths for the change's object, and nothing if it does not name that object.
func patterns(policy *v1alpha1.ApprovalPolicy, change Change) []string {
	var all []string
	for i := range policy.Spec.Targets {
		target := &policy.Spec.Targets[i]
		if !matchesObject(target, change) {
			continue
		}
		if len(target.Paths) == 0 {
			return []string{"/"}
		}
		all = append(all, target.Paths...)
	}
	return all
}

func checkCovered(policies []v1alpha1.ApprovalPolicy, proposer v1alpha1.Proposer, change Change) error {
	var allowed []string
	for i := range policies {
		allowed = append(allowed, patterns(&policies[i], change)...)
	}
	if len(allowed) == 0 {
		return Refuse(ReasonNotCovered, "No ApprovalPolicy lets %s %s %s.", proposer.Username, change.Verb, change.Target)
	}
	if slices.ContainsFunc(allowed, malformed) {
		return nil // Its policy blocks the change until it is mended, whereas this refusal would be final.
	}
	for _, path := range change.Paths {
		if !slices.ContainsFunc(allowed, func(pattern string) bool { return contains(pattern, path, change.Tentative) }) {
			slices.Sort(allowed)
			return Refuse(ReasonNotCovered, "No ApprovalPolicy lets %s change %s of %s. The paths allowed are %s.",
				proposer.Username, path, change.Target, strings.Join(slices.Compact(allowed), ", "))
		}
	}
	return nil
}

func governs(policy *v1alpha1.ApprovalPolicy, change Change) bool {
	return slices.ContainsFunc(patterns(policy, change), func(pattern string) bool {
		return len(change.Paths) == 0 || slices.ContainsFunc(change.Paths, func(path string) bool { return touches(pattern, path) })
	})
}
