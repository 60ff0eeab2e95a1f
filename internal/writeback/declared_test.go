package writeback_test

import (
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	v1 "github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/writeback"
	"github.com/countersign/countersign/internal/writeback/render"
)

func TestWhatGitDeclaresOfAField(t *testing.T) {
	g, rendered := NewWithT(t), &unstructured.Unstructured{}
	change := writeback.Change{Target: v1.ObjectRef{APIVersion: "example.com/v1"}, Spec: &v1.PatchSpec{}}
	g.Expect(yaml.Unmarshal([]byte(`{apiVersion: example.com/v1, kind: Pool, metadata: {labels: {tier: gold}}, spec: {
		size: 2, region: eu-`+render.Unknown+`, ports: {"80": http}, spread: [{over: host, skew: 3}, {over: zone, skew: 1}], others: [{a: 1}]}}`), rendered)).To(Succeed())
	g.Expect(yaml.Unmarshal([]byte(`jsonPatch: [{op: replace, path: /spec/spread/@/skew, selector: item.over == "zone", value: 5}]`), change.Spec)).To(Succeed())
	declared := func(path string) string {
		if value, known := change.Declared(rendered, v1.FieldChange{Path: path}); known {
			return value
		}
		return "unknown"
	}
	for path, want := range map[string]string{
		"/spec/size": "2", "/spec/absent": "", "/spec/ports/80": `"http"`, "/spec/spread/0/skew": "1",
		"/spec/region": "unknown", "/spec/spread/@/skew": "unknown", "/spec/others/0/a": "unknown",
	} {
		g.Expect(declared(path)).To(Equal(want), path)
	}
	value, _ := change.Declared(rendered, v1.FieldChange{Path: "/spec/spread/1/skew", Pinned: `/spec/spread/[{"over":"host"}]/skew`})
	g.Expect(value).To(Equal("3"), "an item is known by its content before all else")
	rendered.SetAPIVersion("example.com/v1beta1")
	g.Expect(declared("/spec/size")).To(Equal("unknown"))
	g.Expect(declared("/metadata/labels/tier")).To(Equal(`"gold"`))

	g.Expect(change.Wanted(v1.FieldChange{Path: "/spec/spread/0/skew", After: "4"})).To(ConsistOf("4", "5"), "as a webhook left it, and as proposed")
}

func TestOnlyQuantitiesHaveSeveralSpellings(t *testing.T) {
	g := NewWithT(t)
	g.Expect(writeback.Alike("/spec/limits/cpu", "0.5", `"500m"`)).To(BeTrue())
	g.Expect(writeback.Alike("/data/version", `"1.10"`, `"1.1"`)).To(BeFalse())
	g.Expect(writeback.Alike("/data/version", "", `""`)).To(BeFalse())
}
