package approvals

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/fieldpath"
	"github.com/countersign/countersign/internal/target"
)

// ObjectReader reads any object, and so must not be a cache.
type ObjectReader interface {
	Get(ctx context.Context, key client.ObjectKey, object client.Object, options ...client.GetOption) error
}

// sightings has each object that was asked for, by target.Key.
type sightings struct {
	from    ObjectReader
	objects map[string]sighting
}

// sighting has no object for one that does not exist.
type sighting struct {
	object map[string]any
	err    error
}

func (p Policies) sightings() *sightings {
	if p.listed != nil {
		return p.listed
	}
	return &sightings{from: cmp.Or[ObjectReader](p.Objects, p.Reader), objects: map[string]sighting{}}
}

// ForList returns Policies for the rows of one list, which are asked about one after the other. They read
// no object twice, and none for a change whose routes still cover it.
func (p Policies) ForList() Policies {
	p.listed = p.sightings()
	return p
}

// errUnread marks a fault in reading what a policy goes by.
var errUnread = errors.New("a policy goes by something that cannot be read")

func (r *sightings) read(ctx context.Context, ref v1alpha1.ObjectRef) (map[string]any, error) {
	key := target.Key(ref)
	if seen, known := r.objects[key]; known {
		return seen.object, seen.err
	}
	var seen sighting
	live := &unstructured.Unstructured{}
	live.SetGroupVersionKind(ref.GroupVersionKind())
	switch err := r.from.Get(ctx, client.ObjectKey{Namespace: ref.Namespace, Name: ref.Name}, live); {
	case err == nil:
		seen.object = live.Object
	case apierrors.IsForbidden(err):
		seen.err = Refuse(v1alpha1.ReasonTargetAccessDenied, "A policy goes by %s, which Countersign may not get. Add that right to a ClusterRole labelled %s=true.", ref, v1alpha1.LabelAggregate)
	case !apierrors.IsNotFound(err) && !meta.IsNoMatchError(err):
		seen.err = fmt.Errorf("%w: %s: %w", errUnread, ref, err)
	}
	r.objects[key] = seen
	return seen.object, seen.err
}

// scene is the cluster as it is before some changes. It reads an object only when a policy asks for it.
type scene struct {
	live     *sightings
	proposer v1alpha1.Proposer
	changes  []Change
	// before has the objects that have been worked out, by target.Key.
	before map[string]map[string]any
	// staged has objects to go by in place of those before the changes, by target.Key.
	staged map[string]map[string]any
	// everyone has the policies of all proposers.
	everyone []v1alpha1.ApprovalPolicy
}

func (p Policies) sceneOf(proposer v1alpha1.Proposer, changes []Change) *scene {
	return &scene{live: p.sightings(), proposer: proposer, changes: changes, before: map[string]map[string]any{}}
}

// with returns the scene after some objects have changed.
func (s *scene) with(staged map[string]map[string]any) *scene {
	later := *s
	later.staged = staged
	return &later
}

// object returns the live object without what the changes have written to it, or else the one that they create, or else nil.
func (s *scene) object(ctx context.Context, ref v1alpha1.ObjectRef) (map[string]any, error) {
	key := target.Key(ref)
	if object := s.staged[key]; object != nil {
		return object, nil
	}
	if object := s.before[key]; object != nil {
		return object, nil
	}
	object, err := s.live.read(ctx, ref)
	if err != nil {
		return nil, err
	}
	for _, change := range s.changes {
		switch {
		case target.Key(change.Target) != key:
		case change.Verb == v1alpha1.VerbCreate && object == nil:
			object, err = planned(change)
			s.before[key] = object
			return object, err
		case change.Verb == v1alpha1.VerbPatch && object != nil:
			object = without(object, change.Fields)
		}
	}
	s.before[key] = object
	return object, nil
}

// without takes back the fields that have their new values.
func without(object map[string]any, fields []v1alpha1.FieldChange) map[string]any {
	before := fieldpath.Clone(object)
	for _, field := range fields {
		if fieldpath.Lookup(object, field.Path) == field.After {
			_ = fieldpath.Set(before, field.Path, field.Before) // A list item that is gone has no place to go back to, and holds no label.
		}
	}
	return before
}

func planned(change Change) (map[string]any, error) {
	object := &unstructured.Unstructured{}
	object.SetGroupVersionKind(change.Target.GroupVersionKind())
	object.SetNamespace(change.Target.Namespace)
	object.SetName(change.Target.Name)
	for _, field := range change.Fields {
		if err := fieldpath.Set(object.Object, field.Path, field.After); err != nil {
			return nil, Refuse(ReasonBadRequest, "The manifest of %s cannot be read: %v.", change.Target, err)
		}
	}
	if isNamespace(change.Target) { // The API server will set this label, whatever the manifest says.
		return object.Object, unstructured.SetNestedField(object.Object, change.Target.Name, "metadata", "labels", corev1.LabelMetadataName)
	}
	return object.Object, nil
}

// namespace returns the namespace of an object, or a Namespace itself. It is nil for other cluster-scoped objects.
func (s *scene) namespace(ctx context.Context, ref v1alpha1.ObjectRef) (map[string]any, error) {
	if isNamespace(ref) {
		return s.object(ctx, ref)
	} else if ref.Namespace == "" {
		return nil, nil
	}
	return s.object(ctx, namespaceOf(ref))
}

func namespaceOf(ref v1alpha1.ObjectRef) v1alpha1.ObjectRef {
	return v1alpha1.ObjectRef{APIVersion: "v1", Kind: "Namespace", Name: ref.Namespace}
}

func isNamespace(ref v1alpha1.ObjectRef) bool {
	return ref.APIVersion == "v1" && ref.Kind == "Namespace"
}
