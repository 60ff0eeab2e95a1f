// Package outside counts requests to the services that Countersign depends on, by how they ended.
package outside

import (
	"context"
	"errors"
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
)

const (
	resultOK          = "ok"
	resultDenied      = "denied"
	resultRateLimited = "rate_limited"
	resultFailed      = "failed"
	resultNoAnswer    = "no_answer"
)

var requests = promauto.With(metrics.Registry).NewCounterVec(prometheus.CounterOpts{
	Name: "countersign_outside_requests_total", Help: "Requests to Slack, the APIs of Git hosts and the OIDC provider, by how they ended.",
}, []string{"service", "result"})

// Transport returns the default transport, counted under a service's name.
func Transport(service string) http.RoundTripper {
	// A series that starts at 1 shows no increase, which would hide a first failure.
	for _, result := range []string{resultOK, resultDenied, resultRateLimited, resultFailed, resultNoAnswer} {
		requests.WithLabelValues(service, result)
	}
	return counted(service)
}

type counted string

func (service counted) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := http.DefaultTransport.RoundTrip(request)
	// A caller that lost interest says nothing about the service.
	if !errors.Is(err, context.Canceled) {
		requests.WithLabelValues(string(service), result(response)).Inc()
	}
	return response, err
}

// result takes a 404 or a 422 for an answer: both are how GitHub says whether something exists.
func result(response *http.Response) string {
	if response == nil {
		return resultNoAnswer
	}
	limited := response.Header.Get("Retry-After") != "" || response.Header.Get("X-Ratelimit-Remaining") == "0"
	switch status := response.StatusCode; {
	case status == http.StatusTooManyRequests, status == http.StatusForbidden && limited:
		return resultRateLimited
	case status == http.StatusUnauthorized, status == http.StatusForbidden:
		return resultDenied
	case status >= http.StatusInternalServerError:
		return resultFailed
	}
	return resultOK
}
