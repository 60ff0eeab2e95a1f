package links

import (
	"fmt"
	"strings"
	"time"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/approvals"
)

const (
	// InvitePath is the page that an invite's URL leads to.
	InvitePath = "/link"
	// InviteParameter is the query parameter that holds the sealed invite.
	InviteParameter = "invite"

	invitePurpose = "invite"
	// maxInvite leaves room in a Slack button's URL (3,000 characters) and in the cookie
	// (4,096 bytes) that carries the invite through both sign-ins.
	maxInvite = 2600
)

// Invite asks the owner of an account to link it, and optionally to complete a decision.
// It grants nothing: whoever opens it must prove that the account is theirs.
type Invite struct {
	Account Account `json:"account"`
	// Request is the decision to complete, without Who. It is optional.
	Request approvals.Request `json:"request,omitzero"`
}

// Decides reports whether the invite carries a decision.
func (i Invite) Decides() bool { return i.Request.Proposal != nil || i.Request.Patch != nil }

// lifetime is short where a click brings a new invite, and long where the only one stands in a comment.
func (i Invite) lifetime() time.Duration {
	if i.Account.Channel == v1alpha1.ChannelGitHub {
		return 7 * 24 * time.Hour
	}
	return time.Hour
}

// Invites makes and opens invite URLs.
type Invites struct {
	// BaseURL is where browsers reach the review page.
	BaseURL string
	Sealer  *Sealer
}

// URL seals the invite into a URL. A reason too long for a URL is cut and marked so; the page lets its author edit it.
func (i *Invites) URL(invite Invite) (string, error) {
	reason := []rune(invite.Request.Reason)
	for {
		token, err := Seal(i.Sealer, invitePurpose, invite, invite.lifetime())
		switch {
		case err != nil:
			return "", fmt.Errorf("sealing the invite for %s: %w", invite.Account, err)
		case len(token) <= maxInvite:
			return strings.TrimSuffix(i.BaseURL, "/") + InvitePath + "?" + InviteParameter + "=" + strings.TrimRight(token, "="), nil
		case len(reason) == 0:
			return "", fmt.Errorf("the invite for %s does not fit in a URL", invite.Account)
		}
		reason = reason[:len(reason)*3/4]
		invite.Request.Reason = string(reason) + "…"
	}
}

// Open returns the invite in a URL's InviteParameter, or ErrSeal.
func (i *Invites) Open(token string) (Invite, error) {
	// URL leaves the padding off, because chat and Markdown parsers may end a link before it.
	return Open[Invite](i.Sealer, invitePurpose, token+strings.Repeat("=", -len(token)&3))
}
