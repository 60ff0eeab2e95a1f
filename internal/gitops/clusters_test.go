package gitops_test

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync/atomic"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	rbacv1 "k8s.io/api/rbac/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/envtest"

	v1 "github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/integrations/argocd"
	"github.com/countersign/countersign/integrations/configsync"
	"github.com/countersign/countersign/integrations/flux"
	"github.com/countersign/countersign/internal/gitops"
	standin "github.com/countersign/countersign/test/standins/gitops"
)

var replicas = []v1.FieldChange{{Path: "/spec/replicas", Before: "2", After: "5"}}

// reader returns a configuration for home that may read these resources and nothing else.
func reader(ctx context.Context, resources ...string) *rest.Config {
	name := metav1.ObjectMeta{Name: namespace}
	Expect(home.Client.Create(ctx, &rbacv1.ClusterRole{ObjectMeta: name, Rules: []rbacv1.PolicyRule{{APIGroups: []string{"*"}, Resources: resources, Verbs: []string{"get", "list", "watch"}}}})).To(Succeed())
	Expect(home.Client.Create(ctx, &rbacv1.ClusterRoleBinding{
		ObjectMeta: name, RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: namespace}, Subjects: []rbacv1.Subject{{Kind: "User", Name: namespace}},
	})).To(Succeed())
	return home.As(namespace)
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

// counted is the key of a context value that counts the requests made under that context.
type counted struct{}

// cutOff is the key of a context value that makes the requests under that context fail.
type cutOff struct{}

// lists counts the requests other than watches that the last cache has made.
var lists *atomic.Int32

// expectQuiet waits for the last cache to make no request but watches, for several of its probe intervals.
func expectQuiet() {
	GinkgoHelper()
	Eventually(func(g Gomega) { g.Consistently(lists.Load, "1s").Should(Equal(lists.Load())) }, "20s").Should(Succeed())
}

func startCache(config *rest.Config, edits ...func(*gitops.Cache)) (*gitops.Cache, chan gitops.Change) {
	sent := &atomic.Int32{}
	lists = sent
	config = rest.CopyConfig(config)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return roundTripper(func(r *http.Request) (*http.Response, error) {
			if !r.URL.Query().Has("watch") {
				sent.Add(1)
			}
			if count, ok := r.Context().Value(counted{}).(*atomic.Int32); ok {
				count.Add(1)
			}
			if r.Context().Value(cutOff{}) != nil {
				return nil, errors.New("no route to the API server")
			}
			return next.RoundTrip(r)
		})
	})
	cache := gitops.NewCache(direct(config), slices.Concat(argocd.Watched(), flux.Watched(), configsync.Watched())...)
	cache.SetProbeInterval(300 * time.Millisecond)
	for _, edit := range edits {
		edit(cache)
	}
	changes, own := make(chan gitops.Change, 100), namespace
	cache.Subscribe(func(change gitops.Change) {
		if change.Object.Namespace == own {
			changes <- change
		}
	})
	ctx, cancel := context.WithCancel(context.Background())
	stopped := make(chan error)
	go func() { stopped <- cache.Start(ctx) }()
	DeferCleanup(func() {
		cancel()
		Eventually(stopped).Should(Receive(Succeed()))
	})
	return cache, changes
}

// requestsFor counts the requests that assessing an object with only a chart's label makes.
func requestsFor(ctx context.Context, cache *gitops.Cache) int32 {
	var count atomic.Int32
	live := local(standin.Deployment, "/metadata/name", "unowned", "/metadata/labels/app.kubernetes.io~1instance", "shop")
	Expect(finderOn(cache).Assess(context.WithValue(ctx, counted{}, &count), live, replicas)).To(HaveField("Reason", gitops.ReasonNotManaged))
	return count.Load()
}

