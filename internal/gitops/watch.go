package gitops

import (
	"context"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/dynamic/dynamicinformer"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/log"
)

// servingLag is the first wait for a kind whose CRD has just changed. It is served a moment later.
const servingLag = 100 * time.Millisecond

// watch follows one kind whenever it can be listed.
type watch struct {
	// wake cuts the wait for the next probe short.
	wake chan struct{}

	mu sync.Mutex
	// informer is replaced when the kind is uninstalled.
	informer toolscache.SharedIndexInformer
	// failure is why the last probe failed.
	failure error
}

func (w *watch) current() toolscache.SharedIndexInformer {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.informer
}

func (w *watch) failed() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.failure
}

func (w *watch) probeSoon() {
	select {
	case w.wake <- struct{}{}:
	default:
	}
}

func (c *Cache) newInformer(kind *Kind) toolscache.SharedIndexInformer {
	indexers := toolscache.Indexers{managesIndex: func(obj any) ([]string, error) { return kind.manages(unwrap(obj)), nil }}
	return dynamicinformer.NewFilteredDynamicInformer(c.direct.client, kind.Resource, metav1.NamespaceAll, 0, indexers, nil).Informer()
}

// follow runs the kind's informer until the kind is uninstalled or the context ends.
func (c *Cache) follow(ctx context.Context, kind *Kind, w *watch) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	informer := w.current()
	// These fail only on an informer that has been started.
	_ = informer.SetTransform(trim)
	_ = informer.SetWatchErrorHandlerWithContext(func(ctx context.Context, reflector *toolscache.Reflector, err error) {
		if apierrors.IsNotFound(err) && !c.Hub {
			stop()
		} else {
			toolscache.DefaultWatchErrorHandler(ctx, reflector, err)
		}
	})
	_, _ = informer.AddEventHandler(toolscache.ResourceEventHandlerFuncs{
		AddFunc:    func(obj any) { c.announce(kind, unwrap(obj)) },
		DeleteFunc: func(obj any) { c.announce(kind, unwrap(obj)) },
		UpdateFunc: func(before, after any) {
			if kind.differs(unwrap(before), unwrap(after)) {
				c.announce(kind, unwrap(before), unwrap(after))
			}
		},
	})
	informer.RunWithContext(ctx)
	w.mu.Lock()
	w.informer = c.newInformer(kind)
	w.mu.Unlock()
	for _, unseen := range informer.GetStore().List() {
		c.announce(kind, unwrap(unseen))
	}
}

// await returns true once the kind can be listed, and false if the context ends first.
func (c *Cache) await(ctx context.Context, kind *Kind, w *watch) bool {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	definition := sync.OnceValue(func() toolscache.SharedInformer { return c.watchDefinition(ctx, kind, w) })
	for pause := c.probeInterval; ; {
		err := c.probe(ctx, kind, w)
		if err == nil {
			return true
		}
		var retry <-chan time.Time
		if c.Hub || !apierrors.IsNotFound(err) || !definition().HasSynced() || pause < c.probeInterval {
			retry = time.After(pause)
		}
		select {
		case <-ctx.Done():
			return false
		case <-w.wake:
			pause = min(servingLag, c.probeInterval)
		case <-retry:
			pause = min(2*pause, c.probeInterval)
		}
	}
}

func (c *Cache) probe(ctx context.Context, kind *Kind, w *watch) error {
	err := c.direct.Reach(ctx, kind)
	if err != nil && !apierrors.IsNotFound(err) && w.failed() == nil && ctx.Err() == nil {
		log.FromContext(ctx).Error(err, "Cannot list a GitOps kind; will keep trying", "kind", kind.Name)
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.failure = err
	return err
}

// watchDefinition has the kind probed whenever its CRD appears or changes. It waits a while for the watch to begin.
func (c *Cache) watchDefinition(ctx context.Context, kind *Kind, w *watch) toolscache.SharedInformer {
	informer := dynamicinformer.NewFilteredDynamicInformer(c.direct.client, Definitions.Resource, metav1.NamespaceAll, 0, nil, func(options *metav1.ListOptions) {
		options.FieldSelector = "metadata.name=" + kind.Resource.GroupResource().String()
	}).Informer()
	_, _ = informer.AddEventHandler(toolscache.ResourceEventHandlerFuncs{
		AddFunc:    func(any) { w.probeSoon() },
		UpdateFunc: func(_, _ any) { w.probeSoon() },
	})
	go informer.RunWithContext(ctx)
	brief, cancel := context.WithTimeout(ctx, getTimeout)
	defer cancel()
	toolscache.WaitForCacheSync(brief.Done(), informer.HasSynced)
	return informer
}
