package remedy

import (
	"cmp"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	v1 "github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/fault"
	"github.com/countersign/countersign/internal/gitops"
	"github.com/countersign/countersign/internal/pullrequest"
	"github.com/countersign/countersign/internal/standing"
	"github.com/countersign/countersign/internal/text/clip"
	"github.com/countersign/countersign/internal/writeback"
)

// reverting returns the patch's latest remedy if that is an undo, whatever its state, or nil.
func reverting(state *v1.GitOpsStatus) *v1.Remedy {
	if remedy := cmp.Or(state.Preparing, state.Remedy); remedy != nil && remedy.Reverts != nil {
		return remedy
	}
	return nil
}

// revertStands reports whether an undo is on its way into Git, or is there.
func revertStands(state *v1.GitOpsStatus) bool {
	return standing.InState(reverting(state), "", v1.RemedyOpen, v1.RemedyMerged)
}

// undoOrdered reports whether an order to undo a merged change, not yet verified, has yet to be taken up.
func undoOrdered(patch v1.Patch, state *v1.GitOpsStatus) bool {
	order := patch.GetStatus().RevertOrder
	return order != nil && standing.InGit(patch) && remedyFor(state, order.Digest) == nil
}

// undoAwaitsSync reports whether an undo has been merged, and its hold waits for the owner to report that.
func undoAwaitsSync(patch v1.Patch, state *v1.GitOpsStatus) bool {
	remedy := reverting(state)
	return standing.InState(remedy, v1.RemedyMerged) && remedy.Reverts.ReachedAt == "" && standing.Holding(patch) && standing.HoldIsForUndo(patch)
}

// decideRevert returns the next step of an undo in Git, and the remedy that it is about.
func decideRevert(f facts) (orderStep, *v1.Remedy) {
	remedy := reverting(f.state)
	switch underWay := standing.InState(remedy, "", v1.RemedyOpen); {
	case underWay && remedy.Batch != nil:
		return rest, nil // Its batch moves it on.
	case underWay && decideUndoDrop(f, *remedy) != nil:
		return drop, remedy
	case underWay:
		return publish, remedy
	case f.undo == nil || !undoOrdered(f.patch, f.state):
		return rest, nil
	case standing.Retired(f.patch) || standing.GitOnly(f.patch.GetStatus().Grant):
		return takeUp, nil
	}
	return rest, nil // The live undo goes first.
}

// prepareRevert takes an undo up in place of the merged remedy, or of an earlier try.
func prepareRevert(f facts) plan {
	last := f.state.Remedy
	merged := last.Reverts
	if merged == nil {
		merged = &v1.MergedChange{URL: last.URL, Target: *cmp.Or(last.Successor(), new(f.patch.Target()))}
		if last.Edit != nil {
			merged.Consequences = last.Edit.Consequences
		}
	}
	remedy := &v1.Remedy{Type: v1.RemedyPullRequest, Order: f.undo.Digest, Owner: last.Owner, Reverts: merged.DeepCopy()}
	if last.Batch != nil {
		remedy.Batch = &v1.Batch{Proposal: last.Batch.Proposal}
	}
	return plan{remedy: remedy, store: true}
}

// decideUndoDrop ends an undo whose order no longer stands, and is nil for any other.
func decideUndoDrop(f facts, remedy v1.Remedy) *ending {
	if f.undo != nil && f.undo.Digest == remedy.Order {
		return nil
	}
	return &ending{state: v1.RemedyClosed, why: "The patch was edited or deleted before its undo was merged. " + stillInGit(remedy)}
}

// undoExpected reports whether an undo is about to be taken up without anyone's help.
func undoExpected(f facts) bool {
	return f.undo != nil && undoOrdered(f.patch, f.state) && !standing.Failed(f.patch) && !standing.UndoFailing(f.patch)
}

// mergedChange is what the patch has put into Git and still answers for.
func mergedChange(patch v1.Patch, merged *v1.MergedChange) writeback.Change {
	fields := slices.DeleteFunc(slices.Clone(changeOf(patch)), func(field v1.FieldChange) bool { return field.SideEffect || field.Before == field.After })
	return writeback.Change{Target: merged.Target, Fields: fields, Spec: patch.GetSpec()}
}

