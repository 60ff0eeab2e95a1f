package approvals

import (
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/countersign/countersign/api/v1alpha1"
)

func TestDigestNamesWhatWasSeen(t *testing.T) {
	g := NewWithT(t)
	digest := func(cluster string, edit func(*v1alpha1.Proposal)) string {
		p := &v1alpha1.Proposal{}
		p.UID = "uid"
		p.Spec.Patches = []v1alpha1.ProposedPatch{{PatchSpec: v1alpha1.PatchSpec{Patch: &runtime.RawExtension{Raw: []byte(`{"a":9007199254740993,"b":null}`)}}}}
		p.Status.Preview = []v1alpha1.ChangePreview{{Fields: []v1alpha1.FieldChange{{Path: "/a", Before: "1", After: "2"}, {Path: "/stamp", After: "1", SideEffect: true}}}}
		edit(p)
		value, err := Digest(cluster, p, p.Status.PreviewCount, p.Status.Preview)
		g.Expect(err).NotTo(HaveOccurred())
		return value
	}
	respell := func(raw string) func(*v1alpha1.Proposal) {
		return func(p *v1alpha1.Proposal) { p.Spec.Patches[0].Patch.Raw = []byte(raw) }
	}
	same := respell(`{ "b": null, "a": 9007199254740993 }`)
	base := digest("prod", func(*v1alpha1.Proposal) {})
	g.Expect(base).To(MatchRegexp(`^sha256:[0-9a-f]{64}$`))
	g.Expect(digest("prod", same)).To(Equal(base))
	g.Expect(digest("prod", func(p *v1alpha1.Proposal) { p.Status.Preview[0].Fields[1].After = "2" })).To(Equal(base))
	g.Expect(digest("staging", same)).NotTo(Equal(base))
	for name, edit := range map[string]func(*v1alpha1.Proposal){
		"uid":         func(p *v1alpha1.Proposal) { p.UID = "other" },
		"large value": respell(`{"a":9007199254740992,"b":null}`),
		"null":        respell(`{"a":9007199254740993}`),
		"counter":     func(p *v1alpha1.Proposal) { p.Status.PreviewCount++ },
		"old value":   func(p *v1alpha1.Proposal) { p.Status.Preview[0].Fields[0].Before = "3" },
		"new value":   func(p *v1alpha1.Proposal) { p.Status.Preview[0].Fields[0].After = "3" },
		"side effect": func(p *v1alpha1.Proposal) { p.Status.Preview[0].Fields[1].Path = "/other" },
		"superseded":  func(p *v1alpha1.Proposal) { p.Status.Preview[0].Supersedes = []v1alpha1.PatchRef{{UID: "older"}} },
	} {
		g.Expect(digest("prod", edit)).NotTo(Equal(base), name)
	}
}