var _ = Describe("The cache", func() {
	It("announces what can change a verdict, to the patches that it concerns", func(ctx context.Context) {
		cache, changes := startCache(home.Config)
		Eventually(requestsFor).WithArguments(ctx, cache).Should(BeZero())
		web, other := gitops.RefOf(argoWeb()), gitops.RefOf(argoWeb("/metadata/name", "other"))

		var change gitops.Change
		app := create(ctx, home, application())
		Eventually(changes).Should(Receive(&change))
		Expect(change.Concerns(web, nil)).To(BeTrue())
		Expect(change.Concerns(other, nil)).To(BeFalse())
		ownership, err := finderOn(cache).Assess(ctx, local(standin.Deployment), replicas)
		Expect(err).NotTo(HaveOccurred())
		Expect(change.Concerns(other, ownership.Owner)).To(BeTrue())

		By("saying nothing of a heartbeat, and telling a target that it was dropped")
		write(ctx, app, []v1.FieldChange{{Path: "/status/reconciledAt", After: `"now"`}})
		write(ctx, app, []v1.FieldChange{{Path: "/status/resources/0/name", After: `"other"`}})
		Eventually(changes).Should(Receive(&change))
		Expect(change.Concerns(web, nil) && change.Concerns(other, nil)).To(BeTrue())
	})

	DescribeTable("asks again for a kind where no watch would announce it", func(config func() *rest.Config, hub bool) {
		startCache(config(), func(cache *gitops.Cache) { cache.Hub = hub })
		Eventually(lists.Load).Should(BeNumerically(">", 30))
	},
		Entry("absent on a hub", func() *rest.Config { return spoke.Config }, true),
		Entry("forbidden", func() *rest.Config { return home.As("nobody") }, false),
	)

	It("does without a tool, asks nothing meanwhile, and notices when it comes and goes", func(ctx context.Context) {
		cache, changes := startCache(spoke.Config)
		expectQuiet()
		Eventually(requestsFor).WithArguments(ctx, cache).Should(BeZero())
		Expect(finderOn(cache).Assess(ctx, fluxWeb(), replicas)).To(HaveField("Reason", gitops.ReasonOwnerUnreadable))

		crds := standin.CRDs()[2:3]
		crds[0].Spec.Versions[0].Schema.OpenAPIV3Schema.Properties["spec"] = crds[0].Spec.Versions[0].Schema.OpenAPIV3Schema.Properties["status"]
		install := func() {
			Expect(envtest.InstallCRDs(spoke.Config, envtest.CRDInstallOptions{CRDs: []*apiextensionsv1.CustomResourceDefinition{crds[0].DeepCopy()}, MaxTime: spoke.CRDInstallOptions.MaxTime})).To(HaveLen(1))
			created := create(ctx, spoke, kustomization())
			Eventually(changes).Should(Receive(HaveField("Object", gitops.RefOf(created))))
		}
		install()
		found, err := finderOn(cache).Find(ctx, fluxWeb())
		Expect(err).NotTo(HaveOccurred())
		Expect(found.Ignore(fluxWeb(), replicas, nil)).Error().To(MatchError(ContainSubstring("has no spec.ignore")))

		before := lists.Load()
		Expect(spoke.Client.Delete(ctx, standin.Object("{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition}", "/metadata/name", crds[0].Name))).To(Succeed())
		Eventually(changes).Should(Receive())
		Eventually(lists.Load).Should(BeNumerically(">", before+1))
		expectQuiet()
		Expect(requestsFor(ctx, cache)).To(BeZero())
		install()
	})
})

var _ = Describe("An owner that cannot be told", func() {
	It("is said when two tools claim the object", func(ctx context.Context) {
		create(ctx, home, application())
		create(ctx, home, kustomization())
		ownership := assess(ctx, argoWeb(standin.FluxName, "shop", standin.FluxNamespace, namespace), replicas)
		Expect(ownership).To(And(HaveField("Conflict", metav1.ConditionUnknown), HaveField("Owner", BeNil())))
		Expect(ownership.Message).To(And(ContainSubstring("Argo CD Application"), ContainSubstring("Flux Kustomization")))
	})

	It("is said when it may not be read", func(ctx context.Context) {
		create(ctx, home, application())
		finder := finderOn(direct(home.As("nobody")))
		Expect(finder.Assess(ctx, argoWeb(), replicas)).To(HaveField("Message", ContainSubstring("Allow get, list and watch on applications")))
		Expect(finder.Assess(ctx, fluxWeb(), replicas)).To(HaveField("Message", ContainSubstring("Allow get, list and watch on kustomizations")))
		Expect(finder.Assess(ctx, local(standin.Deployment), replicas)).To(HaveField("Reason", gitops.ReasonNotManaged))
	})

	It("is said when the marks are nonsense", func(ctx context.Context) {
		for _, instance := range []string{"a/b", "..", "_", "%_x"} {
			live := local(standin.Deployment, standin.TrackingID, "'"+instance+":apps/Deployment:"+namespace+"/web'")
			Expect(assess(ctx, live, replicas).Conflict).To(Equal(metav1.ConditionUnknown), instance)
		}
	})

	It("is not the case for want of argocd-cm or the project", func(ctx context.Context) {
		create(ctx, home, application())
		finder := finderOn(direct(reader(ctx, "applications")))
		Eventually(finder.Assess).WithArguments(ctx, argoWeb(), replicas).Should(And(
			HaveField("Conflict", metav1.ConditionTrue), HaveField("Windows", ConsistOf(HavePrefix("Unknown")))))
	})
})

