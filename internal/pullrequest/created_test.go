package pullrequest_test

import (
	"testing"

	. "github.com/onsi/gomega"

	v1 "github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/pullrequest"
)

func TestACreatedObjectGoesToTheNearestOwner(t *testing.T) {
	patchIn := func(namespace, owner, value string) v1.ChangePreview {
		return v1.ChangePreview{
			Verb: v1.VerbPatch, Target: v1.ObjectRef{Namespace: namespace}, Fields: []v1.FieldChange{{After: value}}, GitOps: &v1.Ownership{Owner: &v1.GitOpsOwner{Name: owner}},
		}
	}
	preview := []v1.ChangePreview{{Verb: v1.VerbCreate}, {Verb: v1.VerbPatch}, patchIn("a", "first", "1"), patchIn("b", "beside", "1"), patchIn("b", "user", `{"name":"used"}`)}
	for created, want := range map[v1.ObjectRef]string{{Name: "x"}: "first", {Namespace: "b", Name: "x"}: "beside", {Namespace: "b", Name: "used"}: "user"} {
		NewWithT(t).Expect(pullrequest.HomeOf(created, preview)).To(HaveField("Name", want))
	}
	NewWithT(t).Expect(pullrequest.HomeOf(v1.ObjectRef{}, preview[:2])).To(BeNil())
}
