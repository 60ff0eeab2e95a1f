package slack

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/slack-go/slack"
	"k8s.io/apimachinery/pkg/util/cache"

	"github.com/countersign/countersign/internal/outside"
	"github.com/countersign/countersign/internal/secretfile"
)

const (
	// DefaultURL is where Slack's API and sign-in are.
	DefaultURL = "https://slack.com"

	requestTimeout = 10 * time.Second
	// userLife is how long a deactivation or a demotion to guest can go unnoticed.
	userLife = time.Minute
)

// Client is the app's access to its workspace.
type Client struct {
	url      string
	botToken secretfile.File
	http     *http.Client

	installations *cache.Expiring // by token, so that a rotated one is looked up anew
	users         *cache.Expiring
}

// NewClient returns a client for the Slack at baseURL. It sends no request, so that an outage of
// Slack cannot keep the server from starting.
func NewClient(baseURL string, botToken secretfile.File) *Client {
	return &Client{
		url: strings.TrimSuffix(baseURL, "/"), botToken: botToken, http: newHTTPClient(),
		installations: cache.NewExpiring(), users: cache.NewExpiring(),
	}
}

// newHTTPClient follows no redirect, because credentials travel in request bodies.
func newHTTPClient() *http.Client {
	return &http.Client{
		Transport: outside.Transport("slack"), Timeout: requestTimeout,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
}

// installation is the app in its workspace, with a Web API client for the current token.
type installation struct {
	*slack.Client

	teamID, teamURL, appID, botID string
}

func (c *Client) options() []slack.Option {
	return []slack.Option{slack.OptionAPIURL(c.url + "/api/"), slack.OptionHTTPClient(c.http)}
}

// installation asks Slack whom the token belongs to, so that no id needs to be configured.
func (c *Client) installation(ctx context.Context) (*installation, error) {
	token, err := c.botToken.Read()
	if err != nil {
		return nil, fmt.Errorf("reading the Slack bot token: %w", err)
	}
	if known, ok := c.installations.Get(token); ok {
		return known.(*installation), nil
	}
	api := slack.New(token, c.options()...)
	auth, err := api.AuthTestContext(ctx)
	if err := check("auth.test", err, err == nil && auth.TeamID != ""); err != nil {
		return nil, err
	}
	if auth.BotID == "" {
		return nil, errors.New("the Slack token is not a bot token: use the app's Bot User OAuth Token")
	}
	bot, err := api.GetBotInfoContext(ctx, slack.GetBotInfoParameters{Bot: auth.BotID})
	if err := check("bots.info", err, err == nil && bot.AppID != ""); err != nil {
		return nil, err
	}
	found := &installation{Client: api, teamID: auth.TeamID, teamURL: auth.URL, appID: bot.AppID, botID: auth.BotID}
	c.installations.Set(token, found, 365*24*time.Hour)
	return found, nil
}

func (c *Client) user(ctx context.Context, app *installation, id string) (*slack.User, error) {
	if known, ok := c.users.Get(id); ok {
		return known.(*slack.User), nil
	}
	user, err := app.GetUserInfoContext(ctx, id)
	if err := check("users.info", err, err == nil && user.ID != ""); err != nil {
		return nil, err
	}
	c.users.Set(id, user, userLife)
	return user, nil
}

// owns reports whether an address is Slack's own, such as a response URL on hooks.slack.com.
func (c *Client) owns(address string) bool {
	base, err := url.Parse(c.url)
	if err != nil {
		return false
	}
	return strings.HasPrefix(address, base.Scheme+"://"+base.Host+"/") || strings.HasPrefix(address, base.Scheme+"://hooks."+base.Host+"/")
}

func (i *installation) permalink(channel, ts string) string {
	return strings.TrimSuffix(i.teamURL, "/") + "/archives/" + channel + "/p" + strings.ReplaceAll(ts, ".", "")
}
