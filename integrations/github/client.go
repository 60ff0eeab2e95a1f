package github

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/bradleyfalzon/ghinstallation/v2"
	"github.com/golang-jwt/jwt/v4"
	gh "github.com/google/go-github/v60/github"
	tokens "github.com/google/go-github/v88/github"
	"k8s.io/utils/clock"
	"k8s.io/utils/lru"

	"github.com/countersign/countersign/internal/forge"
	"github.com/countersign/countersign/internal/outside"
	"github.com/countersign/countersign/internal/secretfile"
)

const (
	requestTimeout = 30 * time.Second
	// rememberedAnswers covers three lists for each of several thousand pull requests.
	rememberedAnswers = 1 << 14
	// replication is how long GitHub may refuse an installation token that it has just issued.
	replication = time.Minute
)

// Config says which GitHub to use, and as whom. It needs TokenFile, or the three App settings.
type Config struct {
	// URL is the address of GitHub Enterprise. Empty means DefaultURL.
	URL string
	// TokenFile holds an access token.
	TokenFile secretfile.File
	// AppID, InstallationID and PrivateKeyFile authenticate as an installation of a GitHub App.
	AppID, InstallationID int64
	PrivateKeyFile        secretfile.File
	// Clock is the real one if nil.
	Clock clock.PassiveClock
}

// Client calls GitHub's REST API. It is safe for concurrent use.
type Client struct {
	host    host
	clock   clock.PassiveClock
	token   func(context.Context) (string, error)
	rest    *gh.Client
	answers *lru.Cache
	// self is the account behind the last comment posted. It differs from a pull request's author after a change of credentials.
	self atomic.Int64
	app  bool
	// latest is nil until the App has had a token.
	latest atomic.Pointer[issue]
}

// issue is an installation token, and when it was first seen.
type issue struct {
	token string
	at    time.Time
}

// New neither reads the credentials nor calls GitHub, as neither may stop a start. CheckCredentials does both.
func New(config Config) (*Client, error) {
	host, err := parseHost(cmp.Or(config.URL, DefaultURL))
	if err != nil {
		return nil, err
	}
	c := &Client{host: host, clock: config.Clock, answers: lru.New(rememberedAnswers)}
	if c.clock == nil {
		c.clock = clock.RealClock{}
	}
	limited := &limiter{next: outside.Transport("github"), clock: c.clock}
	switch app := config.AppID != 0 && config.InstallationID != 0 && config.PrivateKeyFile != ""; {
	case app == (config.TokenFile != ""):
		return nil, errors.New("want either a token, or an App's id, installation id and private key")
	case app:
		c.app = true
		c.token, err = installationTokens(config, host, limited)
	default:
		c.token = func(context.Context) (string, error) { return config.TokenFile.Read() }
	}
	if err != nil {
		return nil, err
	}
	c.rest = host.client(authenticator{client: c, next: limited})
	return c, nil
}

// Token returns the password for Git over HTTPS, whose user is x-access-token.
func (c *Client) Token(ctx context.Context) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	token, err := c.token(ctx)
	if latest := c.latest.Load(); c.app && err == nil && (latest == nil || latest.token != token) {
		c.latest.Store(&issue{token, c.clock.Now()})
	}
	return token, err
}

// TokenIsNew reports whether GitHub may still answer the App's token with 401, 403 or 404, as not all its servers know it yet.
func (c *Client) TokenIsNew() bool {
	latest := c.latest.Load()
	return latest != nil && c.clock.Since(latest.at) < replication
}

func (h host) client(transport http.RoundTripper) *gh.Client {
	rest := gh.NewClient(&http.Client{Transport: transport, Timeout: requestTimeout, CheckRedirect: h.checkRedirect})
	rest.BaseURL, rest.UserAgent = &h.api, "countersign"
	rest.BaseURL.Path += "/"
	return rest
}

// checkRedirect follows a renamed repository, but takes the token to no other host, and lets no write turn into a read.
func (h host) checkRedirect(next *http.Request, via []*http.Request) error {
	if next.URL.Scheme != h.api.Scheme || forge.Authority(next.URL) != h.api.Host || next.Method != via[0].Method || len(via) > 5 {
		return http.ErrUseLastResponse
	}
	return nil
}

type authenticator struct {
	client *Client
	next   http.RoundTripper
}

func (a authenticator) RoundTrip(request *http.Request) (*http.Response, error) {
	token, err := a.client.Token(request.Context())
	if err != nil {
		return nil, err
	}
	request = request.Clone(request.Context())
	request.Header.Set("Authorization", "Bearer "+token)
	return a.next.RoundTrip(request)
}

func installationTokens(config Config, host host, transport http.RoundTripper) (func(context.Context) (string, error), error) {
	app, err := ghinstallation.NewAppsTransportWithOptions(transport, config.AppID, ghinstallation.WithSigner(keyFile(config.PrivateKeyFile)))
	if err != nil {
		return nil, err
	}
	app.BaseURL = host.api.String()
	installation := ghinstallation.NewFromAppsTransport(app, config.InstallationID)
	// Without options the request's body would be null, where GitHub describes an object.
	installation.InstallationTokenOptions = &tokens.InstallationTokenOptions{}
	return installation.Token, nil
}

// keyFile reads the App's key for each signature, so that a rotated key needs no restart.
type keyFile secretfile.File

func (f keyFile) Sign(claims jwt.Claims) (string, error) {
	text, err := secretfile.File(f).Read()
	if err != nil {
		return "", err
	}
	key, err := jwt.ParseRSAPrivateKeyFromPEM([]byte(text))
	if err != nil {
		return "", fmt.Errorf("%s does not hold an RSA private key in PEM: %w", f, err)
	}
	return ghinstallation.NewRSASigner(jwt.SigningMethodRS256, key).Sign(claims)
}
