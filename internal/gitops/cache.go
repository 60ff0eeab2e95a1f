package gitops

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/dynamic/dynamicinformer"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/countersign/countersign/internal/patch"
)

const (
	// probeInterval is how often a kind that is absent, or that may not be listed, is asked for again.
	probeInterval = 10 * time.Second
	managesIndex  = "manages"
)

// Cache is a Cluster that answers List and Managing from watches, and announces changes. Get still
// asks the API server, so that an edit starts from the latest version; if that fails, the watch answers.
type Cache struct {
	direct  *Direct
	watches map[*Kind]*watch

	mu          sync.Mutex
	subscribers []func(Change)
}

// watch follows one kind from the time that it can first be listed.
type watch struct {
	informer toolscache.SharedIndexInformer
	// wake cuts the wait for the next probe short.
	wake chan struct{}

	mu sync.Mutex
	// failure is why the last probe failed.
	failure error
}

// NewCache returns a cache of the kinds. Until it is started it reads directly.
func NewCache(direct *Direct, kinds ...*Kind) *Cache {
	c := &Cache{direct: direct, watches: map[*Kind]*watch{}}
	for _, kind := range kinds {
		indexers := toolscache.Indexers{managesIndex: func(obj any) ([]string, error) { return kind.manages(unwrap(obj)), nil }}
		informer := dynamicinformer.NewFilteredDynamicInformer(direct.client, kind.Resource, metav1.NamespaceAll, 0, indexers, nil).Informer()
		c.watches[kind] = &watch{informer: informer, wake: make(chan struct{}, 1)}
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
	for kind, w := range c.watches {
		if err := c.prepare(kind, w); err != nil {
			return err
		}
	}
	var running sync.WaitGroup
	for kind, w := range c.watches {
		running.Go(func() {
			if c.await(ctx, kind, w) {
				w.informer.RunWithContext(ctx)
			}
		})
	}
	running.Wait()
	return nil
}

func (c *Cache) prepare(kind *Kind, w *watch) error {
	if err := w.informer.SetTransform(trim); err != nil {
		return err
	}
	_, err := w.informer.AddEventHandler(toolscache.ResourceEventHandlerFuncs{
		AddFunc:    func(obj any) { c.announce(kind, unwrap(obj)) },
		DeleteFunc: func(obj any) { c.announce(kind, unwrap(obj)) },
		UpdateFunc: func(before, after any) {
			if kind.differs(unwrap(before), unwrap(after)) {
				c.announce(kind, unwrap(before), unwrap(after))
			}
		},
	})
	return err
}

// await returns true once the kind can be listed, and false if the context ends first.
func (c *Cache) await(ctx context.Context, kind *Kind, w *watch) bool {
	for {
		probe, cancel := context.WithTimeout(ctx, getTimeout)
		_, err := c.direct.client.Resource(kind.Resource).List(probe, metav1.ListOptions{Limit: 1})
		cancel()
		if err != nil && !apierrors.IsNotFound(err) && w.failed() == nil && ctx.Err() == nil {
			log.FromContext(ctx).Error(err, "Cannot list a GitOps kind; will keep trying", "kind", kind.Name)
		}
		w.mu.Lock()
		w.failure = err
		w.mu.Unlock()
		if err == nil {
			return true
		}
		select {
		case <-ctx.Done():
			return false
		case <-w.wake:
		case <-time.After(probeInterval):
		}
	}
}

func (w *watch) failed() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.failure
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
	obj, err := c.direct.Get(ctx, kind, namespace, name)
	w := c.watches[kind]
	switch {
	case w == nil:
	case obj != nil && apierrors.IsNotFound(w.failed()):
		select {
		case w.wake <- struct{}{}:
		default:
		}
	case err != nil && !Unreadable(err):
		if cached, ok, _ := w.informer.GetStore().GetByKey(namespace + "/" + name); ok {
			return unwrap(cached), nil
		}
	}
	return obj, err
}

// List implements Cluster. It does not take a recent "not installed" for an answer, since a proof depends on it.
func (c *Cache) List(ctx context.Context, kind *Kind) ([]*unstructured.Unstructured, error) {
	if w := c.watches[kind]; w != nil && w.informer.HasSynced() {
		return sorted(w.informer.GetStore().List()), nil
	}
	return c.direct.List(ctx, kind)
}

// Managing implements Cluster. It costs no request once the kind is watched or known to be out of reach.
func (c *Cache) Managing(ctx context.Context, kind *Kind, key string) ([]*unstructured.Unstructured, error) {
	if w := c.watches[kind]; w != nil {
		switch failure := w.failed(); {
		case w.informer.HasSynced():
			items, err := w.informer.GetIndexer().ByIndex(managesIndex, key)
			return sorted(items), err
		case apierrors.IsNotFound(failure):
			return nil, nil
		case failure != nil && !isBrief(failure):
			return nil, failure
		}
	}
	return c.direct.Managing(ctx, kind, key)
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
		slices.ContainsFunc(paths, func(path string) bool { return patch.Lookup(before.Object, path) != patch.Lookup(after.Object, path) })
}

// trim drops the bulk of an owner, which nothing here reads.
func trim(item any) (any, error) {
	if obj, ok := item.(*unstructured.Unstructured); ok {
		obj.SetManagedFields(nil)
		unstructured.RemoveNestedField(obj.Object, "status", "history")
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
