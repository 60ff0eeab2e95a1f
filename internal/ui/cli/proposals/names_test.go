package proposals

import (
	"testing"

	. "github.com/onsi/gomega"

	"github.com/countersign/countersign/api/v1alpha1"
)

func TestWhatAnArgumentNames(t *testing.T) {
	g := NewWithT(t)
	for arg, want := range map[string]string{
		"one":                                    "Proposal home/one",
		"proposal":                               "Proposal home/proposal",
		"agents/one":                             "Proposal agents/one",
		"ObjectPatch/one":                        "ObjectPatch home/one",
		"objectpatches.countersign.dev/shop/one": "ObjectPatch shop/one",
		"clusterobjectpatch/one":                 "ClusterObjectPatch /one",
	} {
		kind, key, err := parseName(arg, "home")
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(kind + " " + key.String()).To(Equal(want))
	}
	for _, arg := range []string{"", "agents/", "/one", "a/b/c", "clusterobjectpatch/shop/one"} {
		g.Expect(parseName(arg, "home")).Error().To(MatchError(ContainSubstring("must be NAME or NAMESPACE/NAME")), arg)
	}
}

func TestAPrintedNameReadsBackInANamespaceThatLooksLikeAKind(t *testing.T) {
	g := NewWithT(t)
	for _, namespace := range []string{"agents", "proposals", "objectpatch"} {
		p := &v1alpha1.Proposal{}
		p.Namespace, p.Name = namespace, "one"
		kind, key, err := parseName(nameOf(p), "home")
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(kind + " " + key.String()).To(Equal("Proposal " + namespace + "/one"))
	}
}
