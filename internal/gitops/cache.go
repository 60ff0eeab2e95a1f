package gitops

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	toolscache "k8s.io/client-go/tools/cache"

	"github.com/countersign/countersign/internal/fieldpath"
)

const managesIndex = "manages"

// Cache is a Cluster that answers List and Managing from watches, and announces changes. Get still
// asks the API server, so that an edit starts from the latest version; if that fails, the watch answers.
type Cache struct {
	// Hub is set, before the start, for another cluster than our own. Its CRDs may not be watched.
	Hub bool

	direct  *Direct
	watches map[*Kind]*watch
	// probeInterval is how often a kind is asked for again where no watch will say that it has come.
	probeInterval time.Duration
	// pulse is taken only of a hub.
	pulse pulse
	// first is the kind that the pulse asks for.
	first *Kind

	mu          sync.Mutex
	subscribers []func(Change)
}

// NewCache returns a cache of the kinds. Until it is started it reads directly.
func NewCache(direct *Direct, kinds ...*Kind) *Cache {
	c := &Cache{direct: direct, watches: map[*Kind]*watch{}, probeInterval: 10 * time.Second}
	c.pulse.patience, c.pulse.silent = hubPatience, make(chan struct{})
	for _, kind := range kinds {
		c.first = cmp.Or(c.first, kind)
		c.watches[kind] = &watch{informer: c.newInformer(kind), wake: make(chan struct{}, 1)}
	}
	return c
}

// Subscribe has notify called for each later Change. It must not block.
func (c *Cache) Subscribe(notify func(Change)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.subscribers = append(c.subscribers, notify)
}

// NeedLeaderElection is false so that a replica that takes over starts with a warm cache.
func (*Cache) NeedLeaderElection() bool { return false }

// Start watches until the context ends.
func (c *Cache) Start(ctx context.Context) error {
	var running sync.WaitGroup
	if c.Hub {
		running.Go(func() {
			c.pulse.take(ctx, c.probeInterval, func(ctx context.Context) error { return c.direct.Reach(ctx, c.first) })
		})
	}
	for kind, w := range c.watches {
		running.Go(func() {
			for c.await(ctx, kind, w) {
				c.follow(ctx, kind, w)
			}
		})
	}
	running.Wait()
	return nil
}

func (c *Cache) announce(kind *Kind, versions ...*unstructured.Unstructured) {
	change := Change{Tool: kind.Tool, Object: RefOf(versions[0]), shared: kind.Manages == nil, managed: map[string]bool{}}
	for _, obj := range versions {
		for _, key := range kind.manages(obj) {
			change.managed[key] = true
		}
	}
	c.mu.Lock()
	subscribers := slices.Clone(c.subscribers)
	c.mu.Unlock()
	for _, notify := range subscribers {
		notify(change)
	}
}

// Get implements Cluster.
func (c *Cache) Get(ctx context.Context, kind *Kind, namespace, name string) (*unstructured.Unstructured, error) {
	obj, err := guard(ctx, &c.pulse, func(ctx context.Context) (*unstructured.Unstructured, error) {
		return c.direct.Get(ctx, kind, namespace, name)
	})
	w := c.watches[kind]
	switch {
	case w == nil:
	case obj != nil && apierrors.IsNotFound(w.failed()):
		w.probeSoon()
	case err != nil && !Unreadable(err):
		if cached, ok, _ := w.current().GetStore().GetByKey(namespace + "/" + name); ok {
			return unwrap(cached), nil
		}
	}
	return obj, err
}

// List implements Cluster. It does not take a recent "not installed" for an answer, since a proof depends on it.
func (c *Cache) List(ctx context.Context, kind *Kind) ([]*unstructured.Unstructured, error) {
	if w := c.watches[kind]; w != nil {
		if informer := w.current(); informer.HasSynced() {
			return sorted(informer.GetStore().List()), nil
		}
	}
	return guard(ctx, &c.pulse, func(ctx context.Context) ([]*unstructured.Unstructured, error) { return c.direct.List(ctx, kind) })
}

// Managing implements Cluster. It costs no request once the kind is watched or known to be out of reach.
func (c *Cache) Managing(ctx context.Context, kind *Kind, key string) ([]*unstructured.Unstructured, error) {
	if w := c.watches[kind]; w != nil {
		switch informer, failure := w.current(), w.failed(); {
		case informer.HasSynced():
			items, err := informer.GetIndexer().ByIndex(managesIndex, key)
			return sorted(items), err
		case apierrors.IsNotFound(failure):
			return nil, nil
		case failure != nil && !isBrief(failure):
			return nil, failure
		}
	}
	return guard(ctx, &c.pulse, func(ctx context.Context) ([]*unstructured.Unstructured, error) {
		return c.direct.Managing(ctx, kind, key)
	})
}

// isBrief reports whether a server that answers had a passing fault, so that asking it again is cheap and may work.
func isBrief(err error) bool {
	return apierrors.IsTooManyRequests(err) || apierrors.IsServiceUnavailable(err) || apierrors.IsInternalError(err)
}

func (k *Kind) manages(obj *unstructured.Unstructured) []string {
	if k.Manages == nil {
		return nil
	}
	return k.Manages(obj)
}

func (k *Kind) differs(before, after *unstructured.Unstructured) bool {
	paths := slices.Concat([]string{"/spec", "/metadata/uid", "/metadata/labels", "/metadata/annotations", "/metadata/ownerReferences"}, k.Status)
	return !slices.Equal(k.manages(before), k.manages(after)) ||
		slices.ContainsFunc(paths, func(path string) bool {
			return fieldpath.Lookup(before.Object, path) != fieldpath.Lookup(after.Object, path)
		})
}

// trim drops the bulk of an owner, which nothing here reads.
func trim(item any) (any, error) {
	if obj, ok := item.(*unstructured.Unstructured); ok {
		obj.SetManagedFields(nil)
		history, _, _ := unstructured.NestedFieldNoCopy(obj.Object, "status", "history")
		unstructured.RemoveNestedField(obj.Object, "status", "history")
		if syncs, _ := history.([]any); len(syncs) > 0 && obj.GetKind() == "Application" {
			// Its last sync tells what it has applied.
			_ = unstructured.SetNestedSlice(obj.Object, syncs[len(syncs)-1:], "status", "history") // The status is an object.
		}
		unstructured.RemoveNestedField(obj.Object, "status", "operationState")
	}
	return item, nil
}

func unwrap(item any) *unstructured.Unstructured {
	if tombstone, ok := item.(toolscache.DeletedFinalStateUnknown); ok {
		item = tombstone.Obj
	}
	return item.(*unstructured.Unstructured)
}

// sorted gives a store's items an order, so that messages built from them do not flicker.
func sorted(items []any) []*unstructured.Unstructured {
	objects := make([]*unstructured.Unstructured, len(items))
	for i, item := range items {
		objects[i] = unwrap(item)
	}
	slices.SortFunc(objects, func(a, b *unstructured.Unstructured) int { return strings.Compare(KeyOf(a), KeyOf(b)) })
	return objects
}
