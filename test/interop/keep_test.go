//go:build interop

package interop

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	v1 "github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/test/cluster"
	"github.com/countersign/countersign/test/standins/github"
)

// repairTime outlasts a hold's three repairs, which come after 1, 2 and 4 seconds.
const repairTime = 10 * time.Second

// awaitProof waits for an exact edit of these files.
func (c change) awaitProof(files ...string) {
	GinkgoHelper()
	Eventually(func() []v1.Action { return c.proposal().Review.Actions }).Should(ContainElement(v1.ActionKeep), c.card)
	var edited []string
	for _, edit := range c.proposal().Proof.Edits {
		Expect(edit).To(And(HaveField("Refusal", ""), HaveField("Obstacle", ""), HaveField("Consequences", BeEmpty())))
		edited = append(edited, edit.Files...)
	}
	Expect(edited).To(ConsistOf(files))
}

func (c change) awaitHold(wanted v1.HoldState) {
	GinkgoHelper()
	c.await("to have a hold that is "+string(wanted), func(p state) any { return p.Hold }, And(Not(BeNil()), HaveField("State", wanted)))
}

// scale commits a change to the Deployment outside its Pod template, and waits until the tool has applied that.
func (s *scene) scale(from, to string) {
	GinkgoHelper()
	s.edit(webFile, "replicas: "+from, "replicas: "+to)
	Eventually(s.live("/spec/replicas")).Should(Equal(to))
}

func (s *scene) kubectl(args ...string) {
	GinkgoHelper()
	assets, err := cluster.Assets()
	Expect(err).NotTo(HaveOccurred())
	output, err := exec.Command(filepath.Join(assets, "kubectl"),
		append([]string{"--kubeconfig", box.Kubeconfig, "--cache-dir", box.Path("cache"), "-n", s.name}, args...)...).CombinedOutput()
	Expect(err).NotTo(HaveOccurred(), string(output))
}

// held returns once 750m is kept, its pull request is open, and the tool has tried to heal it.
func held(t tool, s *scene) (change, *witness) {
	GinkgoHelper()
	w := s.observe()
	c := s.propose(setCPU)
	c.awaitProof(webFile)
	Eventually(c.card).Should(ContainSubstring(webFile))
	Expect(c.clickAs("approver1", "approve-and-keep")).To(ContainSubstring("Approved"))
	c.awaitHold(v1.HoldActive)
	c.awaitRemedy(v1.RemedyOpen)
	w.awaitHealing(t, 3, "web")
	Expect(w.rollouts("web")).To(HaveExactElements("750m"))
	return c, w
}

// keeps are what must hold of Approve and keep under every kind of owner. manage has the tool apply the folder app.
func keeps(t tool, manage func(*scene)) {
	Context("Approve and keep", Label("keep"), func() {
		var s *scene
		BeforeEach(func() {
			s = newScene()
			manage(s)
		})

		It("changes the Pod template once from the click to the hand-over", func() {
			spec := field(s.owner, "/spec")()
			c, w := held(t, s)
			s.scale("2", "3")
			w.awaitHealing(t, 3, "web")
			c.expectUndisturbed()

			s.merge(github.Squash)
			Expect(s.file(webFile)).To(Equal(strings.NewReplacer("cpu: 100m", "cpu: 750m", "replicas: 2", "replicas: 3").Replace(s.expand(webManifest))))
			c.awaitReady(v1.ReasonHandedOver)
			c.awaitHold(v1.HoldEnded)
			Eventually(s.live(v1.PathHeld)).Should(BeEmpty())
			s.scale("3", "4")
			Expect(w.rollouts("web")).To(HaveExactElements("750m"))
			Expect(s.pulls()).To(HaveLen(1))
			Expect(field(s.owner, "/spec")()).To(Equal(spec))
			expectGitsAgain(s, cpu, "750m", raisedLine)
		})

		DescribeTable("lets a person's write pass for good", func(value string, rollouts ...string) {
			_, w := held(t, s)
			s.kubectl("set", "resources", "deployment/web", "--containers=app", "--requests=cpu="+value)
			Eventually(w.rollouts).WithArguments("web").Should(Equal(rollouts))
			s.scale("2", "3")
			Consistently(w.rollouts, repairTime, time.Second).WithArguments("web").Should(Equal(rollouts))
		},
			Entry("of a third value, which the tool heals", "300m", "750m", "300m", "100m"),
			Entry("of Git's value", "100m", "750m", "100m"),
		)

		It("lets a newer commit pass for good, even if that is taken back", func() {
			c, w := held(t, s)
			s.unrelatedCommit()
			s.edit(webFile, "cpu: 100m", "cpu: 500m")
			c.awaitReady(v1.ReasonSourceChanged)
			c.awaitHold(v1.HoldEnded)
			Eventually(s.live(cpu)).Should(Equal("500m"))
			Eventually(s.live(v1.PathHeld)).Should(BeEmpty())
			Eventually(s.pulls).Should(ConsistOf(And(HaveField("State", Not(Equal(github.Open))), HaveField("Merged", false))))

			s.edit(webFile, "cpu: 500m", "cpu: 100m")
			Eventually(s.live(cpu)).Should(Equal("100m"))
			// The second 750m is the unrelated commit's own rollout.
			Consistently(w.rollouts, repairTime, time.Second).WithArguments("web").Should(HaveExactElements("750m", "750m", "500m", "100m"))
		})
	})
}

