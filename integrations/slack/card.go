package slack

import (
	"fmt"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/slack-go/slack"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/countersign/countersign/api/v1alpha1"
)

// A card's text is shared out so that the sum stays under the 11,000 or so characters at which
// Slack starts to refuse messages. No part can take room from the changes while a vote is open.
const (
	titleRoom     = 300
	rationaleRoom = 1400
	nameRoom      = 330
	standingRoom  = 1000
	changesRoom   = 6000
	// patchesRoom comes out of changesRoom, once there are patches.
	patchesRoom = 5000

	maxRationaleLines = 15
)

// Site is the installation that the cards come from.
type Site struct {
	// Cluster is the cluster's name.
	Cluster string
	// ReviewURL is where browsers reach the review page.
	ReviewURL string
}

func (site Site) page(p v1alpha1.ProposalRef) string {
	return strings.TrimSuffix(site.ReviewURL, "/") + "/proposals/" + url.PathEscape(p.Namespace) + "/" + url.PathEscape(p.Name)
}

func (site Site) patchPage(p v1alpha1.PatchRef) string {
	return strings.TrimSuffix(site.ReviewURL, "/") + path.Join("/patches", url.PathEscape(p.Namespace), url.PathEscape(p.Name))
}

// message is the content of a card or a reply.
type message struct {
	// Text is for notifications, and for clients that cannot show blocks. It is escaped.
	Text   string
	Blocks []slack.Block
}

// card draws a Proposal. The same input gives the same card, whatever the time.
func (site Site) card(p *v1alpha1.Proposal, patches []v1alpha1.Patch) message {
	heading := headline(p, patches) + " · " + sentence(site.Cluster, 100)
	page := site.page(p.Ref())
	patchBlocks, used := site.drawPatches(p, patches)
	changes := drawChanges(p, changesRoom-used)
	if changes.cut {
		changes.note(bold("Cut: the change is too large for a card. "), link("Read all of it on the review page", page))
	}
	blocks := slices.Concat(
		[]slack.Block{slack.NewHeaderBlock(label(heading))},
		site.drawIntro(p).block("intro"),
		[]slack.Block{slack.NewDividerBlock()},
		changes.block("changes"),
		drawStanding(p, page, changes.cut).block("standing"),
		actions("decide", decisionButtons(p, changes.cut)),
		patchBlocks,
	)
	// The title is left out here: in a notification it would read as our own words.
	return message{Text: escaper.Replace(fmt.Sprintf("%s: Proposal %s", heading, p.Ref().Key())), Blocks: blocks}
}

func withdrawn(p *v1alpha1.Proposal) bool {
	return p.DeletionTimestamp != nil && !p.Status.Phase.Final()
}

func open(p *v1alpha1.Proposal) bool {
	return p.Status.Phase == v1alpha1.PhaseAwaitingApproval && p.DeletionTimestamp == nil && p.Status.Review != nil
}

func headline(p *v1alpha1.Proposal, patches []v1alpha1.Patch) string {
	switch phase := p.Status.Phase; {
	case withdrawn(p):
		return "Withdrawn"
	case open(p):
		return "Approval needed"
	case phase == v1alpha1.PhasePending || phase == "":
		return "Being previewed again"
	case meta.IsStatusConditionTrue(p.Status.Conditions, v1alpha1.ConditionAwaitingConfirmation):
		return string(phase) + ", and needs a confirmation"
	case phase != v1alpha1.PhaseApplied || len(patches) == 0:
		return string(phase)
	case slices.ContainsFunc(patches, func(patch v1alpha1.Patch) bool { return patch.GetStatus().Outcome == v1alpha1.OutcomeFailure }):
		return "Applied, and needs attention"
	case !slices.ContainsFunc(patches, func(patch v1alpha1.Patch) bool { return readyReason(patch) != v1alpha1.ReasonReverted }):
		return "Applied, then reverted"
	}
	return "Applied"
}

