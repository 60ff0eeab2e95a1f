package patch

import (
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/fieldpath"
)

// AnyItem is the segment that stands for the items of a list in the path of a v1alpha1.ListKeys.
const AnyItem = "*"

const maxListKeys = 100

// secondKeys complete the merge keys that are only a part of what identifies an item: 53/TCP and 53/UDP are two ports.
var secondKeys = map[string]string{"containerPort": "protocol", "port": "protocol", "topologyKey": "whenUnsatisfiable"}

// Lookup says how the list at a path merges.
type Lookup func(path []string) (v1alpha1.ListKeys, error)

// ListKeysOf returns what a spec needs as its listKeys. It looks up only the lists that Kubernetes' own types do not describe.
func ListKeysOf(spec *v1alpha1.PatchSpec, lookup Lookup) ([]v1alpha1.ListKeys, error) {
	if spec.StrategicMerge == nil {
		return nil, nil
	}
	var all []v1alpha1.ListKeys
	var failure error
	// Validate reports what is malformed.
	_, _ = parseStrategic(spec, field.NewPath("strategicMerge"), func(path []string) (keys v1alpha1.ListKeys, _ error) {
		if i := keysAt(all, path); i >= 0 {
			return all[i], nil
		}
		// One more than the limit is enough for the API server to refuse the spec.
		if failure == nil && len(all) <= maxListKeys {
			keys, failure = lookup(path)
			keys.Path = fieldpath.Join(path...)
			all = append(all, keys)
		}
		return keys, failure
	})
	if failure != nil {
		return nil, failure
	}
	return all, nil
}

func keysAt(all []v1alpha1.ListKeys, path []string) int {
	wanted := fieldpath.Join(path...)
	return slices.IndexFunc(all, func(keys v1alpha1.ListKeys) bool { return keys.Path == wanted })
}

// listedKeys looks lists up in the spec itself.
func listedKeys(spec *v1alpha1.PatchSpec) Lookup {
	return func(path []string) (v1alpha1.ListKeys, error) {
		i := keysAt(spec.ListKeys, path)
		if i < 0 {
			return v1alpha1.ListKeys{}, fmt.Errorf("it is not known whether %s has a list here, or how it merges; check the path, or without a cluster "+
				"give listKeys: [{path: %s, type: map, keys: [name]}] as its schema has it", spec.TargetRef.Kind, fieldpath.Join(path...))
		}
		keys := spec.ListKeys[i]
		if (keys.Type == v1alpha1.ListMap) != (len(keys.Keys) > 0) || !slices.Contains([]string{v1alpha1.ListMap, v1alpha1.ListSet, v1alpha1.ListAtomic}, keys.Type) {
			return keys, errors.New("its entry in listKeys must have the type map and some keys, or the type set or atomic and none")
		}
		return keys, nil
	}
}

// builtInKeys reads a list's patch strategy from Kubernetes' own types, as the API server does.
func builtInKeys(target v1alpha1.TargetRef, path []string) (keys v1alpha1.ListKeys, known bool) {
	typed, err := scheme.Scheme.New(schema.FromAPIVersionAndKind(target.APIVersion, target.Kind))
	if err != nil {
		return keys, false
	}
	var at strategicpatch.LookupPatchMeta
	var meta strategicpatch.PatchMeta
	at, err = strategicpatch.NewPatchMetaFromStruct(typed)
	for i := 0; err == nil && i < len(path); i++ {
		if i+1 < len(path) && path[i+1] != AnyItem {
			at, _, err = at.LookupPatchMetadataForStruct(path[i])
		} else {
			at, meta, err = at.LookupPatchMetadataForSlice(path[i])
			i++
		}
	}
	switch key := meta.GetPatchMergeKey(); {
	case !slices.Contains(meta.GetPatchStrategies(), "merge"):
		keys.Type = v1alpha1.ListAtomic
	case key == "":
		keys.Type = v1alpha1.ListSet
	case secondKeys[key] != "":
		keys.Type, keys.Keys = v1alpha1.ListMap, []string{key, secondKeys[key]}
	default:
		keys.Type, keys.Keys = v1alpha1.ListMap, []string{key}
	}
	return keys, err == nil
}
