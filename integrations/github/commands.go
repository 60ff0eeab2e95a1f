package github

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/approvals"
	"github.com/countersign/countersign/internal/links"
	"github.com/countersign/countersign/internal/view"
)

const usage = "A command is the first line of a comment: `/countersign` and then `approve-and-keep`, `approve-as-pr`, `keep`, `extend-hold`, `pull-request`, `ignore-rule`, `end-rule`, `reapply`, `pause`, `revert`, `revert-all` or `delete`, " +
	"with the change's number where there are several. Further lines are kept as your reason. To approve or reject, submit a review."

var (
	commandWords = map[v1alpha1.Action]string{
		v1alpha1.ActionApproveAsPullRequest: "approve-as-pr",
		v1alpha1.ActionKeep:                 "keep",
		v1alpha1.ActionExtendHold:           "extend-hold",
		v1alpha1.ActionPullRequest:          "pull-request",
		v1alpha1.ActionIgnoreRule:           "ignore-rule",
		v1alpha1.ActionEndRule:              "end-rule",
		v1alpha1.ActionReapply:              "reapply",
		v1alpha1.ActionPause:                "pause",
		v1alpha1.ActionRevert:               "revert",
		v1alpha1.ActionDelete:               "delete",
	}
	addressing = regexp.MustCompile("(?im)^[ \t]*`?/countersign(?:[\\s\\p{Z}`]|$)")
)

// command has no action if it is malformed.
type command struct {
	action v1alpha1.Action
	// change is a number from the description, or 0.
	change int
	// whole is set for a vote on the Proposal.
	whole  bool
	reason string
}

// parseCommand reports whether any line addresses Countersign, but takes a command only from the first,
// alone on it, so that talking about a command never runs it.
func parseCommand(body string) (parsed command, addressed bool) {
	if !addressing.MatchString(body) {
		return command{}, false
	}
	first, reason, _ := strings.Cut(strings.TrimSpace(body), "\n")
	words := strings.Fields(strings.ToLower(strings.Trim(first, "` \t\r")))
	if len(words) < 2 || len(words) > 3 || words[0] != "/countersign" {
		return command{}, true
	}
	parsed.whole = words[1] == keepCommand || words[1] == revertAllCommand || words[1] == commandWords[v1alpha1.ActionApproveAsPullRequest]
	if len(words) == 3 {
		if parsed.change, _ = strconv.Atoi(words[2]); parsed.change < 1 || parsed.whole {
			return command{}, true
		}
	}
	for action, word := range commandWords {
		if word == words[1] || action == v1alpha1.ActionKeep && words[1] == keepCommand || action == v1alpha1.ActionRevert && words[1] == revertAllCommand {
			return command{action: action, change: parsed.change, whole: parsed.whole, reason: strings.TrimSpace(reason)}, true
		}
	}
	return command{}, true
}

func (v *visit) source(c comment) string { return fmt.Sprintf("%s#issuecomment-%d", v.note.URL, c.ID) }

// answerCommands gives each new command one answer, in order.
func (v *visit) answerCommands(ctx context.Context) error {
	for _, c := range v.comments {
		if c.ID <= v.progress.CommentsRead {
			continue
		}
		command, addressed := parseCommand(c.Body)
		key := fmt.Sprint("command ", c.ID)
		if addressed && c.User.person() && !strings.HasPrefix(c.Body, markerStart) && v.talk.said(key) == 0 {
			answer, err := v.obey(ctx, c, command)
			if err != nil {
				return fmt.Errorf("acting on comment %d of %s#%s: %w", c.ID, v.repository, v.note.ID, err)
			}
			if _, err := v.talk.say(ctx, key, "@"+c.User.Login+" "+answer); err != nil {
				return err
			}
		}
		v.progress.CommentsRead = c.ID
	}
	return nil
}

// obey returns the answer to a command. An error may pass, and leaves the command for the next poll.
func (v *visit) obey(ctx context.Context, c comment, command command) (string, error) {
	if command.action == "" {
		return "Nothing was counted. " + usage, nil
	}
	var result approvals.Result
	request, err := v.commandRequest(c, command)
	if err == nil {
		result, err = v.decide(ctx, c.User, request)
	}
	if refusal, ok := errors.AsType[*approvals.Refusal](err); ok {
		return "Your command was not counted. " + prose(refusal.Message), nil
	}
	if errors.Is(err, links.ErrNotLinked) {
		// The page completes the decision. Left waiting here, an old command could fire whenever its author links.
		url, err := v.channel.Invites.URL(links.Invite{Account: v.client.host.account(c.User), Request: request})
		return fmt.Sprintf("Countersign does not know who you are yet. [Sign in to link your GitHub account and confirm](%s). The link works only for you.", url), err
	}
	return prose(result.Message), err
}

// commandRequest ties a command to the digest that was on show when it was written.
func (v *visit) commandRequest(c comment, command command) (request approvals.Request, err error) {
	request = v.request(v.source(c), command.action, v1alpha1.VerdictApprove, command.reason)
	if c.edited {
		return request, approvals.Refuse(approvals.ReasonBadRequest, "It was edited, and others can edit your comments. Write a new one.")
	}
	if command.change == 0 && !command.whole && v.p.Several() {
		return request, approvals.Refuse(approvals.ReasonBadRequest, "This Proposal has several changes. Add the number of the one that you mean.")
	}
	if command.action == v1alpha1.ActionDelete || command.action == v1alpha1.ActionRevert && command.whole {
		request.Digest, err = v.undoDigest(c, command)
		return request, err
	}
	if command.whole {
		if v.p.Over() {
			return request, approvals.Refuse(approvals.ReasonClosed, "This Proposal is already %s.", strings.ToLower(v.p.Outcome()))
		}
		if !v.intact || c.ID <= v.progress.CommentsAfter {
			return request, approvals.Refuse(approvals.ReasonStale, "It was not written on the current preview. Look again and write a new one.")
		}
		if command.action == v1alpha1.ActionKeep {
			request.Digest, err = v.keepDigest(func(shown *v1alpha1.ShownKeep) bool { return c.ID > shown.CommentsAfter })
		}
		return request, err
	}
	at := slices.IndexFunc(v.p.Patches, func(p view.ProposalPatch) bool { return p.AsApproved && p.Number == max(command.change, 1) })
	if at >= 0 {
		if offer := v.shownOffer(v.p.Patches[at].Ref, command.action); offer != nil && offer.Since < c.ID {
			request.Proposal, request.Patch, request.Digest = nil, new(v.p.Patches[at].Ref), offer.Digest
			return request, nil
		}
	}
	return request, errNotOffered
}

var errNotOffered = approvals.Refuse(approvals.ReasonNotOffered, "That was not on offer here when you wrote it. Countersign's latest comment about the change lists what is.")
