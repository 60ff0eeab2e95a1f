package e2e

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/kyaml/filesys"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/approvals"
	"github.com/countersign/countersign/internal/fieldpath"
	"github.com/countersign/countersign/internal/gitops"
	"github.com/countersign/countersign/test/standins/github"
	kinds "github.com/countersign/countersign/test/standins/gitops"
	"github.com/countersign/countersign/test/standins/syncer"
)

const settingsFile = "app/settings.yaml"

// managed is a scene whose settings come from a repository of its own, through Argo CD or Flux.
type managed struct {
	*scene
	repository string
	// owner applies the folder app.
	owner *unstructured.Unstructured
}

func newRepository(edits ...func(*v1alpha1.ApprovalPolicySpec)) *managed {
	GinkgoHelper()
	m := &managed{scene: newScene(edits...)}
	m.repository = "example/" + m.name + "-config"
	Expect(admin.Delete(ctx, &corev1.ConfigMap{ObjectMeta: m.meta("settings")})).To(Succeed())
	Expect(box.GitHub.CreateRepository(m.repository, true)).To(Succeed())
	m.commit(settingsFile, m.manifest("small"))
	DeferCleanup(func() {
		box.GitHub.Recover()
		Expect(admin.DeleteAllOf(ctx, &v1alpha1.ObjectPatch{}, client.InNamespace(m.name))).To(Succeed())
	})
	return m
}

func (m *managed) manifest(size string) string {
	return fmt.Sprintf("# The shop's settings.\napiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: settings\n  namespace: %s\ndata:\n  size: %s   # agreed with finance\n  colour: red\n  image: web\n", m.name, size)
}

func (m *managed) kustomization(name, folder string) string {
	return fmt.Sprintf(`apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata:
  name: %s
  namespace: %s
spec:
  interval: 10m
  path: ./%s
  sourceRef: {kind: GitRepository, name: config}
`, name, m.name, folder)
}

func (m *managed) application(name, folder string) string {
	return fmt.Sprintf(`apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: %s-%s
  namespace: argocd
spec:
  project: default
  destination: {server: "https://kubernetes.default.svc", namespace: %[1]s}
  source: {repoURL: %[3]q, path: %[4]s, targetRevision: main}
  syncPolicy:
    automated: {selfHeal: true}
`, m.name, name, box.GitHub.CloneURL(m.repository), folder)
}

func (m *managed) create(manifest string, pairs ...string) *unstructured.Unstructured {
	GinkgoHelper()
	object := kinds.Object(manifest, pairs...)
	Expect(admin.Create(ctx, object)).To(Succeed())
	return object
}

func (m *managed) addSource() {
	m.create(kinds.GitRepository, "/metadata", fmt.Sprintf("{name: config, namespace: %s}", m.name), "/spec/url", box.GitHub.CloneURL(m.repository))
}

func (m *managed) underFlux() *managed {
	m.addSource()
	m.owner = m.create(m.kustomization("app", "app"))
	m.sync(m.owner)
	return m
}

func (m *managed) underArgo() *managed {
	m.owner = m.create(m.application("app", "app"))
	m.sync(m.owner)
	return m
}

// underParent has the owner applied from the folder root, and returns what does that.
func (m *managed) underParent(manifest func(name, folder string) string) *unstructured.Unstructured {
	m.addSource()
	m.commit("root/app.yaml", manifest("app", "app"))
	root := m.create(manifest("root", "root"))
	m.owner = kinds.Object(manifest("app", "app"))
	m.sync(root, m.owner)
	return root
}

// commit writes pairs of a path and a text to main.
func (m *managed) commit(pairs ...string) string {
	GinkgoHelper()
	files := map[string]string{}
	for pair := range slices.Chunk(pairs, 2) {
		files[pair[0]] = pair[1]
	}
	_, commit, err := box.GitHub.Commit(m.repository, files)
	Expect(err).NotTo(HaveOccurred())
	return commit
}

// move commits, and spares the patches the wait for their next poll.
func (m *managed) move(pairs ...string) string {
	GinkgoHelper()
	defer m.hint()
	return m.commit(pairs...)
}

