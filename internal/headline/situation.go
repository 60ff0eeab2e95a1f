package headline

import (
	"cmp"
	"strings"
)

// Tone says how a situation bears on its reader.
type Tone string

// The tones.
const (
	// Good is a change that is in force as it was approved.
	Good Tone = "good"
	// Waiting goes on by itself, or with a step that is part of the usual way, such as an approval or a merge.
	Waiting Tone = "waiting"
	// Attention does not end well unless a person acts.
	Attention Tone = "attention"
	// Over is a change that was never made, or has been taken back.
	Over Tone = "over"
)

// Situation is where a change or a Proposal stands, in one word. Statuses store it, so it cannot be renamed.
type Situation string

// The situations of a Proposal as a whole.
const (
	Previewing     Situation = "Previewing"
	PreviewFailing Situation = "PreviewFailing"
	Withdrawn      Situation = "Withdrawn"
	Rejected       Situation = "Rejected"
	Expired        Situation = "Expired"
	Refused        Situation = "Refused"
	FailedInPart   Situation = "FailedInPart"
	UndoneInPart   Situation = "UndoneInPart"
	ReplacedInPart Situation = "ReplacedInPart"
	UndoRequested  Situation = "UndoRequested"
	NotAllUndone   Situation = "NotAllUndone"
	PartlyInForce  Situation = "PartlyInForce"
	NoneInForce    Situation = "NoneInForce"
	// Lapsed is all that an earlier release's status tells of a change that is no longer in force.
	Lapsed Situation = "Lapsed"
)

// The situations of a change that has not been made.
const (
	AwaitingApproval     Situation = "AwaitingApproval"
	NotApproved          Situation = "NotApproved"
	Applying             Situation = "Applying"
	Retrying             Situation = "Retrying"
	AwaitingWindow       Situation = "AwaitingWindow"
	AwaitingTarget       Situation = "AwaitingTarget"
	Paused               Situation = "Paused"
	Blocked              Situation = "Blocked"
	AwaitingBudget       Situation = "AwaitingBudget"
	Failed               Situation = "Failed"
	PreparingPullRequest Situation = "PreparingPullRequest"
	AwaitingConfirmation Situation = "AwaitingConfirmation"
	AwaitingMerge        Situation = "AwaitingMerge"
	AwaitingSync         Situation = "AwaitingSync"
	PullRequestStopped   Situation = "PullRequestStopped"
)

// The situations of a change that the cluster has.
const (
	InForce           Situation = "InForce"
	Created           Situation = "Created"
	Verifying         Situation = "Verifying"
	Contested         Situation = "Contested"
	Remedying         Situation = "Remedying"
	Ignored           Situation = "Ignored"
	Held              Situation = "Held"
	HeldWithoutRemedy Situation = "HeldWithoutRemedy"
	HoldExpiring      Situation = "HoldExpiring"
	InGit             Situation = "InGit"
	Done              Situation = "Done"
	Evicted           Situation = "Evicted"
	PodGone           Situation = "PodGone"
)

// The situations of a change that was made, and that the cluster has lost or is no longer watched for.
const (
	Drifted          Situation = "Drifted"
	Repairing        Situation = "Repairing"
	DriftedRemedying Situation = "DriftedRemedying"
	OutOfRepairs     Situation = "OutOfRepairs"
	DriftedPaused    Situation = "DriftedPaused"
	TargetGone       Situation = "TargetGone"
	SourceChanged    Situation = "SourceChanged"
	Stopped          Situation = "Stopped"
	Replaced         Situation = "Replaced"
	Edited           Situation = "Edited"
	Untracked        Situation = "Untracked"
)

// The situations of an undo.
const (
	Undoing           Situation = "Undoing"
	UndoIncomplete    Situation = "UndoIncomplete"
	Undone            Situation = "Undone"
	NothingRestored   Situation = "NothingRestored"
	Unhealthy         Situation = "Unhealthy"
	UndoAwaitingMerge Situation = "UndoAwaitingMerge"
	UndoHeld          Situation = "UndoHeld"
	StillInGit        Situation = "StillInGit"
	UndoneInGit       Situation = "UndoneInGit"
	Deleting          Situation = "Deleting"
	DeletionRefused   Situation = "DeletionRefused"
	Deleted           Situation = "Deleted"
)

type phrase struct {
	tone  Tone
	words string
}

