package view

import (
	"slices"

	v1 "github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/headline"
)

// step is what comes next in a situation.
type step struct {
	// words are said if no button or pull request fits.
	words string
	// actions are the patch's buttons that lead on, best first.
	actions []v1.Action
	// offered replaces the button's usual sentence.
	offered string
	// merges is set if an open pull request is what it waits for.
	merges bool
}

var remedies = []v1.Action{v1.ActionKeep, v1.ActionPullRequest, v1.ActionIgnoreRule}

// regaining is for a change that has been overwritten. Writing it again is offered only where no GitOps tool would put it back.
var regaining = append(slices.Clone(remedies), v1.ActionReapply)

// choosing says what each button is for, where it is the next step.
var choosing = map[v1.Action]string{
	v1.ActionKeep:        "Keep the change, to hold it until Git has it.",
	v1.ActionPullRequest: "Open a pull request, so that Git comes to have the change.",
	v1.ActionIgnoreRule:  "Add an ignore rule, so that the GitOps tool leaves the change alone.",
	v1.ActionReapply:     "If the change is still wanted, stop whatever overwrites it, and reapply it. Otherwise undo it.",
	v1.ActionExtendHold:  "Extend the hold, or get the change into Git before it ends.",
}

const (
	nothing     = "Nothing needs doing."
	soon        = "Nothing needs doing: Countersign goes on by itself."
	proposeAnew = "If the change is still wanted, propose it again."
	byHand      = "To make it last, commit the change to Git by hand."
	overwritten = "If the change is still wanted, make it in Git or wherever the other value comes from. Otherwise undo it."
	endPause    = "Apply again ends an approver's pause, and countersign resume an annotation's."
)

