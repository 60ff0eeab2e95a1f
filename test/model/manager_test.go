package model

import (
	"context"
	"errors"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/recorder"
)

// idleManager lets controllers be set up, and starts none of them.
type idleManager struct {
	manager.Manager
	cache *freshCache
}

func (m idleManager) Add(manager.Runnable) error                     { return nil }
func (m idleManager) GetCache() cache.Cache                          { return m.cache }
func (m idleManager) GetFieldIndexer() client.FieldIndexer           { return m.cache }
func (m idleManager) GetEventRecorder(string) recorder.EventRecorder { return &events.FakeRecorder{} }

// freshCache holds one namespace, and is never behind: a kind is listed again after each write to it.
type freshCache struct {
	cache.Cache
	api       client.Client
	namespace string
	// mu guards items, as the policies are read beside a pass.
	mu sync.Mutex
	// Both maps are by kind. An index's key goes on with its name.
	items   map[string][]runtime.Object
	indexes map[string]client.IndexerFunc
}

func kindOf(object runtime.Object) string {
	return strings.TrimSuffix(reflect.TypeOf(object).Elem().Name(), "List")
}

func (c *freshCache) IndexField(_ context.Context, object client.Object, field string, index client.IndexerFunc) error {
	c.indexes[kindOf(object)+field] = index
	return nil
}

func (c *freshCache) all(ctx context.Context, like runtime.Object) ([]runtime.Object, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	kind := kindOf(like)
	if items, listed := c.items[kind]; listed {
		return items, nil
	}
	gvk, err := c.api.GroupVersionKindFor(like)
	if err != nil {
		return nil, err
	}
	list, err := c.api.Scheme().New(gvk.GroupVersion().WithKind(kind + "List"))
	if err != nil {
		return nil, err
	}
	if err := c.api.List(ctx, list.(client.ObjectList), client.InNamespace(c.namespace)); err != nil {
		return nil, err
	}
	c.items[kind], err = meta.ExtractList(list)
	return c.items[kind], err
}

func (c *freshCache) Get(ctx context.Context, key client.ObjectKey, into client.Object, _ ...client.GetOption) error {
	items, err := c.all(ctx, into)
	if err != nil {
		return err
	}
	for _, item := range items {
		if client.ObjectKeyFromObject(item.(client.Object)) == key {
			reflect.ValueOf(into).Elem().Set(reflect.ValueOf(item.DeepCopyObject()).Elem())
			return nil
		}
	}
	return apierrors.NewNotFound(schema.GroupResource{Resource: kindOf(into)}, key.Name)
}

func (c *freshCache) List(ctx context.Context, into client.ObjectList, options ...client.ListOption) error {
	items, err := c.all(ctx, into)
	items = slices.Clone(items)
	if fields := (&client.ListOptions{}).ApplyOptions(options).FieldSelector; fields != nil {
		for _, wanted := range fields.Requirements() {
			items = slices.DeleteFunc(items, func(item runtime.Object) bool {
				return !slices.Contains(c.indexes[kindOf(into)+wanted.Field](item.(client.Object)), wanted.Value)
			})
		}
	}
	for i := range items {
		items[i] = items[i].DeepCopyObject()
	}
	return errors.Join(err, meta.SetList(into, items))
}

// outdate forgets the kind whose resource is in the path.
func (c *freshCache) outdate(path string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for kind := range c.items {
		if strings.Contains(path, "/"+strings.ToLower(kind)) {
			delete(c.items, kind)
		}
	}
}

// wire carries requests to the API server, tells of each write that was taken, and can cut its sender off for good.
type wire struct {
	next  http.RoundTripper
	wrote func(path string)
	// fuse counts down to the write at which the wire is cut, as a step's kill does.
	fuse int
	// cut is also seen by reads that run beside a write.
	cut atomic.Bool
}

var errKilled = errors.New("the process is gone")

func (w *wire) RoundTrip(r *http.Request) (*http.Response, error) {
	if w.cut.Load() {
		return nil, errKilled
	}
	if r.Method == http.MethodGet || r.URL.Query().Has("dryRun") || strings.HasSuffix(r.URL.Path, "/subjectaccessreviews") {
		return w.next.RoundTrip(r)
	}
	if w.cut.Store(w.fuse == -1); w.cut.Load() {
		return nil, errKilled
	}
	w.cut.Store(w.fuse == 1)
	w.fuse -= max(-1, min(1, w.fuse))
	response, err := w.next.RoundTrip(r)
	if err != nil {
		return nil, err
	}
	if response.StatusCode < http.StatusMultipleChoices {
		w.wrote(r.URL.Path)
	}
	if w.cut.Load() {
		return nil, errors.Join(errKilled, response.Body.Close())
	}
	return response, nil
}
