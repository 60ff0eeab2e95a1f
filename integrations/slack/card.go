package slack

import (
	"fmt"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/slack-go/slack"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/view"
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
func (site Site) card(p *view.Proposal) message {
	heading := headline(p) + " · " + sentence(site.Cluster, 100)
	page := site.page(p.Ref)
	patchBlocks, used := site.drawPatches(p)
	undoBlocks, undoUsed := site.drawUndo(p)
	changes := drawChanges(p, changesRoom-used-undoUsed)
	keep := drawKeep(p, changes)
	if keep.cut {
		keep.note(bold("Cut: "), link("Read all of it, and choose it, on the review page", page))
	}
	if changes.cut {
		changes.note(bold("Cut: the change is too large for a card. "), link("Read all of it on the review page", page))
	}
	blocks := slices.Concat(
		[]slack.Block{slack.NewHeaderBlock(label(heading))},
		site.drawIntro(p).block("intro"),
		[]slack.Block{slack.NewDividerBlock()},
		changes.block("changes"),
		keep.block("keep"),
		drawStanding(p, page, changes.cut).block("standing"),
		actions("decide", decisionButtons(p, changes.cut, keep.cut)),
		patchBlocks,
		undoBlocks,
	)
	// The title is left out here: in a notification it would read as our own words.
	return message{Text: escaper.Replace(fmt.Sprintf("%s: Proposal %s", heading, p.Ref.Key())), Blocks: blocks}
}

func headline(p *view.Proposal) string {
	switch p.Stage {
	case view.StageOpen:
		return "Approval needed"
	case view.StagePreviewing:
		return "Being previewed again"
	case view.StageConfirming:
		return p.Outcome() + ", and needs a confirmation"
	case view.StageNeedsAttention:
		return "Applied, and needs attention"
	case view.StageReverted:
		return "Applied, then reverted"
	}
	return p.Outcome()
}

// drawIntro says who asks, and quotes their words apart from everything that we say.
func (site Site) drawIntro(p *view.Proposal) *sheet {
	intro := &sheet{room: titleRoom + rationaleRoom + 2*nameRoom + 300}
	intro.line(bold("Cluster "), code(sentence(site.Cluster, 100)), bold("   Proposal "), code(sentence(p.Ref.Key().String(), nameRoom)))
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
func drawStanding(p *view.Proposal, page string, cut bool) *sheet {
	standing := &sheet{room: standingRoom}
	switch {
	case p.Withdrawn() && p.Grant != nil:
		standing.line(bold("Withdrawn. "), plain("The Proposal was deleted after its approval. What was applied stays, and the rest is called off."))
	case p.Withdrawn():
		standing.line(bold("Withdrawn. "), plain("The Proposal was deleted, and takes no more decisions."))
	case p.Open():
		review := p.Review
		standing.line(bold("Approvals "), plain("%d of %d", len(review.Approvers), review.Required), bold("   Expires "), date(review.ExpiresAt))
		// The count alone would mislead where each policy needs its own approvers, or where it is already reached.
		if len(review.Policies) > 1 || review.Reached() {
			standing.line(plain("%s", sentence(p.Cause.Message, standingRoom/2)))
		}
	case p.Cause.Known():
		standing.line(bold(string(p.Phase)+": "), plain("%s", sentence(p.Cause.Message, standingRoom/2)))
	}
	for _, d := range p.Decisions {
		standing.line(vote(d)...)
	}
	if p.Open() && cut {
		standing.note(link("Approve on the review page", page))
	} else if !p.Withdrawn() {
		standing.note(link("Open the review page", page))
	}
	return standing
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
	case d.Action == v1alpha1.ActionKeep:
		did = "approved, and chose to keep"
	}
	return []span{code(d.Who.Username), plain(" %s (%s)", did, d.Channel)}
}

// decisionButtons offers no approval of a change that the card does not show in full.
func decisionButtons(p *view.Proposal, cut, keepCut bool) []slack.BlockElement {
	if !p.Open() {
		return nil
	}
	about := subject{key: p.Ref.Key(), uid: p.Ref.UID, digest: p.Digest}
	var buttons []slack.BlockElement
	for _, action := range p.Review.Actions {
		if !cut && (!keepCut || action != v1alpha1.ActionKeep) {
			buttons = append(buttons, button(action, v1alpha1.VerdictApprove, subject{key: about.key, uid: about.uid, digest: p.DigestFor(action), muted: !p.Recommends(action)})...)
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
