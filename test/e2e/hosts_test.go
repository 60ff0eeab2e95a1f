package e2e

import (
	"os"
	"strings"

	"code.gitea.io/sdk/gitea"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/test/giteaserver"
)

// The server runs without GitHub here, and knows the stand-in as a host that speaks only Git.
var _ = Describe("Other Git hosts", Ordered, ContinueOnFailure, func() {
	var tea *giteaserver.Server
	BeforeAll(func() {
		var err error
		tea, err = giteaserver.Start(ctx, GinkgoT().TempDir(), "")
		Expect(err).NotTo(HaveOccurred())
		DeferCleanup(tea.Stop)
		logins := tea.Login() + "\n" + strings.Replace(box.GitHub.URL, "://", "://reader:"+box.GitHub.Token+"@", 1)
		Expect(os.WriteFile(box.Path("logins"), []byte(logins), 0o600)).To(Succeed())
		DeferCleanup(func() { Expect(box.Restart(ctx)).To(Succeed()) })
		Expect(box.Restart(ctx, "--github-url=", "--github-token-file=", "--github-client-id=", "--github-client-secret-file=", "--github-webhook-secret-file=",
			"--gitea-url="+tea.URL, "--git-host-alias=ssh.gitea.invalid="+tea.URL, "--git-read-url="+box.GitHub.URL, "--git-credentials-file="+box.Path("logins"))).To(Succeed())
	})

	It("opens a Proposal's pull request on Gitea, for an owner with an SSH URL, and hands over after its merge", func() {
		m := newRepository()
		Expect(tea.Person.CreateRepo(gitea.CreateRepoOption{Name: m.name, Private: true, DefaultBranch: "main"})).Error().NotTo(HaveOccurred())
		// The stand-in's repository serves as Argo CD's copy.
		path := giteaserver.User + "/" + m.name
		Expect(box.GitHub.Git(m.repository, "push", tea.Login()+"/"+path, "main")).Error().NotTo(HaveOccurred())
		m.owner = m.create(m.application("app", "app"), "/spec/source/repoURL", "git@ssh.gitea.invalid:"+path+".git")
		m.sync(m.owner)

		p := m.propose(m.setting("size", "large"))
		click("approver1", p, "approve-as-pr")
		c := contest{p, patchOf(p)}
		Expect(c.await(v1alpha1.RemedyOpen).URL).To(Equal(tea.URL + "/" + path + "/pulls/1"))

		merged, err := tea.Merge(ctx, m.name, 1, gitea.MergeStyleSquash)
		Expect(err).NotTo(HaveOccurred())
		c.await(v1alpha1.RemedyMerged)
		Expect(box.GitHub.Git(m.repository, "fetch", tea.Login()+"/"+path, "refs/heads/*:refs/heads/*")).Error().NotTo(HaveOccurred())
		Expect(m.branches()).To(Equal(map[string]string{"main": merged}))
		Expect(m.file("main", settingsFile)).To(Equal(m.manifest("large")))
		m.sync(m.owner)
		awaitReason(c.patch, v1alpha1.ReasonHandedOver)
		Expect(c.gitOps().HandedOverAt).To(Equal(merged))
		Expect(box.Log()).NotTo(ContainSubstring(tea.Token))
	})

	It("has doctor try Gitea's token", func() {
		Expect(administrator().run("doctor", "-o", "json").Out).To(ContainSubstring("The token for " + tea.URL + " is accepted"))
	})

	It("offers no pull request on a host that is only read, and hands over after a commit by hand", func() {
		m := newRepository().underFlux()
		c := m.apply(m.setting("size", "large"))
		Expect(c.offers()).To(ConsistOf(v1alpha1.RemedyIgnoreRule))
		Expect(c.conflict().Message).To(ContainSubstring("is not a repository on a GitHub, GitLab or Gitea host"))
		commit := m.commit(settingsFile, m.manifest("large"))
		m.sync(m.owner)
		awaitReason(c.patch, v1alpha1.ReasonHandedOver)
		Expect(c.gitOps().HandedOverAt).To(Equal(commit))
		Expect(box.GitHub.Credentials()).NotTo(ContainElement(HaveField("Password", tea.Token)))
	})
})
