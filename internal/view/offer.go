package view

import (
	"fmt"
	"slices"

	v1 "github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/approvals"
	"github.com/countersign/countersign/internal/standing"
)

// Offer is a remedy or an undo that approvers can choose for a patch.
type Offer struct {
	Action v1.Action `json:"action"`
	// Digest names what choosing it accepts. A decision counts only with it.
	Digest string `json:"digest"`
	// Approvers have chosen it with this digest.
	Approvers []v1.Identity `json:"approvers,omitempty"`
	// Confirms is nil if choosing it has no further consequences.
	Confirms *Confirmation `json:"confirms,omitempty"`
	// Terms are set for Keep.
	Terms []string `json:"terms,omitempty"`
	// Tally says how far their votes go. It is empty without any.
	Tally string `json:"tally,omitempty"`
	// Effect says what steering the patch in this way does, or an undo of a change that has been merged.
	Effect string `json:"effect,omitempty"`
}

// Confirmation is what choosing a remedy accepts. A channel shows all of Consequences, or does not offer the remedy.
type Confirmation struct {
	// Consequences are one line of plain text each.
	Consequences []string `json:"consequences,omitempty"`
	// Edit is set for a pull request.
	Edit *v1.GitEdit `json:"edit,omitempty"`
}

var steeringEffects = map[v1.Action]string{
	v1.ActionReapply: "Writes the approved values again, over whatever is there now. It ends a pause that an approver chose, and repairs count from zero.",
	v1.ActionPause:   "For a day, the change is neither repaired nor held, so other writes and rollbacks get through. An undo still happens.",
	v1.ActionEndRule: "Removes the ignore rule, by pull request if its owner lives in Git. The owner can then put Git's values back.",
}

func offersOf(p v1.Patch) []Offer {
	var offers []Offer
	for _, action := range approvals.Actions(p) {
		offer := Offer{Action: action, Digest: approvals.ActionDigest(p, action), Effect: steeringEffects[action]}
		offer.Approvers = standing.Approvers(p.GetStatus().Decisions, offer.Digest)
		if votes := len(offer.Approvers); votes > 0 {
			// Further policies may ask for other people.
			offer.Tally = fmt.Sprintf("%d of at least %d", votes, max(votes+1, int(standing.GitOps(p).Quorum)))
		}
		if asked := approvals.ConfirmationFor(p, action); asked != nil {
			offer.Confirms = &Confirmation{Consequences: asked.Consequences, Edit: asked.Edit}
		}
		if action == v1.ActionKeep {
			offer.Terms = approvals.KeepTerms(standing.GitOps(p).HoldFor, &v1.PatchSpec{RevertAfter: standing.RevertAfter(p.GetSpec(), p.GetStatus().Grant)})
		}
		if action == v1.ActionRevert {
			offer.Effect = gitEffect(p)
		}
		offers = append(offers, offer)
	}
	return offers
}

func gitEffect(p v1.Patch) string {
	switch {
	case standing.UndoneInGit(p) && standing.GitOnly(p.GetStatus().Grant):
		return "Opens a pull request that puts the old values back in Git. The cluster keeps the change until that is merged and applied."
	case standing.UndoneInGit(p):
		return "Opens a pull request that puts the old values back in Git. Where a hold is possible, they go live at once and are held until then. Otherwise the cluster keeps the change until the merge."
	case standing.InGit(p):
		return "Puts the old values back, retires the patch, and opens a pull request that does so in Git. Where no hold is possible, a sync applies the change again until that is merged."
	}
	return ""
}

// Confirmation returns what choosing an action accepts, or nil.
func (p *Patch) Confirmation(action v1.Action) *Confirmation {
	for _, offer := range p.Offers {
		if offer.Action == action {
			return offer.Confirms
		}
	}
	return nil
}

// NeedsRemedy reports whether approvers can choose more than an undo, or to steer the patch.
func (p *Patch) NeedsRemedy() bool {
	return slices.ContainsFunc(p.Offers, func(offer Offer) bool { return offer.Action != v1.ActionReapply && !approvals.Retreats(offer.Action) })
}

// NeedsChoice reports whether the Proposal, or one of its patches, waits for a person.
func (p *Proposal) NeedsChoice() bool {
	return p.Open() || !p.Deleted && slices.ContainsFunc(p.Patches, func(patch ProposalPatch) bool { return patch.NeedsRemedy() })
}
