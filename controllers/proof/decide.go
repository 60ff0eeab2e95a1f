package proof

import (
	"encoding/json"
	"slices"

	v1 "github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/standing"
)

// room bounds the bytes of the consequences and refusals in one status, which also holds the preview.
const room = 128 << 10

// due returns the edit to prove next, or nil. One is proven again only if its owner has moved on, or the policies that judged it have.
func due(p *v1.Proposal, policies string) (next *v1.ProvenEdit) {
	for _, wanted := range standing.EditsToProve(p) {
		found := standing.ProofOf(p, wanted)
		if found == nil {
			return &wanted
		}
		if next == nil && (found.Owner.Revision != wanted.Owner.Revision || found.Policies != "" && found.Policies != policies) {
			next = &wanted
		}
	}
	return next
}

// with returns a Proposal's proof without what is void, and with a new edit if that is not nil.
func with(p *v1.Proposal, edit *v1.ProvenEdit, heldUp string) *v1.Proof {
	proof, left := &v1.Proof{Preview: p.Status.Digest}, room
	for _, wanted := range standing.EditsToProve(p) {
		found := standing.ProofOf(p, wanted)
		if edit != nil && standing.SameOwner(edit.Owner, wanted.Owner) && slices.Equal(edit.Changes, wanted.Changes) {
			found = edit
		}
		if found == nil {
			proof.HeldUp = heldUp
			continue
		}
		encoded, _ := json.Marshal(found) // It holds only strings and numbers.
		if left -= len(encoded); left < 0 {
			found = &v1.ProvenEdit{Owner: found.Owner, Changes: found.Changes, Obstacle: "The edits of Git are too many or too long to show. Propose fewer changes at once."}
		}
		proof.Edits = append(proof.Edits, *found)
	}
	if len(proof.Edits) == 0 && proof.HeldUp == "" {
		return nil
	}
	return proof
}
