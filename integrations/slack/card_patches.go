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
	// confirmRoom is the most that a card shows of an ignore rule's consequences.
	confirmRoom = 2000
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
	offered := approvals.Actions(patch)
	if slices.Contains(offered, v1alpha1.ActionIgnoreRule) {
		if !drawConsequences(s, patch) {
			offered = slices.DeleteFunc(offered, func(a v1alpha1.Action) bool { return a == v1alpha1.ActionIgnoreRule })
		}
		if names := voters(status.Decisions, approvals.ActionDigest(patch, v1alpha1.ActionIgnoreRule)); len(names) > 0 {
			s.line(bold("Votes for an ignore rule: "), plain("%s", strings.Join(names, ", ")))
		}
	}
	s.line(plain("%s", sentence(status.Reason, reasonRoom)))
	conflict := meta.FindStatusCondition(status.Conditions, v1alpha1.ConditionGitOpsConflict)
	if conflict != nil && (gitOps.Owner != nil || conflict.Status != metav1.ConditionFalse) && status.State != v1alpha1.StateRetired {
		s.line(bold("GitOps now: "), plain("%s", sentence(conflict.Message, reasonRoom)))
	}

	if latest != nil && latest.Diff != "" {
		s.line(bold("To change by hand:"))
		s.preformatted(strings.Split(strings.TrimRight(strings.ReplaceAll(latest.Diff, "\r\n", "\n"), "\n"), "\n"))
	}

	var buttons []slack.BlockElement
	for _, action := range offered {
		about := subject{key: patch.Ref().Key(), uid: patch.GetUID(), digest: approvals.ActionDigest(patch, action)}
		buttons = append(buttons, button(action, v1alpha1.VerdictApprove, about)...)
	}
	return buttons
}

// drawConsequences lists what choosing an ignore rule accepts, and reports whether all of it is shown.
func drawConsequences(s *sheet, patch v1alpha1.Patch) bool {
	consequences := patch.GetStatus().GitOps.Confirm
	if len(consequences) == 0 {
		return true
	}
	if !consequencesFit(patch) {
		s.line(bold("⚠ An ignore rule has more consequences than a card can show. "), plain("Choose it on the review page."))
		return false
	}
	s.line(bold("⚠ By adding an ignore rule you accept:"))
	for _, consequence := range consequences {
		s.line(plain("• %s", consequence))
	}
	return !s.cut
}

func consequencesFit(patch v1alpha1.Patch) bool {
	gitOps := patch.GetStatus().GitOps
	return gitOps == nil || weight(visible(strings.Join(gitOps.Confirm, ""))) <= confirmRoom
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
	spans := []span{bold(fmt.Sprintf("%s: %s ", kind, cmp.Or(r.State, "Being prepared")))}
	if strings.HasPrefix(r.URL, "https://") || strings.HasPrefix(r.URL, "http://") {
		spans = append(spans, link("View the pull request", r.URL), plain(" "))
	}
	return append(spans, plain("%s", sentence(r.Message, reasonRoom)))
}
