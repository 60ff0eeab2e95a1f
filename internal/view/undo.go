package view

import (
	"fmt"
	"slices"
	"strings"

	v1 "github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/approvals"
	"github.com/countersign/countersign/internal/standing"
)

// Undo is what can be undone of a finished Proposal, and what has been.
type Undo struct {
	// Digest names the undo of the whole. It is empty unless that is on offer.
	Digest string `json:"digest,omitempty"`
	// Effect says what that does.
	Effect string     `json:"effect,omitempty"`
	Parts  []UndoPart `json:"parts,omitempty"`
}

// UndoPart is one change that the Proposal made.
type UndoPart struct {
	// Number is that of its Change.
	Number  int          `json:"number"`
	Target  v1.ObjectRef `json:"target"`
	Created bool         `json:"created,omitempty"`
	// Covered is true if an undo of the whole chooses this one's.
	Covered bool `json:"covered,omitempty"`
	// Standing says what has become of its undo, or else what an undo of the whole does about it.
	Standing string `json:"standing"`
	// State is that of a created object's deletion.
	State v1.DeletionState `json:"state,omitempty"`
	// Refusals tells one try at that from the next.
	Refusals int32 `json:"refusals,omitempty"`
	// Digest and Effect are set while approvers can vote to delete a created object by itself.
	Digest string `json:"digest,omitempty"`
	Effect string `json:"effect,omitempty"`
}

const deletionTerms = "It takes the quorum, and a policy with the verb delete."

func undoOf(p *v1.Proposal, patches []v1.Patch) (undo Undo) {
	parts := approvals.UndoParts(p, patches)
	for _, part := range parts {
		shown := UndoPart{Number: part.Change, Target: part.Target, Created: part.Patch == nil, Covered: part.Covered(), Standing: part.Obstacle}
		if object := standing.Created(p, part.Change); object != nil {
			shown.describeDeletion(part, object)
		} else if part.Covered() && part.InGit {
			shown.Standing = "Undoing all opens a pull request that reverts it."
		} else if part.Covered() {
			shown.Standing = "Undoing all puts its old values back."
		}
		undo.Parts = append(undo.Parts, shown)
	}
	if len(parts) > 1 && slices.ContainsFunc(parts, approvals.UndoPart.Covered) {
		undo.Digest, undo.Effect = approvals.UndoDigest(p, parts), wholeEffect(parts)
	}
	for i, part := range undo.Parts {
		if part.Created && part.Covered && undo.Digest != "" {
			undo.Parts[i].Standing += " Undoing all includes it."
		}
	}
	return undo
}

func (u *UndoPart) describeDeletion(part approvals.UndoPart, object *v1.CreatedObject) {
	if u.State, u.Refusals = object.State, object.Refusals; part.Obstacle != "" {
		return
	}
	u.Digest, u.Standing = part.Digest, "It was created."
	u.Effect = "Votes to delete it as it now is, with the objects that it owns. " + deletionTerms
	if object.State == v1.DeletionRefused {
		u.Standing = object.Message
	}
	if part.Takes != "" {
		u.Standing += " Only a vote of its own deletes it."
		u.Effect = "Votes to delete it, and " + part.Takes + " can go with it. " + deletionTerms
	}
	if voters := standing.Approvers(object.Decisions, part.Digest); len(voters) > 0 {
		u.Standing += " Its deletion waits for more votes than those of " + standing.Names(voters) + "."
	}
}

func wholeEffect(parts []approvals.UndoPart) string {
	var live, inGit, created, left int
	for _, part := range parts {
		switch {
		case !part.Covered():
			left++
		case part.Patch == nil:
			created++
		case part.InGit:
			inGit++
		default:
			live++
		}
	}
	var sentences []string
	say := func(count int, one, several, format string) {
		if count == 1 {
			sentences = append(sentences, fmt.Sprintf(format, "1 "+one))
		} else if count > 1 {
			sentences = append(sentences, fmt.Sprintf(format, fmt.Sprint(count, " ", several)))
		}
	}
	say(live, "patch", "patches", "Puts the old values of %s back.")
	say(inGit, "merged patch", "merged patches", "Reverts %s by pull request.")
	say(created, "created object", "created objects", "Votes to delete %s. "+deletionTerms)
	say(left, "other change", "other changes", "Does nothing about %s.")
	return strings.Join(sentences, " ")
}

// Objects returns the parts that are created objects.
func (u Undo) Objects() []UndoPart {
	return slices.DeleteFunc(slices.Clone(u.Parts), func(part UndoPart) bool { return !part.Created })
}

// Offered reports whether approvers can choose the undo of the whole, or a deletion.
func (u Undo) Offered() bool {
	return u.Digest != "" || slices.ContainsFunc(u.Parts, func(part UndoPart) bool { return part.Digest != "" })
}
