package slack

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/go-logr/logr"
	"github.com/slack-go/slack"
	"k8s.io/apimachinery/pkg/util/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/approvals"
	"github.com/countersign/countersign/internal/beside"
	"github.com/countersign/countersign/internal/links"
	"github.com/countersign/countersign/internal/secretfile"
	"github.com/countersign/countersign/internal/view"
)

const (
	// replayWindow outlasts a signature, which holds for five minutes either side of its timestamp.
	replayWindow  = 11 * time.Minute
	decideTimeout = 25 * time.Second
)

// Gate authorises and stores decisions.
type Gate interface {
	Decide(ctx context.Context, request approvals.Request) (approvals.Result, error)
}

// Identities says which person a Slack account is linked to.
type Identities interface {
	Identity(ctx context.Context, account links.Account) (v1alpha1.Identity, error)
}

// Members gives a member's Site, and an uncached reader of it.
type Members interface {
	Member(ctx context.Context, cluster string) (Site, client.Reader, error)
}

// Interactions turns clicks into requests to the gate, and tells each person what came of theirs.
// It runs on every replica, and takes clicks over HTTP, through Socket Mode, or both.
type Interactions struct {
	Client *Client
	Site   Site
	// SigningSecret verifies HTTP requests. Without it, all are refused.
	SigningSecret secretfile.File
	// AppToken turns Socket Mode on.
	AppToken secretfile.File

	Gate       Gate
	Identities Identities
	Invites    *links.Invites
	// Reader must not read from a cache.
	Reader client.Reader
	// Members are those of a hub, whose Gate takes their decisions too. It may be nil.
	Members Members
	Log     logr.Logger

	// working is held for reading by each acknowledged click, so that a shutdown can wait for them.
	working  sync.RWMutex
	seenLock sync.Mutex
	seen     *cache.Expiring
}

// NeedLeaderElection is false, because Slack may hand a click to any replica.
func (*Interactions) NeedLeaderElection() bool { return false }

// Start keeps the Socket Mode connection, if there is one. When ctx ends, it waits for the clicks under way.
func (in *Interactions) Start(ctx context.Context) error {
	// This finds a bad token early, and spares the first click two requests of its three seconds.
	if _, err := in.Client.installation(ctx); err != nil && ctx.Err() == nil {
		in.Log.Error(err, "Cannot use Slack yet")
	}
	if in.AppToken != "" {
		in.listen(ctx)
	}
	<-ctx.Done()
	in.working.Lock()
	defer in.working.Unlock()
	return nil
}

// accept starts work on an authenticated payload and returns at once, so that it can be acknowledged in time.
func (in *Interactions) accept(ctx context.Context, payload *slack.InteractionCallback) {
	c, ok := readClick(payload)
	if !ok {
		return
	}
	if in.replayed(string(payload.Type) + payload.TriggerID + payload.View.ID) {
		clicks.WithLabelValues(string(resultReplayed)).Inc()
		return
	}
	in.working.RLock()
	go func() {
		defer in.working.RUnlock()
		ctx := context.WithoutCancel(ctx)
		bounded, cancel := context.WithTimeout(ctx, decideTimeout)
		defer cancel()
		answer, err := in.handle(bounded, payload, c)
		in.reply(ctx, payload.User.ID, c, in.conclude(answer, err, payload.User.ID))
	}()
}

// replayed notes a payload's id, and reports whether this replica has seen it. A replay that reaches
// another replica is harmless too: the gate counts a person once, and see overtaken.
func (in *Interactions) replayed(id string) bool {
	in.seenLock.Lock()
	defer in.seenLock.Unlock()
	if in.seen == nil {
		in.seen = cache.NewExpiring()
	}
	_, seen := in.seen.Get(id)
	in.seen.Set(id, nil, replayWindow)
	return seen
}

func (in *Interactions) handle(ctx context.Context, payload *slack.InteractionCallback, c click) (_ answer, err error) {
	// A member may serve what no server would write, and must not end the hub with it.
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("the click could not be handled: %v", cause)
		}
	}()
	app, err := in.Client.installation(ctx)
	if err != nil {
		return answer{}, err
	}
	account, err := in.account(ctx, app, payload)
	if err != nil {
		return answer{}, err
	}
	request, err := parseButton(c.ActionID, c.Value)
	if err != nil {
		return answer{}, refuse("This button is not one that Countersign knows. Use the review page.")
	}
	request.Source, request.Reason = c.Time, c.reason
	if c.ActionID == rejectID && payload.Type == slack.InteractionTypeBlockActions {
		return answer{result: resultDialog}, askReason(ctx, app, payload.TriggerID, c, request)
	}
	return in.decide(ctx, account, request)
}

