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
	// Objects reads the targets and namespaces that policies select or route by. If it is nil, Reader does.
	Objects ObjectReader
	// AsRecorded reads none of those, and goes by the routes that previews and grants keep. It is for a hub, which may
	// read no target, to say who sees what. It must authorise nothing.
	AsRecorded bool

	// ahead is nil unless ReadAhead made these.
	ahead *reading
	// listed is nil unless ForList made these.
	listed *sightings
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
	policies, err := p.over(ctx, changes)
	if err != nil {
		return nil, err
	}
	return p.coverNow(ctx, policies, own(policies, proposer), proposer, changes)
}

// Screen refuses changes that no policy would cover, whatever the labels of their targets. It reads no target, and so can
// come before the check that the proposer may.
func (p Policies) Screen(ctx context.Context, proposer v1alpha1.Proposer, changes ...Change) error {
	policies, err := p.over(ctx, changes)
	if err != nil {
		return err
	}
	return screen(own(policies, proposer), proposer, changes)
}

// over returns all the policies, unless a target is one that none can open.
func (p Policies) over(ctx context.Context, changes []Change) ([]v1alpha1.ApprovalPolicy, error) {
	for _, change := range changes {
		if err := p.Protected.Check(change.Target); err != nil {
			return nil, err
		}
	}
	return p.list(ctx)
}

func own(policies []v1alpha1.ApprovalPolicy, proposer v1alpha1.Proposer) []v1alpha1.ApprovalPolicy {
	return slices.DeleteFunc(slices.Clone(policies), func(policy v1alpha1.ApprovalPolicy) bool {
		return !among(policy.Spec.Proposers, proposer.Username, proposer.Groups)
	})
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
	coverage, err := p.Cover(ctx, grant.Proposer, granted(grant, target, paths))
	if err != nil {
		return nil, err
	}
	if err := coverage.Honours(grant); err != nil {
		return nil, err
	}
	return coverage, nil
}

func screen(policies []v1alpha1.ApprovalPolicy, proposer v1alpha1.Proposer, changes []Change) error {
	for _, change := range changes {
		if err := checkCovered(policies, proposer, change); err != nil {
			return err
		}
	}
	return nil
}

// coverBy takes all the policies to apply to the proposer, and the labels to be as the changes' routes say.
func coverBy(policies []v1alpha1.ApprovalPolicy, proposer v1alpha1.Proposer, changes []Change) (*Coverage, error) {
	if len(changes) == 0 {
		return nil, Refuse(ReasonBadRequest, "There is no change to judge.")
	}
	coverage := &Coverage{changes: changes}
	for _, change := range changes {
		plain := resolveAll(policies, change)
		if err := checkCovered(plain, proposer, change); err != nil {
			return nil, explainSelectors(err, policies, plain, change)
		}
		coverage.add(policies, plain, change)
	}
	return coverage, nil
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