func (m *managed) hint() {
	GinkgoHelper()
	for _, p := range m.patches() {
		Expect(client.IgnoreNotFound(controller.Patch(ctx, &p, merge(`{"metadata":{"annotations":{%q:%q}}}`, v1alpha1.AnnotationGitHubHint, rand.Text())))).To(Succeed())
	}
}

func (m *managed) branches() map[string]string { return box.GitHub.Branches(m.repository) }

func (m *managed) sync(owners ...*unstructured.Unstructured) {
	GinkgoHelper()
	for _, owner := range owners {
		if owner.GetKind() == "Kustomization" {
			Expect(syncer.Syncer{Client: admin, GitHub: box.GitHub}.Sync(ctx, client.ObjectKeyFromObject(owner))).To(Succeed())
		} else {
			m.playArgo(owner, true)
		}
	}
}

// report has a Kustomization name a revision, and applies nothing.
func (m *managed) report(commit string) {
	GinkgoHelper()
	Expect(admin.Status().Patch(ctx, m.owner, merge(`{"status":{"lastAppliedRevision":"main@sha1:%s"}}`, commit))).To(Succeed())
}

func (m *managed) settings() *corev1.ConfigMap {
	return &corev1.ConfigMap{ObjectMeta: m.meta("settings")}
}

// playArgo reports on an Application as Argo CD does after a comparison, and with apply also syncs it. It honours no rule.
func (m *managed) playArgo(app *unstructured.Unstructured, apply bool) {
	GinkgoHelper()
	commit := box.GitHub.Branches(m.repository)["main"]
	var resources []map[string]string
	for _, object := range m.render(commit, strings.Trim(field(app, "/spec/source/path"), `"`)) {
		kind := object.GroupVersionKind()
		resources = append(resources, map[string]string{"group": kind.Group, "version": kind.Version, "kind": kind.Kind, "namespace": object.GetNamespace(), "name": object.GetName()})
		id := fmt.Sprintf(`"%s:%s/%s:%s/%s"`, app.GetName(), kind.Group, kind.Kind, object.GetNamespace(), object.GetName())
		Expect(fieldpath.Set(object.Object, kinds.TrackingID, id)).To(Succeed())
		if apply {
			Expect(admin.Apply(ctx, client.ApplyConfigurationFromUnstructured(object), client.FieldOwner("argocd-controller"), client.ForceOwnership)).To(Succeed())
		}
	}
	Expect(admin.Patch(ctx, app, merge(`{"status":{"resources":%s,"sync":{"revision":%q,"comparedTo":{"ignoreDifferences":%s}}}}`,
		gitops.Canonical(resources), commit, cmp.Or(field(app, "/spec/ignoreDifferences"), "null")))).To(Succeed())
}

// render builds a folder with Kustomize's own library, apart from the product's rendering.
func (m *managed) render(revision, folder string) (objects []*unstructured.Unstructured) {
	GinkgoHelper()
	names, err := box.GitHub.Git(m.repository, "ls-tree", "-r", "--name-only", revision)
	Expect(err).NotTo(HaveOccurred())
	files, plain := filesys.MakeFsInMemory(), []string{}
	for name := range strings.FieldsSeq(names) {
		Expect(files.WriteFile("/"+name, []byte(m.file(revision, name)))).To(Succeed())
		if inside, ok := strings.CutPrefix(name, folder+"/"); ok {
			plain = append(plain, inside)
		}
	}
	if !slices.Contains(plain, "kustomization.yaml") {
		Expect(files.WriteFile("/"+folder+"/kustomization.yaml", []byte("resources: "+gitops.Canonical(plain)))).To(Succeed())
	}
	built, err := krusty.MakeKustomizer(krusty.MakeDefaultOptions()).Run(files, "/"+folder)
	Expect(err).NotTo(HaveOccurred())
	for _, resource := range built.Resources() {
		objects = append(objects, kinds.Object(resource.MustYaml()))
	}
	return objects
}

func (m *managed) file(revision, name string) string {
	GinkgoHelper()
	text, err := box.GitHub.File(m.repository, revision, name)
	Expect(err).NotTo(HaveOccurred())
	return text
}

