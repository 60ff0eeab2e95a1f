package slack

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/slack-go/slack"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/approvals"
)

const (
	// buttonsRoom is set aside in each patch's share for its buttons and the note of a cut.
	buttonsRoom = 100
	// confirmRoom is the most that a card shows of a remedy's consequences.
	confirmRoom = 2000
	editRoom    = 1200
	reasonRoom  = 600
)

// drawPatches shows each patch's state with its buttons, and returns how much text that took.
func (site Site) drawPatches(p *v1alpha1.Proposal, patches []v1alpha1.Patch) (blocks []slack.Block, used int) {
	if open(p) || len(patches) == 0 {
		return nil, 0
	}
	blocks = []slack.Block{slack.NewDividerBlock()}
	share := patchesRoom / len(patches)
	for i, patch := range patches {
		s := &sheet{room: share - buttonsRoom}
		var buttons []slack.BlockElement
		if grantedBy(p, patch) {
			buttons = drawPatch(s, patch)
		} else {
			s.line(code(patch.Target().String()), plain(" The patch has since been approved anew, apart from this Proposal."))
		}
		if s.cut {
			s.note(link("Cut: see the review page", site.patchPage(patch.Ref())))
		}
		used += share - s.room
		blocks = slices.Concat(blocks, s.block(fmt.Sprintf("patch-%d", i)), actions(fmt.Sprintf("patch-%d-actions", i), buttons))
	}
	return blocks, used
}

// grantedBy is false once a patch has a later grant: its buttons would then act on a change that
// this card does not show.
func grantedBy(p *v1alpha1.Proposal, patch v1alpha1.Patch) bool {
	grant := patch.GetStatus().Grant
	return grant == nil || grant.Proposal != nil && grant.Proposal.UID == p.UID
}

func drawPatch(s *sheet, patch v1alpha1.Patch) []slack.BlockElement {
	status := patch.GetStatus()
	gitOps := cmp.Or(status.GitOps, &v1alpha1.GitOpsStatus{})
	s.line(append(state(patch), repairs(patch))...)
	latest := cmp.Or(gitOps.Preparing, gitOps.Remedy)
	if latest != nil {
		s.line(remedy(latest)...)
	}
	var buttons []slack.BlockElement
	for _, action := range approvals.Actions(patch) {
		asked := approvals.ConfirmationFor(patch, action)
		about := subject{key: patch.Ref().Key(), uid: patch.GetUID(), digest: approvals.ActionDigest(patch, action), confirms: asked != nil}
		if asked == nil || drawConsequences(s, asked) {
			buttons = append(buttons, button(action, v1alpha1.VerdictApprove, about)...)
		}
		if names := voters(status.Decisions, about.digest); len(names) > 0 {
			s.line(bold(votesFor[action]), plain("%s", strings.Join(names, ", ")))
		}
	}
	if asked := approvals.ConfirmationFor(patch, v1alpha1.ActionPullRequest); asked != nil {
		s.line(bold("It edits "), code(strings.Join(asked.Edit.Files, ", ")))
		diff := clip(asked.Edit.Diff, editRoom)
		if s.preformatted(diffLines(diff)); diff != asked.Edit.Diff {
			s.line(plain("The review page has more of the edit."))
		}
	}
	s.line(plain("%s", sentence(status.Reason, reasonRoom)))
	conflict := meta.FindStatusCondition(status.Conditions, v1alpha1.ConditionGitOpsConflict)
	if conflict != nil && (gitOps.Owner != nil || conflict.Status != metav1.ConditionFalse) && status.State != v1alpha1.StateRetired {
		s.line(bold("GitOps now: "), plain("%s", sentence(conflict.Message, reasonRoom)))
	}

	if latest != nil && latest.Diff != "" {
		s.line(bold("To change by hand:"))
		s.preformatted(diffLines(latest.Diff))
	}
	return buttons
}

var votesFor = map[v1alpha1.Action]string{v1alpha1.ActionIgnoreRule: "Votes for an ignore rule: ", v1alpha1.ActionPullRequest: "Confirmed so far by: "}

func diffLines(diff string) []string {
	return strings.Split(strings.TrimRight(strings.ReplaceAll(diff, "\r\n", "\n"), "\n"), "\n")
}

// drawConsequences lists what choosing a remedy accepts, and reports whether all of it is shown.
func drawConsequences(s *sheet, asked *approvals.Confirmation) bool {
	remedy, choosing := "An ignore rule", "adding an ignore rule"
	if asked.Action == v1alpha1.ActionPullRequest {
		remedy, choosing = "The pull request", "confirming the pull request"
	}
	if !consequencesFit(asked) {
		s.line(bold("⚠ "+remedy+" has more consequences than a card can show. "), plain("Choose it on the review page."))
		return false
	}
	s.line(bold("⚠ By " + choosing + " you accept:"))
	for _, consequence := range asked.Consequences {
		s.line(plain("• %s", consequence))
	}
	return !s.cut
}

func consequencesFit(asked *approvals.Confirmation) bool {
	return asked == nil || weight(visible(strings.Join(asked.Consequences, ""))) <= confirmRoom
}

func readyReason(patch v1alpha1.Patch) string {
	if ready := meta.FindStatusCondition(patch.GetStatus().Conditions, v1alpha1.ConditionReady); ready != nil {
		return ready.Reason
	}
	return ""
}

func state(patch v1alpha1.Patch) []span {
	text := string(cmp.Or(patch.GetStatus().State, v1alpha1.StatePending))
	if reason := readyReason(patch); reason != "" && reason != text {
		text += ": " + reason
	}
	return []span{bold(text + " "), code(patch.Target().String())}
}

func repairs(patch v1alpha1.Patch) span {
	used := patch.GetStatus().DriftRetryCount
	switch limit, repaired := repairLimit(patch.GetSpec()); {
	case !repaired:
		return span{}
	case limit == 0:
		return plain("  Repairs used: %d", used)
	default:
		return plain("  Repairs used: %d of %d", used, limit)
	}
}

func remedy(r *v1alpha1.Remedy) []span {
	kind := "Pull request"
	if r.Type == v1alpha1.RemedyIgnoreRule {
		kind = "Ignore rule"
	}
	state := cmp.Or(string(r.State), "Being prepared")
	if r.State == v1alpha1.RemedyAwaitingConfirmation {
		state = "Awaiting confirmation"
	}
	spans := []span{bold(fmt.Sprintf("%s: %s ", kind, state))}
	if strings.HasPrefix(r.URL, "https://") || strings.HasPrefix(r.URL, "http://") {
		spans = append(spans, link("View the pull request", r.URL), plain(" "))
	}
	return append(spans, plain("%s", sentence(r.Message, reasonRoom)))
}
