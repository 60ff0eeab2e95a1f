package patch_test

import (
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// quiet waits until the controller has stopped making requests, and returns a count of those that follow.
func quiet() func() []string {
	all := func() []string { return wire.sent(func(string) bool { return true }) }
	var before int
	Eventually(func(g Gomega) {
		before = len(all())
		g.Consistently(all, "500ms").Should(HaveLen(before))
	}).Should(Succeed())
	return func() []string { return all()[before:] }
}

func setHealth(target *unstructured.Unstructured, status string) {
	GinkgoHelper()
	Expect(admin.Status().Patch(ctx, target, client.RawPatch(types.MergePatchType, []byte(`{"status":`+status+`}`)))).To(Succeed())
}

var _ = Describe("Watching", func() {
	It("takes one metadata-only watch a kind, from the first patch to the last", func() {
		watches := wire.watching("priorityclasses")
		Expect(watches()).To(BeEmpty())
		one := existing("scheduling.k8s.io/v1", "PriorityClass", "metadata: {name: one}, value: 1")
		two := existing("scheduling.k8s.io/v1", "PriorityClass", "metadata: {name: two}, value: 2")
		first, second := applied(one, "patch: {description: ours}"+quickRepair), applied(two, "patch: {description: ours}"+quickRepair)
		quiet()
		Expect(watches()).To(ConsistOf(ContainSubstring("as=PartialObjectMetadata")))
		remove(first)
		change(two, "description: theirs")
		Eventually(value(two, "/description")).Should(Equal("ours"))
		remove(second)
		Eventually(watches).Should(BeEmpty())
	})

	It("makes no request for a settled patch, whatever its interval, its neighbours and its target's status do", func() {
		target := deployment()
		p := applied(target, "patch: {spec: {minReadySeconds: 5}}, requeueInterval: 10ms")
		requests := quiet()
		setHealth(target, `{"replicas":1}`)
		neighbour := draft("apps/v1", "Deployment", "metadata: {name: neighbour, namespace: "+namespace+"}")
		neighbour.Object["spec"] = target.Object["spec"]
		create(neighbour)
		Consistently(requests, "500ms").Should(BeEmpty())
		change(target, "spec: {minReadySeconds: 1}")
		await(p, "NeedsUpdate Drifted Failure")
	})

	DescribeTable("falls back to requeueInterval", func(kind string) {
		target := existing("v1", kind, "spec: {}")
		p := applied(target, "patch: {metadata: {labels: {tier: gold}}}, requeueInterval: 50ms"+quickRepair)
		reads := func() []string {
			return wire.sent(func(request string) bool {
				return strings.HasPrefix(request, "GET") && strings.Contains(request, namespace)
			})
		}
		Eventually(func() int { return len(reads()) }).Should(BeNumerically(">", 8))
		change(target, "metadata: {labels: {tier: tin}}")
		Eventually(value(target, "/metadata/labels/tier")).Should(Equal("gold"))
		Expect(await(p, "Applied Applied Success").DriftRetryCount).To(BeEquivalentTo(1))
	}, Entry("where it may not list", "LimitRange"), Entry("where it may list but not watch", "ResourceQuota"))

	It("copes with a CRD that is installed later, removed and installed again", func() {
		install := func() (crd, widget *unstructured.Unstructured) {
			crd = existing("apiextensions.k8s.io/v1", "CustomResourceDefinition", `metadata: {name: widgets.example.com},
				spec: {group: example.com, scope: Namespaced, names: {kind: Widget, plural: widgets},
				versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}`)
			widget = draft("example.com/v1", "Widget", "data: {size: small}")
			Eventually(func() error { return admin.Create(ctx, widget) }).Should(Succeed())
			return crd, widget
		}
		p := written(draft("example.com/v1", "Widget", ""), large+quickRepair)
		Expect(await(p, "Error UnsupportedTarget Failure").Reason).To(ContainSubstring("install its CRD"))
		crd, _ := install()
		await(p, "Pending AwaitingApproval")
		await(grant(p), "Applied Applied Success")

		remove(crd)
		await(p, "NeedsUpdate TargetMissing Failure")
		Eventually(func() error { return admin.Get(ctx, client.ObjectKeyFromObject(crd), crd) }).Should(MatchError(ContainSubstring("not found")))
		_, widget := install()
		await(p, "Applied Applied Success")
		overwrite(p, widget)
	})
})
