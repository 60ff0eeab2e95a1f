package approvals

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/utils/ptr"

	"github.com/countersign/countersign/api/v1alpha1"
)

// DefaultExpiry is how long a Proposal waits where no policy says otherwise.
const DefaultExpiry = 24 * time.Hour

// Coverage is the policies, at least one, that govern a change. All of them must be satisfied.
type Coverage struct {
	policies []v1alpha1.ApprovalPolicy
}

// Policies returns the policies as they stood, by name.
func (c *Coverage) Policies() []v1alpha1.ApprovalPolicy { return c.policies }

// Names returns the policies' names.
func (c *Coverage) Names() []string {
	names := make([]string, len(c.policies))
	for i := range c.policies {
		names[i] = c.policies[i].Name
	}
	return names
}

// Broken refuses if one of the policies cannot be evaluated. Skipping it would drop its limits.
func (c *Coverage) Broken() error {
	for i := range c.policies {
		if faults := Faults(&c.policies[i].Spec); len(faults) > 0 {
			return Refuse(ReasonPolicyInvalid, "ApprovalPolicy %s must be mended first: %v.", c.policies[i].Name, faults.ToAggregate())
		}
	}
	return nil
}

// Expiry returns the shortest expiresAfter.
func (c *Coverage) Expiry() time.Duration {
	shortest := c.policies[0].Spec.ExpiresAfter.Or(DefaultExpiry)
	for _, policy := range c.policies[1:] {
		shortest = min(shortest, policy.Spec.ExpiresAfter.Or(DefaultExpiry))
	}
	return shortest
}

// Lapses returns when a grant that has not been used ends: at its own deadline, or sooner if expiresAfter
// has been shortened since. It is zero for a grant without a deadline.
func (c *Coverage) Lapses(grant *v1alpha1.Grant) time.Time {
	if grant.Deadline == nil {
		return time.Time{}
	}
	if today := grant.IssuedAt.Add(c.Expiry()); today.Before(grant.Deadline.Time) {
		return today
	}
	return grant.Deadline.Time
}

// Lapsed refuses the first use of a grant once it Lapses.
func (c *Coverage) Lapsed(grant *v1alpha1.Grant, now time.Time) error {
	if at := c.Lapses(grant); !at.IsZero() && !now.Before(at) {
		return Refuse(ReasonExpired, "The approval lapsed at %s, before the change could be made.", at.UTC().Format(time.RFC3339))
	}
	return nil
}

// Remedies returns the remedies that every policy allows.
func (c *Coverage) Remedies() []v1alpha1.RemedyType {
	return slices.DeleteFunc([]v1alpha1.RemedyType{v1alpha1.RemedyPullRequest, v1alpha1.RemedyIgnoreRule, v1alpha1.RemedyHold}, func(remedy v1alpha1.RemedyType) bool {
		return !c.every(func(spec *v1alpha1.ApprovalPolicySpec) bool {
			return spec.Remedies == nil || slices.Contains(spec.Remedies, remedy)
		})
	})
}

// Ignorable reports whether every policy that governs the field names it in ignorablePaths.
func (c *Coverage) Ignorable(target v1alpha1.ObjectRef, path string) bool {
	named := false
	for i := range c.policies {
		if !governs(&c.policies[i], Change{Verb: v1alpha1.VerbPatch, Target: target, Paths: []string{path}}) {
			continue
		}
		named = slices.ContainsFunc(c.policies[i].Spec.IgnorablePaths, func(pattern string) bool { return contains(pattern, path, false) })
		if !named {
			break
		}
	}
	return named
}

// Trusts reports whether every policy trusts the author of a hand-written patch.
func (c *Coverage) Trusts(author v1alpha1.Proposer) bool {
	return c.every(func(spec *v1alpha1.ApprovalPolicySpec) bool {
		return among(spec.TrustedAuthors, author.Username, author.Groups)
	})
}

// Honours refuses a grant whose approvers no longer satisfy the policies.
func (c *Coverage) Honours(grant *v1alpha1.Grant) error {
	switch {
	case grant.Trusted:
		if !c.Trusts(grant.Proposer) {
			return Refuse(ReasonPolicyNotMet, "%s is not a trusted author of every covering policy (%s).", grant.Proposer.Username, strings.Join(c.Names(), ", "))
		}
	case grant.BreakGlass:
		if !slices.ContainsFunc(grant.Approvers, c.breaksGlass) {
			return Refuse(ReasonPolicyNotMet, "%s may no longer break glass under every covering policy (%s).", grant.ApprovedBy, strings.Join(c.Names(), ", "))
		}
	default:
		if missing := c.missing(grant.Approvers); missing != "" {
			return Refuse(ReasonPolicyNotMet, "The policies changed after the approval: %s.", missing)
		}
	}
	return nil
}

// Quorum returns the highest requiredApprovals.
func (c *Coverage) Quorum() int32 {
	var highest int32
	for i := range c.policies {
		highest = max(highest, quorum(&c.policies[i].Spec))
	}
	return highest
}

func quorum(spec *v1alpha1.ApprovalPolicySpec) int32 {
	return max(1, ptr.Deref(spec.RequiredApprovals, 1))
}

// missing says which policies these distinct people leave short of quorum. It is empty at quorum.
func (c *Coverage) missing(people []v1alpha1.Identity) string {
	var short []string
	for i := range c.policies {
		spec := &c.policies[i].Spec
		needed := quorum(spec)
		for _, who := range people {
			if among(spec.Approvers, who.Username, who.Groups) {
				needed--
			}
		}
		if needed > 0 {
			short = append(short, fmt.Sprintf("policy %s needs %d more from %s", c.policies[i].Name, needed, describe(spec.Approvers)))
		}
	}
	return strings.Join(short, "; ")
}

// approves reports whether the person's vote counts towards any of the policies.
func (c *Coverage) approves(who v1alpha1.Identity) bool {
	return !c.every(func(spec *v1alpha1.ApprovalPolicySpec) bool { return !among(spec.Approvers, who.Username, who.Groups) })
}

func (c *Coverage) breaksGlass(who v1alpha1.Identity) bool {
	return c.every(func(spec *v1alpha1.ApprovalPolicySpec) bool { return among(spec.BreakGlass, who.Username, who.Groups) })
}

func (c *Coverage) every(holds func(*v1alpha1.ApprovalPolicySpec) bool) bool {
	for i := range c.policies {
		if !holds(&c.policies[i].Spec) {
			return false
		}
	}
	return len(c.policies) > 0
}

func describe(subjects []v1alpha1.Subject) string {
	if len(subjects) == 0 {
		return "nobody"
	}
	names := make([]string, len(subjects))
	for i, subject := range subjects {
		names[i] = strings.ToLower(subject.Kind) + " " + subject.Name
	}
	return strings.Join(names, " or ")
}
