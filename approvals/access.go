package approvals

import (
	"context"
	"errors"
	"slices"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/standing"
)

// Access is what a page may show and offer to a person. Decide checks again.
type Access struct {
	See, Approve, BreakGlass bool
	// Confirm is for the consequences of a patch's pull request or of keeping a Proposal, over which further policies may have a say.
	Confirm bool
	// Delete is for someone who approves only the deletion of an object that the Proposal created.
	Delete bool
}

// Access says what a person may do with a Proposal. Of an independent one, only the parts are for approvers.
func (g *Gate) Access(ctx context.Context, who v1alpha1.Identity, p *v1alpha1.Proposal) (Access, error) {
	if standing.Independent(p) {
		return Access{See: g.Audits(who) || who.Username == p.Spec.Proposer.Username}, nil
	}
	coverage, err := g.Policies.concerned(ctx, p)
	result, err := access(who, p.Spec.Proposer, coverage, err)
	result.See = result.See || g.Audits(who) || coverage == nil && tookPart(who, p.Status.Decisions, p.Status.Grant)
	if err == nil && !result.Approve && len(p.Status.CreatedObjects) > 0 {
		result.Delete, err = g.mayDelete(ctx, who, p)
		result.See = result.See || result.Delete
	}
	consequences := keptConsequences(p)
	if err != nil || len(consequences) == 0 {
		return result, err
	}
	coverage, err = g.Policies.ForKeeping(ctx, p, consequences)
	wider, err := access(who, p.Spec.Proposer, coverage, err)
	result.See, result.Confirm = result.See || wider.Approve, wider.Approve
	return result, err
}

func (g *Gate) mayDelete(ctx context.Context, who v1alpha1.Identity, p *v1alpha1.Proposal) (bool, error) {
	policies, err := g.Policies.list(ctx)
	return !mayHaveProposed(who, p.Spec.Proposer) && slices.ContainsFunc(p.Status.CreatedObjects, func(object v1alpha1.CreatedObject) bool {
		created, err := creation(p, int(object.Change))
		if err != nil {
			return false
		}
		coverage, err := g.Policies.coverDeletion(ctx, policies, p.Spec.Proposer, created)
		return err == nil && coverage.approves(who)
	}), err
}

// PatchAccess says what a person may do with a patch.
func (g *Gate) PatchAccess(ctx context.Context, who v1alpha1.Identity, p v1alpha1.Patch) (Access, error) {
	grant := p.GetStatus().Grant
	if grant == nil {
		return Access{See: g.Audits(who)}, nil
	}
	coverage, err := g.Policies.forPatch(ctx, p, grant, true)
	result, err := access(who, grant.Proposer, coverage, err)
	result.BreakGlass = false
	result.See = result.See || g.Audits(who) || coverage == nil && tookPart(who, p.GetStatus().Decisions, grant)
	if err != nil || ConfirmationFor(p, v1alpha1.ActionPullRequest) == nil {
		return result, err
	}
	coverage, err = g.Policies.forAction(ctx, p, grant, v1alpha1.ActionPullRequest)
	wider, err := access(who, grant.Proposer, coverage, err)
	result.See, result.Confirm = result.See || wider.Approve, wider.Approve
	return result, err
}

// Auditors are the groups whose members may see every Proposal and patch.
type Auditors []string

// Audits reports whether a person may see everything. That gives no right to decide.
func (g *Gate) Audits(who v1alpha1.Identity) bool {
	return g.Auditors != nil && slices.ContainsFunc(who.Groups, func(group string) bool { return slices.Contains(*g.Auditors, group) })
}

// SeesRecorded is Access.See for a change that only the audit log may still know, which names its approvers by user name.
func (g *Gate) SeesRecorded(ctx context.Context, who v1alpha1.Identity, proposer v1alpha1.Proposer, approvers []string, change Change) (bool, error) {
	if g.Audits(who) {
		return true, nil
	}
	coverage, err := g.Policies.Cover(ctx, proposer, change)
	result, err := access(who, proposer, coverage, err)
	return err == nil && (result.See || coverage == nil && slices.Contains(approvers, who.Username)), err
}

