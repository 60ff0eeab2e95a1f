package forges

import (
	"fmt"
	"strings"

	sdk "code.gitea.io/sdk/gitea"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/countersign/countersign/integrations/git"
	"github.com/countersign/countersign/integrations/gitea"
	"github.com/countersign/countersign/integrations/gitlab"
	"github.com/countersign/countersign/internal/fault"
	"github.com/countersign/countersign/internal/forge"
	"github.com/countersign/countersign/internal/forge/rest"
	"github.com/countersign/countersign/test/giteaserver"
	githubstandin "github.com/countersign/countersign/test/standins/github"
	gitlabstandin "github.com/countersign/countersign/test/standins/gitlab"
	kinds "github.com/countersign/countersign/test/standins/gitops"
)

var _ = It("A token is checked without a repository, and a wrong one is a lasting fault", func() {
	wrong := secret(login(lab.URL, "wrong-token") + "\n" + login(tea.URL, "wrong-token"))
	for i, host := range []rest.Host{must(gitlab.New(site(lab.URL, wrong))), gitea.New(site(tea.URL, wrong))} {
		Expect(hosts[i+1].(rest.Host).API.CheckToken(ctx)).To(Succeed())
		Expect(host.API.CheckToken(ctx)).To(And(MatchError(And(ContainSubstring("401"), Not(ContainSubstring("wrong-token")))), Satisfy(fault.Lasting)))
	}
})

var _ = It("A job reads an owner's other repository on another host, with that host's login or with none", func() {
	const charts = "example/charts"
	values := newCheckout(onGitLab("example/values").create())
	values.push(manifestFile, kinds.Deployment, "main")
	url, _, err := hub.Commit(charts, map[string]string{"README.md": "Public\n"})
	Expect(err).NotTo(HaveOccurred())
	for login, all := range map[githubstandin.Credential]forge.Hosts{{Username: "x-access-token", Password: hub.Token}: hosts, {}: {site(hub.URL, ""), hosts[1]}} {
		repository, _ := all.Repository(values.url)
		other, _ := all.Repository(url)
		job, earlier := scale(repository), len(hub.Credentials())
		job.Commit, job.Others = nil, []forge.Source{{URL: url, Repository: other}}
		Expect(newWorker(all).Run(ctx, job, nil)).To(HaveField("Files", HaveLen(1)))
		Expect(hub.Credentials()[earlier:]).To(HaveEach(login))
	}
})

var _ = It("Gitea's rule for signed commits refuses an unsigned one, and takes one with the key, the same at each try", func() {
	theirs := newCheckout(onGitea("signed").create())
	theirs.push(manifestFile, kinds.Deployment, "main")
	answered(tea.Person.CreateBranchProtection(giteaserver.User, "signed", sdk.CreateBranchProtectionOption{RuleName: "countersign/**", EnablePush: true, RequireSignedCommits: true}))
	repository, _ := hosts.Repository(theirs.url)
	_, err := worker.Run(ctx, scale(repository), always)
	Expect(err).To(And(MatchError(ContainSubstring("--git-signing-key-file")), Satisfy(fault.Lasting)))

	signing := newWorker(hosts)
	signing.Author = git.Author{Name: "Deploy Bot", Email: "bot@example.com", KeyFile: signingKey}
	pushed := must(signing.Run(ctx, scale(repository), always)).Commit
	Expect(signing.Run(ctx, scale(repository), always)).To(And(HaveField("BranchSHA", pushed), HaveField("Commit", pushed)))
	theirs.git("fetch", "--quiet", theirs.url, ourBranch)
	Expect(theirs.git("show", "--no-patch", "--format=%an <%ce>", pushed)).To(Equal("Deploy Bot <bot@example.com>"))
})

var _ = Describe("GitLab", func() {
	var (
		host     forge.Host
		projects int
		path     string
		spec     forge.PullRequestSpec
	)
	BeforeEach(func() {
		projects++
		host, path = hosts.Writable(), fmt.Sprint("example/project-", projects)
		theirs := newCheckout(onGitLab(path).create())
		theirs.push("a", "One\n", "main")
		theirs.push("a", "Two\n", ourBranch)
		spec = forge.PullRequestSpec{Repository: lab.URL + "/" + path, Base: "main", Head: ourBranch, Title: strings.Repeat("Long ", 70)}
	})

	DescribeTable("names the commit that landed", func(squash bool) {
		must(host.EnsurePullRequest(ctx, spec))
		sha := must(lab.Merge(path, 1, squash, false))
		Expect(host.PullRequest(ctx, spec.Repository, 1)).To(HaveField("MergeSHA", sha))
	}, Entry("by a fast-forward", false), Entry("by a squash and a fast-forward", true))

	It("passes over more than a page of forks with a branch of the same name", func() {
		must(host.EnsurePullRequest(ctx, spec))
		for range 100 {
			lab.OpenFromFork(path, ourBranch)
		}
		Expect(host.FindPullRequest(ctx, spec.Repository, ourBranch)).To(HaveField("Number", 1))
	})

	It("waits for a merge that is under way, and for a branch that it does not know yet", func() {
		passing := And(HaveOccurred(), Not(Satisfy(fault.Lasting)))
		must(host.EnsurePullRequest(ctx, spec))
		lab.With(path, 1, func(request *gitlabstandin.MergeRequest) { request.State = gitlabstandin.Locked })
		Expect(host.ClosePullRequest(ctx, spec.Repository, 1, "Undone.")).To(passing)
		spec.Head = "unknown"
		Expect(host.EnsurePullRequest(ctx, spec)).Error().To(passing)
	})
})
