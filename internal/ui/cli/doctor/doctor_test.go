package doctor

import (
	"net/http"
	"net/http/httptest"
	"os"
	"testing"
)

func TestReachJudgesTheRouteAlone(t *testing.T) {
	always := func(status int) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(status) }
	}
	withoutProvider := http.NewServeMux()
	withoutProvider.Handle("/", always(http.StatusServiceUnavailable))
	withoutProvider.Handle("/static/", http.FileServerFS(os.DirFS("../../web")))

	for name, c := range map[string]struct {
		handler http.Handler
		reached bool
	}{
		"a server whose identity provider is down": {withoutProvider, true},
		"a proxy that demands a sign-in":           {always(http.StatusUnauthorized), true},
		"an ingress without endpoints":             {always(http.StatusServiceUnavailable), false},
		"an ingress without the host":              {always(http.StatusNotFound), false},
	} {
		t.Run(name, func(t *testing.T) {
			server := httptest.NewServer(c.handler)
			defer server.Close()
			if err := reach(t.Context(), server.URL); (err == nil) != c.reached {
				t.Errorf("got %v, want reached to be %t", err, c.reached)
			}
		})
	}
}