// tookPart keeps a change in sight of those who decided on it, for when no policy is left to name anyone.
func tookPart(who v1alpha1.Identity, decisions []v1alpha1.Decision, grant *v1alpha1.Grant) bool {
	return grant != nil && slices.ContainsFunc(grant.Approvers, who.Is) ||
		slices.ContainsFunc(decisions, func(d v1alpha1.Decision) bool { return who.Is(d.Who) })
}

func access(who v1alpha1.Identity, proposer v1alpha1.Proposer, coverage *Coverage, err error) (Access, error) {
	if _, refused := errors.AsType[*Refusal](err); err != nil && !refused && !errors.Is(err, errUnread) { // One target that cannot be read must not fail a whole list.
		return Access{}, err
	}
	if who.Username != "" && who.Username == proposer.Username {
		return Access{See: true}, nil
	}
	if coverage == nil {
		return Access{}, nil
	}
	approve, breakGlass := coverage.approves(who), coverage.breaksGlass(who)
	if mayHaveProposed(who, proposer) {
		return Access{See: approve || breakGlass}, nil
	}
	return Access{See: approve || breakGlass, Approve: approve, BreakGlass: breakGlass}, nil
}

// ForProposal returns the policies that govern what a Proposal shows or, until it has a preview, what it asks for.
func (p Policies) ForProposal(ctx context.Context, proposal *v1alpha1.Proposal) (*Coverage, error) {
	changes, err := changesOf(proposal)
	if err != nil {
		return nil, err
	}
	return p.Cover(ctx, proposal.Spec.Proposer, changes...)
}

func changesOf(proposal *v1alpha1.Proposal) ([]Change, error) {
	if len(proposal.Status.Preview) > 0 {
		return Previewed(proposal.Status.Preview), nil
	}
	return Declared(&proposal.Spec)
}

// concerned is ForProposal, with the policies that selected the targets when they were shown.
func (p Policies) concerned(ctx context.Context, proposal *v1alpha1.Proposal) (*Coverage, error) {
	changes, err := changesOf(proposal)
	if err != nil {
		return nil, err
	}
	policies, err := p.over(ctx, changes)
	if err != nil {
		return nil, err
	}
	return p.coverThenAndNow(ctx, own(policies, proposal.Spec.Proposer), proposal.Spec.Proposer, changes)
}

// forPatch returns the policies that govern a patch. Taking a proposer's rights away must not protect
// what it did, so for an undo, any proposer's policies will do once its own are gone.
func (p Policies) forPatch(ctx context.Context, object v1alpha1.Patch, grant *v1alpha1.Grant, undo bool) (*Coverage, error) {
	change, err := grantedChange(object, grant)
	if err != nil {
		return nil, err
	}
	if !undo {
		return p.Cover(ctx, grant.Proposer, change)
	}
	changes := []Change{change}
	policies, err := p.over(ctx, changes)
	if err != nil {
		return nil, err
	}
	coverage, err := p.coverThenAndNow(ctx, own(policies, grant.Proposer), grant.Proposer, changes)
	if refusal, ok := errors.AsType[*Refusal](err); !ok || refusal.Reason != ReasonNotCovered {
		return coverage, err
	}
	return p.coverThenAndNow(ctx, policies, grant.Proposer, changes)
}

// grantedChange returns what a patch has written or, until then, what it may write.
func grantedChange(object v1alpha1.Patch, grant *v1alpha1.Grant) (Change, error) {
	declared, err := DeclaredPatch(object.GetSpec(), object.Target())
	change := granted(grant, object.Target(), declared.Paths)
	change.Tentative = true
	if written := object.GetStatus().Undo; len(written) > 0 {
		change.Paths, change.Tentative = FieldPaths(written), false
	} else if len(grant.Fields) > 0 {
		change.Paths = FieldPaths(grant.Fields)
	}
	return change, err
}
