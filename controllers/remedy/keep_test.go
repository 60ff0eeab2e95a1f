package remedy

import (
	"testing"

	. "github.com/onsi/gomega"

	v1 "github.com/countersign/countersign/api/v1alpha1"
)

func TestKeepAsksForThePullRequestOnceTheChangeIsThereToStay(t *testing.T) {
	asked := And(HaveField("Action", v1.ActionPullRequest), HaveField("Owner.Name", "shop"), HaveField("Confirmed", ConsistOf("seen")))
	check := &v1.Verify{Timeout: "5m"}
	for name, c := range map[string]struct {
		edit func(*v1.ObjectPatch)
		want OmegaMatcher
	}{
		"written":          {func(*v1.ObjectPatch) {}, asked},
		"healthy":          {func(p *v1.ObjectPatch) { p.Spec.Verify, p.Status.Verified = check, true }, asked},
		"not written":      {func(p *v1.ObjectPatch) { p.Status.AppliedGeneration = 0 }, BeNil()},
		"not yet healthy":  {func(p *v1.ObjectPatch) { p.Spec.Verify = check }, BeNil()},
		"temporary":        {func(p *v1.ObjectPatch) { p.Spec.RevertAfter = "1h" }, BeNil()},
		"plainly approved": {func(p *v1.ObjectPatch) { p.Status.Grant.Action = v1.ActionApply }, BeNil()},
	} {
		p := &v1.ObjectPatch{}
		p.Generation, p.Status.AppliedGeneration = 1, 1
		p.Status.Grant = &v1.Grant{Action: v1.ActionKeep, Kept: []v1.KeptChange{{Owner: v1.GitOpsOwner{Name: "shop"}, Confirmed: "seen"}}}
		c.edit(p)
		NewWithT(t).Expect(claimedOrder(p)).To(c.want, name)
	}
}
