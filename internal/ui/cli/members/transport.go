package members

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync/atomic"
	"time"

	"k8s.io/client-go/transport"
)

const (
	// maxBytes is how much of one member a command holds.
	maxBytes = 128 << 20
	// requestTimeout finds a dead line long before a log's time is up.
	requestTimeout = 30 * time.Second
)

// bounded limits the bytes of all answers together, or of each. It follows no redirect, so a member cannot point the command at another host.
func bounded(limit int64, each bool) transport.WrapperFunc {
	return func(next http.RoundTripper) http.RoundTripper {
		return &boundedTransport{next: next, limit: limit, each: each}
	}
}

type boundedTransport struct {
	next  http.RoundTripper
	limit int64
	each  bool
	read  atomic.Int64
}

func (t *boundedTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := t.next.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	if response.StatusCode/100 == 3 {
		_ = response.Body.Close()
		return nil, errors.New("it answers with a redirect")
	}
	body := &boundedBody{ReadCloser: response.Body, limit: t.limit, read: &t.read}
	if t.each {
		body.read = &atomic.Int64{}
	}
	response.Body = body
	return response, nil
}

type boundedBody struct {
	io.ReadCloser
	limit int64
	read  *atomic.Int64
}

func (b *boundedBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if b.read.Add(int64(n)) > b.limit {
		return 0, fmt.Errorf("it has sent more than %d MiB", b.limit>>20)
	}
	return n, err
}
