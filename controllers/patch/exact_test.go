package patch_test

import (
	"fmt"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

var _ = Describe("An undo", func() {
	It("names items by the API server's keys, and says so when one is gone", func() {
		const zone, host = "{topologyKey: example.com/zone, whenUnsatisfiable: DoNotSchedule, maxSkew: 3}", "{topologyKey: example.com/host, whenUnsatisfiable: DoNotSchedule, maxSkew: 3}"
		const constraints, spread = "/spec/template/spec/topologySpreadConstraints", "spec: {template: {spec: {topologySpreadConstraints: [%s]}}}"
		web := deployment()
		change(web, spread, strings.Replace(zone, "3", "1", 1)+","+host)
		p := applied(web, fmt.Sprintf(`patch: {spec: {replicas: 2}}, jsonPatch: [{op: replace, path: %s/@/maxSkew, selector: 'item.topologyKey.endsWith("zone")', value: 3}]`, constraints))
		change(web, spread, host)
		orderRevert(p)
		Expect(await(p, "Error UndoIncomplete Failure").Reason).To(And(ContainSubstring("[topologyKey=example.com~1zone]/maxSkew cannot be found"), ContainSubstring("Restored: /spec/replicas.")))

		change(web, "spec: {replicas: 2, template: {spec: {topologySpreadConstraints: [%s, %s]}}}", host, zone)
		await(p, "Retired Reverted")
		Expect([]string{value(web, constraints+"/0/maxSkew")(), value(web, constraints+"/1/maxSkew")(), value(web, "/spec/replicas")()}).To(Equal([]string{"3", "1", "2"}))
	})

	It("goes through another version when its own is no longer served, and waits while none is", func() {
		const versions = `versions: [{name: v1beta1, served: %t, storage: false, %[3]s}, {name: v1, served: %[2]t, storage: true, %[3]s}]`
		const schema = "schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}"
		crd := existing("apiextensions.k8s.io/v1", "CustomResourceDefinition", fmt.Sprintf(
			"metadata: {name: dials.example.com}, spec: {group: example.com, scope: Namespaced, names: {kind: Dial, plural: dials}, "+versions+"}", true, true, schema))
		DeferCleanup(remove, crd)
		dial := draft("example.com/v1beta1", "Dial", "spec: {level: 1}")
		Eventually(func() error { return admin.Create(ctx, dial) }).Should(Succeed())
		p := applied(dial, "patch: {spec: {level: 2}}")

		change(crd, "spec: {"+versions+"}", false, false, schema)
		Eventually(func() error { return admin.Get(ctx, client.ObjectKeyFromObject(dial), dial.DeepCopy()) }).ShouldNot(Succeed())
		orderRevert(p)
		Eventually(statusOf(p)).Should(HaveField("RetryCount", BeNumerically(">", 0)))
		change(crd, "spec: {"+versions+"}", false, true, schema)
		Expect(await(p, "Retired Reverted").Reason).To(ContainSubstring("Restored: /spec/level."))
		dial.SetAPIVersion("example.com/v1")
		Expect(value(dial, "/spec/level")()).To(Equal("1"))
	})

	It("is kept before the write, which is refused if the old value is too large for that", func() {
		large := settings()
		Expect(unstructured.SetNestedField(reread(large).Object, strings.Repeat("\"a\"\n", 200_000), "data", "text")).To(Succeed())
		Expect(admin.Update(ctx, large)).To(Succeed())
		Expect(await(granted(large, "patch: {data: {text: short}}"), "Error InvalidPatch Failure").Reason).To(ContainSubstring("too large to keep for an undo"))
		Expect(writes()).To(BeZero())

		Expect(unstructured.SetNestedField(reread(large).Object, strings.Repeat("text", 200_000), "data", "plain")).To(Succeed())
		unstructured.RemoveNestedField(large.Object, "data", "text")
		Expect(admin.Update(ctx, large)).To(Succeed())
		revert(applied(large, "patch: {data: {plain: short}}"))
		Expect(strings.Count(value(large, "/data/plain")(), "text")).To(Equal(200_000))
	})
})

var _ = Describe("A removal", func() {
	It("is not applied if the API server puts the same value back", func() {
		web := deployment()
		change(web, "spec: {template: {spec: {serviceAccountName: old}}}")
		await(granted(web, "patch: {spec: {template: {spec: {serviceAccountName: null}}}}"), "Error PatchNotApplied Failure")
	})

	It("that leaves a default does not stop the repair of another field", func() {
		web := deployment()
		change(web, "spec: {revisionHistoryLimit: 3}")
		p := applied(web, "patch: {spec: {revisionHistoryLimit: null, minReadySeconds: 5}}"+quickRepair)
		change(web, "spec: {minReadySeconds: 6}")
		Eventually(value(web, "/spec/minReadySeconds")).Should(Equal("5"))
		await(p, "Applied Applied Success")
	})
})
