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

// issuer starts the provider, if there is another than the stand-in.
func (s *Sandbox) issuer() (string, error) {
	if s.options.Provider == nil {
		return s.OIDC.URL, nil
	}
	return s.options.Provider.Start(s.URL + "/auth/callback")
}

// Click presses a button on a Proposal's card, signs in if asked to, and returns the product's answer.
func (s *Sandbox) Click(ctx context.Context, click slack.Click) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if err := Await(ctx, "the card of "+click.Proposal, func(ctx context.Context) (bool, error) { return s.cardIsCurrent(ctx, click.Proposal) }); err != nil {
		return "", err
	}
	reply, err := s.Slack.Click(ctx, click)
	if err != nil || reply.SignInURL == "" {
		return reply.Text, err
	}
	return s.Browser().Follow(ctx, reply.SignInURL, click.User)
}

// cardIsCurrent is false while a card is still to be drawn, or drawn again.
func (s *Sandbox) cardIsCurrent(ctx context.Context, proposal string) (bool, error) {
	namespace, name, _ := strings.Cut(proposal, "/")
	p := &v1alpha1.Proposal{}
	_, posted := s.Slack.Card(proposal)
	if err := s.Cluster.Client.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, p); err != nil {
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
		return s.reviewSettled(ctx, pull, strconv.FormatInt(id, 10))
	})
	return err
}

// Invite returns the sign-in link in a comment, or "".
func (s *Sandbox) Invite(comment string) string {
	return regexp.MustCompile(regexp.QuoteMeta(s.URL) + `/link[^\s)>]+`).FindString(comment)
}

// reviewSettled is true once the review is counted or answered, or no Proposal waits on this pull request.
func (s *Sandbox) reviewSettled(ctx context.Context, pull github.Pull, review string) (bool, error) {
	var proposals v1alpha1.ProposalList
	if err := s.Cluster.Client.List(ctx, &proposals); err != nil {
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
