package target

import (
	"context"
	"slices"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/metadata/metadatainformer"
	"k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/countersign/countersign/api/v1alpha1"
)

const (
	// retryWatch is how long a kind that could not be watched is left alone.
	retryWatch = time.Minute
	// discoveryLag is the first wait for a kind whose CRD has just changed.
	discoveryLag = 100 * time.Millisecond
)

// Interest is which changes to its target a patch hears of. Each includes the ones before.
type Interest int

const (
	// Marks are the target's existence, labels, annotations and owners.
	Marks Interest = iota
	// Content is all but the status.
	Content
	// Status is everything.
	Status
)

// Watcher tells controllers that a patch's target has changed. It runs one metadata-only informer a kind for
// all of them, from the first patch that follows a target of that kind to the last.
type Watcher struct {
	// lifetime ends every informer.
	lifetime context.Context
	client   metadata.Interface

	mu    sync.Mutex
	kinds map[schema.GroupVersionKind]*watchedKind
}

// Follower is one controller's use of a Watcher.
type Follower struct {
	watcher *Watcher
	wake    func(patch types.NamespacedName, urgent bool)
	// following is guarded by the Watcher's lock.
	following map[types.NamespacedName]v1alpha1.ObjectRef
}

type listener struct {
	follower *Follower
	patch    types.NamespacedName
	interest Interest
}

type watchedKind struct {
	targets map[types.NamespacedName][]listener
	// stop is nil while no informer runs.
	stop                 context.CancelFunc
	failedAt, crdChanged time.Time
}

// NewWatcher returns a Watcher whose informers end with the context.
func NewWatcher(ctx context.Context, mgr manager.Manager) (*Watcher, error) {
	client, err := metadata.NewForConfigAndClient(mgr.GetConfig(), mgr.GetHTTPClient())
	return &Watcher{lifetime: ctx, client: client, kinds: map[schema.GroupVersionKind]*watchedKind{}}, err
}

// Follower returns a Follower that calls wake with a patch's key. An informer's first list is not urgent.
func (w *Watcher) Follower(wake func(patch types.NamespacedName, urgent bool)) *Follower {
	return &Follower{watcher: w, wake: wake, following: map[types.NamespacedName]v1alpha1.ObjectRef{}}
}

func nameOf(ref v1alpha1.ObjectRef) types.NamespacedName {
	return types.NamespacedName{Namespace: ref.Namespace, Name: ref.Name}
}

// Follow must come before the target is read. The mapping is nil for a kind that is not installed.
// It returns 0 if the kind is watched, and otherwise how soon to look again, which is at most interval.
func (f *Follower) Follow(patch types.NamespacedName, ref v1alpha1.ObjectRef, mapping *meta.RESTMapping, interest Interest, interval time.Duration) time.Duration {
	w := f.watcher
	w.mu.Lock()
	defer w.mu.Unlock()
	if f.following[patch] != ref {
		f.forget(patch)
	}
	f.following[patch] = ref
	kind := w.kinds[ref.GroupVersionKind()]
	if kind == nil {
		kind = &watchedKind{targets: map[types.NamespacedName][]listener{}}
		w.kinds[ref.GroupVersionKind()] = kind
	}
	kind.targets[nameOf(ref)] = append(f.without(patch, kind.targets[nameOf(ref)]), listener{f, patch, interest})

	// A new CRD is served a moment after its last change, so the waits start short and grow.
	sinceCRD := max(discoveryLag, time.Since(kind.crdChanged))
	if kind.stop == nil && mapping != nil && time.Since(kind.failedAt) >= min(retryWatch, sinceCRD/2) {
		w.start(kind, mapping.Resource)
	}
	if kind.stop != nil {
		return 0
	}
	return min(interval, sinceCRD)
}

func (f *Follower) without(patch types.NamespacedName, listeners []listener) []listener {
	return slices.DeleteFunc(listeners, func(l listener) bool { return l.follower == f && l.patch == patch })
}

// Forget ends a patch's interest in its target.
func (f *Follower) Forget(patch types.NamespacedName) {
	f.watcher.mu.Lock()
	defer f.watcher.mu.Unlock()
	f.forget(patch)
}

func (f *Follower) forget(patch types.NamespacedName) {
	ref, following := f.following[patch]
	if !following {
		return
	}
	delete(f.following, patch)
	w, name := f.watcher, nameOf(ref)
	kind := w.kinds[ref.GroupVersionKind()]
	if kind.targets[name] = f.without(patch, kind.targets[name]); len(kind.targets[name]) == 0 {
		delete(kind.targets, name)
	}
	if len(kind.targets) == 0 {
		kind.end()
		delete(w.kinds, ref.GroupVersionKind())
	}
}

// GroupChanged is told that a CRD of an API group was installed, changed or removed.
func (w *Watcher) GroupChanged(group string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for name, kind := range w.kinds {
		if name.Group == group {
			// An informer that has lost its CRD would back off for up to a minute before it tried again.
			kind.end()
			kind.failedAt, kind.crdChanged = time.Time{}, time.Now()
			kind.wakeAll()
		}
	}
}

func (k *watchedKind) end() {
	if k.stop != nil {
		k.stop()
		k.stop = nil
	}
}

func (k *watchedKind) wakeAll() {
	for _, listeners := range k.targets {
		for _, l := range listeners {
			l.follower.wake(l.patch, false)
		}
	}
}

func (w *Watcher) start(kind *watchedKind, resource schema.GroupVersionResource) {
	ctx, stop := context.WithCancel(w.lifetime)
	kind.stop = stop
	informer := metadatainformer.NewFilteredMetadataInformer(w.client, resource, "", 0, nil, nil).Informer()
	// These fail only on an informer that has been started.
	_ = informer.SetTransform(toSighting)
	_ = informer.SetWatchErrorHandlerWithContext(func(_ context.Context, reflector *cache.Reflector, err error) {
		if ctx.Err() == nil && !apierrors.IsForbidden(err) && !apierrors.IsNotFound(err) && !apierrors.IsMethodNotSupported(err) {
			cache.DefaultWatchErrorHandler(ctx, reflector, err)
			return
		}
		w.mu.Lock()
		defer w.mu.Unlock()
		if ctx.Err() == nil {
			kind.end()
			kind.failedAt = time.Now()
			kind.wakeAll()
		}
	})
	handler, _ := informer.AddEventHandler(cache.ResourceEventHandlerDetailedFuncs{
		AddFunc: func(object any, initial bool) {
			if !initial {
				w.changed(kind, object, Marks)
			}
		},
		UpdateFunc: func(old, current any) {
			if before, after := old.(*sighting), current.(*sighting); before.ResourceVersion != after.ResourceVersion {
				w.changed(kind, current, after.since(before))
			}
		},
		DeleteFunc: func(object any) { w.changed(kind, object, Marks) },
	})
	go informer.RunWithContext(ctx)
	go func() {
		// A target may have changed, or gone, between a patch's reading and the first list.
		if cache.WaitForCacheSync(ctx.Done(), handler.HasSynced) {
			w.mu.Lock()
			defer w.mu.Unlock()
			kind.wakeAll()
		}
	}()
}

func (w *Watcher) changed(kind *watchedKind, object any, what Interest) {
	name, err := cache.DeletionHandlingObjectToName(object)
	if err != nil {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, l := range kind.targets[name.AsNamespacedName()] {
		if l.interest >= what {
			l.follower.wake(l.patch, true)
		}
	}
}
