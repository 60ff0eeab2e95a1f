package sandbox

import (
	"context"
	"errors"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/fleet"
	"github.com/countersign/countersign/test/standins/github"
	"github.com/countersign/countersign/test/standins/oidc"
	"github.com/countersign/countersign/test/standins/slack"
)

// Provider is an OIDC provider that takes the stand-in's place. It knows the stand-in's client and accounts.
type Provider interface {
	// Start runs the provider, and returns its issuer URL.
	Start(redirectURL string) (string, error)
	// SignIn answers its page that asks for a password.
	SignIn(ctx context.Context, browser *oidc.Browser, page *oidc.Page, user string) (*oidc.Page, error)
}

// Browser returns a browser with no cookies that can sign the sandbox's accounts in.
func (s *Sandbox) Browser() *oidc.Browser {
	browser := oidc.NewBrowser()
	if s.options.Provider != nil {
		browser.Password = s.options.Provider.SignIn
	}
	return browser
}

// Click presses a button on a Proposal's card, signs in if asked to, and returns the product's answer.
func (s *Sandbox) Click(ctx context.Context, click slack.Click) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	in, err := s.find(click.Cluster)
	if err != nil {
		return "", err
	}
	if err := Await(ctx, "the card of "+click.Proposal, func(ctx context.Context) (bool, error) { return in.cardIsCurrent(ctx, click.Proposal) }); err != nil {
		return "", err
	}
	var workspace *slack.Server
	workspace, click.Cluster = in.cards()
	reply, err := workspace.Click(ctx, click)
	if err != nil || reply.SignInURL == "" {
		return reply.Text, err
	}
	return s.Browser().Follow(ctx, reply.SignInURL, click.User)
}

// cards returns where the installation's cards are posted, and the cluster that they name.
func (in *Installation) cards() (workspace *slack.Server, cluster string) {
	if in.Role() == fleet.RoleMember {
		return in.sandbox.Slack, in.Name
	}
	return in.Slack, ""
}

// Cards returns the cards of one of this cluster's Proposals, oldest first. A member's are those that the hub has posted.
func (in *Installation) Cards(proposal string) []slack.Message {
	workspace, cluster := in.cards()
	return workspace.CardsIn(cluster, proposal)
}

// Card returns the newest of Cards.
func (in *Installation) Card(proposal string) (slack.Message, bool) {
	workspace, cluster := in.cards()
	return workspace.CardIn(cluster, proposal)
}

// cardIsCurrent is false while a card is still to be drawn, or drawn again.
func (in *Installation) cardIsCurrent(ctx context.Context, proposal string) (bool, error) {
	namespace, name, _ := strings.Cut(proposal, "/")
	p := &v1alpha1.Proposal{}
	_, posted := in.Card(proposal)
	if err := in.Cluster.Client.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, p); err != nil {
		return posted, client.IgnoreNotFound(err)
	}
	switch phase := p.Status.Phase; {
	case p.Spec.Mode == v1alpha1.ModeIndependent || p.Spec.PartOf != nil:
		return false, errors.New("the card of an independent Proposal has no buttons: use POST /page/choose")
	case phase == v1alpha1.PhaseRefused && p.Status.Review == nil:
		return false, errors.New("the Proposal was refused, and so has no card")
	case phase == v1alpha1.PhaseAwaitingApproval:
		return slices.ContainsFunc(p.Status.Notifications, func(n v1alpha1.Notification) bool {
			return n.Channel == v1alpha1.ChannelSlack && n.ID != "" && n.Digest == p.Status.Digest
		}), nil
	default:
		return posted && phase != v1alpha1.PhasePending, nil
	}
}

// Review reviews a pull request, follows the sign-in link if the product posts one, and returns
// once the product has counted the review or said why not.
func (s *Sandbox) Review(ctx context.Context, user, repository string, number int, state string) error {
	return s.ReviewWith(ctx, user, repository, number, state, "")
}

// ReviewWith is Review with a text.
func (s *Sandbox) ReviewWith(ctx context.Context, user, repository string, number int, state, text string) error {
	return s.review(ctx, s.installations(), user, repository, number, state, text)
}

// review looks for the pull request's Proposal in the given clusters.
func (s *Sandbox) review(ctx context.Context, among []*Installation, user, repository string, number int, state, text string) error {
	before, err := s.GitHub.Pull(repository, number)
	if err != nil {
		return err
	}
	id, err := s.GitHub.Review(repository, number, user, state, text)
	if err != nil {
		return err
	}
	read := 0
	err = Await(ctx, "an answer to the review", func(ctx context.Context) (bool, error) {
		pull, err := s.GitHub.Pull(repository, number)
		if err != nil {
			return false, err
		}
		for ; read < len(pull.Comments); read++ {
			comment := pull.Comments[read]
			if read < len(before.Comments) || !strings.Contains(comment.Body, "@"+user) {
				continue
			}
			url := s.Invite(comment.Body)
			if url == "" {
				return true, nil
			}
			if _, err := s.Browser().Follow(ctx, url, user); err != nil {
				return false, err
			}
		}
		for _, in := range among {
			if settled, err := in.reviewSettled(ctx, pull, strconv.FormatInt(id, 10)); !settled {
				return false, err
			}
		}
		return true, nil
	})
	return err
}

// Invite returns the sign-in link in a comment, or "".
func (s *Sandbox) Invite(comment string) string {
	for _, in := range s.installations() {
		if link := regexp.MustCompile(regexp.QuoteMeta(in.URL) + `/link[^\s)>]+`).FindString(comment); link != "" {
			return link
		}
	}
	return ""
}

// reviewSettled is true once the review is counted or answered, or no Proposal waits on this pull request.
func (in *Installation) reviewSettled(ctx context.Context, pull github.Pull, review string) (bool, error) {
	var proposals v1alpha1.ProposalList
	if err := in.Cluster.Client.List(ctx, &proposals); err != nil {
		return false, err
	}
	return pull.State != github.Open || !slices.ContainsFunc(proposals.Items, func(p v1alpha1.Proposal) bool {
		shown := slices.ContainsFunc(p.Status.Notifications, func(n v1alpha1.Notification) bool {
			return n.Destination == pull.Repository && (n.ID == strconv.Itoa(pull.Number) || n.ID == "") && !slices.Contains(n.Handled, review)
		})
		counted := slices.ContainsFunc(p.Status.Decisions, func(d v1alpha1.Decision) bool { return d.Source == review })
		return shown && p.Status.Phase == v1alpha1.PhaseAwaitingApproval && !counted
	}), nil
}