var _ = Describe("A hub", func() {
	withHub := func(hub *rest.Config, destination string) gitops.Finder {
		return gitops.Finder{Tools: []gitops.Tool{&argocd.Tool{Cluster: direct(spoke.Config), Hub: direct(hub), Namespace: namespace, Destinations: []string{destination}}}}
	}

	It("is read through a read-only kubeconfig, and never edited", func(ctx context.Context) {
		live := create(ctx, spoke, argoWeb())
		create(ctx, home, application("/spec/destination", "{name: prod}"))
		create(ctx, home, application("/metadata/name", "hubs-own"))
		Expect(finderOn(direct(spoke.Config)).Assess(ctx, live, replicas)).To(And(
			HaveField("Conflict", metav1.ConditionUnknown), HaveField("Owner.Name", "shop"), HaveField("Message", ContainSubstring("kubeconfig"))))

		hub := reader(ctx, "applications", "appprojects", "configmaps")
		finder := withHub(hub, "prod")
		Eventually(finder.Assess).WithArguments(ctx, live, replicas).Should(HaveField("Conflict", metav1.ConditionTrue))
		Expect(withHub(hub, "staging").Assess(ctx, live, replicas)).To(HaveField("Reason", gitops.ReasonUnconfirmed))
		found, err := finder.Find(ctx, live)
		Expect(err).NotTo(HaveOccurred())
		Expect(found.Ignore(live, replicas, nil)).Error().To(MatchError(ContainSubstring("only reads")))

		By("going through Git once an Application on the hub declares this one")
		create(ctx, home, application("/metadata/name", "root", "/status/resources", "[{group: argoproj.io, kind: Application, name: shop, namespace: "+namespace+"}]"))
		found, err = finder.Load(ctx, found.Owner)
		Expect(err).NotTo(HaveOccurred())
		Expect(found.Ignore(live, replicas, nil)).To(HaveField("Through", And(HaveField("Owner.Name", "root"), HaveField("Remote", true))))

		By("finding that parent again from the rule alone")
		plan, err := found.Ignore(live, replicas, nil)
		Expect(err).NotTo(HaveOccurred())
		parent, err := finder.LoadParent(ctx, plan.Rule)
		Expect(parent, err).NotTo(BeNil())
		listed, known := parent.Applies(found.Owner, plan.Rule)
		Expect(listed && known).To(BeTrue())
	})

	It("that goes down is answered for by what was last seen", func(ctx context.Context) {
		create(ctx, home, application("/spec/destination", "{name: prod}"))
		hub, _ := startCache(home.Config)
		tool := &argocd.Tool{Cluster: gitops.Fixed{}, Hub: hub, Namespace: namespace, Destinations: []string{"prod"}}
		Eventually(gitops.Finder{Tools: []gitops.Tool{tool}}.Assess).WithArguments(context.WithValue(ctx, cutOff{}, true), argoWeb(), replicas).
			Should(HaveField("Conflict", metav1.ConditionTrue))
	})

	It("that is down gives Unknown, not an error", func(ctx context.Context) {
		down := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusBadGateway) }))
		DeferCleanup(down.Close)
		finder := withHub(&rest.Config{Host: down.URL}, "prod")
		Expect(finder.Assess(ctx, argoWeb(), replicas)).To(HaveField("Message", ContainSubstring("hub cluster cannot be read")))
		Expect(finder.Assess(ctx, local(standin.Deployment), replicas)).To(HaveField("Reason", gitops.ReasonNotManaged))
	})
})
