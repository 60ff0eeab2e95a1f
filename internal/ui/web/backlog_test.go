package web

import (
	"net/http/httptest"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/approvals"
)

func TestAFillingLogIsShownToWhoeverIsSignedIn(t *testing.T) {
	g, someone := NewWithT(t), &v1alpha1.Identity{Username: "approver1"}
	top := func(who *v1alpha1.Identity, warning string, refused bool) string {
		s, w := &Server{Gate: &approvals.Gate{}, Backlog: func() (string, bool) { return warning, refused }}, httptest.NewRecorder()
		g.Expect(s.render(&visit{Request: httptest.NewRequest("GET", "/", nil), w: w, who: who}, "message", "Title", nil)).To(Succeed())
		return w.Body.String()
	}
	g.Expect(top(someone, "200 MiB is not exported", false)).To(ContainSubstring(`<p id="backlog" class="note warn">200 MiB is not exported.</p>`))
	g.Expect(top(someone, "300 MiB is not exported", true)).To(ContainSubstring(`class="note bad">New Proposals are being refused. 300 MiB`))
	g.Expect(top(someone, "", false) + top(nil, "300 MiB is not exported", true)).NotTo(ContainSubstring("backlog"))
}