var steps = map[headline.Situation]step{
	headline.Previewing:     {words: "Wait for the preview, which takes a moment."},
	headline.PreviewFailing: {words: "Mend the cause, or withdraw the Proposal. The preview is tried again until it expires."},
	headline.Withdrawn:      {words: proposeAnew},
	headline.Rejected:       {words: "Nothing was changed. A new Proposal has to answer the rejection."},
	headline.Expired:        {words: proposeAnew},
	headline.Refused:        {words: "Correct the cause, and propose it again."},
	headline.FailedInPart:   {words: "Undo what was applied, or mend the cause and propose the rest again."},
	headline.UndoneInPart:   {words: "Nothing needs doing if the rest is meant to stay. Otherwise undo that too."},
	headline.ReplacedInPart: {words: nothing},
	headline.UndoRequested:  {words: "Undo it if you agree. Otherwise it stays as it is."},
	headline.NotAllUndone:   {words: "Check the targets that are named, and put their old values back by hand where that is needed."},
	headline.PartlyInForce:  {words: "Nothing needs doing. Each change that is not in force says why."},
	headline.NoneInForce:    {words: "Each change says why. Propose again what is still wanted."},
	headline.Lapsed:         {words: proposeAnew},

	headline.AwaitingApproval:     {words: "Approve or reject its Proposal."},
	headline.NotApproved:          {words: "Delete the patch, or edit it to ask again."},
	headline.Applying:             {words: soon},
	headline.Retrying:             {words: "Countersign tries again by itself. Mend the cause if it does not pass."},
	headline.AwaitingWindow:       {words: "Nothing needs doing: it is written when the window opens, unless the approval lapses first."},
	headline.AwaitingTarget:       {words: "Create the target. If its name is wrong, propose the change again."},
	headline.Paused:               {words: "Wait for the pause to end. " + endPause, actions: []v1.Action{v1.ActionReapply}, offered: "Wait for the pause to end, or reapply the change to end it now."},
	headline.Blocked:              {words: "Undo or delete the older patch, or delete this one."},
	headline.AwaitingBudget:       {words: "The Pod is evicted as soon as its budget allows, unless the approval lapses first. If that takes long, find out why its other Pods are not ready."},
	headline.Failed:               {words: "Mend the cause, and propose the change again."},
	headline.PreparingPullRequest: {words: soon},
	headline.AwaitingConfirmation: {words: "Confirm the consequences on the patch that lists them.", actions: []v1.Action{v1.ActionPullRequest}, offered: "Read the pull request's consequences, and confirm them."},
	headline.AwaitingMerge:        {words: "Review and merge the pull request.", merges: true},
	headline.AwaitingSync:         {words: "Nothing needs doing: the next sync applies it."},
	headline.PullRequestStopped:   {words: "Commit the change to Git by hand, or let the Proposal expire.", actions: []v1.Action{v1.ActionPullRequest}},

	headline.InForce:           {words: nothing},
	headline.Done:              {words: nothing},
	headline.Evicted:           {words: nothing},
	headline.PodGone:           {words: nothing},
	headline.Created:           {words: nothing},
	headline.Verifying:         {words: "Nothing needs doing: the change is undone unless its target becomes healthy in time."},
	headline.Contested:         {words: byHand, actions: remedies},
	headline.Remedying:         {words: soon, merges: true},
	headline.Ignored:           {words: "Nothing needs doing. The ignore rule lasts until an approver ends it, or the patch is undone, replaced or deleted."},
	headline.Held:              {words: nothing, merges: true},
	headline.HeldWithoutRemedy: {words: "Commit the change to Git by hand before the hold ends.", actions: []v1.Action{v1.ActionPullRequest}, offered: "Commit the change to Git by hand before the hold ends, or try the pull request again."},
	headline.HoldExpiring:      {words: "Get the change into Git before the hold ends.", actions: []v1.Action{v1.ActionExtendHold}, merges: true},
	headline.InGit:             {words: nothing},

	headline.Drifted:          {words: overwritten, actions: regaining},
	headline.Repairing:        {words: "Nothing needs doing: Countersign writes the approved values again.", actions: remedies},
	headline.DriftedRemedying: {words: soon, merges: true},
	headline.OutOfRepairs:     {words: overwritten, actions: regaining},
	headline.TargetGone:       {words: "Bring the target back, or delete the patch.", actions: []v1.Action{v1.ActionRevert}, offered: "Bring the target back, or end the patch with an undo."},
	headline.DriftedPaused:    {words: "If the change is still wanted, end the pause. " + endPause, actions: []v1.Action{v1.ActionReapply}, offered: "Reapply the change if it is still wanted, or undo it."},
	headline.SourceChanged:    {words: "If the change is still wanted, propose it again once the new commit has been applied."},
	headline.Stopped:          {words: "Mend the cause and propose the change again, or undo it."},
	headline.Replaced:         {words: "Follow the newer change."},
	headline.Edited:           {words: "Follow the patch itself."},
	headline.Untracked:        {words: "Read the target to see what it has now."},

	headline.Undoing:           {words: soon},
	headline.UndoIncomplete:    {words: "Mend the cause, or put the old values back by hand."},
	headline.Undone:            {words: proposeAnew},
	headline.NothingRestored:   {words: "Check the target, and propose the value that is wanted."},
	headline.Unhealthy:         {words: "Find out why the target was not healthy before proposing the change again."},
	headline.UndoAwaitingMerge: {words: "Review and merge the reverting pull request.", merges: true},
	headline.UndoHeld:          {words: "Review and merge the reverting pull request.", merges: true},
	headline.StillInGit:        {words: "Revert the change in Git by hand.", actions: []v1.Action{v1.ActionRevert}, offered: "Undo it again, which opens a reverting pull request, or revert it in Git by hand."},
	headline.UndoneInGit:       {words: proposeAnew},
	headline.Deleting:          {words: "Wait for the deletion, or clear what holds it up."},
	headline.DeletionRefused:   {words: "Mend the cause and vote to delete it again, or delete it by hand."},
	headline.Deleted:           {words: proposeAnew},
}
