package patch_test

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/countersign/countersign/api/v1alpha1"
)

const containers = "/spec/template/spec/containers"

func setImage(selector, image string) string {
	return fmt.Sprintf("jsonPatch: [{op: replace, path: %s/@/image, selector: '%s', value: %s}]", containers, selector, image)
}

func jsonPatch(target client.Object, operations string) error {
	return admin.Patch(ctx, target.DeepCopyObject().(client.Object), client.RawPatch(types.JSONPatchType, []byte(operations)))
}

var _ = Describe("Selector operations", func() {
	It("lose no write to a neighbouring item, and spend no retry on the race", func() {
		target := deployment()
		var races atomic.Int32
		wire.divert(func(request string, send func() (*http.Response, error)) (*http.Response, error) {
			if isWrite(request) && races.Load() < 5 {
				item := fmt.Sprintf(`[{"op":"add","path":"%s/0","value":{"name":"side%d","image":"side"}}]`, containers, races.Add(1))
				if err := jsonPatch(target, item); err != nil {
					return nil, err
				}
			}
			return send()
		})
		applied(target, setImage(`item.name == "app"`, "new")+", retryAmount: 1")
		var items []string
		for i := range 7 {
			items = append(items, value(target, fmt.Sprintf("%s/%d/name", containers, i))()+"="+value(target, fmt.Sprintf("%s/%d/image", containers, i))())
		}
		Expect(strings.Join(items, " ")).To(Equal("side5=side side4=side side3=side side2=side side1=side app=new proxy=proxy"))
	})

	It("write nothing over a value that moves at the last instant", func() {
		target := deployment()
		wire.divert(func(request string, send func() (*http.Response, error)) (*http.Response, error) {
			if isWrite(request) {
				if err := jsonPatch(target, `[{"op":"replace","path":"`+containers+`/0/image","value":"theirs"}]`); err != nil {
					return nil, err
				}
			}
			return send()
		})
		p := granted(target, setImage(`item.name == "app"`, "new"), saw(v1alpha1.FieldChange{Path: containers + "/[name=app]/image", Before: `"app"`, After: `"new"`}))
		Eventually(statusOf(p)).Should(HaveField("VoidedDigest", Not(BeEmpty())))
		Expect(value(target, containers+"/0/image")()).To(Equal("theirs"))
	})

	It("with All also cover an item that is added later", func() {
		target := deployment()
		p := applied(target, `jsonPatch: [{op: add, path: `+containers+`/@/workingDir, selector: "true", matchPolicy: All, value: /srv}]`+quickRepair)
		Expect(jsonPatch(target, `[{"op":"add","path":"`+containers+`/-","value":{"name":"late","image":"late"}}]`)).To(Succeed())
		Eventually(value(target, containers+"/[name=late]/workingDir")).Should(Equal("/srv"))
		Eventually(statusOf(p)).Should(HaveField("Undo", HaveLen(3)))
	})

	It("stop if ExactlyOne matches two, or if a second run would not match", func() {
		target := deployment()
		for selector, cause := range map[string]string{"true": "matches 2 items", `item.image == "app"`: "not idempotent"} {
			p := granted(target, setImage(selector, "new"))
			Expect(await(p, "Error InvalidPatch Failure").Reason).To(ContainSubstring(cause))
			remove(p)
		}
		Expect(writes()).To(BeZero())
	})

	It("resize a running Pod through its subresource, and undo that", func() {
		pod := existing("v1", "Pod", "spec: {containers: [{name: app, image: app, resources: {requests: {cpu: 100m}}}]}")
		p := applied(pod, `targetRef: {apiVersion: v1, kind: Pod, name: it, subresource: resize},
			jsonPatch: [{op: replace, path: /spec/containers/@/resources/requests/cpu, selector: 'item.name == "app"', value: 250m}]`)
		cpu := value(pod, "/spec/containers/0/resources/requests/cpu")
		Expect(cpu()).To(Equal("250m"))
		Expect(wire.sent(isWrite)).To(ConsistOf(ContainSubstring("/pods/it/resize")))
		Expect(revert(p).Reason).NotTo(ContainSubstring("could not"))
		Expect(cpu()).To(Equal("100m"))
	})
})