// In a phrase, {tool} is the GitOps tool, and {lost} says who has taken the change away.
var phrases = map[Situation]phrase{
	Previewing:     {Waiting, "Being previewed"},
	PreviewFailing: {Attention, "Cannot be previewed"},
	Withdrawn:      {Over, "Withdrawn"},
	Rejected:       {Over, "Rejected"},
	Expired:        {Over, "Expired"},
	Refused:        {Over, "Refused"},
	FailedInPart:   {Attention, "Failed part of the way"},
	UndoneInPart:   {Over, "Partly undone"},
	ReplacedInPart: {Good, "Partly in force"},
	UndoRequested:  {Attention, "Its proposer asks for an undo"},
	NotAllUndone:   {Attention, "Failed, and not all undone"},
	PartlyInForce:  {Good, "Partly in force"},
	NoneInForce:    {Over, "No change is in force"},
	Lapsed:         {Over, "No longer in force"},

	AwaitingApproval:     {Waiting, "Waiting for approval"},
	NotApproved:          {Over, "Not approved"},
	Applying:             {Waiting, "Being applied"},
	Retrying:             {Waiting, "Write failed, trying again"},
	AwaitingWindow:       {Waiting, "Waiting for its window"},
	AwaitingTarget:       {Waiting, "Waiting for its target"},
	Paused:               {Waiting, "Paused"},
	Blocked:              {Attention, "Blocked by another patch"},
	AwaitingBudget:       {Waiting, "Waiting for a disruption budget"},
	Failed:               {Attention, "Failed"},
	PreparingPullRequest: {Waiting, "Preparing a pull request"},
	AwaitingConfirmation: {Attention, "Pull request needs confirming"},
	AwaitingMerge:        {Waiting, "Waiting for a merge"},
	AwaitingSync:         {Waiting, "In Git, waiting for {tool}"},
	PullRequestStopped:   {Attention, "No pull request is open"},

	InForce:           {Good, "In force"},
	Created:           {Good, "Created"},
	Verifying:         {Waiting, "In force, checking health"},
	Contested:         {Attention, "In force until {tool} puts it back"},
	Remedying:         {Waiting, "In force, being made to last"},
	Ignored:           {Good, "In force, ignored by {tool}"},
	Held:              {Good, "Held against {tool}"},
	HeldWithoutRemedy: {Attention, "Held, with no pull request"},
	HoldExpiring:      {Attention, "Held, but not for long"},
	InGit:             {Good, "In Git"},
	Done:              {Good, "Done"},
	Evicted:           {Good, "Evicted"},
	PodGone:           {Good, "Gone already"},

	Drifted:          {Attention, "{lost}"},
	Repairing:        {Waiting, "{lost}, repair due"},
	DriftedRemedying: {Waiting, "{lost}, remedy under way"},
	OutOfRepairs:     {Attention, "{lost}, out of repairs"},
	DriftedPaused:    {Attention, "{lost}, while paused"},
	TargetGone:       {Attention, "Its target is gone"},
	SourceChanged:    {Attention, "Stopped by a change in Git"},
	Stopped:          {Attention, "Stopped"},
	Replaced:         {Over, "Replaced"},
	Edited:           {Over, "Edited since"},
	Untracked:        {Over, "No longer watched"},

	Undoing:           {Waiting, "Being undone"},
	UndoIncomplete:    {Attention, "Undo incomplete"},
	Undone:            {Over, "Undone"},
	NothingRestored:   {Over, "Ended, nothing restored"},
	Unhealthy:         {Over, "Undone, as it was not healthy"},
	UndoAwaitingMerge: {Waiting, "Undo waits for a merge"},
	UndoHeld:          {Waiting, "Undone, held until a merge"},
	StillInGit:        {Attention, "Still in Git, despite its undo"},
	UndoneInGit:       {Over, "Undone in Git"},
	Deleting:          {Waiting, "Being deleted"},
	DeletionRefused:   {Attention, "Not deleted"},
	Deleted:           {Over, "Deleted"},
}

// Situations returns them all, in no order.
func Situations() (all []Situation) {
	for situation := range phrases {
		all = append(all, situation)
	}
	return all
}

// Tone is Waiting for a situation that only a later release knows.
func (s Situation) Tone() Tone { return cmp.Or(phrases[s].tone, Waiting) }

// TakenBack reports whether the change is gone because it was undone.
func (s Situation) TakenBack() bool {
	return s == Undone || s == Unhealthy || s == UndoneInGit || s == Deleted
}

// Settled reports whether the situation stays true once nothing follows the change any more.
func (s Situation) Settled() bool {
	return s.Tone() == Over || s == InGit || s == Done || s == Evicted || s == PodGone
}

// Line is a situation with its words.
type Line struct {
	Situation Situation
	Words     string
}

// Line words a situation that names nobody.
func (s Situation) Line() Line { return s.naming("", "") }

func (s Situation) naming(tool, lost string) Line {
	words := strings.Replace(phrases[s].words, "{tool}", cmp.Or(tool, "a GitOps tool"), 1)
	return Line{s, strings.Replace(words, "{lost}", cmp.Or(lost, "Overwritten"), 1)}
}
