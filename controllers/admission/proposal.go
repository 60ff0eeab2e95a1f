package admission

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"reflect"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/patch"
	"github.com/countersign/countersign/internal/seats"
	"github.com/countersign/countersign/internal/target"
)

const (
	maxChanges = 100
	// maxDepth is past any real manifest. Each level lengthens every path below it, so the cost of a preview grows with its square.
	maxDepth = 100
)

func (w *Webhook) validateProposal(ctx context.Context, req admission.Request, object, old *loose) admission.Response {
	if old != nil {
		if !reflect.DeepEqual(object.Spec, old.Spec) {
			return verdict(req, field.ErrorList{field.Forbidden(specPath, "a Proposal is immutable; create a new one, which supersedes this one")})
		}
		return admission.Allowed("")
	}
	if faults := checkSize(object); faults != nil {
		return verdict(req, faults)
	}
	p, _, err := decode[v1alpha1.Proposal](req)
	if err != nil {
		return admission.Errored(http.StatusBadRequest, err)
	}
	faults := checkChanges(&p.Spec)
	if !reflect.DeepEqual(p.Spec.Proposer, requester(req)) {
		faults = append(faults, field.Forbidden(specPath.Child("proposer"), "it must be the user who creates the Proposal"))
	}
	if p.Spec.ForPatch != nil {
		faults = append(faults, field.Forbidden(specPath.Child("forPatch"), "only Countersign sets it"))
	}
	if len(faults) == 0 {
		err := w.seats.Take(ctx, p, ptr.Deref(req.DryRun, false))
		if _, full := errors.AsType[*seats.Full](err); full {
			return admission.Denied(err.Error() + "; withdraw one or wait for a decision")
		} else if err != nil {
			return admission.Errored(http.StatusInternalServerError, err)
		}
	}
	return verdict(req, faults).WithWarnings(lostNulls(object)...)
}

func checkSize(object *loose) field.ErrorList {
	encoded, err := json.Marshal(object.Spec)
	if err != nil {
		return field.ErrorList{field.InternalError(specPath, err)}
	}
	if len(encoded) > maxSize {
		return field.ErrorList{field.Forbidden(specPath, fmt.Sprintf("it takes %d bytes, and the limit is %d KiB", len(encoded), maxSize>>10))}
	}
	if depth := nesting(encoded); depth > maxDepth {
		return field.ErrorList{field.Forbidden(specPath, fmt.Sprintf("it is nested %d levels deep, and the limit is %d", depth, maxDepth))}
	}
	return nil
}

// nesting returns the depth of valid JSON.
func nesting(encoded []byte) (deepest int) {
	decoder := json.NewDecoder(bytes.NewReader(encoded))
	decoder.UseNumber()
	for depth := 0; ; deepest = max(deepest, depth) {
		switch token, err := decoder.Token(); {
		case err != nil:
			return deepest
		case token == json.Delim('{'), token == json.Delim('['):
			depth++
		case token == json.Delim('}'), token == json.Delim(']'):
			depth--
		}
	}
}

func checkChanges(spec *v1alpha1.ProposalSpec) field.ErrorList {
	switch count := spec.Size(); {
	case count == 0:
		return field.ErrorList{field.Required(specPath.Child("patches"), "a Proposal needs a patch or an object, or an eviction")}
	case count > maxChanges:
		return field.ErrorList{field.Forbidden(specPath, fmt.Sprintf("it holds %d changes, and the limit is %d", count, maxChanges))}
	}
	faults := slices.Concat(checkObjects(spec), checkPatches(spec.Patches), checkEvictions(spec))
	if spec.Mode == v1alpha1.ModeAllOrNothing && len(spec.Objects) > 0 {
		faults = append(faults, field.Forbidden(specPath.Child("objects"),
			"mode AllOrNothing takes only patches, as deleting a created object takes a vote; create the objects in an earlier Proposal"))
	}
	if spec.PartOf != nil {
		faults = append(faults, field.Forbidden(specPath.Child("partOf"), "only Countersign sets it"))
	}
	if len(faults) > 0 {
		return faults
	}
	for i := range spec.Patches {
		for j := range i {
			a, b := &spec.Patches[i], &spec.Patches[j]
			if target.Key(a.Target()) == target.Key(b.Target()) && patch.Overlap(&a.PatchSpec, &b.PatchSpec) {
				faults = append(faults, field.Forbidden(specPath.Child("patches").Index(i), fmt.Sprintf("it changes the same field as spec.patches[%d]; merge the two", j)))
			}
		}
	}
	return faults
}

func checkPatches(patches []v1alpha1.ProposedPatch) field.ErrorList {
	at, specs := specPath.Child("patches"), make([]*v1alpha1.PatchSpec, len(patches))
	for i := range patches {
		specs[i] = &patches[i].PatchSpec
	}
	faults := patch.LimitSelectors(at, specs...)
	if faults != nil {
		return faults
	}
	for i, spec := range specs {
		faults = append(faults, patch.Validate(spec, at.Index(i))...)
		faults = append(faults, patch.ValidateNamespace(patches[i].Namespace, at.Index(i).Child("namespace"))...)
	}
	return faults
}

func checkEvictions(spec *v1alpha1.ProposalSpec) (faults field.ErrorList) {
	at := specPath.Child("evictions")
	if spec.Mode == v1alpha1.ModeAllOrNothing && len(spec.Evictions) > 0 {
		faults = append(faults, field.Forbidden(at, "mode AllOrNothing takes only patches, as an eviction cannot be undone; evict in a later Proposal"))
	}
	for i, eviction := range spec.Evictions {
		if faults = append(faults, patch.ValidateRef(eviction.Target(), at.Index(i))...); slices.Contains(spec.Evictions[:i], eviction) {
			faults = append(faults, field.Duplicate(at.Index(i), eviction.Target().String()))
		}
	}
	return faults
}

func checkObjects(spec *v1alpha1.ProposalSpec) field.ErrorList {
	var faults field.ErrorList
	seen := map[string]bool{}
	for i, raw := range spec.Objects {
		at := specPath.Child("objects").Index(i)
		var object metav1.PartialObjectMetadata
		if err := utiljson.Unmarshal(raw.Raw, &object); err != nil {
			faults = append(faults, field.Invalid(at, field.OmitValueType{}, err.Error()))
			continue
		}
		ref := v1alpha1.ObjectRef{APIVersion: object.APIVersion, Kind: object.Kind, Namespace: object.Namespace, Name: object.Name}
		switch {
		case ref.APIVersion == "" || ref.Kind == "" || ref.Name == "":
			faults = append(faults, field.Required(at, "a manifest needs apiVersion, kind and metadata.name"))
		case object.ResourceVersion != "" || object.UID != "" || len(object.ManagedFields) > 0:
			faults = append(faults, field.Forbidden(at.Child("metadata"), "a new object has no resourceVersion, uid or managedFields"))
		case seen[target.Key(ref)]:
			faults = append(faults, field.Duplicate(at, ref.String()))
		default:
			faults = append(faults, patch.ValidateManifest(ref, at)...)
		}
		seen[target.Key(ref)] = true
	}
	return faults
}
