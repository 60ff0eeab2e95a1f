package patch

import (
	"errors"
	"fmt"
	"strings"
	"time"

	kjson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/fieldpath"
)

const (
	maxOperations = 100
	maxPath       = 1024
)

// ErrInvalid marks a spec that is malformed or does not fit its target.
var ErrInvalid = errors.New("invalid patch")

// reserved are the fields that identify an object or that only the API server writes.
var reserved = []string{
	"/apiVersion", "/kind", "/metadata/name", "/metadata/namespace", "/metadata/uid", "/metadata/resourceVersion",
	"/metadata/generation", "/metadata/creationTimestamp", "/metadata/deletionTimestamp", "/metadata/managedFields",
}

// program is what a spec changes, parsed.
type program struct {
	leaves     []leaf
	strategic  *mapping
	operations []operation
	// holder has what the patch has written and lost so far.
	holder Holder
	// lenient passes over an operation that does not fit.
	lenient bool
}

// leaf is a scalar, null, list or empty object of a merge patch.
type leaf struct {
	segments []string
	value    any
}

// Validate checks everything about a spec that does not depend on its target.
func Validate(spec *v1alpha1.PatchSpec, at *field.Path) field.ErrorList {
	errs := LimitSelectors(at.Child("jsonPatch"), spec)
	if errs == nil {
		_, errs = parse(spec, at)
	}
	errs = append(errs, validateTarget(spec.TargetRef, at.Child("targetRef"))...)
	errs = append(errs, validateCount(spec.RetryAmount, at.Child("retryAmount"))...)
	errs = append(errs, validateDuration(spec.RequeueInterval, at.Child("requeueInterval"))...)
	errs = append(errs, validateDuration(spec.RevertAfter, at.Child("revertAfter"))...)
	if drift, at := spec.Drift, at.Child("drift"); drift != nil {
		errs = append(errs, validateCount(drift.RetryAmount, at.Child("retryAmount"))...)
		errs = append(errs, validateDuration(drift.StabilizationWindow, at.Child("stabilizationWindow"))...)
		errs = append(errs, validateDuration(drift.RetryInterval, at.Child("retryInterval"))...)
		if drift.RetryInterval.Or(0) > MaxRepairWait {
			errs = append(errs, field.Invalid(at.Child("retryInterval"), drift.RetryInterval, "must be at most 24h"))
		}
	}
	if spec.Once && spec.Drift != nil {
		errs = append(errs, field.Forbidden(at.Child("drift"), "a patch with once is never repaired; leave one of them out"))
	}
	if spec.Verify != nil {
		errs = append(errs, validateDuration(spec.Verify.Timeout, at.Child("verify", "timeout"))...)
	}
	return errs
}

func validateTarget(ref v1alpha1.TargetRef, at *field.Path) (errs field.ErrorList) {
	errs = ValidateRef(ref.In(""), at)
	if ref.Subresource != "" && (ref.Subresource != "resize" || ref.APIVersion != "v1" || ref.Kind != "Pod") {
		errs = append(errs, field.Invalid(at.Child("subresource"), ref.Subresource, "only the resize subresource of a v1 Pod can be patched"))
	}
	return errs
}

func validateCount(count *int32, at *field.Path) field.ErrorList {
	if count != nil && *count < 0 {
		return field.ErrorList{field.Invalid(at, *count, "must not be negative; 0 is unlimited")}
	}
	return nil
}

func validateDuration(d v1alpha1.Duration, at *field.Path) field.ErrorList {
	if parsed, err := time.ParseDuration(string(d)); d != "" && (err != nil || parsed <= 0) {
		return field.ErrorList{field.Invalid(at, d, "must be a positive duration such as 90s, 5m or 24h; there is no unit for days")}
	}
	return nil
}

// load parses a spec for use.
func load(spec *v1alpha1.PatchSpec) (*program, error) {
	parsed, errs := parse(spec, field.NewPath("spec"))
	if len(errs) > 0 {
		return nil, fmt.Errorf("%w: %w", ErrInvalid, errs.ToAggregate())
	}
	return parsed, nil
}

func parse(spec *v1alpha1.PatchSpec, at *field.Path) (*program, field.ErrorList) {
	hasMerge := spec.Patch != nil && len(spec.Patch.Raw) > 0
	hasStrategic := spec.StrategicMerge != nil && len(spec.StrategicMerge.Raw) > 0
	if !hasMerge && !hasStrategic && len(spec.JSONPatch) == 0 {
		return nil, field.ErrorList{field.Required(at.Child("patch"), "give strategicMerge, patch or jsonPatch")}
	}
	if hasMerge && hasStrategic {
		return nil, field.ErrorList{field.Forbidden(at.Child("patch"), "give strategicMerge or patch, not both")}
	}
	if len(spec.JSONPatch) > maxOperations {
		return nil, field.ErrorList{field.TooMany(at.Child("jsonPatch"), len(spec.JSONPatch), maxOperations)}
	}
	var parsed program
	var errs field.ErrorList
	if hasMerge {
		parsed.leaves, errs = parseMerge(spec.Patch.Raw, at.Child("patch"))
	}
	if hasStrategic {
		parsed.strategic, errs = parseStrategic(spec, at.Child("strategicMerge"), listedKeys(spec))
	}
	for i, source := range spec.JSONPatch {
		op, problems := parseOperation(source, at.Child("jsonPatch").Index(i))
		parsed.operations, errs = append(parsed.operations, op), append(errs, problems...)
	}
	return &parsed, errs
}

func parseMerge(raw []byte, at *field.Path) (leaves []leaf, errs field.ErrorList) {
	var merge map[string]any
	if err := kjson.Unmarshal(raw, &merge); err != nil {
		return nil, field.ErrorList{field.Invalid(at, field.OmitValueType{}, "must be an object, as in RFC 7386")}
	}
	if len(merge) == 0 {
		return nil, field.ErrorList{field.Required(at, "must not be empty")}
	}
	leaves = leavesOf(merge, nil)
	for _, l := range leaves {
		at := at.Child(l.segments[0], l.segments[1:]...)
		if name := touchesReserved(l.segments); name != "" {
			errs = append(errs, field.Forbidden(at, name+" cannot be patched; targetRef names the object"))
		}
		if last := l.segments[len(l.segments)-1]; last == "$patch" || last == "$retainKeys" || strings.HasPrefix(last, "$setElementOrder/") {
			errs = append(errs, field.Forbidden(at, "this is a merge patch, not a strategic one; give it as strategicMerge"))
		}
	}
	return leaves, errs
}

func touchesReserved(segments []string) string {
	touched := fieldpath.Join(segments...)
	for _, name := range reserved {
		if fieldpath.Within(touched, name) || fieldpath.Within(name, touched) {
			return name
		}
	}
	return ""
}
