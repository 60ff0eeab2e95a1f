package proposal

import (
	"fmt"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/approvals"
	"github.com/countersign/countersign/internal/standing"
)

// orderDeletion returns an applied Proposal, and its object, whose deletion has its quorum.
func (w *world) orderDeletion(t *testing.T) (*v1.Proposal, *corev1.ConfigMap) {
	g, ctx := NewWithT(t), t.Context()
	p, _ := w.play(t, true, &fuse{})
	created := p.Status.Created[0]
	g.Expect(w.gate.Decide(ctx, approvals.Request{
		Who: v1.Identity{Issuer: "https://id.example.com", Subject: "1", Username: "approver1"}, Channel: v1.ChannelSlack,
		Action: v1.ActionDelete, Verdict: v1.VerdictApprove, Proposal: new(p.Ref()), Digest: approvals.DeletionDigest(p, created, p.Status.CreatedObjects[0]),
	})).To(HaveField("Quorum", true))
	g.Expect(w.api.Client.Get(ctx, p.Ref().Key(), p)).To(Succeed())
	return p, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: created.Namespace, Name: created.Name}}
}

// carryOut runs the controller, and a new one after a kill, until the deletion has an outcome.
func (w *world) carryOut(t *testing.T, key client.ObjectKey, f *fuse) v1.CreatedObject {
	g, ctx := NewWithT(t), t.Context()
	reconcile, p := w.passes(t, key, f), &v1.Proposal{}
	g.Eventually(func(g Gomega) {
		_ = reconcile()
		p = &v1.Proposal{}
		g.Expect(w.api.Client.Get(ctx, key, p)).To(Succeed())
		g.Expect(standing.Deleting(p.Status.CreatedObjects[0])).To(BeFalse(), p.Status.CreatedObjects[0].Message)
	}, time.Minute, 10*time.Millisecond).Should(Succeed())
	return p.Status.CreatedObjects[0]
}

func (w *world) crashWhileDeleting(t *testing.T) {
	undo := func(t *testing.T, f *fuse) {
		g := NewWithT(t)
		p, object := w.orderDeletion(t)
		g.Expect(standing.Deleted(w.carryOut(t, p.Ref().Key(), f))).To(BeTrue())
		g.Expect(w.api.Client.Get(t.Context(), client.ObjectKeyFromObject(object), object)).To(MatchError(apierrors.IsNotFound, "IsNotFound"))
		history := w.history(t.Context(), g, p)
		g.Expect(history[len(history)-3:]).To(HaveExactElements("decision Delete", "undo ", BeElementOf("undo Deleted", "undo Gone")))
	}
	intact := &fuse{}
	undo(t, intact)
	for write := range intact.writes.Load() {
		for _, sent := range []bool{false, true} {
			t.Run(fmt.Sprintf("write %d, sent: %t", write+1, sent), func(t *testing.T) { undo(t, &fuse{at: write + 1, sent: sent}) })
		}
	}
}

func (w *world) swapUnderAnOrder(t *testing.T) {
	g, ctx, admin := NewWithT(t), t.Context(), w.api.Client
	p, namesake := w.orderDeletion(t)
	g.Expect(admin.Delete(ctx, namesake)).To(Succeed())
	g.Expect(admin.Create(ctx, namesake)).To(Succeed())
	object := &p.Status.CreatedObjects[0]
	object.UID = namesake.UID
	object.Order.Digest = approvals.DeletionDigest(p, p.Status.Created[0], *object)
	g.Expect(admin.Status().Update(ctx, p)).To(Succeed())

	g.Expect(w.carryOut(t, p.Ref().Key(), &fuse{})).To(And(HaveField("State", v1.DeletionRefused), HaveField("Message", ContainSubstring("not signed"))))
	g.Expect(admin.Get(ctx, client.ObjectKeyFromObject(namesake), namesake)).To(Succeed())
}
