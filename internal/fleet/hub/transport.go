package hub

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/client-go/rest"
)

const (
	// patience is how long a member's API server may take to begin an answer.
	patience = 10 * time.Second
	// quiet is how long a connection may be silent before it is pinged, and how long the ping may take. A ping is no request.
	quiet = 5 * time.Second
)

// httpClients live as long as the line, and end it at the first fault. The second is for the cache.
func (l *Line) httpClients(config *rest.Config) (asking, watching *http.Client, err error) {
	tlsConfig, err := rest.TLSConfigFor(config)
	if err != nil {
		return nil, nil, fmt.Errorf("its kubeconfig: %w", err)
	}
	base := &http.Transport{
		Proxy: http.ProxyFromEnvironment, DialContext: (&net.Dialer{Timeout: patience}).DialContext, TLSClientConfig: tlsConfig,
		ForceAttemptHTTP2: true, HTTP2: &http.HTTP2Config{SendPingTimeout: quiet, PingTimeout: quiet}, IdleConnTimeout: time.Minute,
	}
	if config.Proxy != nil {
		base.Proxy = config.Proxy
	}
	context.AfterFunc(l.ctx, base.CloseIdleConnections)
	signed, err := rest.HTTPWrappersForConfig(config, base)
	if err != nil {
		return nil, nil, fmt.Errorf("its kubeconfig: %w", err)
	}
	through := func(kept *atomic.Int64) *http.Client {
		return &http.Client{
			Transport: &meter{next: signed, line: l.ctx, end: l.end, size: l.member.hub.Size, kept: kept},
			// A member must not send the hub to another host.
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		}
	}
	return through(nil), through(&atomic.Int64{}), nil
}

// meter bounds what a member can cost. A cache holds no more than it has read, so a line whose cache has read its
// share ends, and the next begins with only what is there then.
type meter struct {
	next http.RoundTripper
	line context.Context
	end  func(error)
	size int64
	// kept counts all answers together. If it is nil, each counts alone.
	kept *atomic.Int64
}

func (m *meter) RoundTrip(request *http.Request) (*http.Response, error) {
	ctx, cancel := context.WithCancel(request.Context())
	unlink := context.AfterFunc(m.line, cancel)
	body := &metered{meter: m, read: cmp.Or(m.kept, &atomic.Int64{}), caller: request.Context(), release: func() { unlink(); cancel() }}
	slow := time.AfterFunc(patience, func() { m.end(fmt.Errorf("its API server did not answer within %s", patience)) })
	defer slow.Stop()
	response, err := m.next.RoundTrip(request.WithContext(ctx))
	if err != nil {
		body.release()
		return nil, body.blame(err)
	}
	body.ReadCloser, response.Body = response.Body, body
	return response, nil
}

type metered struct {
	io.ReadCloser
	*meter
	read    *atomic.Int64
	caller  context.Context
	release func()
	closed  atomic.Bool
}

// blame ends the line, unless the caller has merely lost interest.
func (b *metered) blame(err error) error {
	if b.caller.Err() == nil && !b.closed.Load() {
		b.end(fmt.Errorf("its API server cannot be reached: %w", err))
	}
	return err
}

func (b *metered) Read(into []byte) (int, error) {
	n, err := b.ReadCloser.Read(into)
	if b.read.Add(int64(n)) > b.size {
		err = fmt.Errorf("it has sent more than --fleet-member-size, which is %s", resource.NewQuantity(b.size, resource.BinarySI))
		b.end(err)
		return 0, err
	} else if err != nil && !errors.Is(err, io.EOF) {
		return n, b.blame(err)
	}
	return n, err
}

func (b *metered) Close() error {
	defer b.release()
	b.closed.Store(true)
	return b.ReadCloser.Close()
}
