package web

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/types"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/approvals"
	"github.com/countersign/countersign/internal/links"
)

// confirmation is the page that names both accounts and shows what is about to be decided.
type confirmation struct {
	State   string
	Account links.Account
	Request approvals.Request
	// Obstacle says why the invite's decision cannot be made. The change is then not shown.
	Obstacle string
	Proposal *proposalPage
	Patch    *patchPage
	// Undo is set beside Proposal if the decision undoes it.
	Undo *undoChoice
}

// Shown reports whether the page shows a change to decide on.
func (c *confirmation) Shown() bool { return c.Proposal != nil || c.Patch != nil }

// Button says what confirming does.
func (c *confirmation) Button() string {
	switch {
	case !c.Shown():
		return "Link account"
	case c.Request.Verdict != v1alpha1.VerdictApprove:
		return "Link and " + strings.ToLower(string(c.Request.Verdict))
	case c.Undo != nil:
		return "Link and " + strings.ToLower(c.Undo.Label[:1]) + c.Undo.Label[1:]
	case c.Patch != nil:
		return "Link and " + strings.ToLower(c.Patch.Label(c.Request.Action))
	default:
		return "Link and " + strings.ToLower(actionLabel(c.Request.Action))
	}
}

func (s *Server) showConfirmation(v *visit) error {
	f, err := s.confirming(v)
	if err != nil {
		return err
	}
	page, err := s.confirmation(v, f)
	if err != nil {
		return err
	}
	if page.Obstacle != "" {
		v.notice = &notice{Tone: "warn", Text: page.Obstacle}
	}
	return s.render(v, "confirm", fmt.Sprintf("Link your %s account", page.Account.Channel), page)
}

func (s *Server) confirmation(v *visit, f flow) (*confirmation, error) {
	page := &confirmation{State: f.State, Account: f.Invite.Account, Request: f.Invite.Request}
	err := s.enter(v, page.Request.Cluster)
	switch {
	case v.cluster.Trouble != "":
		page.Obstacle = "Its cluster cannot take a decision now. Link your account, and decide again when it is back."
		return page, nil
	case err != nil:
	case page.Request.Proposal != nil:
		err = s.offerProposal(v, page, *page.Request.Proposal)
	case page.Request.Patch != nil:
		err = s.offerPatch(v, page, *page.Request.Patch)
	}
	if errors.Is(err, errHidden) {
		page.Obstacle = fmt.Sprintf("You cannot decide on this change: it is gone, or no policy that covers it names %s or one of your groups as an approver.", v.who.Username)
		return page, nil
	}
	return page, err
}

const (
	obstacleNotApprover = "You cannot decide on this change: you proposed it yourself, or are not among its approvers."
	obstacleStale       = "The change is no longer as you saw it, so that decision will not be counted. Link your account, then look at it again."
)

func (s *Server) offerProposal(v *visit, page *confirmation, ref v1alpha1.ProposalRef) error {
	subject, err := s.loadProposal(v, ref)
	switch {
	case err != nil:
		return err
	case !subject.mayChoose(page.Request.Action):
		page.Obstacle = obstacleNotApprover
	case page.Request.Undoes():
		offerUndo(page, subject)
	case subject.Decided():
		page.Obstacle = fmt.Sprintf("This Proposal is already %s.", strings.ToLower(string(subject.Phase)))
	case subject.DigestFor(page.Request.Action) != page.Request.Digest:
		page.Obstacle = obstacleStale
	default:
		page.Proposal = subject
	}
	return nil
}

func (s *Server) offerPatch(v *visit, page *confirmation, ref v1alpha1.PatchRef) error {
	subject, err := s.loadPatch(v, ref)
	switch {
	case err != nil:
		return err
	case !subject.mayChoose(page.Request.Action):
		page.Obstacle = obstacleNotApprover
	case approvals.ActionDigest(subject.stored, page.Request.Action) != page.Request.Digest:
		page.Obstacle = obstacleStale
	default:
		page.Patch = subject
	}
	return nil
}

// confirm stores the link and completes the decision. The link is stored even for someone who may not
// decide, so that their later clicks get the reason at once.
func (s *Server) confirm(v *visit) error {
	f, err := s.confirming(v)
	if f.State != "" {
		v.answer.Way = way{Next: confirmPath + "?state=" + f.State, Label: "Try again"}
	}
	if err != nil {
		return err
	}
	if v.PostForm.Get("shown") == "" {
		// If the obstacle has gone since the page was drawn, "Link account" must not approve something unseen.
		if page, err := s.confirmation(v, f); err != nil {
			return err
		} else if page.Shown() {
			return v.redirect(confirmPath + "?state=" + f.State)
		}
	}
	account := f.Invite.Account
	if err := s.Links.Link(v.Context(), v.session, account); err != nil {
		return err
	}
	linked := fmt.Sprintf("Your %s is linked to %s.", account, v.who.Username)
	if stale := v.cluster.Trouble != ""; stale || !f.Invite.Decides() {
		if stale {
			linked += " Nothing was decided."
		}
		s.endFlow(v, f)
		return s.answerAt(v, answerPath, answer{Notice: *done(linked), Title: "Account linked"})
	}

	request := f.Invite.Request
	request.Who, request.Channel = *v.who, cmp.Or(request.Channel, account.Channel)
	if v.PostForm.Has("reason") {
		request.Reason = reasonOf(v)
	}
	result, err := s.pass(v, request)
	if _, refused := errors.AsType[*approvals.Refusal](err); err != nil && !refused {
		return err // The flow stays, so that sending the form again completes it.
	}
	s.endFlow(v, f)
	path, answered := answerPath, answer{Notice: *outcome(v, result, err), Title: "Account linked"}
	answered.Way.Detail = linked + " Later decisions need no sign-in while the link lasts."
	if v.PostForm.Get("shown") != "" {
		path, answered.About = s.subjectPath(request), subjectUID(request)
	}
	return s.answerAt(v, path, answered)
}

func subjectUID(request approvals.Request) types.UID {
	if request.Proposal != nil {
		return request.Proposal.UID
	}
	return request.Patch.UID
}

func (s *Server) subjectPath(request approvals.Request) string {
	if request.Proposal != nil {
		return s.prefixOf(request.Cluster) + proposalPath(*request.Proposal)
	}
	return s.prefixOf(request.Cluster) + patchPath(*request.Patch)
}
