package proposal

import (
	"fmt"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/standing"
)

func TestWhatBreaksAllOrNothing(t *testing.T) {
	g, p := NewWithT(t), previewed(v1alpha1.PhaseApproved)
	applied := func(edits ...func(*v1alpha1.ObjectPatch)) []v1alpha1.Patch {
		ours := func(object *v1alpha1.ObjectPatch) {
			object.Annotations = map[string]string{v1alpha1.AnnotationProposal: "shop/grow"}
		}
		return []v1alpha1.Patch{patchIn(v1alpha1.StateApplied, v1alpha1.ReasonApplied, append(edits, ours)...)}
	}
	checked := func(object *v1alpha1.ObjectPatch) { object.Spec.Verify = &v1alpha1.Verify{Timeout: "5m"} }
	p.Status.Patches = []v1alpha1.PatchRef{applied()[0].Ref()}

	g.Expect(brokenBy(p, applied())).To(Succeed())
	g.Expect(brokenBy(p, applied(edited))).To(MatchError(ContainSubstring("cannot be undone")))
	g.Expect(brokenBy(p, applied(func(o *v1alpha1.ObjectPatch) { o.UID = "" }))).To(MatchError(ContainSubstring("cannot be undone")))
	g.Expect(brokenBy(p, applied(func(o *v1alpha1.ObjectPatch) { o.Status.UndoReason = "it was not healthy" }))).To(MatchError(HaveSuffix("because it was not healthy.")))

	g.Expect(awaitHealth(applied())).To(Succeed())
	g.Expect(awaitHealth(applied(checked))).To(MatchError(ContainSubstring("to be healthy")))
	g.Expect(awaitHealth(applied(checked, func(o *v1alpha1.ObjectPatch) { o.Status.Verified = true }))).To(Succeed())
}

// crashWhileFailing kills the controller at each write of an all-or-nothing Proposal whose second change fails, or that is deleted then.
func (w *world) crashWhileFailing(t *testing.T) {
	for _, deletes := range []bool{false, true} {
		intact := &fuse{}
		w.fail(t, deletes, intact)
		for write := range intact.writes.Load() {
			t.Run(fmt.Sprintf("deleted: %t, write %d", deletes, write+1), func(t *testing.T) { w.fail(t, deletes, &fuse{at: write + 1, sent: true}) })
		}
	}
}

func (w *world) fail(t *testing.T, deletes bool, f *fuse) {
	g, ctx, admin := NewWithT(t), t.Context(), w.api.Client
	p, settings := w.propose(ctx, g, false, func(spec *v1alpha1.ProposalSpec) {
		spec.Mode, spec.Patches = v1alpha1.ModeAllOrNothing, append(spec.Patches, spec.Patches[0])
		spec.Patches[1].Patch = &runtime.RawExtension{Raw: []byte(`{"data":{"colour":"blue"}}`)}
	})
	refs, key := []v1alpha1.PatchRef{patchRef(p, 0), patchRef(p, 1)}, client.ObjectKeyFromObject(p)
	reconcile := w.passes(t, key, f)
	g.Eventually(func() bool {
		g.Expect(reconcile()).To(Succeed())
		p = &v1alpha1.Proposal{}
		if err := admin.Get(ctx, key, p); err != nil {
			return client.IgnoreNotFound(err) == nil
		}
		w.answer(ctx, g, p, settings)
		if second := (&v1alpha1.ObjectPatch{}); admin.Get(ctx, refs[1].Key(), second) == nil && standing.Granted(second) && deletes {
			g.Expect(admin.Delete(ctx, p)).To(Succeed())
		} else if standing.Granted(second) && second.Status.State == "" {
			second.Status.State, second.Status.ObservedGeneration = v1alpha1.StateError, 1
			second.Status.Conditions = []metav1.Condition{{Type: v1alpha1.ConditionReady, Status: "False", Reason: v1alpha1.ReasonLivePatchRejected, LastTransitionTime: metav1.Now()}}
			g.Expect(admin.Status().Update(ctx, second)).To(Succeed())
		}
		return p.Status.FinishedAt != nil && len(p.Finalizers) == 0
	}, time.Minute, time.Millisecond).Should(BeTrue())

	for _, ref := range refs {
		object := &v1alpha1.ObjectPatch{}
		g.Expect(admin.Get(ctx, ref.Key(), object)).To(Succeed())
		g.Expect(w.gate.Grants.VerifyOrder(ctx, object, object.Status.RevertOrder)).To(Succeed(), ref.Name)
		g.Expect(object.Status.RevertOrder.Cause).To(ContainSubstring("all or nothing"))
	}
}
