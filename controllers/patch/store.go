package patch

import (
	"context"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/target"
)

// store reads patches from the cache, but never from before this controller's own last write.
type store struct {
	cache client.Reader
	// written holds a patch by its key until the cache has caught up.
	written sync.Map
}

func (s *store) get(ctx context.Context, key types.NamespacedName) (v1alpha1.Patch, error) {
	object := v1alpha1.NewPatch(key.Namespace)
	if err := s.cache.Get(ctx, key, object); err != nil {
		s.written.Delete(key)
		return nil, err
	}
	return s.latest(object), nil
}

// sharingTarget returns the other patches of the same target.
func (s *store) sharingTarget(ctx context.Context, object v1alpha1.Patch) ([]v1alpha1.Patch, error) {
	others, err := target.Patches(ctx, s.cache, object.Target())
	others = slices.DeleteFunc(others, func(other v1alpha1.Patch) bool { return other.GetName() == object.GetName() })
	for i := range others {
		others[i] = s.latest(others[i])
	}
	return others, err
}

func (s *store) latest(cached v1alpha1.Patch) v1alpha1.Patch {
	key := cached.Ref().Key()
	value, ok := s.written.Load(key)
	if !ok {
		return cached
	}
	written := value.(v1alpha1.Patch)
	if order, err := resourceversion.CompareResourceVersion(written.GetResourceVersion(), cached.GetResourceVersion()); err == nil && order > 0 {
		return written.DeepCopyObject().(v1alpha1.Patch)
	}
	s.written.CompareAndDelete(key, value)
	return cached
}

func (s *store) remember(object v1alpha1.Patch) {
	s.written.Store(object.Ref().Key(), object.DeepCopyObject())
}