// keepsMany gives each owner the settings, which are pairs of a path and a value.
func keepsMany(t tool, settings ...string) {
	It("keeps 40 changes over three owners with one click and three pull requests", Label("keep"), func() {
		folders := []string{"cart", "search", "billing"}
		var names []string
		manifests := files{}
		for i := range 40 {
			folder := folders[i%len(folders)]
			names = append(names, fmt.Sprint(folder, "-", i))
			manifests[folder+"/all.yaml"] += "---\n" + strings.Replace(webManifest, "name: web", "name: "+names[i], 1)
		}
		s := newScene(manifests)
		for _, folder := range folders {
			Eventually(field(create(t.owner(s, s.name+"-"+folder, folder, settings...)), t.revision)).Should(HaveSuffix(s.head()))
		}
		var patches []v1.ProposedPatch
		for _, name := range names {
			Eventually(field(s.object(webManifest, "/metadata/name", name), cpu)).Should(Equal("100m"))
			patches = append(patches, s.patch(setCPU, "targetRef: {name: "+name+"}"))
		}

		w := s.observe()
		c := s.submit(patches...)
		c.awaitProof("cart/all.yaml", "search/all.yaml", "billing/all.yaml")
		// So many changes do not fit on a card, which then links to the page.
		browser := box.Browser()
		page, err := browser.SignIn(ctx, c.proposal().Review.URL, "approver1")
		Expect(err).NotTo(HaveOccurred())
		Expect(page.Form("Keep")).NotTo(BeNil(), page.Text())
		Expect(browser.Submit(ctx, page.Form("Keep"), nil)).To(HaveField("Status", 200))
		for i := range names {
			c.nth(i).awaitHold(v1.HoldActive)
		}
		for i := range names {
			c.nth(i).awaitRemedy(v1.RemedyOpen)
		}
		w.awaitHealing(t, 2, names...)
		Expect(s.pulls()).To(HaveLen(3))
		for _, pull := range s.pulls() {
			Expect(box.GitHub.Merge(s.repository, pull.Number, github.Squash)).NotTo(BeEmpty())
		}
		for file, before := range manifests {
			Expect(s.file(file)).To(Equal(strings.ReplaceAll(s.expand(before), "cpu: 100m", "cpu: 750m")))
		}
		for i := range names {
			c.nth(i).awaitReady(v1.ReasonHandedOver)
			c.nth(i).awaitHold(v1.HoldEnded)
		}
		for _, name := range names {
			Eventually(field(s.object(webManifest, "/metadata/name", name), v1.PathHeld)).Should(BeEmpty())
			Expect(w.rollouts(name)).To(HaveExactElements("750m"), name)
		}
		Expect(s.pulls()).To(HaveLen(3))
		Expect(c.proposal().Decisions).To(HaveLen(1))
	})
}
