package ignores

import (
	"testing"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/countersign/countersign/api/v1alpha1"
)

func TestTheRulesOfAllPatchesComeOldestFirst(t *testing.T) {
	g := NewWithT(t)
	since := func(second int64) v1.IgnoreRule { return v1.IgnoreRule{Since: metav1.Unix(second, 0)} }
	namespaced, clustered := v1.NewPatch("shop"), v1.NewPatch("")
	namespaced.GetStatus().GitOps = &v1.GitOpsStatus{Rules: []v1.IgnoreRule{since(3), since(1)}}
	clustered.GetStatus().GitOps = &v1.GitOpsStatus{Rules: []v1.IgnoreRule{since(2)}}
	g.Expect(rulesOf([]v1.Patch{namespaced, v1.NewPatch("shop"), clustered})).To(Equal([]Rule{
		{Patch: namespaced.Ref(), IgnoreRule: since(1)}, {Patch: clustered.Ref(), IgnoreRule: since(2)}, {Patch: namespaced.Ref(), IgnoreRule: since(3)},
	}))
	g.Expect(rulesOf(nil)).To(Equal([]Rule{}), "JSON must show an empty list, not null")
}