// reversed returns the change that gives each field the value that Git had or, where that is not on record, the one that approvers saw.
func reversed(made writeback.Change, source standing.Source) writeback.Change {
	back := writeback.Change{Target: made.Target}
	for _, field := range made.Fields {
		old := field.Before
		// If the basis did not render, the record may be of a commit that had the change.
		if recorded, known := source.Recorded(field); known && recorded.Digest == "" && !wants(made, field, recorded.Value) {
			old = recorded.Value
		}
		back.Fields = append(back.Fields, v1.FieldChange{Path: field.Path, Pinned: field.Pinned, Precedes: field.Precedes, Before: field.After, After: old})
	}
	return back
}

// otherOldValues warns of each field to which Git gets back another value than approvers saw live, as after a change on top of a held one.
// It begins with a space, or is empty.
func otherOldValues(f facts, remedy v1.Remedy) (warning string) {
	made := mergedChange(f.patch, remedy.Reverts)
	for i, back := range reversed(made, f.source()).Fields {
		if seen := made.Fields[i].Before; back.After != "" && !writeback.Alike(back.Path, back.After, seen) {
			warning += fmt.Sprintf(" Mind that Git gets back %s for %s, while approvers saw %s live before the change.",
				clip.Text(back.After, shownValue), back.Path, cmp.Or(clip.Text(seen, shownValue), "no value"))
		}
	}
	return clip.Text(warning, fault.MaxMessage)
}

func wants(change writeback.Change, field v1.FieldChange, value string) bool {
	return slices.ContainsFunc(change.Wanted(field), func(wanted string) bool { return writeback.Alike(field.Path, value, wanted) })
}

// checkRevertible refuses unless each field is still as the patch left it in Git, or is back already.
func checkRevertible(made, back writeback.Change, rendered *unstructured.Unstructured) error {
	for i, field := range made.Fields {
		switch value, known := made.Declared(rendered, field); {
		case !known:
			return fault.Refuse("It cannot be told whether Git still has the patch's value of %s, so nothing is reverted.", field.Path)
		case !wants(made, field, value) && !writeback.Alike(field.Path, value, back.Fields[i].After):
			return fault.Refuse("Git has changed %s again, to %s, so nothing is reverted. Propose the value that is wanted.", field.Path, cmp.Or(clip.Text(value, shownValue), "unset"))
		}
	}
	return nil
}

// checkTakesBack refuses a consequence of an undo that is not the reverse of one that was confirmed for the change.
func checkTakesBack(consequences, confirmed []v1.Consequence) error {
	for _, c := range consequences {
		reverse := func(earlier v1.Consequence) bool {
			derived := c.Kind == v1.ConsequenceChecksum || c.Kind == v1.ConsequenceHashedName
			if c.Kind == v1.ConsequenceHashedName && earlier.After == fmt.Sprintf("%q", c.Object.Name) {
				earlier.Object.Name = c.Object.Name
			}
			return earlier.Kind == c.Kind && earlier.Object == c.Object && earlier.Path == c.Path && (derived || earlier.Before == c.After && earlier.After == c.Before)
		}
		if c.Kind == v1.ConsequenceAutomation || !slices.ContainsFunc(confirmed, reverse) {
			return fault.Refuse("Reverting it would bring more than was confirmed for the change: %s. Propose the old values instead.", writeback.Describe(c))
		}
	}
	return nil
}

// stillInGit says what is live once an undo has been given up.
func stillInGit(remedy v1.Remedy) string {
	return "Git still declares the change, so " + gitops.Name(*remedy.Owner) + " applies it."
}

// decideRevertNews moves an undo along with its pull request.
func decideRevertNews(f facts, remedy v1.Remedy, news pullrequest.News) plan {
	pull, warning := remedy.PullRequest, otherOldValues(f, remedy)
	switch news.State {
	case pullrequest.Merged:
		return enter(f, remedy, v1.RemedyMerged, fmt.Sprintf("The pull request with the old values was merged as %s.%s", clip.Commit(news.Commit), warning)).by(news)
	case pullrequest.Needless:
		return enter(f, remedy, v1.RemedyMerged, fmt.Sprintf(standing.NeedlessPrefix+"has the old values at %s.%s", clip.Commit(pull.ProvenAt), warning))
	case pullrequest.Closed:
		return enter(f, remedy, v1.RemedyClosed, "The reverting pull request was closed without a merge. "+stillInGit(remedy))
	case pullrequest.Amended:
		return enter(f, remedy, v1.RemedyOpen, "Someone else has pushed to the reverting pull request, so Countersign leaves it alone. Git still declares the change.")
	}
	return enter(f, remedy, v1.RemedyOpen, fmt.Sprintf("It reverts the change, and is proven against %s at %s. Until it is merged, Git still declares the change.%s", pull.Base, clip.Commit(pull.ProvenAt), warning))
}
