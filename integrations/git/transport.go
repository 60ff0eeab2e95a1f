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

// network is taken before the child process seals the default transport.
var network = http.DefaultTransport

// fence sees every request for one repository, redirects included. It lets through those to its origin, and gives them its login.
type fence forge.Access

func (f fence) origin() (*url.URL, error) {
	origin, err := url.Parse(f.URL)
	if err != nil || origin.User != nil || origin.Scheme != "https" && origin.Scheme != "http" {
		return nil, lasting("the repository's address must be an HTTP URL without credentials")
	}
	return origin, nil
}

// confine lets remote bases come from the host of the job's repository.
func (q *question) confine() error {
	own := fence(q.Access[q.Repository])
	origin, err := own.origin()
	if err != nil {
		return err
	}
	q.Request.Downloads = hosts.Settings{
		Logins: q.Logins, Cache: q.Cache, GitSize: q.Limits.Size,
		GitOrigin: origin.Scheme + "://" + origin.Host, GitLogin: hosts.Login{Username: own.Username, Password: own.Password},
	}
	return nil
}

func (f fence) RoundTrip(request *http.Request) (*http.Response, error) {
	origin, err := f.origin()
	if err != nil {
		return nil, err
	}
	if request.URL.Scheme != origin.Scheme || !strings.EqualFold(request.URL.Host, origin.Host) {
		return nil, lasting("%s redirects to %s, which is not a configured host for this repository", origin.Host, request.URL.Host)
	}
	if f.Password != "" {
		request = request.Clone(request.Context())
		request.SetBasicAuth(f.Username, f.Password)
	}
	return network.RoundTrip(request)
}

// explain marks the errors that a retry will not mend.
func (q *question) explain(err error) error {
	switch {
	case errors.Is(err, snapshot.ErrTooLarge):
		return lasting("the repository is larger than the limit of %d MiB; raise --git-max-size", q.Limits.Size>>20)
	case denied(err) && q.Access[q.Repository].New:
		return fmt.Errorf("%w; the token is new, and the host may not know it yet", err)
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
