package patch

import (
	"cmp"
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/patch"
)

func (p *pass) findOthers(ctx context.Context) (err error) {
	p.others, err = p.patches.sharingTarget(ctx, p.object)
	return err
}

// byAge orders granted patches, oldest first.
func byAge(a, b v1alpha1.Patch) int {
	return cmp.Or(a.GetStatus().Grant.IssuedAt.Compare(b.GetStatus().Grant.IssuedAt.Time), cmp.Compare(a.GetName(), b.GetName()))
}

// supersedes is false for an older patch that was edited and granted anew since.
func supersedes(newer, older v1alpha1.Patch) bool {
	grant := newer.GetStatus().Grant
	return grant != nil && byAge(older, newer) < 0 && slices.ContainsFunc(grant.Supersedes, func(ref v1alpha1.PatchRef) bool { return ref.UID == older.GetUID() })
}

// contends reports whether a patch may hold a claim, short of checking its grant's signature.
func contends(object v1alpha1.Patch) bool {
	status := object.GetStatus()
	return status.Grant != nil && object.GetDeletionTimestamp() == nil && status.State != v1alpha1.StateRetired && readyReason(status) != v1alpha1.ReasonNotApproved
}

// checkClaims stops at an older patch that holds one of the same fields.
func (p *pass) checkClaims(ctx context.Context) error {
	rivals := slices.DeleteFunc(slices.Clone(p.others), func(other v1alpha1.Patch) bool { return !contends(other) })
	slices.SortFunc(rivals, byAge)
	holder, err := p.holderAgainst(ctx, p.object, rivals, map[types.UID]bool{})
	if err != nil || holder == nil {
		return err
	}
	return because(v1alpha1.ReasonTargetAlreadyClaimed, "%s was granted earlier and claims some of the same fields. This patch goes on when that one is deleted or retired.", holder.Ref())
}

// holderAgainst returns the oldest rival that beats a patch. A rival that is beaten itself reserves nothing.
func (p *pass) holderAgainst(ctx context.Context, object v1alpha1.Patch, rivals []v1alpha1.Patch, losers map[types.UID]bool) (v1alpha1.Patch, error) {
	for _, rival := range rivals {
		if byAge(rival, object) >= 0 {
			break
		}
		if losers[rival.GetUID()] || supersedes(object, rival) || !patch.Overlap(object.GetSpec(), rival.GetSpec()) {
			continue
		}
		grant, err := p.grantOf(ctx, rival)
		if err != nil {
			return nil, err
		}
		above, err := p.holderAgainst(ctx, rival, rivals, losers)
		if err != nil || grant != nil && above == nil {
			return rival, err
		}
		losers[rival.GetUID()] = true
	}
	return nil, nil
}
