package forges

import (
	"net/url"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	v1 "github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/fault"
	"github.com/countersign/countersign/internal/forge"
	"github.com/countersign/countersign/internal/writeback"
	kinds "github.com/countersign/countersign/test/standins/gitops"
)

const (
	manifestFile = "shop/web.yaml"
	ourBranch    = "countersign/test/web-1.2"
)

func always(forge.Proof) (bool, error) { return true, nil }

// scale is a job that pushes an edit of manifestFile.
func scale(repository string) forge.Job {
	return forge.Job{
		Repository: repository, Commit: &forge.Commit{Branch: ourBranch, Message: "Scale\n", Time: time.Unix(1e9, 0)},
		Request: writeback.Request{Owner: kinds.Object(kinds.Application), Changes: []writeback.Change{{
			Target: v1.ObjectRef{APIVersion: "apps/v1", Kind: "Deployment", Namespace: "shop", Name: "web"},
			Fields: []v1.FieldChange{{Path: "/spec/replicas", Before: "2", After: "3"}},
		}}},
	}
}

// seen is a text as a reader sees it.
func seen(text string) string { return strings.TrimSpace(strings.ReplaceAll(text, "\u200b", "")) }

// The specs of a host share one repository, as a push to Gitea takes a second.
var _ = DescribeTableSubtree("A Git host", Ordered, ContinueOnFailure, func(people service) {
	const release = "release/1"
	var (
		host             forge.Host
		theirs           checkout
		repository, base string
		proof            forge.Proof
		ours             forge.PullRequestSpec
	)
	from := func(head, base string) forge.PullRequestSpec {
		return forge.PullRequestSpec{Repository: repository, Base: base, Head: head, Title: "Title", Body: "Body"}
	}
	BeforeAll(func() {
		host, theirs = hosts.Writable(), newCheckout(people.create())
		base = theirs.push(manifestFile, kinds.Deployment, "main", release)
		theirs.push("NOTES.md", "One\n", "a", "b", "c")
		var known bool
		repository, known = host.Repository(theirs.url)
		Expect(known).To(BeTrue())
		Eventually(func() (string, error) { return host.BranchTip(ctx, repository, release) }).Should(Equal(base))
	})

	It("takes a proven commit on a new branch", func() {
		Expect(host.BranchTip(ctx, repository, ourBranch)).To(BeEmpty())
		proof = must(worker.Run(ctx, scale(repository), always))
		Expect(proof).To(And(HaveField("Repository", repository), HaveField("Base", "main"), HaveField("BaseSHA", base)))
		Expect(host.BranchTip(ctx, repository, ourBranch)).To(Equal(proof.Commit))
	})

	It("opens one pull request for a branch, finds it behind newer ones, and keeps its text current", func() {
		Expect(host.FindPullRequest(ctx, repository, ourBranch)).To(BeNil())
		ours = from(ourBranch, "main")
		opened := must(host.EnsurePullRequest(ctx, ours))
		Expect(opened).To(And(HaveField("Number", 1), HaveField("Open", true), HaveField("HeadSHA", proof.Commit), HaveField("MergeSHA", ""), HaveField("URL", HaveSuffix("/1"))))
		Expect(host.EnsurePullRequest(ctx, from("a", release))).To(HaveField("Number", 2))
		Expect(host.EnsurePullRequest(ctx, from("b", "main"))).To(HaveField("Number", 3))

		Expect(host.FindPullRequest(ctx, repository, ourBranch)).To(HaveField("Number", 1))
		Expect(host.FindPullRequest(ctx, repository, "c")).To(BeNil())
		ours.Body = "New\n\n/merge\n\n```\n/approve\n```\n"
		Expect(host.EnsurePullRequest(ctx, ours)).To(And(HaveField("Number", 1), HaveField("Open", true)))
		Expect(seen(people.texts(1)[0])).To(Equal(strings.TrimSpace(ours.Body)))
	})

	It("adopts no pull request with another base or commit", func() {
		Expect(host.EnsurePullRequest(ctx, from(ourBranch, release))).Error().To(MatchError(ContainSubstring("close it")))
		other := ours
		other.HeadSHA = base
		Expect(host.EnsurePullRequest(ctx, other)).Error().To(MatchError(ContainSubstring("close it")))
	})

	It("shows a person's push", func() {
		pushed := theirs.push("NOTES.md", "Two\n", "a")
		Eventually(func() (forge.PullRequest, error) { return host.PullRequest(ctx, repository, 2) }).Should(HaveField("HeadSHA", pushed))
	})

	It("closes with one comment, and does not open the branch's pull request again", func() {
		for range 2 {
			Expect(host.ClosePullRequest(ctx, repository, 2, "/close undone")).To(Succeed())
		}
		closed := And(HaveField("Number", 2), HaveField("Open", false), HaveField("Merged", false), HaveField("MergeSHA", ""))
		Expect(host.EnsurePullRequest(ctx, from("a", release))).To(closed)
		Expect(host.FindPullRequest(ctx, repository, "a")).To(closed)
		Expect(people.texts(2)).To(HaveExactElements("Body", HaveSuffix("/close undone")))
	})

	It("names the commit of a merge and who made it, also once the branch is gone, and closes nothing that is merged", func() {
		sha, by := people.merge(1)
		Expect(host.ClosePullRequest(ctx, repository, 1, "Too late.")).To(Succeed())
		Expect(people.texts(1)).To(HaveLen(1))
		for range 2 {
			Expect(host.DeleteBranch(ctx, repository, ourBranch)).To(Succeed())
		}
		Expect(host.BranchTip(ctx, repository, ourBranch)).To(BeEmpty())
		merged := And(HaveField("Number", 1), HaveField("Open", false), HaveField("Merged", true), HaveField("MergeSHA", sha), HaveField("MergedBy", by))
		Expect(host.PullRequest(ctx, repository, 1)).To(merged)
		Expect(host.FindPullRequest(ctx, repository, ourBranch)).To(merged)
		Expect(host.EnsurePullRequest(ctx, ours)).To(merged)
	})

	It("is read at a commit that is no longer a tip, with nothing but Git and a login", func() {
		theirs.git("pull", "--quiet", "--rebase", theirs.url, "main")
		merged := theirs.git("rev-parse", "FETCH_HEAD")
		theirs.git("push", "--quiet", theirs.url, "HEAD:main")
		address := must(url.Parse(theirs.url))
		address.Path = ""
		plain := forge.Hosts{site("http://"+address.Host, secret(address.String()))}
		Expect(plain.Writable()).To(BeNil())
		name, _ := plain.Repository(theirs.url)
		job := scale(name)
		job.Commit, job.At = nil, merged
		Expect(newWorker(plain).Run(ctx, job, nil)).To(And(HaveField("BaseSHA", merged), HaveField("Files", BeEmpty())))
	})

	It("takes a missing repository for a lasting fault", func() {
		_, err := host.PullRequest(ctx, repository+"-gone", 1)
		Expect(err).To(And(MatchError(ContainSubstring("check that the repository exists")), Satisfy(fault.Lasting)))
	})
},
	Entry("GitHub", onGitHub("example/apps")),
	Entry("GitLab", onGitLab("example/platform/apps.v2")),
	Entry("Gitea", onGitea("apps")),
)