func (m *managed) pulls() []github.Pull {
	GinkgoHelper()
	var pulls []github.Pull
	for {
		pull, err := box.GitHub.Pull(m.repository, len(pulls)+1)
		if err != nil {
			return pulls
		}
		pulls = append(pulls, pull)
	}
}

func (m *managed) pull(number int) func() (github.Pull, error) {
	return func() (github.Pull, error) { return box.GitHub.Pull(m.repository, number) }
}

func (m *managed) merge(number int, method github.MergeMethod) string {
	GinkgoHelper()
	commit, err := box.GitHub.Merge(m.repository, number, method)
	Expect(err).NotTo(HaveOccurred())
	return commit
}

// field reads one field of an object anew, as JSON.
func field(object *unstructured.Unstructured, path string) string {
	GinkgoHelper()
	Expect(admin.Get(ctx, client.ObjectKeyFromObject(object), object)).To(Succeed())
	return fieldpath.Lookup(object.Object, path)
}

// contest is an approved patch of managed settings.
type contest struct {
	proposal *v1alpha1.Proposal
	patch    v1alpha1.Patch
}

// apply returns once the change has been applied and assessed.
func (m *managed) apply(change v1alpha1.ProposedPatch) contest {
	GinkgoHelper()
	p := m.propose(change)
	for i := range int(p.Status.Review.RequiredApprovals) {
		Expect(gate.Decide(ctx, approval(p, fmt.Sprint("approver", i+1), "sre"))).Error().NotTo(HaveOccurred())
	}
	c := contest{p, patchOf(p)}
	Eventually(c.conflict).ShouldNot(BeZero())
	return c
}

func (c contest) gitOps() v1alpha1.GitOpsStatus {
	return *cmp.Or(reread(c.patch).GetStatus().GitOps, &v1alpha1.GitOpsStatus{})
}

// offers leaves out the hold, which joins the others only once Git's values are recorded.
func (c contest) offers() []v1alpha1.RemedyType {
	return slices.DeleteFunc(c.gitOps().Offers, func(offer v1alpha1.RemedyType) bool { return offer == v1alpha1.RemedyHold })
}

func (c contest) conflict() metav1.Condition {
	return *cmp.Or(meta.FindStatusCondition(reread(c.patch).GetStatus().Conditions, v1alpha1.ConditionGitOpsConflict), &metav1.Condition{})
}

// choose decides as any channel would, as soon as the action is on offer.
func (c contest) choose(action v1alpha1.Action) {
	GinkgoHelper()
	Eventually(func() (approvals.Result, error) {
		request := approval(c.proposal, "approver1", "sre")
		request.Proposal, request.Patch, request.Action, request.Digest = nil, new(c.patch.Ref()), action, approvals.ActionDigest(reread(c.patch), action)
		if !slices.Contains(approvals.Actions(c.patch), action) {
			return approvals.Result{}, fmt.Errorf("%s is not on offer: %s", action, c.conflict().Message)
		}
		return gate.Decide(ctx, request)
	}).Should(HaveField("Quorum", true))
}

// press chooses in Slack, again if the card was a moment behind.
func (c contest) press(button string) {
	GinkgoHelper()
	Eventually(func() string { return click("approver1", c.proposal, button) }).Should(HavePrefix("Counted"))
}

// await waits for the latest order to reach a state.
func (c contest) await(state v1alpha1.RemedyState) (remedy v1alpha1.Remedy) {
	GinkgoHelper()
	Eventually(func(g Gomega) {
		gitOps := c.gitOps()
		remedy = *cmp.Or(gitOps.Preparing, gitOps.Remedy, &v1alpha1.Remedy{})
		g.Expect(remedy.State).To(Equal(state), remedy.Message)
		if order := c.patch.GetStatus().RemedyOrder; order != nil {
			g.Expect(remedy.Order).To(Equal(order.Digest))
		}
	}).Should(Succeed())
	return remedy
}

func (c contest) awaitGone() {
	GinkgoHelper()
	Eventually(func() error { return admin.Get(ctx, c.patch.Ref().Key(), c.patch) }).Should(MatchError(apierrors.IsNotFound, "IsNotFound"))
}

func (c contest) delete() {
	GinkgoHelper()
	Expect(admin.Delete(ctx, c.patch)).To(Succeed())
	c.awaitGone()
}
