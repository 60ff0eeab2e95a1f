package proposal

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	testclock "k8s.io/utils/clock/testing"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/audit"
	"github.com/countersign/countersign/internal/gitops"
	"github.com/countersign/countersign/internal/seats"
	"github.com/countersign/countersign/internal/standing"
)

// look gives a Proposal one pass, and returns it as it is then.
func (w *world) look(ctx context.Context, g Gomega, r *Reconciler, p *v1alpha1.Proposal) *v1alpha1.Proposal {
	key, now := client.ObjectKeyFromObject(p), &v1alpha1.Proposal{}
	g.Eventually(w.cache.Get, time.Minute, time.Millisecond).WithArguments(ctx, key, &v1alpha1.Proposal{}).Should(Succeed())
	if _, err := r.Reconcile(ctx, ctrl.Request{NamespacedName: key}); !errors.Is(err, errNoOwners) {
		g.Expect(err).NotTo(HaveOccurred())
	}
	g.Expect(w.api.Client.Get(ctx, key, now)).To(Succeed())
	return now
}

var errNoOwners = errors.New("the owners cannot be read")

type unreadable struct{}

func (unreadable) Examine(context.Context, *unstructured.Unstructured, []v1alpha1.FieldChange) (v1alpha1.Ownership, *gitops.Found, error) {
	return v1alpha1.Ownership{}, nil, errNoOwners
}

// The steps share one API server, and the last changes its policy.
func TestSlowBounds(t *testing.T) {
	w := newWorld(t)

	t.Run("what two replicas admitted past the cap gets no preview", func(t *testing.T) {
		g, ctx := NewWithT(t), t.Context()
		r := w.controller(g, &fuse{})
		var err error
		r.seats, err = seats.New(ctx, w.cache, "test", 2)
		g.Expect(err).NotTo(HaveOccurred())
		var reasons []string
		for range 3 {
			p, _ := w.propose(ctx, g, false)
			reasons = append(reasons, standing.Ready(w.look(ctx, g, r, p).Status.Conditions).Reason)
		}
		g.Expect(reasons).To(Equal([]string{v1alpha1.ReasonAwaitingApproval, v1alpha1.ReasonAwaitingApproval, reasonTooManyOpen}))
	})

	t.Run("refusals are counted to the last, and only the latest are kept", func(t *testing.T) {
		g, ctx := NewWithT(t), t.Context()
		r := w.controller(g, &fuse{})
		model, _ := w.propose(ctx, g, false)
		const sent = keptUnseen + 3
		for n := range sent {
			p := &v1alpha1.Proposal{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: fmt.Sprint("refused-", n)}, Spec: model.Spec}
			p.Spec.Proposer, p.Spec.SubmittedAt = v1alpha1.Proposer{Username: "stranger"}, new(metav1.NowMicro())
			g.Expect(w.api.Client.Create(ctx, p)).To(Succeed())
			g.Expect(w.look(ctx, g, r, w.look(ctx, g, r, p)).Status.FinishedAt).NotTo(BeNil())
			g.Eventually(func() bool { return w.cache.Get(ctx, p.Ref().Key(), p) == nil && p.Status.FinishedAt != nil }, time.Minute, time.Millisecond).Should(BeTrue())
		}
		for n, kept := range []bool{false, false, false, true} {
			g.Expect(w.api.Client.Get(ctx, client.ObjectKey{Namespace: "default", Name: fmt.Sprint("refused-", n)}, &v1alpha1.Proposal{}) == nil).To(Equal(kept), "number %d", n)
		}
		g.Expect(r.Audit.Meter.Flush(ctx)).To(Succeed())
		var records, events int64
		for record, err := range audit.Records(ctx, w.api.Client) {
			g.Expect(err).NotTo(HaveOccurred())
			if record.Actor == nil || record.Actor.Username != "stranger" {
				continue
			}
			if records++; record.Repeats != nil {
				events += record.Repeats.Count
			} else {
				events++
			}
		}
		g.Expect(events).To(BeEquivalentTo(sent))
		g.Expect(records).To(BeNumerically("<", 25))
	})

	t.Run("a shortened expiresAfter counts while no preview can be drawn", func(t *testing.T) {
		g, ctx := NewWithT(t), t.Context()
		r := w.controller(g, &fuse{})
		shown, _ := w.propose(ctx, g, false)
		g.Expect(w.look(ctx, g, r, shown).Status.Phase).To(Equal(v1alpha1.PhaseAwaitingApproval))
		unseen, _ := w.propose(ctx, g, false)
		r.Owners, r.Clock = unreadable{}, testclock.NewFakePassiveClock(time.Now().Add(2*time.Hour))
		g.Expect(w.look(ctx, g, r, unseen).Status.Phase).To(Equal(v1alpha1.PhasePending))

		policy := &v1alpha1.ApprovalPolicy{ObjectMeta: metav1.ObjectMeta{Name: "all"}}
		g.Expect(w.api.Client.Patch(ctx, policy, client.RawPatch("application/merge-patch+json", []byte(`{"spec":{"expiresAfter":"1h"}}`)))).To(Succeed())
		for _, p := range []*v1alpha1.Proposal{shown, unseen} {
			g.Expect(w.look(ctx, g, r, p).Status.Phase).To(Equal(v1alpha1.PhaseExpired))
		}
	})
}
