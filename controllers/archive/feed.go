package archive

import (
	"context"
	"sync/atomic"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	toolswatch "k8s.io/client-go/tools/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// feed notices that some objects have changed. An informer would also hold them all, and the log may have 100,000.
type feed struct {
	client client.WithWatch
	kind   schema.GroupVersionKind
	// namespace and name are empty for all objects of the kind.
	namespace, name string

	watching, news atomic.Bool
}

// changed reports whether anything may have changed since the last call. Without a watch, it always may have.
func (f *feed) changed(ctx context.Context) bool {
	if f.watching.Load() {
		return f.news.Swap(false)
	}
	if f.client != nil {
		f.follow(ctx)
	}
	return true
}

// follow reports no failure, as the look that the caller then takes meets the same cause.
func (f *feed) follow(ctx context.Context) {
	scope := []client.ListOption{client.InNamespace(f.namespace)}
	if f.name != "" {
		scope = append(scope, client.MatchingFields{"metadata.name": f.name})
	}
	list := &metav1.PartialObjectMetadataList{}
	list.SetGroupVersionKind(f.kind.GroupVersion().WithKind(f.kind.Kind + "List"))
	if f.client.List(ctx, list, append(scope, client.Limit(1))...) != nil {
		return
	}
	watcher, err := toolswatch.NewRetryWatcherWithContext(ctx, list.ResourceVersion, &cache.ListWatch{
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			return f.client.Watch(ctx, list, append(scope, &client.ListOptions{Raw: &options})...)
		},
	})
	if err != nil {
		return
	}
	f.watching.Store(true)
	go func() {
		defer f.watching.Store(false)
		for range watcher.ResultChan() {
			f.news.Store(true)
		}
	}()
}
