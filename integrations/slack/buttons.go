package slack

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/slack-go/slack"
	"k8s.io/apimachinery/pkg/types"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/approvals"
)

// choice is what one kind of button decides.
type choice struct {
	id, label string
	action    v1alpha1.Action
	verdict   v1alpha1.Verdict
	style     slack.Style
	// onPatch is set for what is decided on a patch.
	onPatch bool
	// confirm is asked by Slack before it sends the click.
	confirm string
}

const (
	rejectID = "reject"
	// deleteID is followed by the number of a change.
	deleteID = "delete-"
)

var choices = []choice{
	{id: "approve-and-keep", label: "Approve and keep", action: v1alpha1.ActionKeep, verdict: v1alpha1.VerdictApprove, style: slack.StylePrimary},
	{id: "approve", label: "Approve", action: v1alpha1.ActionApply, verdict: v1alpha1.VerdictApprove, style: slack.StylePrimary},
	{id: "approve-as-pr", label: "Approve as pull request", action: v1alpha1.ActionApproveAsPullRequest, verdict: v1alpha1.VerdictApprove},
	{id: rejectID, label: "Reject", action: v1alpha1.ActionApply, verdict: v1alpha1.VerdictReject, style: slack.StyleDanger},
	{id: "keep", label: "Keep", onPatch: true, action: v1alpha1.ActionKeep, verdict: v1alpha1.VerdictApprove, style: slack.StylePrimary},
	{id: "extend-hold", label: "Extend the hold", onPatch: true, action: v1alpha1.ActionExtendHold, verdict: v1alpha1.VerdictApprove, style: slack.StylePrimary},
	{id: "pull-request", label: "Open pull request", onPatch: true, action: v1alpha1.ActionPullRequest, verdict: v1alpha1.VerdictApprove, style: slack.StylePrimary},
	{id: "ignore-rule", label: "Add ignore rule", onPatch: true, action: v1alpha1.ActionIgnoreRule, verdict: v1alpha1.VerdictApprove},
	{id: "reapply", label: "Apply again", onPatch: true, action: v1alpha1.ActionReapply, verdict: v1alpha1.VerdictApprove},
	{id: "pause", label: "Pause for a day", onPatch: true, action: v1alpha1.ActionPause, verdict: v1alpha1.VerdictApprove},
	{id: "end-rule", label: "End the ignore rule", onPatch: true, action: v1alpha1.ActionEndRule, verdict: v1alpha1.VerdictApprove},
	{
		id: "revert", label: "Undo", onPatch: true, action: v1alpha1.ActionRevert, verdict: v1alpha1.VerdictApprove,
		confirm: "Countersign puts the old values back and retires the patch. Applying it again takes a new approval.",
	},
	{id: "revert-all", label: "Undo all", action: v1alpha1.ActionRevert, verdict: v1alpha1.VerdictApprove},
	{id: deleteID, label: "Delete", action: v1alpha1.ActionDelete, verdict: v1alpha1.VerdictApprove, style: slack.StyleDanger},
}

// subject is what a button decides on: one object, as it stood at one digest.
type subject struct {
	key    types.NamespacedName
	uid    types.UID
	digest string
	// confirms is set if the click accepts consequences.
	confirms bool
	// patch tells a patch from a Proposal.
	patch bool
	// effect, if set, replaces what the button's dialog says.
	effect string
	// change tells the buttons of created objects apart, as a block's ids must differ.
	change int
	// muted takes the highlight off the button.
	muted bool
}

// valueVersion starts every button's value, because cards outlive the release that drew them.
const valueVersion = "1"

// memberVersion takes its place on a member's card, and is followed by the cluster's name.
const memberVersion = "2"

// address has each button of a member's card name its cluster.
func (site Site) address(blocks []slack.Block) []slack.Block {
	for _, block := range blocks {
		if row, ok := block.(*slack.ActionBlock); ok && site.Member {
			for _, element := range row.Elements.ElementSet {
				b := element.(*slack.ButtonBlockElement)
				b.Value = memberVersion + "|" + site.Cluster + strings.TrimPrefix(b.Value, valueVersion)
			}
		}
	}
	return blocks
}

func (s subject) value() string {
	return strings.Join([]string{valueVersion, s.key.Namespace, s.key.Name, string(s.uid), s.digest}, "|")
}

// button returns the button that decides on the subject, or none for an action that has no button.
func button(action v1alpha1.Action, verdict v1alpha1.Verdict, s subject) []slack.BlockElement {
	for _, c := range choices {
		if c.action == action && c.verdict == verdict && c.onPatch == s.patch {
			if s.muted {
				c.style = slack.StyleDefault
			}
			if s.confirms && action == v1alpha1.ActionPullRequest {
				c.label = "Confirm and open pull request"
			}
			if s.change > 0 {
				c.id, c.label = fmt.Sprint(c.id, s.change), fmt.Sprint(c.label, " object ", s.change)
			}
			b := slack.NewButtonBlockElement(c.id, s.value(), label(c.label)).WithStyle(c.style)
			if confirm := cmp.Or(s.effect, c.confirm); confirm != "" {
				b.WithConfirm(slack.NewConfirmationBlockObject(label(c.label+"?"), label(confirm), label(c.label), label("Cancel")))
			}
			return []slack.BlockElement{b}
		}
	}
	return nil
}

var errUnknownButton = errors.New("the button is not one that this release draws")

// parseButton returns the request that a button stands for, without who made it.
func parseButton(actionID, value string) (approvals.Request, error) {
	parts, cluster := strings.Split(value, "|"), ""
	if len(parts) == 6 && parts[0] == memberVersion && parts[1] != "" {
		cluster, parts = parts[1], append([]string{valueVersion}, parts[2:]...)
	}
	if len(parts) != 5 || parts[0] != valueVersion || parts[2] == "" || parts[3] == "" || parts[4] == "" {
		return approvals.Request{}, errUnknownButton
	}
	if strings.HasPrefix(actionID, deleteID) {
		actionID = deleteID
	}
	namespace, name, uid := parts[1], parts[2], types.UID(parts[3])
	for _, c := range choices {
		request := approvals.Request{Cluster: cluster, Channel: v1alpha1.ChannelSlack, Action: c.action, Verdict: c.verdict, Digest: parts[4]}
		switch {
		case c.id != actionID:
		case c.onPatch:
			request.Patch = &v1alpha1.PatchRef{Kind: v1alpha1.NewPatch(namespace).Ref().Kind, Namespace: namespace, Name: name, UID: uid}
			return request, nil
		case namespace != "":
			request.Proposal = &v1alpha1.ProposalRef{Namespace: namespace, Name: name, UID: uid}
			return request, nil
		}
	}
	return approvals.Request{}, errUnknownButton
}
