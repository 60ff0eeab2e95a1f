package gitops

import (
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/countersign/countersign/internal/fieldpath"
)

// Step is one segment of a path, as it applies to an object.
type Step struct {
	// Segment is the unescaped segment.
	Segment string
	// Item is set if the segment picks an item of a list.
	Item bool
	// Index is the item's position, or -1 if the object has no such item.
	Index int
	// Key is the member that identifies the item. It is empty if only the position does.
	Key string
	// Merged is set if the list belongs to a built-in kind and is merged item by item, not written whole.
	Merged bool
}

// Steps follows a path through an object.
func Steps(obj *unstructured.Unstructured, path string) []Step {
	segments := fieldpath.Split(path)
	steps := make([]Step, len(segments))
	var node any = obj.Object
	for i, segment := range segments {
		list, isList := node.([]any)
		key, _, keyed := fieldpath.ItemKey(segment)
		members, isObject := node.(map[string]any)
		steps[i], node = Step{Segment: segment}, members[segment]
		if isList || (keyed && !isObject) {
			steps[i] = Step{Segment: segment, Item: true, Index: fieldpath.Index(list, segment), Key: key}
			if steps[i].Index >= 0 {
				node = list[steps[i].Index]
			}
		}
	}
	markMerged(obj, steps)
	return steps
}

// InList reports whether any step picks an item of a list.
func InList(steps []Step) bool {
	return slices.ContainsFunc(steps, func(step Step) bool { return step.Item })
}

// Prefix returns the path that the steps spell.
func Prefix(steps []Step) string {
	segments := make([]string, len(steps))
	for i, step := range steps {
		segments[i] = step.Segment
	}
	return fieldpath.Join(segments...)
}

// BuiltIn reports whether an object is of one of Kubernetes' own kinds, whose lists may have merge keys.
func BuiltIn(obj *unstructured.Unstructured) bool {
	return scheme.Scheme.Recognizes(obj.GroupVersionKind())
}

func markMerged(obj *unstructured.Unstructured, steps []Step) {
	typed, err := scheme.Scheme.New(obj.GroupVersionKind())
	if err != nil {
		return
	}
	var at strategicpatch.LookupPatchMeta
	at, err = strategicpatch.NewPatchMetaFromStruct(typed)
	for i := 0; err == nil && i+1 < len(steps); i++ {
		if !steps[i+1].Item {
			at, _, err = at.LookupPatchMetadataForStruct(steps[i].Segment)
			continue
		}
		var meta strategicpatch.PatchMeta
		at, meta, err = at.LookupPatchMetadataForSlice(steps[i].Segment)
		i++
		steps[i].Merged = err == nil && meta.GetPatchMergeKey() != ""
	}
}
