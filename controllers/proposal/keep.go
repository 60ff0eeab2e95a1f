package proposal

import (
	"cmp"
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/approvals"
	"github.com/countersign/countersign/internal/gitops"
	"github.com/countersign/countersign/internal/hold"
	"github.com/countersign/countersign/internal/standing"
)

const keepNotOffered = "Approve and keep is not offered. "

// owned is a change whose target has one confirmed GitOps owner.
type owned struct {
	// number counts from 1, in the preview's order.
	number int32
	spec   *v1alpha1.PatchSpec
	live   *unstructured.Unstructured
	owner  *gitops.Found
}

// judgeKeep notes which changes Keep would hold, or returns the warning that says why it is not offered.
func (v previewer) judgeKeep(ctx context.Context, d *drawing) (warning string, err error) {
	if d.gitOnlyPolicy != "" {
		return "", nil
	}
	kept, why := d.keepable(func(c owned) string { return d.holdObstacle(c, v.host) })
	if len(kept) > 0 {
		why, err = hold.Missing(ctx, v.targets.Client)
	}
	if why != "" {
		return keepNotOffered + why, nil
	}
	d.kept = kept
	return "", err
}

// keepable returns the changes that Keep would hold, or why one that its owner would revert cannot be held.
// Another change of such an owner goes along, unless the owner is told to ignore it, so that the owner's pull request is whole.
func (d *drawing) keepable(obstacle func(owned) string) (changes []int32, why string) {
	verdict := func(c owned) metav1.ConditionStatus { return d.preview[c.number-1].GitOps.Conflict }
	for _, c := range d.owned {
		contested := slices.ContainsFunc(d.owned, func(other owned) bool {
			return verdict(other) == metav1.ConditionTrue && standing.SameOwner(other.owner.Owner, c.owner.Owner)
		})
		if !contested || verdict(c) == metav1.ConditionUnknown {
			continue
		}
		reverted := verdict(c) == metav1.ConditionTrue
		ignored := slices.ContainsFunc(d.preview[c.number-1].GitOps.Fields, func(field v1alpha1.FieldVerdict) bool { return field.Ignored })
		switch why := obstacle(c); {
		case why != "" && reverted:
			return nil, why
		case why == "" && (reverted || !ignored):
			changes = append(changes, c.number)
		}
	}
	return changes, ""
}

func (d *drawing) holdObstacle(c owned, host gitops.Host) string {
	if c.spec.Once {
		return "A one-time change is not held."
	}
	change := d.preview[c.number-1]
	if why := cmp.Or(d.coverage.HoldObstacle(change.Target, change.Fields), hold.Obstacle(c.owner, c.live)); why != "" {
		return why
	}
	if host == nil {
		return "Countersign is not configured for pull requests on any Git host."
	}
	if _, err := c.owner.Editable(host); err != nil {
		return err.Error()
	}
	// A temporary change has no proof, so its hold takes the owner's last write for Git's value.
	if c.spec.RevertAfter != "" && len(change.Supersedes) > 0 {
		return "An earlier patch has set this field, so Git's value is not known before the write. Keep is then offered on the patch."
	}
	if c.spec.RevertAfter == "" && !d.gitAllowed {
		return "The policies do not list PullRequest among their remedies."
	}
	return ""
}

// offerKeep adds Keep to the review of a drawing once its proof is in, and discards the votes for any other proof.
func offerKeep(p *v1alpha1.Proposal) {
	review := p.Status.Review
	if why := standing.KeepObstacle(p); why != "" {
		p.Status.Preview[0].Warnings = append(p.Status.Preview[0].Warnings, keepNotOffered+why)
	}
	if digest := approvals.KeepDigest(p); digest != "" {
		review.Keep.Digest, review.Actions = digest, slices.Insert(review.Actions, 0, v1alpha1.ActionKeep)
	}
	approvals.DropStaleKeeps(p)
}
