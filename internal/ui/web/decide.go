package web

import (
	"crypto/rand"
	"net/http"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/types"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/approvals"
)

const maxUID = 64

func (s *Server) decideProposal(v *visit) error {
	ref := proposalRefOf(v)
	ref.UID = types.UID(v.PostForm.Get("uid"))
	request := requestOf(v)
	request.Proposal = &ref
	if v.PostForm.Has("choice") {
		chooseChanges(v.PostForm, &request)
	}
	return s.decide(v, request)
}

func (s *Server) decidePatch(v *visit) error {
	ref := patchRefOf(v)
	ref.UID = types.UID(v.PostForm.Get("uid"))
	request := requestOf(v)
	request.Patch = &ref
	return s.decide(v, request)
}

func requestOf(v *visit) approvals.Request {
	return approvals.Request{
		Cluster:     v.PathValue("cluster"),
		Channel:     v1alpha1.ChannelWeb,
		Source:      rand.Text(), // Someone who changes their vote and changes it back makes two records.
		Action:      v1alpha1.Action(v.PostForm.Get("action")),
		Verdict:     v1alpha1.Verdict(v.PostForm.Get("verdict")),
		Digest:      v.PostForm.Get("digest"),
		Reason:      reasonOf(v),
		BreakGlass:  v.PostForm.Has("breakGlass"),
		RevertAfter: durationOf(v.PostForm.Get("revertAfter")),
	}
}

// durationOf also takes whole days, which the API does not.
func durationOf(typed string) v1alpha1.Duration {
	typed = strings.TrimSpace(typed)
	if number, inDays := strings.CutSuffix(typed, "d"); inDays {
		if days, err := strconv.ParseUint(number, 10, 16); err == nil {
			typed = strconv.FormatUint(24*days, 10) + "h"
		}
	}
	return v1alpha1.Duration(typed)
}

// reasonOf undoes the CRLF that browsers give a text area's lines.
func reasonOf(v *visit) string {
	return strings.TrimSpace(strings.ToValidUTF8(strings.ReplaceAll(v.PostForm.Get("reason"), "\r\n", "\n"), "\uFFFD"))
}

// decide passes a form to the gate, and sends the browser to the subject, for the answer.
func (s *Server) decide(v *visit, request approvals.Request) error {
	if err := s.identify(v, s.Links.Decider); err != nil {
		return err
	}
	// Only someone who was shown the subject knows its UID, so the gate's reasons tell a stranger nothing about it.
	if uid := v.PostForm.Get("uid"); uid == "" || len(uid) > maxUID || !validName(v.PathValue("namespace"), v.PathValue("name")) {
		return fault(http.StatusBadRequest, "The form is incomplete, so nothing was counted. Open the page again.")
	}
	answered := fault(http.StatusBadRequest, "Nothing was counted. Say why you reject the change, so that its proposer can do better.")
	if request.Verdict != v1alpha1.VerdictReject || request.Reason != "" {
		request.Who = *v.who
		result, err := s.pass(v, request)
		answered = outcome(v, result, err)
	}
	return s.answerAt(v, s.subjectPath(request), answer{Notice: *answered, About: subjectUID(request)})
}

// pass takes a decision to the gate of its cluster.
func (s *Server) pass(v *visit, request approvals.Request) (approvals.Result, error) {
	if s.Fleet != nil {
		return s.Fleet.Decide(v.Context(), request)
	}
	return s.Gate.Decide(v.Context(), request)
}

func outcome(v *visit, result approvals.Result, err error) *notice {
	if err != nil {
		return noticeOf(v, err)
	}
	// The page says how far the change has come, which may be further by the time it is drawn.
	answered := done(strings.ReplaceAll(result.Message, " Countersign is applying the change.", ""))
	if result.Uncounted > 0 {
		answered.Tone = "warn"
	}
	return answered
}

// actionLabel names an action on a button.
func actionLabel(action v1alpha1.Action) string {
	return map[v1alpha1.Action]string{
		v1alpha1.ActionApply:                "Approve",
		v1alpha1.ActionKeep:                 "Approve and keep",
		v1alpha1.ActionApproveAsPullRequest: "Approve as pull request",
		v1alpha1.ActionPullRequest:          "Open pull request",
		v1alpha1.ActionIgnoreRule:           "Add ignore rule",
		v1alpha1.ActionExtendHold:           "Extend the hold",
		v1alpha1.ActionReapply:              "Apply again",
		v1alpha1.ActionPause:                "Pause for a day",
		v1alpha1.ActionEndRule:              "End the ignore rule",
		v1alpha1.ActionRevert:               "Undo",
	}[action]
}

// actionEffect says what choosing an action does.
func actionEffect(action v1alpha1.Action) string {
	return map[v1alpha1.Action]string{
		v1alpha1.ActionApply:                "Applies exactly the change above, once enough people have approved.",
		v1alpha1.ActionKeep:                 "Applies the change and keeps it as described above, once enough people have chosen this.",
		v1alpha1.ActionApproveAsPullRequest: "Proposes the change in Git. The live object is not written.",
		v1alpha1.ActionPullRequest:          "Proposes the change in the owner's Git repository. Repairs rest while the pull request is open.",
		v1alpha1.ActionIgnoreRule:           "Has the GitOps owner leave these fields of this one object alone. It takes the policy's quorum.",
		v1alpha1.ActionExtendHold:           "Holds the change against its GitOps owner for one more term. One approver is enough.",
		v1alpha1.ActionRevert:               "Puts the old values back in the fields that still hold the new ones, and retires the patch.",
	}[action]
}