// account returns who clicked, if they are a full member of the app's own workspace.
func (in *Interactions) account(ctx context.Context, app *installation, payload *slack.InteractionCallback) (links.Account, error) {
	workspace := payload.Team.ID
	if payload.Type == slack.InteractionTypeViewSubmission { // there, team is the submitter's
		workspace = payload.View.AppInstalledTeamID
	}
	if payload.APIAppID != app.appID || workspace != app.teamID {
		return links.Account{}, refuse("This click came through another Slack app or workspace than the one that Countersign is set up for.")
	}
	user, err := in.Client.user(ctx, app, payload.User.ID)
	if err != nil {
		return links.Account{}, err
	}
	// Someone who is in the channel through Slack Connect shows our workspace as team, and their own as user.team_id.
	// In an Enterprise Grid, a member's home may be another of the organisation's workspaces.
	member := payload.User.TeamID == app.teamID && user.TeamID == app.teamID || slices.Contains(user.Enterprise.Teams, app.teamID)
	switch {
	case !member || user.IsStranger:
		return links.Account{}, refuse("Only members of this workspace can decide, and your account belongs to another.")
	case user.Deleted:
		return links.Account{}, refuse("A deactivated account cannot decide.")
	case user.IsBot || user.IsAppUser:
		return links.Account{}, refuse("A bot cannot decide.")
	case user.IsRestricted || user.IsUltraRestricted:
		return links.Account{}, refuse("A guest account cannot decide in Slack.")
	}
	return links.Account{Channel: v1alpha1.ChannelSlack, Realm: app.teamID, ID: user.ID, Name: user.Name}, nil
}

func (in *Interactions) decide(ctx context.Context, account links.Account, request approvals.Request) (answer, error) {
	identity := beside.Start(func() (v1alpha1.Identity, error) { return in.Identities.Identity(ctx, account) })
	proposal, page, err := in.readSubject(ctx, request)
	who, unknown := identity()
	if err != nil {
		return answer{}, err
	}
	if page != "" {
		return answer{resultRefused, []span{bold("Not counted. "), plain("This is too large to be shown in full in Slack. "), link("Decide on the review page", page)}}, nil
	}
	if errors.Is(unknown, links.ErrNotLinked) {
		address, err := in.Invites.URL(links.Invite{Account: account, Request: request})
		return answer{resultSignIn, []span{
			bold("Not counted yet. "), link("Sign in to complete your decision", address), plain(". After that, a decision takes one click."),
		}}, err
	} else if unknown != nil {
		return answer{}, unknown
	}
	if request.Who = who; overtaken(request, proposal) {
		return answer{}, refuse("You have decided again since this click.")
	}
	result, err := in.Gate.Decide(ctx, request)
	return answer{resultCounted, []span{plain("%s", result.Message)}}, err
}

// readSubject returns the Proposal that a request approves, if any. It returns the review page's
// address if the card cannot have shown all that the request accepts, and so had no such button.
// Whether the object is gone or has changed is for the gate to say.
func (in *Interactions) readSubject(ctx context.Context, request approvals.Request) (p *view.Proposal, page string, err error) {
	site, reader := in.Site, in.Reader
	if request.Cluster != "" && in.Members != nil {
		if site, reader, err = in.Members.Member(ctx, request.Cluster); err != nil {
			return nil, "", err
		}
	}
	switch {
	case request.Proposal != nil && request.Verdict == v1alpha1.VerdictApprove && !request.Undoes():
		proposal := &v1alpha1.Proposal{}
		err = reader.Get(ctx, request.Proposal.Key(), proposal)
		if p = view.Of(proposal); err == nil && !fitsCard(p, request.Action) {
			page = site.page(p.Ref)
		}
	case request.Action == v1alpha1.ActionIgnoreRule, request.Action == v1alpha1.ActionPullRequest:
		patch := v1alpha1.NewPatch(request.Patch.Namespace)
		if err = reader.Get(ctx, request.Patch.Key(), patch); err == nil && !consequencesFit(view.OfPatch(patch).Confirmation(request.Action)) {
			page = site.patchPage(*request.Patch)
		}
	}
	return p, page, client.IgnoreNotFound(err)
}

// overtaken reports whether the person has made a later click that counts, which a replay must not undo.
// Sources are Slack's own timestamps, which sort as strings.
func overtaken(request approvals.Request, p *view.Proposal) bool {
	return p != nil && slices.ContainsFunc(p.Decisions, func(d v1alpha1.Decision) bool {
		return d.Who.Is(request.Who) && d.Channel == v1alpha1.ChannelSlack && d.Action != request.Action && d.Source > request.Source
	})
}

func refuse(message string) error {
	return &approvals.Refusal{Reason: approvals.ReasonBadRequest, Message: message}
}
