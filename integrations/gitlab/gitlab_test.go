package gitlab_test

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/countersign/countersign/integrations/gitlab"
	"github.com/countersign/countersign/internal/fault"
	"github.com/countersign/countersign/internal/forge"
	"github.com/countersign/countersign/internal/secretfile"
)

// The contract is in test/forges.
func TestAFailedWriteIsSentOnce(t *testing.T) {
	g := NewWithT(t)
	requests := make(chan string, 10)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests <- r.Method + " " + r.URL.EscapedPath() + " " + r.Header.Get("Private-Token")
		w.WriteHeader(http.StatusBadGateway)
	}))
	defer server.Close()
	site, err := forge.ParseSite(server.URL + "/gitlab")
	g.Expect(err).NotTo(HaveOccurred())
	site.Logins = secretfile.File(filepath.Join(t.TempDir(), "logins"))
	g.Expect(os.WriteFile(string(site.Logins), []byte(strings.Replace(server.URL, "//", "//bot:token@", 1)), 0o600)).To(Succeed())
	host, err := gitlab.New(site)
	g.Expect(err).NotTo(HaveOccurred())

	repository, _ := host.Repository("git@127.0.0.1:group/team/apps.git")
	err = host.DeleteBranch(t.Context(), repository, "countersign/web")
	g.Expect(err).To(And(MatchError(ContainSubstring("GitLab answered 502")), Not(Satisfy(fault.Lasting))))
	g.Expect(requests).To(Receive(Equal("DELETE /gitlab/api/v4/projects/group%2Fteam%2Fapps/repository/branches/countersign%2Fweb token")))
	g.Expect(requests).To(BeEmpty())
}
