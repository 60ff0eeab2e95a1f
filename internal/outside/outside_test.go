package outside

import (
	"context"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	dto "github.com/prometheus/client_model/go"
)

func TestEachRequestIsCountedByItsEnd(t *testing.T) {
	answer := func(status int, header ...string) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) {
			if len(header) > 0 {
				w.Header().Set(header[0], header[1])
			}
			w.WriteHeader(status)
		}
	}
	for name, c := range map[string]struct {
		handler http.HandlerFunc
		timeout time.Duration
		want    string
	}{
		"success":           {handler: answer(200), want: resultOK},
		"absent":            {handler: answer(404), want: resultOK},
		"the last of quota": {handler: answer(200, "X-Ratelimit-Remaining", "0"), want: resultOK},
		"bad token":         {handler: answer(401), want: resultDenied},
		"no right":          {handler: answer(403), want: resultDenied},
		"primary limit":     {handler: answer(403, "X-Ratelimit-Remaining", "0"), want: resultRateLimited},
		"secondary limit":   {handler: answer(403, "Retry-After", "5"), want: resultRateLimited},
		"too many":          {handler: answer(429), want: resultRateLimited},
		"outage":            {handler: answer(502), want: resultFailed},
		"hang":              {handler: func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }, timeout: 50 * time.Millisecond, want: resultNoAnswer},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			server := httptest.NewServer(c.handler)
			defer server.Close()
			request, err := http.NewRequestWithContext(context.Background(), http.MethodGet, server.URL, nil)
			g.Expect(err).NotTo(HaveOccurred())
			if response, err := (&http.Client{Transport: Transport(name), Timeout: c.timeout}).Do(request); err == nil {
				g.Expect(response.Body.Close()).To(Succeed())
			}
			var metric dto.Metric
			g.Expect(requests.WithLabelValues(name, c.want).Write(&metric)).To(Succeed())
			g.Expect(metric.GetCounter().GetValue()).To(Equal(1.0))
		})
	}
}
