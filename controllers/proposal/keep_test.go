package proposal

import (
	"testing"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/gitops"
)

func TestWhichChangesAreKept(t *testing.T) {
	type change struct {
		owner    string
		conflict metav1.ConditionStatus
		obstacle string
		ignored  bool
	}
	reverted := change{owner: "shop", conflict: "True"}
	for name, c := range map[string]struct {
		changes []change
		kept    []int32
		why     string
	}{
		"none is reverted":           {changes: []change{{owner: "shop", conflict: "False"}}},
		"the same owner's go along":  {changes: []change{{owner: "shop", conflict: "False"}, reverted}, kept: []int32{1, 2}},
		"another owner's do not":     {changes: []change{{owner: "mail", conflict: "False"}, reverted}, kept: []int32{2}},
		"nor one in doubt":           {changes: []change{reverted, {owner: "shop", conflict: "Unknown"}}, kept: []int32{1}},
		"nor one under a rule":       {changes: []change{reverted, {owner: "shop", conflict: "False", ignored: true}}, kept: []int32{1}},
		"nor one that is not held":   {changes: []change{reverted, {owner: "shop", conflict: "False", obstacle: "No."}}, kept: []int32{1}},
		"a reverted one is not held": {changes: []change{reverted, {owner: "mail", conflict: "True", obstacle: "No."}}, why: "No."},
	} {
		g, d := NewWithT(t), &drawing{}
		for i, one := range c.changes {
			d.preview = append(d.preview, v1alpha1.ChangePreview{GitOps: &v1alpha1.Ownership{Conflict: one.conflict, Fields: []v1alpha1.FieldVerdict{{Ignored: one.ignored}}}})
			d.owned = append(d.owned, owned{number: int32(i + 1), owner: &gitops.Found{Owner: v1alpha1.GitOpsOwner{Name: one.owner}}})
		}
		kept, why := d.keepable(func(o owned) string { return c.changes[o.number-1].obstacle })
		g.Expect(kept).To(Equal(c.kept), name)
		g.Expect(why).To(Equal(c.why), name)
	}
}
