package git

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing/transport"

	"github.com/countersign/countersign/internal/forge"
	"github.com/countersign/countersign/internal/writeback/hosts"
	"github.com/countersign/countersign/internal/writeback/snapshot"
)

// tokenUser is the name that goes with a token.
const tokenUser = "x-access-token"

// network is taken before the child process seals the default transport.
var network = http.DefaultTransport

// fence sees every request, redirects included. It lets through those to one origin, and gives them the token.
type fence struct {
	origin *url.URL
	token  string
}

// confine makes the repository's host the only one that is cloned from, and lets remote bases come from there too.
func (q *question) confine() error {
	origin, err := url.Parse(q.URLs[q.Repository])
	if err != nil || origin.User != nil || origin.Scheme != "https" && origin.Scheme != "http" {
		return lasting("the repository's address must be an HTTP URL without credentials")
	}
	q.client = &http.Client{Transport: fence{origin, q.Token}}
	q.Request.Downloads = hosts.Settings{
		Logins: q.Logins, Cache: q.Cache, GitSize: q.Limits.Size,
		GitOrigin: origin.Scheme + "://" + origin.Host, GitLogin: hosts.Login{Username: tokenUser, Password: q.Token},
	}
	return nil
}

func (f fence) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.URL.Scheme != f.origin.Scheme || !strings.EqualFold(request.URL.Host, f.origin.Host) {
		return nil, lasting("%s redirects to %s, which is not a configured host", f.origin.Host, request.URL.Host)
	}
	request = request.Clone(request.Context())
	request.SetBasicAuth(tokenUser, f.token)
	return network.RoundTrip(request)
}

// explain marks the errors that a retry will not mend.
func (q *question) explain(err error) error {
	switch {
	case errors.Is(err, snapshot.ErrTooLarge):
		return lasting("the repository is larger than the limit of %d MiB; raise --git-max-size", q.Limits.Size>>20)
	case denied(err):
		text := err.Error()
		if status, ok := errors.AsType[*snapshot.StatusError](err); ok && status.Page != "" {
			text += ": " + status.Page
		}
		return lasting("%s; check that the repository exists and that the App or token may write to its contents", strings.TrimSpace(text))
	case errors.Is(err, transport.ErrEmptyRemoteRepository):
		return lasting("%v", err)
	}
	return err
}

func denied(err error) bool {
	if status, ok := errors.AsType[*snapshot.StatusError](err); ok {
		return slices.Contains([]int{http.StatusUnauthorized, http.StatusForbidden, http.StatusNotFound}, status.Code)
	}
	return errors.Is(err, transport.ErrAuthenticationRequired) || errors.Is(err, transport.ErrAuthorizationFailed) || errors.Is(err, transport.ErrRepositoryNotFound)
}

func lasting(format string, args ...any) error {
	return &forge.Failure{Message: fmt.Sprintf(format, args...), Lasting: true}
}

func refused(format string, args ...any) error {
	return &forge.Failure{Message: fmt.Sprintf(format, args...), Refused: true}
}
