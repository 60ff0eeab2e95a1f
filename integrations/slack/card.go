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
	// Member is set for a cluster that a hub shows. Its buttons name it.
	Member bool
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
	heading := p.Headline.Words + " · " + sentence(site.Cluster, 70) // A header holds 150 characters.
	if p.Deleted && !p.Withdrawn() {
		heading = "Last seen: " + heading
	}
	page := site.page(p.Ref)
	// The title is left out here: in a notification it would read as our own words.
	text := escaper.Replace(fmt.Sprintf("%s: Proposal %s", heading, p.Ref.Key()))
	top := slices.Concat([]slack.Block{slack.NewHeaderBlock(label(heading))}, site.drawIntro(p).block("intro"), []slack.Block{slack.NewDividerBlock()})
	if p.Independent() {
		return message{Text: text, Blocks: slices.Concat(top, drawParts(p).block("changes"), drawPartsStanding(p, page).block("standing"))}
	}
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
		top,
		changes.block("changes"),
		keep.block("keep"),
		drawStanding(p, page, changes.cut).block("standing"),
		actions("decide", decisionButtons(p, changes.cut, keep.cut)),
		patchBlocks,
		undoBlocks,
	)
	return message{Text: text, Blocks: site.address(blocks)}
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
	if p.Open() {
		standing.line(bold("Approvals "), plain("%s", p.Count()), bold("   Expires "), date(p.Review.ExpiresAt))
	}
	// The count says it all, unless each policy needs its own approvers, or it is already reached.
	if !p.Open() || len(p.Review.Policies) > 1 || p.Review.Reached() {
		standing.line(plain("%s", sentence(p.Headline.Detail, reasonRoom)))
	}
	if asked := p.UndoRequest; asked != nil {
		standing.quote(bold("The proposer writes (not checked):"), sentence(asked.Reason, standingRoom/3))
	}
	if next := p.Headline.Next; p.Headline.Tone == view.ToneAttention || next.URL != "" {
		standing.line(bold("Next: "), plain("%s", next.Words))
	}
	if p.AutoApproved() {
		standing.line(bold("Approved by "), plain("%s.", sentence(p.Grant.ApprovedBy, reasonRoom)))
	}
	for _, d := range p.Decisions {
		standing.line(vote(p, d)...)
	}
	switch {
	case p.Open() && cut:
		standing.note(link("Approve on the review page", page))
	case !p.Deleted:
		standing.note(link("Open the review page", page))
	case !p.Withdrawn():
		standing.note(plain("The Proposal has been deleted, so this card is no longer updated. Each patch's page says where it stands now."))
	}
	return standing
}

func vote(p *view.Proposal, d v1alpha1.Decision) []span {
	did := "approved"
	switch {
	case d.Verdict == v1alpha1.VerdictReject:
		did = "rejected"
	case d.BreakGlass:
		did = fmt.Sprintf("broke glass, to be undone after %s", p.Lasts(d.RevertAfter))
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
