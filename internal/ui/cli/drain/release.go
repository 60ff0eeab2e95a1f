package drain

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/audit"
	"github.com/countersign/countersign/internal/fieldpath"
	"github.com/countersign/countersign/internal/hold"
	"github.com/countersign/countersign/internal/status"
	"github.com/countersign/countersign/internal/target"
)

const workers = 8

// targets returns each object that Countersign may have written. The log adds those whose patch or Proposal is gone.
func (s *state) targets(ctx context.Context, c client.Reader) ([]v1alpha1.ObjectRef, error) {
	found := map[string]v1alpha1.ObjectRef{}
	add := func(ref v1alpha1.ObjectRef) {
		ref.Subresource = ""
		found[target.Key(ref)] = ref
	}
	for record, err := range audit.Records(ctx, c) {
		if err != nil {
			return nil, err
		}
		if record.Type == audit.TypeWrite && record.Target != nil {
			add(*record.Target)
		}
	}
	for _, p := range s.proposals {
		for _, created := range p.Status.Created {
			add(created)
		}
	}
	for _, p := range s.patches {
		if status := p.GetStatus(); status.AppliedGeneration > 0 || len(status.Undo) > 0 {
			add(p.Target())
		}
	}
	return slices.SortedFunc(maps.Values(found), func(a, b v1alpha1.ObjectRef) int { return strings.Compare(a.String(), b.String()) }), nil
}

// releaseAll goes on past a target that fails, and returns those that it changed. With unlabel, it takes the hold's label off too.
func releaseAll(ctx context.Context, c client.Client, targets []v1alpha1.ObjectRef, unlabel bool) ([]v1alpha1.ObjectRef, error) {
	changed, problems := make([]bool, len(targets)), make([]error, len(targets))
	var group errgroup.Group
	group.SetLimit(workers)
	for i, ref := range targets {
		group.Go(func() error {
			problems[i] = status.Retry(status.Patient, func() (err error) {
				changed[i], err = release(ctx, target.Client{Client: c}, ref, unlabel)
				return err
			})
			return ctx.Err()
		})
	}
	interrupted := group.Wait()
	released := []v1alpha1.ObjectRef{}
	for i, ref := range targets {
		if changed[i] {
			released = append(released, ref)
		}
	}
	if interrupted != nil {
		return released, interrupted
	}
	return released, errors.Join(problems...)
}

func release(ctx context.Context, targets target.Client, ref v1alpha1.ObjectRef, unlabel bool) (bool, error) {
	// The version that was written may no longer be served.
	mapping, err := targets.RESTMapper().RESTMapping(ref.GroupVersionKind().GroupKind())
	if meta.IsNoMatchError(err) {
		return false, nil
	} else if err != nil {
		return false, fmt.Errorf("looking up the kind of %s: %w", ref, err)
	}
	ref.APIVersion = mapping.GroupVersionKind.GroupVersion().String()
	live, err := targets.Read(ctx, ref)
	if err != nil {
		return false, client.IgnoreNotFound(err)
	}
	var everything []string
	for member := range live.Object {
		everything = append(everything, fieldpath.Join(member))
	}
	released, err := target.Release(live, everything)
	if err == nil && unlabel && hold.Labelled(live) {
		released = &unstructured.Unstructured{Object: hold.WithLabel(cmp.Or(released, live).Object, false)}
	}
	if released == nil {
		return false, err
	}
	if _, err := targets.Write(ctx, live.Object, released.Object, ""); apierrors.IsNotFound(err) {
		return false, nil
	} else if err != nil {
		return false, fmt.Errorf("releasing %s: %w", ref, err)
	}
	return true, nil
}