// drawIntro says who asks, and quotes their words apart from everything that we say.
func (site Site) drawIntro(p *v1alpha1.Proposal) *sheet {
	intro := &sheet{room: titleRoom + rationaleRoom + 2*nameRoom + 300}
	intro.line(bold("Cluster "), code(sentence(site.Cluster, 100)), bold("   Proposal "), code(sentence(p.Ref().Key().String(), nameRoom)))
	intro.line(bold("Proposer "), code(sentence(p.Spec.Proposer.Username, nameRoom)), plain(" writes (not checked):"))

	whole := prose(p.Spec.Rationale)
	lines := strings.SplitN(whole, "\n", maxRationaleLines+1)
	if len(lines) > maxRationaleLines {
		lines[maxRationaleLines] = ellipsis
	}
	rationale := clip(strings.Join(lines, "\n"), rationaleRoom)
	intro.quote(bold(sentence(p.Spec.Title, titleRoom)), rationale)
	if rationale != whole {
		intro.note(plain("The rationale is cut. The review page has all of it."))
	}
	return intro
}

// drawStanding says where the decision stands.
func drawStanding(p *v1alpha1.Proposal, page string, cut bool) *sheet {
	standing := &sheet{room: standingRoom}
	ready := meta.FindStatusCondition(p.Status.Conditions, v1alpha1.ConditionReady)
	switch {
	case withdrawn(p) && p.Status.Grant != nil:
		standing.line(bold("Withdrawn. "), plain("The Proposal was deleted after its approval. What was applied stays, and the rest is called off."))
	case withdrawn(p):
		standing.line(bold("Withdrawn. "), plain("The Proposal was deleted, and takes no more decisions."))
	case open(p):
		standing.line(bold("Approvals "), plain("%d of %d", len(voters(p.Status.Decisions, p.Status.Digest)), p.Status.Review.RequiredApprovals),
			bold("   Expires "), date(p.Status.Review.ExpiresAt.Time))
		// The count alone would mislead where each policy needs its own approvers, or where it is already reached.
		if review := p.Status.Review; ready != nil && (len(review.Policies) > 1 || len(p.Status.Decisions) >= int(review.RequiredApprovals)) {
			standing.line(plain("%s", sentence(ready.Message, standingRoom/2)))
		}
	case ready != nil:
		standing.line(bold(string(p.Status.Phase)+": "), plain("%s", sentence(ready.Message, standingRoom/2)))
	}
	for _, d := range p.Status.Decisions {
		standing.line(vote(d)...)
	}
	if open(p) && cut {
		standing.note(link("Approve on the review page", page))
	} else if !withdrawn(p) {
		standing.note(link("Open the review page", page))
	}
	return standing
}

func voters(decisions []v1alpha1.Decision, digest string) []string {
	var names []string
	for _, d := range decisions {
		if d.Digest == digest && d.Verdict == v1alpha1.VerdictApprove {
			names = append(names, d.Who.Username)
		}
	}
	return names
}

func vote(d v1alpha1.Decision) []span {
	did := "approved"
	switch {
	case d.Verdict == v1alpha1.VerdictReject:
		did = "rejected"
	case d.BreakGlass:
		did = fmt.Sprintf("broke glass, to be reverted after %s", d.RevertAfter)
	case d.Action == v1alpha1.ActionApproveAsPullRequest:
		did = "approved as a pull request"
	}
	return []span{code(d.Who.Username), plain(" %s (%s)", did, d.Channel)}
}

// decisionButtons offers no approval of a change that the card does not show in full.
func decisionButtons(p *v1alpha1.Proposal, cut bool) []slack.BlockElement {
	if !open(p) {
		return nil
	}
	about := subject{key: p.Ref().Key(), uid: p.UID, digest: p.Status.Digest}
	var buttons []slack.BlockElement
	if !cut {
		for _, action := range p.Status.Review.Actions {
			buttons = append(buttons, button(action, v1alpha1.VerdictApprove, about)...)
		}
	}
	return append(buttons, button(v1alpha1.ActionApply, v1alpha1.VerdictReject, about)...)
}

func actions(id string, buttons []slack.BlockElement) []slack.Block {
	if len(buttons) == 0 {
		return nil
	}
	return []slack.Block{slack.NewActionBlock(id, buttons...)}
}
