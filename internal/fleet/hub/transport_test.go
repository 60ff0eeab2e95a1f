package hub

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	. "github.com/onsi/gomega"
)

func TestALineEndsAtAMembersFaultAndNotAtItsCallers(t *testing.T) {
	member := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_ = http.NewResponseController(w).Flush()
		switch r.URL.Path {
		case "/endless":
			for r.Context().Err() == nil {
				_, _ = w.Write(make([]byte, 4096))
			}
		case "/broken":
			panic(http.ErrAbortHandler)
		case "/silent":
			<-r.Context().Done()
		}
	}))
	defer member.Close()
	for path, cause := range map[string]string{"/endless": "more than --fleet-member-size, which is 1Mi", "/broken": "cannot be reached", "/silent": "", "/": ""} {
		g := NewWithT(t)
		line, end := context.WithCancelCause(t.Context())
		caller, giveUp := context.WithCancel(t.Context())
		request := httptest.NewRequestWithContext(caller, http.MethodGet, member.URL+path, nil)
		response, err := (&meter{next: member.Client().Transport, line: line, end: end, size: 1 << 20}).RoundTrip(request)
		g.Expect(err).NotTo(HaveOccurred())
		if path == "/silent" {
			giveUp()
		}
		read, _ := io.Copy(io.Discard, response.Body)
		g.Expect(response.Body.Close()).To(Succeed())
		g.Expect(read).To(BeNumerically("<=", 1<<20))
		if giveUp(); cause == "" {
			g.Expect(line.Err()).NotTo(HaveOccurred(), path)
		} else {
			g.Expect(context.Cause(line)).To(MatchError(ContainSubstring(cause)))
		}
	}
}

func TestOnlyWhatIsKeptAddsUp(t *testing.T) {
	member := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(make([]byte, 600)) }))
	defer member.Close()
	for _, kept := range []*atomic.Int64{nil, {}} {
		g := NewWithT(t)
		line, end := context.WithCancelCause(t.Context())
		for range 2 {
			response, err := (&meter{next: member.Client().Transport, line: line, end: end, size: 1000, kept: kept}).RoundTrip(httptest.NewRequest(http.MethodGet, member.URL, nil))
			g.Expect(err).NotTo(HaveOccurred())
			_, _ = io.Copy(io.Discard, response.Body)
			g.Expect(response.Body.Close()).To(Succeed())
		}
		g.Expect(line.Err() != nil).To(Equal(kept != nil))
		end(nil)
	}
}
