// Package hosts is the only way from a render to the network: it holds requests to the allowed hosts, and gives
// each host its own login and no other.
package hosts

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"net"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/countersign/countersign/internal/writeback/cache"
)

const (
	timeout      = time.Minute
	maxRedirects = 10
)

// ErrUnavailable marks a download that failed for a reason that may pass.
var ErrUnavailable = errors.New("the host is unavailable")

// network is taken before a process that renders seals the default transport.
var network = http.DefaultTransport

// Settings are what downloads have to go by, besides the list of hosts.
type Settings struct {
	// Logins are for the allowed hosts.
	Logins Logins
	// GitOrigin is the scheme and host of a Git host that needs no place on the list. Only requests
	// of Git's own protocol go there, with GitLogin.
	GitOrigin string
	GitLogin  Login
	// GitSize is the most bytes that the remote bases of one plan may take together. Zero is the default.
	GitSize int64
	Cache   cache.Cache
}

// Access reaches the allowed hosts. It is safe for concurrent use.
type Access struct {
	Settings
	allowed []string
	// sent holds the value of each Authorization header, since a host may quote a token that it gave out.
	sent sync.Map
}

// New returns access to hosts given as name or name:port, where * stands for any part of a name.
func New(allowed []string, settings Settings) *Access {
	return &Access{Settings: settings, allowed: allowed}
}

// Key names a download in the cache. It holds all that decides which hosts are read, and as whom, so nothing
// that came through a host or a login is found once that is gone.
func (a *Access) Key(group, name string) cache.Key {
	return cache.Key{Group: fmt.Sprintf("%q %q %q %q", a.allowed, slices.Sorted(maps.Keys(a.Logins)), a.GitOrigin, group), Name: name}
}

// Plain returns a client that adds no login, for a protocol that logs in by itself.
func (a *Access) Plain() *http.Client { return client(guard{access: a}) }

// Git returns a client for Git's protocol.
func (a *Access) Git() *http.Client { return client(guard{access: a, login: true, git: true}) }

func client(g guard) *http.Client {
	return &http.Client{Transport: g, Timeout: timeout, CheckRedirect: func(request *http.Request, via []*http.Request) error {
		if len(via) >= maxRedirects {
			return fmt.Errorf("%s redirects more than %d times", via[0].URL.Host, maxRedirects)
		}
		// Go itself would pass the header on to a subdomain or another port.
		if origin(request.URL) != origin(via[0].URL) {
			request.Header.Del("Authorization")
		}
		return nil
	}}
}

func origin(u *url.URL) string { return strings.ToLower(u.Scheme + "://" + u.Host) }

// private reports whether others cannot listen to what is sent to a URL.
func private(u *url.URL) bool {
	return u.Scheme == "https" || u.Hostname() == "localhost" || net.ParseIP(u.Hostname()).IsLoopback()
}

// guard sees every request, so redirects and token services are held to the list too.
type guard struct {
	access     *Access
	login, git bool
}

func (g guard) RoundTrip(request *http.Request) (*http.Response, error) {
	request, err := g.admit(request)
	if err != nil {
		return nil, err
	}
	if _, secret, found := strings.Cut(request.Header.Get("Authorization"), " "); found {
		g.access.sent.Store(secret, true)
	}
	response, err := network.RoundTrip(request)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrUnavailable, err)
	}
	if response.StatusCode >= http.StatusInternalServerError || response.StatusCode == http.StatusTooManyRequests {
		return nil, errors.Join(fmt.Errorf("%w: %s answered %s", ErrUnavailable, request.URL.Host, response.Status), response.Body.Close())
	}
	response.Body = body{response.Body}
	return response, nil
}

// admit returns the request as it may be sent.
func (g guard) admit(request *http.Request) (*http.Request, error) {
	to, host := request.URL, strings.ToLower(request.URL.Host)
	as := func(login Login) *http.Request {
		request := request.Clone(request.Context())
		if login != (Login{}) {
			request.SetBasicAuth(login.Username, login.Password)
		}
		return request
	}
	isGit := to.RawQuery == "service=git-upload-pack" && strings.HasSuffix(to.Path, "/info/refs") ||
		request.Method == http.MethodPost && strings.HasSuffix(to.Path, "/git-upload-pack")
	if g.git && isGit && origin(to) == strings.ToLower(g.access.GitOrigin) {
		return as(g.access.GitLogin), nil
	}
	allows := func(pattern string) bool {
		matched, _ := path.Match(strings.ToLower(pattern), host)
		return matched || strings.EqualFold(pattern, host)
	}
	if !slices.ContainsFunc(g.access.allowed, allows) {
		return nil, fmt.Errorf("%s is not an allowed chart host; add it to --chart-host", host)
	}
	if _, _, sent := request.BasicAuth(); sent && !private(to) {
		return nil, fmt.Errorf("%s asks for a login over HTTP, where others could read it", host)
	}
	if login, found := g.access.Logins.For(to); found && g.login {
		return as(login), nil
	}
	return request, nil
}

// body marks an answer that breaks off as an outage.
type body struct{ io.ReadCloser }

func (b body) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		err = fmt.Errorf("%w: %w", ErrUnavailable, err)
	}
	return n, err
}

// Read downloads a file of at most limit bytes.
func (a *Access) Read(ctx context.Context, location *url.URL, limit int64) ([]byte, error) {
	anonymous := *location
	anonymous.User = nil
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, anonymous.String(), nil)
	if err != nil {
		return nil, err
	}
	response, err := client(guard{access: a, login: true}).Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if from := response.Request.URL; response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s answered %s for %s%s", from.Host, response.Status, path.Base(location.Path), a.Advice(from, response.StatusCode))
	}
	content, err := io.ReadAll(io.LimitReader(response.Body, limit+1))
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrUnavailable, err)
	}
	if int64(len(content)) > limit {
		return nil, fmt.Errorf("%s is larger than %d MiB", path.Base(location.Path), limit>>20)
	}
	return content, nil
}

// Advice returns what to add to the message for an HTTP status, if that may be about a login.
func (a *Access) Advice(from *url.URL, status int) string {
	_, known := a.Logins[hostKey(from.Host)]
	switch {
	case status != http.StatusUnauthorized && status != http.StatusForbidden:
		return ""
	case !known:
		return "; if it is private, add a login for " + from.Host + " to --chart-credentials-file"
	case !private(from):
		return "; its login is sent only over HTTPS"
	}
	return "; check its login in --chart-credentials-file"
}

// Explain turns the error of a download into one that may be shown.
func (a *Access) Explain(err error) error {
	late, isNetwork := errors.AsType[net.Error](err)
	_, isDisk := errors.AsType[*fs.PathError](err)
	passing := errors.Is(err, ErrUnavailable) || isNetwork && late.Timeout() || isDisk
	if request, ok := errors.AsType[*url.Error](err); ok { // Its URL may be a signed one.
		err = request.Err
	}
	text := err.Error()
	hide := func(secret string) {
		if secret != "" {
			text = strings.ReplaceAll(text, secret, "[hidden]")
		}
	}
	for secret := range a.sent.Range {
		hide(secret.(string))
	}
	for _, login := range a.Logins {
		hide(login.Password)
	}
	hide(a.GitLogin.Password)
	return explained{text, passing}
}

type explained struct {
	text    string
	passing bool
}

func (e explained) Error() string        { return e.text }
func (e explained) Is(target error) bool { return e.passing && target == ErrUnavailable }
