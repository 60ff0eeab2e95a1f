package admission

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"

	"gomodules.xyz/jsonpatch/v2"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/fieldpath"
	"github.com/countersign/countersign/internal/patch"
	"github.com/countersign/countersign/internal/target"
)

// stampListKeys gives each strategicMerge the keys of its lists, whatever keys it came with. One that is unchanged keeps those that
// it had: a later edit of a CRD must not change what people approved. The object is changed as the operations will change it.
func (w *Webhook) stampListKeys(ctx context.Context, kind string, object, old *loose) (operations []jsonpatch.Operation, _ error) {
	lookups := w.schemas.Lookups(ctx)
	for _, path := range patchPaths(kind, object) {
		spec, _ := fieldpath.Descend(object.Spec, fieldpath.Split(path)).(map[string]any)
		var stored, keys any
		if old != nil {
			stored = fieldpath.Descend(old.Spec, fieldpath.Split(path))
		}
		if keys = fieldpath.Child(stored, "listKeys"); !reflect.DeepEqual(spec["strategicMerge"], fieldpath.Child(stored, "strategicMerge")) {
			var err error
			if keys, err = listKeys(spec, lookups); errors.Is(err, target.ErrNoSchema) {
				return nil, fmt.Errorf("it is not known how the lists of a strategicMerge merge: %w; check the spelling and that the CRD is installed, or use jsonPatch", err)
			} else if err != nil {
				return nil, err
			}
		}
		switch at := "/spec" + path + "/listKeys"; {
		case reflect.DeepEqual(keys, spec["listKeys"]):
		case keys == nil:
			delete(spec, "listKeys")
			operations = append(operations, jsonpatch.NewOperation("remove", at, nil))
		case spec != nil:
			spec["listKeys"] = keys
			operations = append(operations, jsonpatch.NewOperation("add", at, keys))
		}
	}
	return operations, nil
}

// patchPaths returns where an object's spec holds patches. It has none if validation will refuse the spec for its size.
func patchPaths(kind string, object *loose) (paths []string) {
	holder := ""
	if kind == v1alpha1.KindInquiry {
		holder = "/proposal"
	}
	spec, _ := fieldpath.Descend(object.Spec, fieldpath.Split(holder)).(map[string]any)
	if checkSize(&loose{Spec: spec}) != nil {
		return nil
	}
	if kind != v1alpha1.KindProposal && kind != v1alpha1.KindInquiry {
		return []string{""}
	}
	patches, _ := spec["patches"].([]any)
	for i := range min(len(patches), maxChanges) {
		paths = append(paths, fmt.Sprintf("%s/patches/%d", holder, i))
	}
	return paths
}

// listKeys returns them as loose JSON. A malformed spec has none, and is left for validation to describe.
func listKeys(spec map[string]any, lookups func(v1alpha1.TargetRef) patch.Lookup) (any, error) {
	var typed v1alpha1.PatchSpec
	if raw, err := json.Marshal(spec); err != nil || utiljson.Unmarshal(raw, &typed) != nil {
		return nil, err
	}
	keys, err := patch.ListKeysOf(&typed, lookups(typed.TargetRef))
	if err != nil || keys == nil {
		return nil, err
	}
	return fieldpath.Decode(fieldpath.Encode(keys)), nil
}
