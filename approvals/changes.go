package approvals

import (
	"fmt"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/patch"
)

// Change is what a policy is asked about.
type Change struct {
	Verb   v1alpha1.Verb
	Target v1alpha1.ObjectRef
	Paths  []string
	// Tentative marks paths that come from a spec alone. They are judged again once the target is read.
	Tentative bool
	// Fields are the values that were shown, if any. They tell what the target was before the change, or what a new one will be.
	Fields []v1alpha1.FieldChange
	// Routes are what policies made of the target's labels when the change was shown.
	Routes []v1alpha1.Route
	// entailed marks a consequence of an edit in Git.
	entailed bool
}

// FieldPaths returns the path of each field.
func FieldPaths(fields []v1alpha1.FieldChange) []string {
	paths := make([]string, len(fields))
	for i, field := range fields {
		paths[i] = field.Path
	}
	return paths
}

// Previewed returns the changes that a preview shows.
func Previewed(preview []v1alpha1.ChangePreview) []Change {
	changes := make([]Change, len(preview))
	for i, p := range preview {
		changes[i] = Change{Verb: p.Verb, Target: p.Target, Paths: FieldPaths(p.Fields), Tentative: p.TargetMissing && p.Verb == v1alpha1.VerbPatch, Routes: p.Routes}
		if !changes[i].Tentative {
			changes[i].Fields = p.Fields
		}
	}
	return changes
}

// Targets returns the objects that a Proposal names, even if it is refused.
func Targets(spec *v1alpha1.ProposalSpec) []v1alpha1.ObjectRef {
	var targets []v1alpha1.ObjectRef
	for _, raw := range spec.Objects {
		if object, err := Manifest(raw); err == nil {
			targets = append(targets, RefOf(object))
		}
	}
	for i := range spec.Patches {
		targets = append(targets, spec.Patches[i].Target())
	}
	for _, eviction := range spec.Evictions {
		targets = append(targets, eviction.Target())
	}
	return targets
}

// Declared returns the changes that a Proposal asks for, without reading any target.
func Declared(spec *v1alpha1.ProposalSpec) ([]Change, error) {
	var changes []Change
	for i, raw := range spec.Objects {
		object, err := Manifest(raw)
		if err != nil {
			return nil, Refuse(ReasonBadRequest, "spec.objects[%d] is not a manifest: %v.", i, err)
		}
		fields := ManifestFields(object)
		changes = append(changes, Change{Verb: v1alpha1.VerbCreate, Target: RefOf(object), Paths: FieldPaths(fields), Fields: fields})
	}
	for i := range spec.Patches {
		change, err := DeclaredPatch(&spec.Patches[i].PatchSpec, spec.Patches[i].Target())
		if err != nil {
			return nil, err
		}
		changes = append(changes, change)
	}
	for _, eviction := range spec.Evictions {
		changes = append(changes, Change{Verb: v1alpha1.VerbEvict, Target: eviction.Target()})
	}
	return changes, nil
}

// DeclaredPatch returns the change that a patch asks for, without reading its target.
func DeclaredPatch(spec *v1alpha1.PatchSpec, target v1alpha1.ObjectRef) (Change, error) {
	paths, err := patch.Paths(spec)
	if err != nil {
		return Change{}, Refuse(ReasonBadRequest, "The patch for %s is malformed: %v.", target, err)
	}
	return Change{Verb: v1alpha1.VerbPatch, Target: target, Paths: paths, Tentative: true}, nil
}

// granted returns the change of some paths under a patch's grant.
func granted(grant *v1alpha1.Grant, target v1alpha1.ObjectRef, paths []string) Change {
	change := Change{Verb: v1alpha1.VerbPatch, Target: target, Paths: paths, Routes: grant.Routes}
	if !grant.Predicted { // A prediction may know no old values.
		change.Fields = grant.Fields
	}
	return change
}

// Manifest decodes an entry of spec.objects.
func Manifest(raw runtime.RawExtension) (*unstructured.Unstructured, error) {
	object := &unstructured.Unstructured{}
	if err := object.UnmarshalJSON(raw.Raw); err != nil {
		return nil, fmt.Errorf("it needs apiVersion, kind and metadata.name: %w", err)
	}
	return object, nil
}

// RefOf returns a reference to the object.
func RefOf(object *unstructured.Unstructured) v1alpha1.ObjectRef {
	return v1alpha1.ObjectRef{APIVersion: object.GetAPIVersion(), Kind: object.GetKind(), Namespace: object.GetNamespace(), Name: object.GetName()}
}

// ManifestFields returns what a manifest sets, apart from the object's identity.
func ManifestFields(object *unstructured.Unstructured) []v1alpha1.FieldChange {
	var fields []v1alpha1.FieldChange
	for _, leaf := range patch.Leaves(object.Object) {
		switch leaf.Path {
		case "/apiVersion", "/kind", "/metadata/name", "/metadata/namespace":
		default:
			fields = append(fields, leaf)
		}
	}
	return fields
}
