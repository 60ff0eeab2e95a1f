package approvals

import (
	"context"
	"slices"
	"strings"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/gitops"
	"github.com/countersign/countersign/internal/standing"
)

// Confirmation is what approvers accept by choosing a remedy again. Every channel shows all of Consequences, or
// does not offer the action.
type Confirmation struct {
	// Action is the remedy that has the consequences.
	Action v1alpha1.Action
	// Consequences are one line of plain text each.
	Consequences []string
	// Edit is set for a pull request.
	Edit *v1alpha1.GitEdit
}

// ConfirmationFor returns what choosing an action on a patch now would confirm, or nil.
func ConfirmationFor(p v1alpha1.Patch, action v1alpha1.Action) *Confirmation {
	gitOps := standing.GitOps(p)
	if len(gitOps.Confirm) == 0 || !slices.Contains(Actions(p), action) {
		return nil
	}
	remedy := gitOps.Remedy
	awaited := standing.InState(remedy, v1alpha1.RemedyAwaitingConfirmation) && remedy.Edit != nil
	switch {
	case awaited && action == v1alpha1.ActionPullRequest:
		return &Confirmation{Action: action, Consequences: gitOps.Confirm[:len(gitOps.Confirm)-1], Edit: remedy.Edit} // The last entry is their digest.
	case !awaited && action == v1alpha1.ActionIgnoreRule:
		return &Confirmation{Action: action, Consequences: gitOps.Confirm}
	}
	return nil
}

// Text says what a pull request waits for, with the changed lines of its edit. The lines around them are left out, as a
// proposer can read this and may have no right to the repository.
func (c *Confirmation) Text() string {
	lines := []string{"The pull request waits for approvers to confirm these consequences:"}
	for _, consequence := range c.Consequences {
		lines = append(lines, "- "+consequence)
	}
	lines = append(lines, "It edits "+strings.Join(c.Edit.Files, ", ")+":")
	for line := range strings.SplitSeq(c.Edit.Diff, "\n") {
		if line != "" && line[0] != ' ' {
			lines = append(lines, line)
		}
	}
	return strings.Join(lines, "\n")
}

// takesQuorum is true for what goes beyond the approved change: an ignore rule or a hold, which take a field away from
// Git, and a pull request with consequences. One person can choose the rest.
func takesQuorum(p v1alpha1.Patch, action v1alpha1.Action) bool {
	return (action == v1alpha1.ActionIgnoreRule || action == v1alpha1.ActionKeep) && slices.Contains(Actions(p), action) || ConfirmationFor(p, action) != nil
}

// Entailed returns the consequences that a policy must cover, as changes. No kind is exempt in a sensitive field: a
// version label in a Service's selector moves traffic.
func Entailed(consequences []v1alpha1.Consequence) []Change {
	var changes []Change
	for _, c := range consequences {
		field := v1alpha1.FieldChange{Path: c.Path, Before: c.Before, After: c.After}
		if !c.NeedsPolicy() && gitops.Sensitive(c.Object, field) == "" {
			continue
		}
		changes = append(changes, Change{Verb: v1alpha1.VerbPatch, Target: c.Object, Paths: []string{c.Path}, Fields: []v1alpha1.FieldChange{field}, entailed: true})
	}
	return changes
}

// ForConsequences returns the policies that govern a granted patch together with the consequences of its edit.
func (p Policies) ForConsequences(ctx context.Context, object v1alpha1.Patch, consequences []v1alpha1.Consequence) (*Coverage, error) {
	grant := object.GetStatus().Grant
	change, err := grantedChange(object, grant)
	if err != nil {
		return nil, err
	}
	return p.Cover(ctx, grant.Proposer, append([]Change{change}, Entailed(consequences)...)...)
}

// forAction returns the policies whose approvers decide on an action.
func (p Policies) forAction(ctx context.Context, object v1alpha1.Patch, grant *v1alpha1.Grant, action v1alpha1.Action) (*Coverage, error) {
	if asked := ConfirmationFor(object, action); asked != nil && asked.Edit != nil {
		return p.ForConsequences(ctx, object, asked.Edit.Consequences)
	}
	return p.forPatch(ctx, object, grant, Retreats(action))
}
