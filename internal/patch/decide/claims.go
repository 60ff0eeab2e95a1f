package decide

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/patch"
	"github.com/countersign/countersign/internal/standing"
)

func findOthers(l *look) Step {
	if !l.facts.Others.Known {
		return ReadOthers{}
	}
	return nil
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

// Contends reports whether a patch may hold a claim, short of checking its grant's signature.
func Contends(object v1alpha1.Patch) bool {
	return object.GetStatus().Grant != nil && !standing.Ended(object) && standing.Reason(object) != v1alpha1.ReasonNotApproved
}

// checkClaims stops at an older patch that holds one of the same leaves.
func checkClaims(l *look) Step {
	rivals := slices.DeleteFunc(slices.Clone(l.facts.Others.Value), func(other v1alpha1.Patch) bool { return !Contends(other) })
	slices.SortFunc(rivals, byAge)
	c := contest{rivals: rivals, grants: l.facts.Grants, losers: map[types.UID]bool{}}
	if l.live != nil {
		c.live = l.live.Object
	}
	holder, missing := c.holderAgainst(l.patch)
	if holder == nil {
		return missing
	}
	return because(v1alpha1.ReasonTargetAlreadyClaimed, "%s was granted earlier and claims some of the same fields. This patch goes on when that one is deleted or retired.", holder.Ref())
}

// contest is between the patches of one target.
type contest struct {
	// rivals are sorted by age.
	rivals []v1alpha1.Patch
	// live is nil if the target does not exist.
	live   map[string]any
	grants map[types.UID]*v1alpha1.Grant
	losers map[types.UID]bool
}

// holderAgainst returns the oldest rival that beats a patch, or the read that it takes to tell.
// A rival that is beaten itself reserves nothing.
func (c contest) holderAgainst(object v1alpha1.Patch) (v1alpha1.Patch, Step) {
	for _, rival := range c.rivals {
		if byAge(rival, object) >= 0 {
			break
		}
		if c.losers[rival.GetUID()] || supersedes(object, rival) || !patch.HolderOf(object).Clashes(patch.HolderOf(rival), c.live) {
			continue
		}
		grant, checked := c.grants[rival.GetUID()]
		if !checked {
			return nil, ReadGrant{Of: rival}
		}
		above, missing := c.holderAgainst(rival)
		if missing != nil {
			return nil, missing
		}
		if grant != nil && above == nil {
			return rival, nil
		}
		c.losers[rival.GetUID()] = true
	}
	return nil, nil
}
