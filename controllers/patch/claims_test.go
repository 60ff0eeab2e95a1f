package patch_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/countersign/countersign/api/v1alpha1"
)

const claimed = "Error TargetAlreadyClaimed Failure"

var _ = Describe("Claims", func() {
	It("go to the oldest grant; a loser and an ungranted patch reserve nothing", func() {
		target := settings()
		createdFirst := written(target, "patch: {data: {size: huge, colour: blue}}")
		winner := applied(target, large)
		Expect(await(grant(createdFirst), claimed).Reason).To(ContainSubstring(winner.GetName()))
		colour := applied(target, "patch: {data: {colour: green}}")
		Expect(value(target, "/data")()).To(Equal(`{"colour":"green","size":"large"}`))

		remove(winner)
		await(createdFirst, "Applied Applied Success")
		await(colour, claimed)
		Expect(value(target, "/data")()).To(Equal(`{"colour":"blue","size":"huge"}`))
	})

	It("cover the leaves that a selector picks", func() {
		target := deployment()
		applied(target, setImage(`item.name == "app"`, "one"))
		applied(target, setImage(`"proxy" == item.name`, "two"))
		applied(target, `jsonPatch: [{op: add, path: /spec/template/spec/containers/@/workingDir, selector: 'item.name.startsWith("p")', value: /tmp}]`)
		await(granted(target, setImage(`item.name.startsWith("p")`, "three")), claimed)
		await(granted(target, "patch: {spec: {template: null}}"), claimed)
	})

	It("pass to a patch that supersedes, with no repair by the old one in between", func() {
		target := settings()
		older := applied(target, "patch: {data: {size: large, colour: blue}}"+quickRepair)
		policy := closeWindow()
		newer := granted(target, "patch: {data: {size: huge}}", saw(v1alpha1.FieldChange{Path: size, Before: `"large"`, After: `"huge"`}), replacing(older))
		await(newer, "Pending WindowClosed")
		await(older, "Applied Applied Success")
		remove(policy)
		await(newer, "Applied Applied Success")
		Eventually(statusOf(older)).Should(HaveField("Ceded", ConsistOf(size)))
		last := granted(target, "patch: {data: {colour: blue}}", saw(v1alpha1.FieldChange{Path: "/data/colour", Before: `"blue"`, After: `"blue"`}), replacing(older))
		Expect(await(older, "Retired Superseded").Reason).To(ContainSubstring(last.GetName()))
		Expect(history(older)).NotTo(ContainElement(HavePrefix("drift")))
		Expect(value(target, "/data")()).To(Equal(`{"colour":"blue","size":"huge"}`))
		Expect(managers(target, size)).To(ConsistOf("countersign"))
	})
})
