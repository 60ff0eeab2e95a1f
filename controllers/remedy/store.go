package remedy

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	v1 "github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/audit"
	"github.com/countersign/countersign/internal/standing"
	"github.com/countersign/countersign/internal/status"
)

// apiStore is the store of a running installation.
type apiStore struct {
	client client.Client
	cache  client.Reader
	audit  *audit.Log
	events events.EventRecorder
}

func (s apiStore) update(ctx context.Context, read v1.Patch, change func(v1.Patch) error) (v1.Patch, error) {
	return status.Update(ctx, s.client, read, status.Brief, change)
}

// setFinalizer patches the metadata alone: a typed update would rewrite the spec.
func (s apiStore) setFinalizer(ctx context.Context, read v1.Patch, held bool) (v1.Patch, error) {
	changed := read.DeepCopyObject().(v1.Patch)
	if held {
		controllerutil.AddFinalizer(changed, Finalizer)
	} else {
		controllerutil.RemoveFinalizer(changed, Finalizer)
	}
	return changed, s.client.Patch(ctx, changed, client.MergeFromWithOptions(read, client.MergeFromWithOptimisticLock{}))
}

func (s apiStore) updateHeirs(ctx context.Context, self v1.Patch, holder string, change func(v1.IgnoreRule) v1.IgnoreRule) error {
	heirs, err := neighbours(ctx, s.cache, self, holder)
	if err != nil {
		return err
	}
	for _, ref := range heirs {
		heir := v1.NewPatch(ref.Namespace)
		err := s.client.Get(ctx, ref.Key(), heir)
		if err == nil {
			_, err = s.update(ctx, heir, func(heir v1.Patch) error {
				rules := standing.GitOps(heir).Rules
				for i := range rules {
					rules[i] = change(rules[i])
				}
				return nil
			})
		}
		if client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("handing the rule's removal to %s: %w", ref, err)
		}
	}
	return nil
}

func (s apiStore) record(ctx context.Context, records ...audit.Record) error {
	// A rule can come and go without end.
	if len(records) == 1 && records[0].Result == resultRuleMissing {
		return s.audit.Meter.Note(ctx, audit.FromPatch(*records[0].Patch), "", records[0])
	}
	return s.audit.Append(ctx, records...)
}

func (s apiStore) announce(patch v1.Patch, event notice) {
	kind := corev1.EventTypeNormal
	if event.warning {
		kind = corev1.EventTypeWarning
	}
	s.events.Eventf(patch, nil, kind, event.reason, "Remedy", "%.250s", event.message)
}
