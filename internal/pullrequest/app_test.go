package pullrequest_test

import (
	"net/http"
	"os"
	"path/filepath"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/countersign/countersign/integrations/github"
	"github.com/countersign/countersign/internal/fault"
	"github.com/countersign/countersign/internal/forge"
	"github.com/countersign/countersign/internal/secretfile"
	standin "github.com/countersign/countersign/test/standins/github"
)

func newAppScene(t *testing.T) (*scene, *clocktesting.FakeClock) {
	t.Parallel()
	s, clock, key := newScene(t), clocktesting.NewFakeClock(time.Now()), filepath.Join(t.TempDir(), "key")
	s.Expect(os.WriteFile(key, s.server.AppKey(), 0o600)).To(Succeed())
	var err error
	s.client, err = github.New(github.Config{URL: s.server.URL, AppID: standin.AppID, InstallationID: standin.InstallationID, PrivateKeyFile: secretfile.File(key), Clock: clock})
	s.Expect(err).NotTo(HaveOccurred())
	return s, clock
}

func TestAnAppsCommitIsMadeByGitHubOnceForEachEdit(t *testing.T) {
	s, _ := newAppScene(t)
	const commits = "POST .*/git/commits"
	s.Expect(s.sync("after push")).Error().To(MatchError(errKilled))
	s.expectOpen()
	s.Expect(s.server.Verified(s.tip())).To(BeTrue())

	_, _, err := s.server.Commit(repository, map[string]string{"README.md": "Hello\n"})
	s.Expect(err).NotTo(HaveOccurred())
	s.Expect(s.sync("")).Error().NotTo(HaveOccurred())
	s.Expect(s.server.Requests(commits)).To(HaveLen(1))

	s.moveBase()
	s.expectOpen()
	s.Expect(s.server.Verified(s.tip())).To(BeTrue())
	s.Expect(s.server.Requests(commits)).To(HaveLen(2))
}

func TestGitHubCommitsOnlyTheProvenTree(t *testing.T) {
	s, _ := newAppScene(t)
	base := s.server.Branches(repository)["main"]
	content := forge.Content{Parent: base, ParentTree: base, Tree: "4b825dc642cb6eb9a060e54bf8d69288fbee4904", Message: "Empty"}
	s.Expect(s.client.Signer().SignedCommit(s.ctx, repository, content)).Error().To(MatchError(ContainSubstring("the proven one")))
	s.Expect(s.server.Requests("POST .*/git/commits")).To(BeEmpty())
	content.Files = []forge.File{{Path: "shop/web.yaml"}}
	s.Expect(s.client.Signer().SignedCommit(s.ctx, repository, content)).To(HaveLen(40))
}

func TestADenialPassesOnlyWhileTheTokenIsNew(t *testing.T) {
	s, clock := newAppScene(t)
	for _, lasting := range []bool{false, true} {
		for request, status := range map[string]int{"info/refs": http.StatusNotFound, "POST .*/git/trees": http.StatusUnauthorized, "POST .*/git-receive-pack": http.StatusForbidden} {
			s.server.Fail(request, status, 1)
			_, err := s.sync("")
			s.Expect(err).To(HaveOccurred())
			s.Expect(fault.Lasting(err)).To(Equal(lasting), "%s: %v", request, err)
		}
		clock.Step(time.Minute)
	}
}

func TestANewTokenDoesNotMakeABranchLookGone(t *testing.T) {
	s, _ := newAppScene(t)
	s.Expect(s.client.BranchTip(s.ctx, repository, "absent")).To(BeEmpty())
	s.server.Fail(repository, http.StatusNotFound, -1)
	s.Expect(s.client.BranchTip(s.ctx, repository, "main")).Error().To(And(HaveOccurred(), Not(Satisfy(fault.Lasting))))
}
