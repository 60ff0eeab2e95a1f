package web

import (
	"context"
	"errors"
	"net/http/httptest"
	"net/url"
	"testing"
	"testing/synctest"
	"time"

	. "github.com/onsi/gomega"

	"github.com/countersign/countersign/approvals"
	"github.com/countersign/countersign/internal/fleet/hub"
)

func TestNoMemberTakesAPageFromTheOthers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, release := NewWithT(t), make(chan struct{})
		defer close(release)
		clusters := []cluster{{Member: hub.Member{Name: "hub"}, gate: &approvals.Gate{}}}
		for _, name := range []string{"hangs", "panics", "fails", "sound", "stale", "unseen"} {
			clusters = append(clusters, cluster{Member: hub.Member{Name: name}, Prefix: "/" + name, gate: &approvals.Gate{}})
		}
		clusters[5].Trouble, clusters[6].Trouble, clusters[6].gate = "Cut off.", "Cut off.", nil
		read := func(_ context.Context, c cluster) (string, error) {
			switch c.Name {
			case "hangs":
				<-release
			case "panics":
				panic("change 99 of 2")
			case "fails":
				return "", errors.New("forbidden")
			}
			return c.Name, nil
		}
		page := func(query url.Values) (shown, warnings []string) {
			v := &visit{Request: httptest.NewRequest("GET", "/", nil)}
			v.Form = query
			shares, err := across(v, clusters, read)
			g.Expect(err).NotTo(HaveOccurred())
			for _, s := range shares {
				shown = append(shown, s.value)
			}
			return shown, v.warnings
		}
		began := time.Now()
		shown, warnings := page(nil)
		g.Expect(time.Since(began)).To(Equal(briefWait))
		g.Expect(shown).To(Equal([]string{"hub", "sound", "stale"}))
		g.Expect(warnings).To(HaveExactElements(
			HavePrefix("Cluster hangs could not"), HavePrefix("Cluster panics could not"), HavePrefix("Cluster fails could not"),
			MatchRegexp("^Cluster stale is stale .* from then"), MatchRegexp("^Cluster unseen is stale .* nothing of it")))
		shown, warnings = page(url.Values{"cluster": {"sound"}})
		g.Expect(append(shown, warnings...)).To(Equal([]string{"sound"}))
	})
}
