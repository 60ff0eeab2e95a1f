package github_test

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/go-git/go-git/v5"
	"github.com/go-git/go-git/v5/config"
	githttp "github.com/go-git/go-git/v5/plumbing/transport/http"
	"github.com/go-git/go-git/v5/storage/memory"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"golang.org/x/oauth2"

	"github.com/countersign/countersign/integrations/github"
	"github.com/countersign/countersign/internal/secretfile"
	standin "github.com/countersign/countersign/test/standins/github"
)

func TestRepository(t *testing.T) {
	token := t.TempDir() + "/token"
	if err := os.WriteFile(token, []byte("x"), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct{ host, url, want string }{
		{"", "https://github.com/example/fleet", "https://github.com/example/fleet.git"},
		{"", "https://user:pw@GitHub.com:443/example/fleet.git/", "https://github.com/example/fleet.git"},
		{"", "git@github.com:example/.github.git", "https://github.com/example/.github.git"},
		{"", "ssh://git@ssh.github.com:443/example/fleet", "https://github.com/example/fleet.git"},
		{"https://api.github.com/", "ssh://git@github.com/example/fleet", "https://github.com/example/fleet.git"},
		{"https://git.example.com/api/v3/", "git@git.example.com:a/b", "https://git.example.com/a/b.git"},
		{"https://git.example.com:8443", "https://git.example.com/a/b", ""},
		{"https://git.example.com", "https://github.com/a/b", ""},
		{"", "https://github.com.example.net/a/b", ""},
		{"", "https://github.com@example.net/a/b", ""},
		{"", "https://github.com/a/b/c", ""},
		{"", "https://github.com/a/..", ""},
		{"", "https://github.com/../b", ""},
		{"", "oci://github.com/a/b", ""},
		{"", "/srv/a/b", ""},
	} {
		client, err := github.New(github.Config{URL: c.host, TokenFile: secretfile.File(token)})
		if err != nil {
			t.Fatal(err)
		}
		got := ""
		if name, ok := client.Repository(c.url); ok {
			got = client.CloneURL(name)
		}
		if got != c.want {
			t.Errorf("%q on %q is cloned from %q, want %q", c.url, c.host, got, c.want)
		}
	}
}

var _ = Describe("The client", func() {
	var (
		s    *service
		spec github.PullRequestSpec
	)
	branch := func(name string) github.PullRequestSpec {
		sha := must(s.hub.CommitTo(repo, name, map[string]string{"file": name}))
		return github.PullRequestSpec{Repository: repo, Base: "main", Head: name, HeadSHA: sha, Title: "Title", Body: "Body"}
	}
	BeforeEach(func() {
		s = newService()
		spec = branch("fix/one")
	})

	It("opens one pull request though the answer is lost, and keeps its text current", func() {
		s.hub.LoseAnswer("POST .*/pulls")
		Expect(s.client.EnsurePullRequest(ctx, spec)).Error().To(MatchError(ContainSubstring("502")))
		spec.Body = "New"
		Expect(s.client.EnsurePullRequest(ctx, spec)).To(HaveField("Open", true))
		Expect(s.hub.Pulls()).To(ConsistOf(HaveField("Body", "New")))
	})

	It("adopts no pull request of another branch, base or commit", func() {
		must(s.client.EnsurePullRequest(ctx, branch("other")))
		Expect(s.client.FindPullRequest(ctx, repo, spec.Head)).To(BeNil())
		Expect(s.client.EnsurePullRequest(ctx, spec)).To(HaveField("Number", 2))

		elsewhere := spec
		elsewhere.Base = "other"
		Expect(s.client.EnsurePullRequest(ctx, elsewhere)).Error().To(MatchError(ContainSubstring("#2 offers")))
		must(s.hub.CommitTo(repo, spec.Head, map[string]string{"more": "x"}))
		Expect(s.client.EnsurePullRequest(ctx, spec)).Error().To(MatchError(ContainSubstring("#2 offers")))
	})

	It("closes with one comment however often it is tried, and does not open the same commit again", func() {
		must(s.client.EnsurePullRequest(ctx, spec))
		s.hub.Fail("PATCH", http.StatusBadGateway, 1)
		Expect(s.client.ClosePullRequest(ctx, repo, 1, "Undone.")).NotTo(Succeed())
		Expect(s.client.ClosePullRequest(ctx, repo, 1, "Undone.")).To(Succeed())
		Expect(s.client.EnsurePullRequest(ctx, spec)).To(HaveField("Open", false))
		Expect(s.hub.Pulls()).To(ConsistOf(HaveField("Comments", HaveLen(1))))
	})

	DescribeTable("names the merge commit only after the merge", func(method standin.MergeMethod) {
		Expect(s.client.EnsurePullRequest(ctx, spec)).To(HaveField("MergeSHA", ""))
		sha := must(s.hub.Merge(repo, 1, method))
		Expect(sha).NotTo(Equal(spec.HeadSHA))
		merged := And(HaveField("Merged", true), HaveField("MergeSHA", sha))
		Expect(s.client.PullRequest(ctx, repo, 1)).To(merged)
		Expect(s.client.FindPullRequest(ctx, repo, spec.Head)).To(merged)
		Expect(s.hub.File(repo, "main", "file")).To(Equal(spec.Head))
	}, Entry("squash", standin.Squash), Entry("rebase", standin.Rebase), Entry("merge commit", standin.MergeCommit))

	DescribeTable("sends nothing until a rate limit ends", func(kind standin.Limit, status int, wait time.Duration) {
		s.hub.RateLimit(kind, status, 10*time.Minute)
		for range 2 {
			_, err := s.client.BranchTip(ctx, repo, "main")
			limited, ok := errors.AsType[*github.RateLimitError](err)
			Expect(ok).To(BeTrue(), "got %v", err)
			Expect(limited.RetryAfter()).To(BeNumerically("~", wait, wait/5))
		}
		Expect(s.hub.Requests("")).To(HaveLen(1))
		s.hub.Recover()
		s.clock.Step(wait + wait/5)
		Expect(s.client.BranchTip(ctx, repo, "main")).To(HaveLen(40))
	},
		Entry("primary as 403", standin.Primary, 403, 10*time.Minute), Entry("primary as 429", standin.Primary, 429, 10*time.Minute),
		Entry("secondary as 403", standin.Secondary, 403, 10*time.Minute), Entry("secondary as 429", standin.Secondary, 429, 10*time.Minute),
		Entry("with no time, as 403", standin.SecondaryUntimed, 403, time.Minute), Entry("with no time, as 429", standin.SecondaryUntimed, 429, time.Minute))

	It("says what is wrong without the token, and takes a rotated one", func() {
		s.hub.Fail("POST", http.StatusForbidden, 1)
		Expect(s.client.EnsurePullRequest(ctx, spec)).Error().To(MatchError(ContainSubstring("needs write access")))
		Expect(s.client.PullRequest(ctx, "example/none", 1)).Error().To(MatchError(ContainSubstring("check that the repository exists")))
		Expect(s.client.EnsurePullRequest(ctx, github.PullRequestSpec{Repository: repo, Base: "main", Head: "main", Title: "x"})).Error().
			To(MatchError(ContainSubstring("No commits between")))

		file := secret("ghp_revoked")
		client := must(github.New(github.Config{URL: s.hub.URL, TokenFile: file}))
		Expect(client.EnsurePullRequest(ctx, spec)).Error().To(MatchError(And(ContainSubstring("check the token"), Not(ContainSubstring("ghp_")))))
		Expect(os.WriteFile(string(file), []byte(s.hub.Token), 0o600)).To(Succeed())
		Expect(client.EnsurePullRequest(ctx, spec)).To(HaveField("Number", 1))
		Expect(s.hub.Requests("ghp_")).To(BeEmpty())
	})

	It("follows no redirect to another host", func() {
		moved := httptest.NewServer(http.RedirectHandler(s.hub.URL+"/api/v3/repos/"+repo+"/pulls/1", http.StatusMovedPermanently))
		defer moved.Close()
		client := must(github.New(github.Config{URL: moved.URL, TokenFile: secret(s.hub.Token)}))
		Expect(client.PullRequest(ctx, repo, 1)).Error().To(MatchError(ContainSubstring("301")))
		Expect(s.hub.Requests("")).To(BeEmpty())
	})

	It("acts as an App, with one installation token for the API and for Git", func() {
		app := must(github.New(github.Config{
			URL: s.hub.URL, AppID: standin.AppID, InstallationID: standin.InstallationID, PrivateKeyFile: secret(string(s.hub.AppKey())),
		}))
		clone := must(git.Clone(memory.NewStorage(), nil, &git.CloneOptions{URL: app.CloneURL(repo)}))
		push := &git.PushOptions{RefSpecs: []config.RefSpec{"refs/remotes/origin/fix/one:refs/heads/pushed"}}
		Expect(clone.Push(push)).To(MatchError(ContainSubstring("authentication required")))
		push.Auth = &githttp.BasicAuth{Username: "x-access-token", Password: must(app.Token(ctx))}
		Expect(clone.Push(push)).To(Succeed())

		spec.Head = "pushed"
		Expect(app.EnsurePullRequest(ctx, spec)).To(HaveField("HeadSHA", spec.HeadSHA))
		Expect(s.hub.Requests("access_tokens")).To(HaveLen(1))
	})

	It("proves an account through OAuth with PKCE, once, and keeps no token", func() {
		const callback = "https://countersign.example.com/auth/github/callback"
		signIn, verifier := s.client.SignIn(s.hub.ClientID, secret(s.hub.ClientSecret)), oauth2.GenerateVerifier()
		code := func() string {
			browser := http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
			response, err := browser.PostForm(signIn.AuthURL("state", "", verifier, callback), url.Values{"user": {"approver1"}})
			Expect(err).NotTo(HaveOccurred())
			defer response.Body.Close()
			return must(response.Location()).Query().Get("code")
		}
		Expect(signIn.Account(ctx, code(), "", oauth2.GenerateVerifier(), callback)).Error().To(MatchError(ContainSubstring("bad_verification_code")))
		good := code()
		account := must(signIn.Account(ctx, good, "", verifier, callback))
		Expect(account.Name + " at " + account.Realm).To(Equal("approver1 at " + strings.TrimPrefix(s.hub.URL, "http://")))
		Expect(s.hub.UserTokens()).To(BeZero())
		Expect(signIn.Account(ctx, good, "", verifier, callback)).Error().To(HaveOccurred())
	})
})
