package setup

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/client-go/util/keyutil"
)

// The values of --channels. The review page is always on.
const (
	noChannel   = "none"
	slackHTTP   = "slack"
	slackSocket = "slack-socket"
	gitHub      = "github"
)

const githubDotCom = "https://github.com"

type slackApp struct {
	socket            bool
	Channel, ClientID string
}

type githubApp struct {
	URL, Repository, AppID, InstallationID, ClientID string
}

// channelSections print each app's link before they ask for what only the app can give.
func (a *answers) channelSections() []section {
	slack, github := &slackApp{}, &githubApp{}
	slackQuestions := []*question{
		{
			flag: "slack-client-id", usage: "the Slack app's client `id`", prompt: "Slack client id",
			take: matching(&slack.ClientID, `^[0-9]+\.[0-9]+$`, "a client id is two numbers with a dot between them"),
		},
		a.secret("slack-client-secret", "Slack client secret", ""),
		a.secret("slack-bot-token", "Slack bot token", "xoxb-"),
		{
			flag: "slack-channel", usage: "`id` of the Slack channel that gets the cards", prompt: "Id of the Slack channel",
			take: matching(&slack.Channel, `^[CG][A-Z0-9]+$`, "give the channel's id, such as C0123456, which ends its link"),
		},
	}
	signingSecret, appToken := a.secret("slack-signing-secret", "Slack signing secret", ""), a.secret("slack-app-token", "Slack app-level token", "xapp-")
	place, app := githubPlaceQuestions(github), a.githubAppQuestions(github)
	const choices = slackHTTP + " or " + slackSocket + ", " + gitHub + ", or " + noChannel

	take := func(value string) error {
		chosen := strings.FieldsFunc(strings.ToLower(value), func(r rune) bool { return r == ',' || r == ' ' })
		has := func(name string) bool { return slices.Contains(chosen, name) }
		// Each flag's channel must be chosen, or the flag would be dropped without a word.
		stray := func(needs string, on bool, questions ...*question) error {
			if flag := anyGiven(questions...); flag != "" && !on {
				return fmt.Errorf("%s is given, which needs %s here", flag, needs)
			}
			return nil
		}
		unknown := func(name string) bool { return name != slackHTTP && name != slackSocket && name != gitHub }
		switch {
		case slices.Equal(chosen, []string{noChannel}):
			chosen = nil
		case len(chosen) == 0 || slices.ContainsFunc(chosen, unknown) || has(slackHTTP) && has(slackSocket):
			return fmt.Errorf("choose %s, as in %s,%s", choices, slackHTTP, gitHub)
		case !a.Ingress():
			return errors.New("choose none, as the apps need a host with HTTPS")
		}
		for _, err := range []error{
			stray(slackHTTP, has(slackHTTP), signingSecret), stray(slackSocket, has(slackSocket), appToken),
			stray(slackHTTP+" or "+slackSocket, has(slackHTTP) || has(slackSocket), slackQuestions...), stray(gitHub, has(gitHub), slices.Concat(place, app)...),
		} {
			if err != nil {
				return err
			}
		}
		if slack.socket = has(slackSocket); slack.socket || has(slackHTTP) {
			a.Slack = slack
		}
		if has(gitHub) {
			a.GitHub = github
		}
		return nil
	}
	return []section{
		{questions: []*question{{
			flag: "channels", usage: "`list` of where approvers are asked, beside the review page: " + choices + " (default none)",
			prompt: "Channels (" + choices + ")", fallback: always(noChannel), choices: []string{noChannel, slackHTTP, slackSocket, gitHub}, take: take,
		}}},
		{skip: func() bool { return a.Slack == nil }, note: a.slackNote, questions: slackQuestions},
		{skip: func() bool { return a.Slack == nil || slack.socket }, questions: []*question{signingSecret}},
		{skip: func() bool { return a.Slack == nil || !slack.socket }, questions: []*question{appToken}},
		{skip: func() bool { return a.GitHub == nil }, questions: place},
		{skip: func() bool { return a.GitHub == nil }, note: a.githubNote, questions: app},
	}
}

