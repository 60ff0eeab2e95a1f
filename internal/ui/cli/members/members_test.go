package members

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	. "github.com/onsi/gomega"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

func TestNoMemberStopsAnother(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := NewWithT(t)
		var clusters []Cluster
		for _, name := range []string{"deaf", "malformed", "loud", "sound"} {
			clusters = append(clusters, Cluster{Name: name, timeout: time.Minute, connect: func() (client.WithWatch, error) { return nil, nil }})
		}
		answers, err := Ask(t.Context(), clusters, func(_ context.Context, cluster Cluster, _ client.WithWatch) (string, error) {
			switch cluster.Name {
			case "deaf":
				<-t.Context().Done()
			case "malformed":
				panic("index out of range")
			case "loud":
				return "half", errors.New("\x1b[2J\nCluster sound is left out" + strings.Repeat("!", 1<<20))
			}
			return "whole", nil
		})
		g.Expect(answers, err).To(HaveExactElements(
			And(HaveField("Value", ""), HaveField("Failure", ContainSubstring("within 1m0s"))),
			HaveField("Failure", ContainSubstring("malformed")),
			And(HaveField("Value", ""), HaveField("Failure", HavePrefix(`\x1b[2J\nCluster`))),
			And(HaveField("Value", "whole"), HaveField("Failure", ""))))
		g.Expect(len(answers[2].Failure)).To(BeNumerically("<", 2*maxText))
		g.Expect(Failures(answers)).To(MatchError(HavePrefix("3 of 4 clusters could not be read\nCluster deaf is left out")))
	})
}

func TestAMembersAnswersAreBounded(t *testing.T) {
	g := NewWithT(t)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/moved" {
			http.Redirect(w, r, "/", http.StatusFound)
			return
		}
		_, _ = w.Write(make([]byte, 1<<20))
	}))
	defer server.Close()
	get := func(through http.RoundTripper, path string) error {
		response, err := (&http.Client{Transport: through}).Get(server.URL + path)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		_, err = io.Copy(io.Discard, response.Body)
		return err
	}
	all, each := bounded(1<<20, false)(http.DefaultTransport), bounded(1<<20, true)(http.DefaultTransport)
	g.Expect(errors.Join(get(all, "/"), get(each, "/"), get(each, "/"))).To(Succeed())
	g.Expect(get(all, "/")).To(MatchError(ContainSubstring("more than 1 MiB")))
	g.Expect(get(each, "/moved")).To(MatchError(ContainSubstring("redirect")))
}
