package view

import (
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/approvals"
	"github.com/countersign/countersign/internal/gitops"
	"github.com/countersign/countersign/internal/standing"
)

// Keep is what approving a waiting Proposal with Keep would do, in words that its proposer may read.
// A channel shows all of it, or does not offer Keep.
type Keep struct {
	// Digest names it. It is empty until Keep is on offer, and Pending then says why.
	Digest  string `json:"digest,omitempty"`
	Pending string `json:"pending,omitempty"`
	// Terms say what is held, for how long, and how that ends.
	Terms []string   `json:"terms,omitempty"`
	Edits []KeptEdit `json:"edits,omitempty"`
}

// KeptEdit is what would go to Git for one owner.
type KeptEdit struct {
	// Summary names the files, or says why there is no edit.
	Summary string `json:"summary"`
	Refused bool   `json:"refused,omitempty"`
	// Consequences are one line of plain text each. A vote to keep accepts them.
	Consequences []string `json:"consequences,omitempty"`
}

// keepOf is nil where Keep will not be offered. The preview's warnings then say why.
func keepOf(p *v1.Proposal) *Keep {
	kept := standing.KeptChanges(p)
	if !standing.Open(p) || len(kept) == 0 || standing.KeepObstacle(p) != "" {
		return nil
	}
	review := p.Status.Review
	keep := &Keep{Digest: approvals.KeepDigest(p)}
	if keep.Digest == "" || keep.Digest != review.Keep.Digest {
		keep = &Keep{Pending: "It is offered once the edit of Git has been worked out."}
		if proof := p.Status.Proof; proof != nil && proof.Preview == p.Status.Digest && proof.HeldUp != "" {
			keep.Pending += " " + proof.HeldUp
		}
		return keep
	}
	if len(kept) < len(p.Status.Preview) {
		keep.Terms = append(keep.Terms, fmt.Sprintf("It makes every change, and keeps %s.", numbered(review.Keep.Changes)))
	}
	var specs []*v1.PatchSpec
	for _, change := range kept {
		specs = append(specs, standing.SpecOf(p, change.Change))
	}
	keep.Terms = append(keep.Terms, approvals.KeepTerms(review.Keep.HoldFor, specs...)...)
	edits, _ := standing.ProvenEdits(p)
	for _, edit := range edits {
		keep.Edits = append(keep.Edits, keptEditOf(edit))
		for _, object := range edit.LeftOut {
			keep.Terms = append(keep.Terms, "This is created, but not added to Git. "+object)
		}
	}
	return keep
}

func numbered(changes []int32) string {
	if len(changes) == 1 {
		return fmt.Sprint("number ", changes[0])
	}
	return "numbers " + strings.ReplaceAll(strings.Trim(fmt.Sprint(changes), "[]"), " ", ", ")
}

func keptEditOf(edit v1.ProvenEdit) KeptEdit {
	owner := gitops.Name(edit.Owner)
	switch {
	case edit.Refusal != "" && len(edit.Changes) > 1:
		return KeptEdit{Refused: true, Summary: fmt.Sprintf(
			"No pull request can be offered for all the changes of %s. %s Keep holds them all the same. After the write, those that can be proven go into a pull request, "+
				"whose consequences take a confirmation, and the other patches show what to change by hand.", owner, edit.Refusal)}
	case edit.Refusal != "":
		return KeptEdit{Refused: true, Summary: fmt.Sprintf(
			"No pull request can be offered for %s. %s Keep holds the change all the same, and tries again after the write. If that is refused too, the patch shows what to change by hand.", owner, edit.Refusal)}
	case len(edit.Files) == 0:
		return KeptEdit{Summary: fmt.Sprintf("Git already declares this for %s, so it needs no pull request.", owner)}
	}
	return KeptEdit{Summary: fmt.Sprintf("The pull request for %s is proven, and edits %s.", owner, strings.Join(edit.Files, ", ")), Consequences: edit.Confirm}
}

// Lines returns all of it as plain sentences. It may be called on nil.
func (k *Keep) Lines() (lines []string) {
	if k == nil {
		return nil
	}
	if k.Pending != "" {
		return []string{k.Pending}
	}
	for _, edit := range k.Edits {
		lines = append(lines, edit.Summary)
		for _, consequence := range edit.Consequences {
			lines = append(lines, "Keeping accepts this consequence: "+consequence)
		}
	}
	return append(lines, k.Terms...)
}

// DigestFor returns the digest with which a vote on the Proposal counts.
func (p *Proposal) DigestFor(action v1.Action) string {
	switch {
	case action != v1.ActionKeep:
		return p.Digest
	case p.Keep == nil:
		return ""
	}
	return p.Keep.Digest
}

// Recommends reports whether a way of approving is the one to highlight. A plain approval that would be reverted never is.
func (p *Proposal) Recommends(action v1.Action) bool {
	reverted := func(change Change) bool {
		return change.GitOps != nil && change.GitOps.Conflict == metav1.ConditionTrue
	}
	return action == v1.ActionKeep || action == v1.ActionApply && !slices.ContainsFunc(p.Changes, reverted)
}
