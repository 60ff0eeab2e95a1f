package notify

import (
	"context"
	"slices"
	"strings"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/standing"
)

const (
	finalizerPrefix = "countersign.dev/withdraw-"
	// patience is how long a deletion waits for a channel. Buttons that are left behind are harmless:
	// the gate refuses a decision on a Proposal that is gone.
	patience = 5 * time.Second
)

func finalizer(channel Channel) string {
	return finalizerPrefix + strings.ToLower(string(channel.Name()))
}

func isFinalizer(name string) bool { return strings.HasPrefix(name, finalizerPrefix) }

// hold makes the deletion of an open Proposal wait until its messages are marked as withdrawn.
func (s *store) hold(ctx context.Context) error {
	return s.setFinalizers(ctx, func(p *v1alpha1.Proposal) {
		if p.DeletionTimestamp == nil && !p.Status.Phase.Final() {
			controllerutil.AddFinalizer(p, finalizer(s.channel))
		}
	})
}

// release drops the finalizers that are no longer needed, after a round that showed the given version.
func (s *store) release(ctx context.Context, shown *v1alpha1.Proposal, round *outcome) error {
	done := shown.Status.Phase.Final()
	if standing.Withdrawn(shown) {
		left := time.Until(shown.DeletionTimestamp.Add(patience))
		done = left <= 0 || round.err == nil && round.again == 0
		if round.err != nil {
			round.within(time.Second)
		}
		// The queue's growing delay would outlast our patience, so the retry is timed here.
		round.err = nil
		round.within(left)
	}
	return s.setFinalizers(ctx, func(p *v1alpha1.Proposal) {
		p.Finalizers = slices.DeleteFunc(p.Finalizers, func(name string) bool {
			configured := slices.ContainsFunc(s.all, func(c Channel) bool { return finalizer(c) == name })
			return done && name == finalizer(s.channel) || !configured && isFinalizer(name)
		})
	})
}

func (s *store) setFinalizers(ctx context.Context, change func(*v1alpha1.Proposal)) error {
	if s.finalizers == nil {
		return nil
	}
	return s.write(ctx, func(p *v1alpha1.Proposal) error {
		before := p.DeepCopy()
		if change(p); slices.Equal(p.Finalizers, before.Finalizers) {
			return nil
		}
		return s.finalizers.Patch(ctx, p, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{}))
	})
}
