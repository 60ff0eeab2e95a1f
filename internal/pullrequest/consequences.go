package pullrequest

import (
	"fmt"
	"slices"
	"strings"

	v1 "github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/fault"
	"github.com/countersign/countersign/internal/forge"
	"github.com/countersign/countersign/internal/text/clip"
	"github.com/countersign/countersign/internal/text/markdown"
	"github.com/countersign/countersign/internal/writeback"
)

// These bound what a status holds of an edit. With its diff, all of it fits a condition's message.
const (
	maxConsequences     = 100
	maxConsequenceBytes = 12 << 10
	maxFiles            = 10
	maxFileName         = 200
)

// Unconfirmed is an edit that could be pushed, once its consequences are confirmed.
type Unconfirmed struct {
	Edit *v1.GitEdit
	// Base and BaseSHA are the branch and the commit at which it was proven.
	Base, BaseSHA string
}

func (u *Unconfirmed) Error() string { return "the edit has consequences that have not been confirmed" }

// Message says what the edit now waits for. It is also the comment that closes the pull request, if there is one.
func (u *Unconfirmed) Message(pull *v1.PullRequest) string {
	at := u.Base + " at " + clip.Commit(u.BaseSHA)
	if pull == nil {
		return fmt.Sprintf("Nothing has been pushed. Proven against %s, the edit brings more than the approved change, and waits for approvers to confirm that.", at)
	}
	return fmt.Sprintf("Proven against %s, the edit now has consequences that were not confirmed. A new pull request waits for approvers to confirm them.", at)
}

// Confirmed is EditOf, with an *Unconfirmed for an error unless the order confirms the consequences.
func Confirmed(order *v1.Order, proof forge.Proof, target v1.ObjectRef) (*v1.GitEdit, error) {
	edit := EditOf(proof, target)
	if edit != nil && !Confirms(order, proof.Consequences) {
		return nil, &Unconfirmed{Edit: edit, Base: proof.Base, BaseSHA: proof.BaseSHA}
	}
	return edit, nil
}

// EditOf returns what a status keeps of the proof for a target, which is nil without consequences.
func EditOf(proof forge.Proof, target v1.ObjectRef) *v1.GitEdit {
	if len(proof.Consequences) == 0 {
		return nil
	}
	edit := &v1.GitEdit{Consequences: proof.Consequences, Files: FileNames(proof.Files), Diff: clip.Text(proof.Diff, fault.MaxDiff)}
	if name := proof.Target.GetName(); name != target.Name {
		target.Name = name
		edit.Successor = &target
	}
	return edit
}

// FileNames returns what a status keeps of an edit's files.
func FileNames(files []string) (names []string) {
	for _, file := range files[:min(len(files), maxFiles)] {
		names = append(names, clip.Text(file, maxFileName))
	}
	if more := len(files) - maxFiles; more > 0 {
		names = append(names, fmt.Sprintf("and %d more", more))
	}
	return names
}

func describeAll(consequences []v1.Consequence) []string {
	lines := make([]string, len(consequences))
	for i, consequence := range consequences {
		lines[i] = writeback.Describe(consequence)
	}
	return lines
}

// ToConfirm is what the gate signs into an order: the consequences as people read them, and their digest.
func ToConfirm(consequences []v1.Consequence) []string {
	return append(describeAll(consequences), writeback.Digest(consequences))
}

// Confirms reports whether an order was given for exactly these consequences.
func Confirms(order *v1.Order, consequences []v1.Consequence) bool {
	return slices.Contains(order.Confirmed, writeback.Digest(consequences))
}

func consequenceBlock(consequences []v1.Consequence) string {
	return markdown.Fence("text", strings.Join(describeAll(consequences), "\n"))
}

// CheckShowable refuses consequences that people could not be shown whole.
func CheckShowable(consequences []v1.Consequence) error {
	size := len(consequenceBlock(consequences))
	for _, c := range consequences {
		if c.Kind == v1.ConsequenceChecksum || c.Kind == v1.ConsequenceAutomation {
			size += len(c.Before) + len(c.After) // They are stored, though not shown.
		}
	}
	if len(consequences) > maxConsequences || size > maxConsequenceBytes {
		return fault.Refuse("The edit has consequences that are too many or too long to show for a confirmation: %d in %d KiB, where the limits are %d and %d KiB. Make it by hand.",
			len(consequences), size>>10, maxConsequences, maxConsequenceBytes>>10)
	}
	return nil
}
