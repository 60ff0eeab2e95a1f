package notify

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/approvals"
)

var failures = promauto.With(metrics.Registry).NewCounterVec(prometheus.CounterOpts{
	Name: "countersign_notification_failures_total",
	Help: "Times that a card or pull request began to fail, or failed in a new way.",
}, []string{"channel"})

// applyTime is how long an approval may go unshown while it is being applied.
const applyTime = time.Second

// reconciler serves one channel.
type reconciler struct {
	client client.Reader
	live   client.Reader
	// keep stores a status. finalizers is nil, and joined is set, for a member.
	keep       func(context.Context, *v1alpha1.Proposal) error
	finalizers client.Writer
	joined     time.Time
	channel    Channel
	// all are the configured channels, which share the Notified condition.
	all []Channel
	// ahead holds the keys of Proposals whose last write by this reconciler may not be in the cache yet.
	ahead sync.Map
	// deleted holds, by their keys, the Proposals whose messages have yet to say that they are gone.
	deleted *sync.Map
}

// outcome is how far one round over a Proposal's destinations got.
type outcome struct {
	again time.Duration
	err   error
}

func (o *outcome) within(wait time.Duration) {
	if wait > 0 && (o.again == 0 || wait < o.again) {
		o.again = wait
	}
}

// Reconcile brings each of the channel's destinations in step with a Proposal.
func (r *reconciler) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	retry := r.farewell(ctx, req.NamespacedName)
	p := &v1alpha1.Proposal{}
	if err := r.client.Get(ctx, req.NamespacedName, p); err == nil && applying(p) > 0 {
		return ctrl.Result{RequeueAfter: max(applying(p), time.Millisecond)}, nil
	}
	p, err := r.read(ctx, req.NamespacedName)
	if apierrors.IsNotFound(err) {
		return ctrl.Result{RequeueAfter: retry}, nil
	} else if err != nil {
		return ctrl.Result{}, err
	}
	patches, err := approvals.PatchesOf(ctx, r.client, p)
	if err != nil {
		return ctrl.Result{}, err
	}
	if oldNews(p, patches, r.joined) {
		return ctrl.Result{RequeueAfter: retry}, nil
	}
	s := &store{reconciler: r, proposal: p.DeepCopy()}
	round := outcome{again: retry}
	for _, destination := range r.destinations(p) {
		again, err := r.sync(ctx, s, p, patches, destination)
		round.within(again)
		round.err = errors.Join(round.err, err)
	}
	err = s.updateStatus(ctx, func(*v1alpha1.Proposal) error { return nil })
	err = errors.Join(err, s.release(ctx, p, &round))
	switch err = errors.Join(round.err, err); {
	case s.gone:
		return ctrl.Result{}, nil
	case err != nil:
		return ctrl.Result{}, err
	}
	return ctrl.Result{RequeueAfter: round.again}, nil
}

// applying returns what is left of the moment that an approved Proposal gets to itself. Most are
// applied within it, so showing each step would only spend the channel's rate limit, and its
// status writes would collide with those of the apply.
func applying(p *v1alpha1.Proposal) time.Duration {
	if p.Status.Grant == nil || p.Status.FinishedAt != nil {
		return 0
	}
	// Another replica's clock may be ahead, which must not lengthen the wait.
	if left := time.Until(p.Status.Grant.IssuedAt.Add(applyTime)); left <= applyTime {
		return left
	}
	return 0
}

// read never returns a Proposal older than this reconciler's own last write, which would send a message twice.
func (r *reconciler) read(ctx context.Context, key client.ObjectKey) (*v1alpha1.Proposal, error) {
	cached, live := &v1alpha1.Proposal{}, &v1alpha1.Proposal{}
	err := r.client.Get(ctx, key, cached)
	if _, ahead := r.ahead.Load(key); ahead && err == nil {
		if err = r.live.Get(ctx, key, live); err == nil && live.ResourceVersion != cached.ResourceVersion {
			return live, nil
		}
	}
	if err == nil || apierrors.IsNotFound(err) {
		r.ahead.Delete(key)
	}
	return cached, err
}

// destinations are those that the policies name now, and those that got a message under earlier policies.
func (r *reconciler) destinations(p *v1alpha1.Proposal) []string {
	var destinations []string
	if p.Status.Review != nil && p.DeletionTimestamp == nil {
		destinations = slices.Clone(r.channel.Destinations(p))
	}
	for _, n := range p.Status.Notifications {
		if n.Channel == r.channel.Name() && (n.ID != "" || n.Sending != "" || p.DeletionTimestamp != nil) {
			destinations = append(destinations, n.Destination)
		}
	}
	slices.Sort(destinations)
	return slices.Compact(destinations)
}

// sync serves one destination and stores how that went. It returns an error only where the
// queue's growing delay is to apply.
func (r *reconciler) sync(ctx context.Context, s *store, p *v1alpha1.Proposal, patches []v1alpha1.Patch, destination string) (time.Duration, error) {
	last := notification(p, r.channel.Name(), destination)
	var saveErr error
	save := func(next v1alpha1.Notification) error {
		next.Channel, next.Destination, next.Error = last.Channel, last.Destination, last.Error
		if saveErr = s.save(ctx, last, next); saveErr == nil {
			last = *next.DeepCopy()
		}
		return saveErr
	}
	again, err := r.channel.Sync(ctx, p, patches, *last.DeepCopy(), save)
	if saveErr != nil {
		return 0, saveErr
	}

	next := last
	if next.Error = describe(err); next.Error != last.Error {
		if err != nil {
			failures.WithLabelValues(string(last.Channel)).Inc()
			ctrl.LoggerFrom(ctx).Info("Cannot notify", "destination", destination, "cause", next.Error)
		}
		if err := s.save(ctx, last, next); err != nil {
			return 0, err
		}
	}
	if again > 0 {
		return again, nil
	}
	return 0, err
}
