package hub

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/client-go/rest"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/fleet"
)

const (
	// fillTime is how long a member may take to send all that it has.
	fillTime = time.Minute
	// lookEvery is how often a line judges what its watches have brought. That takes no request.
	lookEvery = time.Second
)

// Line is one unbroken connection to a member. Any fault ends it, so a cache that is in use has missed nothing.
type Line struct {
	fleet.Enrolment
	// Cache has the member's Proposals, patches and policies. It stays readable after the line has ended.
	Cache cache.Cache
	// Client reads from the member's API server while the line lasts, and then from Cache.
	Client client.Client

	member *member
	live   client.WithWatch
	ctx    context.Context
	cancel context.CancelCauseFunc
}

// end breaks the line. The member is stale by the time it returns.
func (l *Line) end(cause error) {
	// Whoever is woken by the end must find the member stale.
	l.member.fail(l, cmp.Or(context.Cause(l.ctx), cause, context.Canceled))
	l.cancel(cause)
}

// connect returns a line whose cache is full, to a member whose server takes the hub's messages.
func (m *member) connect(config *rest.Config) (_ *Line, err error) {
	l := &Line{Enrolment: m.Enrolment, member: m}
	l.ctx, l.cancel = context.WithCancelCause(m.ctx)
	defer func() {
		if err != nil {
			l.cancel(err)
			err = context.Cause(l.ctx)
		}
	}()
	asking, watching, err := l.httpClients(config)
	if err != nil {
		return nil, err
	}
	if l.live, err = client.NewWithWatch(config, client.Options{HTTPClient: asking, Scheme: scheme, Mapper: mapper}); err != nil {
		return nil, err
	}
	l.Client = reader{l.live, l}
	profile, err := l.look(l.live)
	if err != nil {
		return nil, err
	}
	// A message that asks for nothing tries the pinned key, the clocks, the hub's rights and the member's server at once.
	if m.deaf.Load() {
		_, err = l.exchange(l.ctx, fleet.Message{}, profile)
	} else {
		_, err = l.post(l.ctx, fleet.Message{}, profile, client.DryRunAll)
	}
	if err != nil {
		return nil, err
	}
	only := func(name string) cache.ByObject {
		return cache.ByObject{Namespaces: map[string]cache.Config{l.Namespace: {}}, Field: fields.OneTermEqualSelector("metadata.name", name)}
	}
	l.Cache, err = cache.New(config, cache.Options{
		HTTPClient: watching, Scheme: scheme, Mapper: mapper, ReaderFailOnMissingInformer: true,
		ByObject:         map[client.Object]cache.ByObject{&corev1.ConfigMap{}: only(fleet.ProfileName), &coordinationv1.Lease{}: only(fleet.LeaseName)},
		DefaultTransform: func(object any) (any, error) { return object, l.vet(object) },
		DefaultWatchErrorHandler: func(_ context.Context, _ *toolscache.Reflector, err error) {
			if !apierrors.IsResourceExpired(err) && !apierrors.IsGone(err) {
				l.end(fmt.Errorf("it cannot be read: %w", err))
			}
		},
	})
	if err == nil {
		err = l.fill()
	}
	return l, err
}

func (l *Line) fill() error {
	for _, kind := range []client.Object{
		&v1alpha1.Proposal{}, &v1alpha1.ClusterObjectPatch{}, &v1alpha1.ObjectPatch{}, &v1alpha1.ApprovalPolicy{}, &corev1.ConfigMap{}, &coordinationv1.Lease{},
	} {
		if _, err := l.Cache.GetInformer(l.ctx, kind); err != nil {
			return err
		}
	}
	go func() { l.end(cmp.Or(l.Cache.Start(l.ctx), context.Canceled)) }()
	ctx, cancel := context.WithTimeout(l.ctx, fillTime)
	defer cancel()
	if !l.Cache.WaitForCacheSync(ctx) {
		return fmt.Errorf("it did not send its Proposals and patches within %s", fillTime)
	}
	return nil
}

// Joined returns the time before which the hub can have shown nothing of the member that it would know again.
func (l *Line) Joined() time.Time {
	return slices.MaxFunc([]time.Time{l.Since, l.member.hub.keys.Load().Since}, time.Time.Compare)
}

// look returns the member's profile, or why it cannot be served.
func (l *Line) look(from client.Reader) (fleet.Profile, error) {
	m, lease := l.member, &coordinationv1.Lease{}
	profile, err := fleet.ReadProfile(l.ctx, from, l.Namespace)
	if err != nil {
		return profile, err
	}
	m.sawVersion(profile.Version)
	if profile.Elects {
		if err := from.Get(l.ctx, client.ObjectKey{Namespace: l.Namespace, Name: fleet.LeaseName}, lease); err != nil {
			return profile, fmt.Errorf("reading its Lease: %w", err)
		} else if lease.Spec.RenewTime != nil {
			m.pulse = m.pulse.after(lease.Spec.RenewTime.Time, time.Now())
		}
	}
	return profile, judge(l.Cluster, profile, *m.hub.keys.Load(), m.pulse, time.Now())
}

// Profile returns what the member says of itself.
func (l *Line) Profile(ctx context.Context) (fleet.Profile, error) {
	return fleet.ReadProfile(ctx, l.Cache, l.Namespace)
}

// serve returns when the line has ended, and all work on it.
func (l *Line) serve() {
	var work sync.WaitGroup
	defer work.Wait()
	elected, leading := l.member.hub.Elected, false
	ticker := time.NewTicker(lookEvery)
	defer ticker.Stop()
	for {
		select {
		case <-l.ctx.Done():
			l.end(nil)
			return
		case <-elected:
			elected, leading = nil, true
			work.Go(func() { l.end(l.member.work(l.ctx, l)) })
		case <-ticker.C:
			profile, err := l.look(l.Cache)
			if err == nil && leading {
				err = l.renewKey(profile)
			}
			if err != nil {
				l.end(err)
			}
		}
	}
}
