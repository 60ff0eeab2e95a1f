package upgrade

import (
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/standing"
	"github.com/countersign/countersign/test/standins/github"
	"github.com/countersign/countersign/test/standins/gitops"
	"github.com/countersign/countersign/test/standins/slack"
	"github.com/countersign/countersign/test/standins/syncer"
)

const settingsFile = "shop/settings.yaml"

// contest is a scene whose settings Flux applies from a repository, and whose Proposal is applied in spite of that.
type contest struct {
	scene
	repository string
	owner      *unstructured.Unstructured
}

func newContest(name string) contest {
	GinkgoHelper()
	c := contest{scene: newScene(name, 1), repository: "example/" + name}
	c.commit(settingsFile, c.manifest("small"))
	Expect(admin.Create(ctx, gitops.Object(gitops.GitRepository, "/metadata/namespace", name, "/spec/url", box.GitHub.CloneURL(c.repository)))).To(Succeed())
	c.owner = gitops.Object(gitops.Kustomization, "/metadata/namespace", name, "/status", "")
	Expect(admin.Create(ctx, c.owner)).To(Succeed())
	c.sync()
	c.apply(v1alpha1.PatchSpec{})
	return c
}

func (c contest) manifest(size string) string {
	return fmt.Sprintf("apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: settings\n  namespace: %s\ndata:\n  size: %s\n", c.name, size)
}

func (c contest) commit(path, text string) string {
	GinkgoHelper()
	_, commit, err := box.GitHub.Commit(c.repository, map[string]string{path: text})
	Expect(err).NotTo(HaveOccurred())
	return commit
}

func (c contest) sync() {
	GinkgoHelper()
	Expect(syncer.Syncer{Client: admin, GitHub: box.GitHub}.Sync(ctx, client.ObjectKeyFromObject(c.owner))).To(Succeed())
}

// choose presses a remedy's button, again if the card was a moment behind.
func (c contest) choose(button string) {
	GinkgoHelper()
	Eventually(func() (string, error) {
		return box.Click(ctx, slack.Click{User: "approver1", Proposal: c.key(), Action: button})
	}).Should(HavePrefix("Counted"))
}

func (c contest) remedy() v1alpha1.Remedy {
	if status := c.patch().Status.GitOps; status != nil && status.Remedy != nil {
		return *status.Remedy
	}
	return v1alpha1.Remedy{}
}

func beginPullRequest() func() {
	c := newContest("pull")
	c.choose("pull-request")
	Eventually(c.remedy).Should(HaveField("State", v1alpha1.RemedyOpen))
	opened := must(box.GitHub.Pull(c.repository, 1))

	return func() {
		By("proving the release's edit again, on a branch that has moved")
		moved := c.commit("README.md", "The shop.\n")
		// The hint spares the patch the wait for its next poll.
		Expect(server.Patch(ctx, c.patch(), merge(`{"metadata":{"annotations":{%q:%q}}}`, v1alpha1.AnnotationGitHubHint, moved))).To(Succeed())
		Eventually(c.remedy).Should(And(HaveField("State", v1alpha1.RemedyOpen), HaveField("URL", opened.URL), HaveField("PullRequest.ProvenAt", moved)))

		By("merging it")
		merged := must(box.GitHub.Merge(c.repository, opened.Number, github.Squash))
		Eventually(c.remedy).Should(HaveField("State", v1alpha1.RemedyMerged))
		c.sync()
		Eventually(c.reason).Should(Equal(v1alpha1.ReasonHandedOver))
		Expect(c.patch().Status.GitOps.HandedOverAt).To(Equal(merged))
		Expect(c.size()).To(Equal("large"))
		Expect(box.GitHub.File(c.repository, "main", settingsFile)).To(Equal(c.manifest("large")))
		Expect(box.GitHub.Pulls()).To(ConsistOf(And(HaveField("URL", opened.URL), HaveField("Head", opened.Head), HaveField("Merged", true))))
		Eventually(box.GitHub.Branches).WithArguments(c.repository).Should(HaveLen(1))
	}
}

func beginIgnoreRule() func() {
	c := newContest("rule")
	spec := func() any { return read(c.owner).Object["spec"] }
	withoutRule := spec()
	c.choose("ignore-rule")
	Eventually(c.remedy).Should(HaveField("State", v1alpha1.RemedyOpen))
	c.sync()
	Eventually(c.remedy).Should(HaveField("State", v1alpha1.RemedyActive))
	withRule := spec()
	Expect(withRule).To(HaveKeyWithValue("ignore", HaveLen(1)))

	return func() {
		c.sync()
		Expect(c.size()).To(Equal("large"))
		Expect(spec()).To(Equal(withRule))
		Expect(run(current, "ignores", "--kubeconfig", box.Kubeconfig)).To(MatchRegexp(`Kustomization rule/shop +ConfigMap rule/settings +/data/size +Active +approver1`))

		By("telling a newer value in Git, though the release recorded none")
		c.commit(settingsFile, c.manifest("huge"))
		c.sync()
		Eventually(func() string {
			return standing.Condition(c.patch().Status.Conditions, v1alpha1.ConditionSourceChanged).Message
		}).
			Should(ContainSubstring(`/data/size is "huge" where it was "small". An ignore rule covers this`))

		patch := c.patch()
		Expect(admin.Delete(ctx, patch)).To(Succeed())
		Eventually(func() error { return admin.Get(ctx, patch.Ref().Key(), patch) }).Should(MatchError(apierrors.IsNotFound, "IsNotFound"))
		Expect(spec()).To(Equal(withoutRule))
		c.sync()
		Expect(c.size()).To(Equal("huge"))
	}
}
