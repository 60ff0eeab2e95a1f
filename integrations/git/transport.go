package git

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"

	gogit "github.com/go-git/go-git/v5"
	"github.com/go-git/go-git/v5/plumbing/transport"
	"github.com/go-git/go-git/v5/plumbing/transport/client"
	githttp "github.com/go-git/go-git/v5/plumbing/transport/http"

	"github.com/countersign/countersign/internal/forge"
)

// network is taken before the child process seals the default transport.
var network = http.DefaultTransport

// fence sees every request, redirects included. It lets through those to one origin, and only so many bytes.
type fence struct {
	origin   *url.URL
	limit    int64
	received atomic.Int64
}

// confine makes the fence go-git's only way out. That setting is global, so only the child process may call it.
func confine(cloneURL string, limit int64) (*fence, error) {
	origin, err := url.Parse(cloneURL)
	if err != nil || origin.User != nil || origin.Scheme != "https" && origin.Scheme != "http" {
		return nil, lasting("the repository's address must be an HTTP URL without credentials")
	}
	f := &fence{origin: origin, limit: limit}
	clear(client.Protocols)
	client.InstallProtocol(origin.Scheme, githttp.NewClient(&http.Client{Transport: f}))
	return f, nil
}

func (f *fence) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.URL.Scheme != f.origin.Scheme || !strings.EqualFold(request.URL.Host, f.origin.Host) {
		return nil, lasting("%s redirects to %s, which is not a configured host", f.origin.Host, request.URL.Host)
	}
	response, err := network.RoundTrip(request)
	if err == nil {
		response.Body = &metered{response.Body, f}
	}
	return response, err
}

type metered struct {
	io.ReadCloser
	fence *fence
}

func (m *metered) Read(p []byte) (int, error) {
	n, err := m.ReadCloser.Read(p)
	if m.fence.received.Add(int64(n)) > m.fence.limit {
		return 0, tooLarge(m.fence.limit)
	}
	return n, err
}

// explain marks the errors that a retry will not mend.
func (f *fence) explain(err error) error {
	switch {
	case err == nil:
		return nil
	case f.received.Load() > f.limit: // go-git keeps only the text of an error that interrupts a pack.
		return tooLarge(f.limit)
	case denied(err):
		return lasting("%s; check that the repository exists and that the App or token may write to its contents", strings.TrimSpace(err.Error()))
	case errors.Is(err, transport.ErrEmptyRemoteRepository), errors.Is(err, gogit.NoMatchingRefSpecError{}):
		return lasting("%v", err)
	}
	return err
}

func tooLarge(limit int64) error {
	return lasting("the repository is larger than the limit of %d MiB; raise --git-max-size", limit>>20)
}

func lasting(format string, args ...any) error {
	return &forge.Failure{Message: fmt.Sprintf(format, args...), Lasting: true}
}

func refused(format string, args ...any) error {
	return &forge.Failure{Message: fmt.Sprintf(format, args...), Refused: true}
}
