package seats

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/countersign/countersign/api/v1alpha1"
)

// lagging is a cache that shows only what a test has put into it.
type lagging struct {
	client.Reader
	stored []*v1alpha1.Proposal
}

func (l *lagging) List(_ context.Context, list client.ObjectList, options ...client.ListOption) error {
	proposals := list.(*v1alpha1.ProposalList)
	for _, p := range l.stored {
		if takesSeat(p) && options[0].(client.MatchingFields)[""] == p.Spec.Proposer.Username {
			proposals.Items = append(proposals.Items, *p)
		}
	}
	return nil
}

func three(stored ...*v1alpha1.Proposal) *Seats {
	return &Seats{limit: 3, cache: &lagging{stored: stored}, promised: map[types.NamespacedName]promise{}, shown: map[string]map[types.UID]bool{}}
}

func by(proposer string, n int) *v1alpha1.Proposal {
	name := fmt.Sprint(proposer, n)
	return &v1alpha1.Proposal{ObjectMeta: metav1.ObjectMeta{Name: name, UID: types.UID(name)}, Spec: v1alpha1.ProposalSpec{Proposer: v1alpha1.Proposer{Username: proposer}}}
}

func TestRequestsAtOneInstantDoNotPassTheCap(t *testing.T) {
	var stored []*v1alpha1.Proposal
	for n := range 50 {
		stored = append(stored, by("eager", n))
	}
	admitting, previewing := three(), three(stored...)
	var admitted, previewed atomic.Int32
	var group sync.WaitGroup
	for _, p := range stored {
		group.Go(func() {
			if admitting.Take(t.Context(), p, false) == nil {
				admitted.Add(1)
			}
			if previewing.Show(t.Context(), p) == nil {
				previewed.Add(1)
			}
		})
	}
	group.Wait()
	g := NewWithT(t)
	g.Expect([]int32{admitted.Load(), previewed.Load()}).To(HaveEach(BeEquivalentTo(3)))
	g.Expect(admitting.Take(t.Context(), by("another", 0), false)).To(Succeed())
}

func TestWhatTakesASeat(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, ctx := NewWithT(t), t.Context()
		withdrawn, finished, kept := by("a", 0), by("a", 1), by("a", 2)
		withdrawn.DeletionTimestamp, kept.DeletionTimestamp = new(metav1.Now()), new(metav1.Now())
		finished.Status.Phase, kept.Status.Phase = v1alpha1.PhaseRefused, v1alpha1.PhaseRefused
		s := three(withdrawn, finished, kept)

		g.Expect(s.Take(ctx, by("a", 3), true)).To(Succeed())
		g.Expect(s.Take(ctx, by("a", 4), false)).To(Succeed(), "a dry run keeps no seat")
		g.Expect(s.Take(ctx, by("a", 4), false)).To(Succeed(), "a retry needs no second one")
		g.Expect(s.Take(ctx, by("a", 5), true)).To(MatchError("a has 3 open Proposals, and the limit is 3"))

		s.arrived(by("a", 4))
		g.Expect(s.Take(ctx, by("a", 5), false)).To(Succeed(), "one that came and went leaves its seat at once")
		time.Sleep(patience + time.Second)
		g.Expect(s.Take(ctx, by("a", 6), false)).To(Succeed(), "and one that never came, in time")
	})
}
