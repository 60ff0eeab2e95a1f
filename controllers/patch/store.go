package patch

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/target"
)

// errOvertaken means that the patch or its target changed during the pass. It costs no retry.
var errOvertaken = errors.New("someone else wrote first")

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

// commit records what the pass found, and then stores its status if that has changed.
func (p *pass) commit(ctx context.Context) error {
	if err := p.flush(ctx); err != nil {
		return err
	}
	if equality.Semantic.DeepEqual(p.stored, p.status) {
		return nil
	}
	return p.save(ctx)
}

// save stores the status. It fails if the patch has changed since it was read, which is what makes
// it safe to write a target on the word of a cache.
func (p *pass) save(ctx context.Context) error {
	next := p.object.DeepCopyObject().(v1alpha1.Patch)
	err := p.Client.Status().Update(ctx, next)
	if apierrors.IsConflict(err) && p.wrote {
		err = retry.RetryOnConflict(retry.DefaultRetry, func() (err error) {
			next, err = p.saveOverOthers(ctx)
			return err
		})
	}
	if apierrors.IsConflict(err) || apierrors.IsNotFound(err) {
		return errOvertaken
	} else if err != nil {
		return fmt.Errorf("storing the status: %w", err)
	}
	p.patches.remember(next)
	p.object.SetResourceVersion(next.GetResourceVersion())
	if reason := readyReason(p.status); reason != "" && reason != readyReason(p.stored) {
		p.announce(reason)
	}
	if isDrifted(p.status) && !isDrifted(p.stored) {
		drifts.Inc()
	}
	p.stored = p.status.DeepCopy()
	return nil
}

// saveOverOthers stores this controller's fields beside whatever the status's other writers have stored meanwhile.
func (p *pass) saveOverOthers(ctx context.Context) (v1alpha1.Patch, error) {
	fresh := v1alpha1.NewPatch(p.object.GetNamespace())
	if err := p.Client.Get(ctx, p.object.Ref().Key(), fresh); err != nil {
		return nil, err
	}
	if fresh.GetUID() != p.object.GetUID() {
		return nil, errOvertaken
	}
	theirs := fresh.GetStatus()
	p.status.Request, p.status.Grant, p.status.GitOps = theirs.Request, theirs.Grant, theirs.GitOps
	p.status.Decisions, p.status.RemedyOrder, p.status.RevertOrder = theirs.Decisions, theirs.RemedyOrder, theirs.RevertOrder
	meta.RemoveStatusCondition(&p.status.Conditions, v1alpha1.ConditionGitOpsConflict)
	if conflict := meta.FindStatusCondition(theirs.Conditions, v1alpha1.ConditionGitOpsConflict); conflict != nil {
		p.status.Conditions = append(p.status.Conditions, *conflict)
	}
	p.status.DeepCopyInto(theirs)
	return fresh, p.Client.Status().Update(ctx, fresh)
}

func (p *pass) announce(reason string) {
	kind := corev1.EventTypeNormal
	if p.status.Outcome == v1alpha1.OutcomeFailure {
		kind = corev1.EventTypeWarning
	}
	// An Event's note holds 1 KiB, and a character takes up to four bytes.
	p.events.Eventf(p.object, nil, kind, reason, "Patch", "%.250s", p.status.Reason)
}
