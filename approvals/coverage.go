package approvals

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/utils/ptr"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/standing"
)

// DefaultExpiry is how long a Proposal waits where no policy says otherwise.
const DefaultExpiry = 24 * time.Hour

// Coverage is the policies, at least one, that govern a change. All of them must be satisfied.
type Coverage struct {
	// policies are by name, with the groups that approversFrom gave among their approvers. One that gave several changes
	// different groups is there once for each, as each needs its own quorum.
	policies []v1alpha1.ApprovalPolicy
	// written are the same policies as their authors wrote them.
	written  []v1alpha1.ApprovalPolicy
	channels []string
	changes  []Change
	// scene is nil if the labels are those of the past.
	scene *scene
}

// add takes in those of the plain policies that govern a change.
func (c *Coverage) add(written, plain []v1alpha1.ApprovalPolicy, change Change) {
	for i := range plain {
		if !governs(&plain[i], change) {
			continue
		}
		source := written[slices.IndexFunc(written, func(policy v1alpha1.ApprovalPolicy) bool { return policy.Name == plain[i].Name })]
		c.written = insertPolicy(c.written, source)
		source.Spec.Approvers = plain[i].Spec.Approvers
		c.policies = insertPolicy(c.policies, source)
		if route := plain[i].Spec.Slack; route != nil && route.Channel != "" && !slices.Contains(c.channels, route.Channel) {
			c.channels = append(c.channels, route.Channel)
		}
	}
}

func insertPolicy(sorted []v1alpha1.ApprovalPolicy, policy v1alpha1.ApprovalPolicy) []v1alpha1.ApprovalPolicy {
	at, found := slices.BinarySearchFunc(sorted, policy, func(a, b v1alpha1.ApprovalPolicy) int {
		if a.Name != b.Name {
			return strings.Compare(a.Name, b.Name)
		}
		return slices.CompareFunc(a.Spec.Approvers, b.Spec.Approvers, func(a, b v1alpha1.Subject) int { return strings.Compare(a.Name, b.Name) })
	})
	if found {
		return sorted
	}
	return slices.Insert(sorted, at, policy)
}

// Policies returns the policies as they stood, by name.
func (c *Coverage) Policies() []v1alpha1.ApprovalPolicy { return c.written }

// SlackChannels returns the channels that get a card.
func (c *Coverage) SlackChannels() []string { return c.channels }

// Routes returns what the policies made of the labels of one of the changes, which count from 0.
func (c *Coverage) Routes(change int) []v1alpha1.Route { return c.changes[change].Routes }

// Approvers returns whom any of the policies asks.
func (c *Coverage) Approvers() (all []v1alpha1.Subject) {
	for i := range c.policies {
		for _, approver := range c.policies[i].Spec.Approvers {
			if !slices.Contains(all, approver) {
				all = append(all, approver)
			}
		}
	}
	return all
}

// Names returns a name for each quorum: the policy's, followed by its groups if it asks several teams.
func (c *Coverage) Names() []string {
	names := make([]string, len(c.policies))
	for i, policy := range c.policies {
		names[i] = policy.Name
		if i > 0 && c.policies[i-1].Name == policy.Name || i+1 < len(c.policies) && c.policies[i+1].Name == policy.Name {
			names[i] += " (" + describe(policy.Spec.Approvers) + ")"
		}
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
			return (spec.Remedies == nil || slices.Contains(spec.Remedies, remedy)) && (!spec.GitOnly || remedy == v1alpha1.RemedyPullRequest)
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

// GitOnly returns the name of a policy that allows no live write, or nothing.
func (c *Coverage) GitOnly() string {
	for i := range c.policies {
		if c.policies[i].Spec.GitOnly {
			return c.policies[i].Name
		}
	}
	return ""
}

// Breakable reports whether every policy lets someone break glass.
func (c *Coverage) Breakable() bool {
	return c.every(func(spec *v1alpha1.ApprovalPolicySpec) bool { return len(spec.BreakGlass) > 0 })
}

// CheckAction refuses a way of approving that writes to the cluster, where a policy allows that only by breaking glass.
func (c *Coverage) CheckAction(action v1alpha1.Action, breakGlass bool) error {
	if policy := c.GitOnly(); policy != "" && action != v1alpha1.ActionApproveAsPullRequest && !breakGlass {
		return Refuse(ReasonGitOnly, "ApprovalPolicy %s allows no live write, but by breaking glass. Make the change as a pull request.", policy)
	}
	return nil
}

// Honours refuses a grant whose approvers no longer satisfy the policies.
func (c *Coverage) Honours(grant *v1alpha1.Grant) error {
	switch {
	case grant.Trusted:
		if !c.Trusts(grant.Proposer) {
			return Refuse(ReasonPolicyNotMet, "%s is not a trusted author of every covering policy (%s).", grant.Proposer.Username, strings.Join(c.Names(), ", "))
		}
	case standing.AutoApproved(grant):
		for _, policy := range c.policies {
			if policy.Spec.AutoApprove == nil || !slices.Contains(grant.AutoApprovedBy, policy.Name) {
				return Refuse(ReasonPolicyNotMet, "No person approved this change, and ApprovalPolicy %s now asks for one.", policy.Name)
			}
		}
	case grant.BreakGlass:
		if !slices.ContainsFunc(grant.Approvers, c.breaksGlass) {
			return Refuse(ReasonPolicyNotMet, "%s may no longer break glass under every covering policy (%s).", grant.ApprovedBy, strings.Join(c.Names(), ", "))
		}
	default:
		if missing := c.missing(grant.Approvers); missing != "" {
			return Refuse(ReasonPolicyNotMet, "The policies%s changed after the approval: %s.", c.orLabels(), missing)
		}
	}
	return nil
}

func (c *Coverage) orLabels() string {
	if slices.ContainsFunc(c.changes, func(change Change) bool { return len(change.Routes) > 0 }) {
		return ", or the labels that they go by,"
	}
	return ""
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
