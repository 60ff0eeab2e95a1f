package rest

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"k8s.io/utils/clock"

	"github.com/countersign/countersign/internal/forge"
	"github.com/countersign/countersign/internal/outside"
	"github.com/countersign/countersign/internal/text/clip"
)

const (
	requestTimeout = 30 * time.Second
	maxRedirects   = 5
	maxAnswer      = 32 << 20
	// An error page is read far beyond what is shown of it, so that no token is cut before it is hidden.
	maxPage, maxShown = 64 << 10, 300
	// untimedLimit is the wait after a rate limit that names none, and longestLimit bounds one that does.
	untimedLimit, longestLimit = time.Minute, time.Hour
)

// Service is a kind of host.
type Service struct {
	Name string
	// Header carries the token, after Prefix.
	Header, Prefix string
	// Rights says what the token needs.
	Rights string
}

// Error is a request that the host refused or failed.
type Error struct {
	Status int
	// Answer is the start of the host's own words, without the token.
	Answer  string
	service Service
}

func (e *Error) Error() string {
	advice := map[int]string{
		http.StatusUnauthorized:     "; check its token in --git-credentials-file",
		http.StatusForbidden:        "; the token needs " + e.service.Rights,
		http.StatusNotFound:         "; check that the repository exists and that the token has access to it",
		http.StatusMethodNotAllowed: "; if the repository has moved, give its owner the new URL",
	}
	return fmt.Sprintf("%s answered %d %s%s", e.service.Name, e.Status, e.Answer, advice[e.Status])
}

// Permanent reports whether the request will fail again until someone changes a setting. After a conflict, the next try
// finds what got there first.
func (e *Error) Permanent() bool {
	passing := []int{http.StatusRequestTimeout, http.StatusConflict, http.StatusPreconditionFailed, http.StatusTooManyRequests}
	return e.Status < http.StatusInternalServerError && !slices.Contains(passing, e.Status)
}

// HasStatus reports whether the host answered with this status.
func HasStatus(err error, status int) bool {
	refused, ok := errors.AsType[*Error](err)
	return ok && refused.Status == status
}

// Cause leaves out the request's URL, which the HTTP client puts before each error.
func Cause(err error) error {
	if request, ok := errors.AsType[*url.Error](err); ok {
		return request.Err
	}
	return err
}

// Client returns an HTTP client for a site's API. It adds the token, reaches no other address, obeys a rate limit, and
// turns each refusal into an *Error, of which the services' libraries would lose the status or the words.
func Client(site forge.Site, service Service, clock clock.PassiveClock) *http.Client {
	return &http.Client{
		Transport: &transport{site: site, service: service, clock: clock, next: outside.Transport(strings.ToLower(service.Name))},
		Timeout:   requestTimeout,
		// A renamed repository is followed, but no write may turn into a read.
		CheckRedirect: func(next *http.Request, via []*http.Request) error {
			if next.Method != via[0].Method || len(via) > maxRedirects {
				return &Error{Status: next.Response.StatusCode, Answer: "with a redirect; if the repository has moved, give its owner the new URL", service: service}
			}
			return nil
		},
	}
}

type transport struct {
	site    forge.Site
	service Service
	clock   clock.PassiveClock
	next    http.RoundTripper
	// until is the end of the last rate limit.
	until atomic.Pointer[time.Time]
}

func (t *transport) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.URL.Scheme != t.site.URL.Scheme || forge.Authority(request.URL) != t.site.URL.Host {
		return nil, &forge.Failure{Message: fmt.Sprintf("%s redirects to %s, which does not get its token", t.site.URL.Host, request.URL.Host), Lasting: true}
	}
	if until := t.until.Load(); until != nil && t.clock.Now().Before(*until) {
		return nil, t.limited(*until)
	}
	_, token, err := t.site.Login()
	if err != nil {
		return nil, err
	} else if token == "" {
		return nil, &forge.Failure{Message: "--git-credentials-file has no login for " + t.site.URL.Host, Lasting: true}
	}
	request = request.Clone(request.Context())
	request.Header.Set(t.service.Header, t.service.Prefix+token)
	request.Header.Set("User-Agent", "countersign")
	response, err := t.next.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	if response.StatusCode < http.StatusBadRequest {
		response.Body = http.MaxBytesReader(nil, response.Body, maxAnswer)
		return response, nil
	}
	defer response.Body.Close()
	if response.StatusCode == http.StatusTooManyRequests {
		seconds, _ := strconv.ParseUint(response.Header.Get("Retry-After"), 10, 32)
		until := t.clock.Now().Add(min(cmp.Or(time.Duration(seconds)*time.Second, untimedLimit), longestLimit))
		t.until.Store(&until)
		return nil, t.limited(until)
	}
	page, _ := io.ReadAll(io.LimitReader(response.Body, maxPage))
	words := strings.Join(strings.Fields(strings.ReplaceAll(string(page), token, "[token]")), " ")
	return nil, &Error{Status: response.StatusCode, Answer: cmp.Or(clip.Text(words, maxShown), http.StatusText(response.StatusCode)), service: t.service}
}

func (t *transport) limited(until time.Time) error {
	return &Error{Status: http.StatusTooManyRequests, Answer: "as its rate limit is reached until " + until.UTC().Format(time.RFC3339), service: t.service}
}
