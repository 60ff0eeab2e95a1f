package remedy

import (
	"errors"
	"fmt"
	"slices"

	v1 "github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/audit"
	"github.com/countersign/countersign/internal/forge"
	"github.com/countersign/countersign/internal/gitops"
	"github.com/countersign/countersign/internal/pullrequest"
	"github.com/countersign/countersign/internal/standing"
	"github.com/countersign/countersign/internal/text/clip"
)

// handOverStep is how Git is looked at for the patch's change.
type handOverStep string

const (
	noLook handOverStep = "no look"
	// glance is a look that nobody asked for, at a revision that the owner reports.
	glance handOverStep = "glance"
	// followMerge is for a pull request that has been merged, and has yet to reach the cluster.
	followMerge handOverStep = "follow the merge"
)

func decideHandOver(f facts, host gitops.Host) handOverStep {
	switch remedy := f.state.Remedy; {
	case !f.inEffect() || revertStands(f.state) || f.state.HandedOverAt != "":
		return noLook
	case standing.InState(remedy, v1.RemedyMerged) && remedy.Type == v1.RemedyPullRequest && f.ordered(remedy.Order):
		return followMerge
	case mayBeDeclared(f.patch, f.state, host):
		return glance
	}
	return noLook
}

// mayBeDeclared reports whether the owner has reported a revision that has not been looked at. A patch that
// is not contested is worth a clone only once its target shows that the owner has adopted its values. Git may
// have had those all along, so there an undo that was approved with the patch goes first.
// Under an active rule Git's value has no say, so it is not looked for.
func mayBeDeclared(patch v1.Patch, state *v1.GitOpsStatus, host gitops.Host) bool {
	owner, adopted := state.Owner, state.Adopted && !standing.Provisional(patch)
	if host == nil || !state.Contested && !adopted || state.HandedOverAt != "" || owner == nil || !gitops.IsCommit(owner.Revision) || owner.Revision == state.Undeclared {
		return false
	}
	_, ours := host.Repository(owner.RepoURL)
	return ours && !slices.ContainsFunc(state.Rules, func(rule v1.IgnoreRule) bool { return rule.State == v1.RuleActive })
}

// placeToRender picks the place whose reported revision may declare the change: that of the merged remedy, if one is given.
func placeToRender(f facts, places []pullrequest.Place, merged *v1.Remedy) (pullrequest.Place, bool) {
	for _, at := range places {
		if merged == nil || at.Holds(merged.PullRequest) {
			return at, gitops.IsCommit(at.Commit) && at.Commit != f.state.Undeclared
		}
	}
	return pullrequest.Place{}, false
}

// decideDeclaration is for a revision that has been rendered while the live object matches.
func decideDeclaration(f facts, s *situation, merged *v1.Remedy, revision string, declares bool) plan {
	if !declares {
		return plan{undeclared: &revision}
	}
	succession := ""
	if s.target != f.patch.Target() {
		succession = fmt.Sprintf(" The change is in %s, which has replaced the target.", s.target)
	}
	message := fmt.Sprintf("%s reports revision %s, which declares the change, and the live object matches.%s", gitops.Name(s.found.Owner), revision, succession)
	next := plan{record: new(record(f.patch, audit.TypeMerge, "", f.grant.Digest, v1.ReasonHandedOver, message, "")), handedOverAt: revision}
	if merged != nil {
		next.remedy = new(*merged)
		next.remedy.Message = fmt.Sprintf("%s declares the change at %s.%s", gitops.Name(*merged.Owner), clip.Commit(revision), succession)
	}
	return next
}

// decideMerge goes by a new proof of a merged remedy. It closes one whose edit has left the base again before the owner
// applied it: otherwise repairs would rest for good.
func decideMerge(f facts, remedy v1.Remedy, proof forge.Proof, err error) plan {
	base := remedy.PullRequest.Base
	if failure, ok := errors.AsType[*forge.Failure](err); ok && failure.Absent && remedy.Successor() != nil {
		return enter(f, remedy, v1.RemedyClosed, fmt.Sprintf(
			"The pull request was merged, but %s no longer renders %s. Either the merge was taken back, or a later commit has renamed it again. "+
				"In that case this patch is left with an object that Git no longer has: check the new one, and delete the patch.", base, *remedy.Successor()))
	} else if err != nil {
		return plan{retry: err}
	}
	if remedy.PullRequest = provenAt(remedy.PullRequest, proof.BaseSHA); len(proof.Files) == 0 {
		return plan{remedy: &remedy}
	}
	message := fmt.Sprintf("The pull request was merged, but %s does not declare it at %s.", base, clip.Commit(proof.BaseSHA))
	rule := f.rule(remedy.Order)
	if rule == nil {
		return enter(f, remedy, v1.RemedyClosed, message)
	}
	next := lose(f, *rule, message)
	next.remedy = closedWith(&remedy, message)
	return next
}