func githubPlaceQuestions(github *githubApp) []*question {
	return []*question{
		{
			flag: "github-url", usage: "`URL` of GitHub Enterprise (default " + githubDotCom + ")", fallback: always(githubDotCom),
			take: func(value string) error {
				address, err := parseURL(strings.TrimRight(value, "/"))
				if err != nil {
					return err
				}
				if address.Path != "" {
					return errors.New("leave out the path")
				}
				github.URL = address.String()
				return nil
			},
		},
		{
			flag: "github-repository", usage: "private repository that gets the pull requests, as `OWNER/NAME`",
			prompt: "Private GitHub repository for approvals, as OWNER/NAME",
			take:   matching(&github.Repository, `^[A-Za-z0-9][A-Za-z0-9_-]*/[A-Za-z0-9_.-]+$`, "give OWNER/NAME, such as example/approvals"),
		},
	}
}

func (a *answers) githubAppQuestions(github *githubApp) []*question {
	// Helm reads numbers as floats, which hold 15 digits.
	const number = `^[1-9][0-9]{0,14}$`
	webhookSecret := a.secret("github-webhook-secret", "GitHub webhook secret", "")
	webhookSecret.optional, webhookSecret.prompt = true, "GitHub webhook secret (not shown; Enter if the webhook is off)"
	return []*question{
		{
			flag: "github-app-id", usage: "`id` of the GitHub App", prompt: "GitHub App id",
			take: matching(&github.AppID, number, "give the number on the App's settings page"),
		},
		{flag: "github-client-id", usage: "the GitHub App's client `id`", prompt: "GitHub client id", take: anyText(&github.ClientID)},
		a.secret("github-client-secret", "GitHub client secret", ""),
		webhookSecret,
		{
			flag: "github-private-key-file", usage: "`file` that holds the GitHub App's private key", prompt: "File with the App's private key",
			take: func(path string) error {
				key, err := readSecret(path)
				if err != nil {
					return err
				}
				if _, err := keyutil.ParsePrivateKeyPEM([]byte(key)); err != nil {
					return fmt.Errorf("%s holds no private key: give the .pem file that GitHub generated", path)
				}
				a.secrets["github-private-key"] = key
				return nil
			},
		},
		{
			flag: "github-installation-id", usage: "`id` of the GitHub App's installation", prompt: "Id of the App's installation",
			take: matching(&github.InstallationID, number, "give the number that ends the address of the installation's settings page"),
		},
	}
}

func (a *answers) slackNote() ([]string, error) {
	if a.URL == nil {
		return nil, nil
	}
	link, err := slackLink(a.URL.Host, a.Slack.socket)
	clicks := "Slack must be able to reach " + a.URL.Host + ". If it cannot, choose the channel " + slackSocket + "."
	if a.Slack.socket {
		clicks = "Under Basic Information, generate an app-level token with the scope connections:write."
	}
	return []string{
		"This link creates the Slack app. Each cluster needs its own:", link, clicks,
		"For a private channel, add the scope groups:history. Install the app, and invite it to the channel: /invite @Countersign",
	}, err
}

func (a *answers) githubNote() ([]string, error) {
	owner, _, named := strings.Cut(a.GitHub.Repository, "/")
	if a.URL == nil || a.GitHub.URL == "" || !named {
		return nil, nil
	}
	link, err := githubLink(a.URL.Host, a.GitHub.URL, owner)
	return []string{
		"This link creates the GitHub App:", link,
		"If " + owner + " is a person's account, take /organizations/" + owner + " out of the link.",
		"Choose a name that is free. Make up a webhook secret, or turn the webhook off if GitHub cannot reach " + a.URL.Host + ".",
		"Only members of " + owner + " can link their accounts to a private App. For outside collaborators, let any account install it.",
		"Generate a client secret and a private key, and install the App on " + a.GitHub.Repository + ", which needs a first commit.",
	}, err
}
