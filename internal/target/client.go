package target

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/patch"
)

var (
	// ErrUnsupported marks a target of an unknown kind or of the wrong scope.
	ErrUnsupported = errors.New("unsupported target")
	// ErrUnknownKind is the ErrUnsupported that installing a CRD can end.
	ErrUnknownKind = fmt.Errorf("%w", ErrUnsupported)
)

// Client reaches targets through an uncached client.
type Client struct{ client.Client }

// Plan is a change as the API server would store it.
type Plan struct {
	// Fields are the fields that the spec names, then the side effects.
	Fields []v1alpha1.FieldChange
	// Dropped are the named paths for which the API server accepts the new value but does not keep it.
	Dropped []string
	// Result is the whole object.
	Result map[string]any
}

// Resolve finds the target's resource, and checks its scope.
func (c Client) Resolve(ref v1alpha1.ObjectRef) (*meta.RESTMapping, error) {
	kind := ref.GroupVersionKind()
	if kind.Version == "" {
		return nil, fmt.Errorf("%w: %q is not an apiVersion", ErrUnsupported, ref.APIVersion)
	}
	mapping, err := c.RESTMapper().RESTMapping(kind.GroupKind(), kind.Version)
	// The mapper also answers to a kind in lower case, which policies and claims would take for another kind.
	if meta.IsNoMatchError(err) || (err == nil && !c.spelledRight(mapping)) {
		return nil, fmt.Errorf("%w: the cluster has no kind %s in %s; check the spelling, or install its CRD", ErrUnknownKind, ref.Kind, ref.APIVersion)
	}
	if err != nil {
		return nil, fmt.Errorf("looking up the kind of %s: %w", ref, err)
	}
	switch namespaced := mapping.Scope.Name() == meta.RESTScopeNameNamespace; {
	case namespaced && ref.Namespace == "":
		return nil, fmt.Errorf("%w: %s is namespaced; use an ObjectPatch, or give the Proposal's entry a namespace", ErrUnsupported, ref.Kind)
	case !namespaced && ref.Namespace != "":
		return nil, fmt.Errorf("%w: %s is cluster-scoped; use a ClusterObjectPatch, or leave out the namespace of the Proposal's entry", ErrUnsupported, ref.Kind)
	}
	return mapping, nil
}

func (c Client) spelledRight(mapping *meta.RESTMapping) bool {
	kind, err := c.RESTMapper().KindFor(mapping.Resource)
	return err == nil && kind.Kind == mapping.GroupVersionKind.Kind
}

// Read returns the live target.
func (c Client) Read(ctx context.Context, ref v1alpha1.ObjectRef) (*unstructured.Unstructured, error) {
	live := &unstructured.Unstructured{}
	live.SetGroupVersionKind(ref.GroupVersionKind())
	if err := c.Get(ctx, client.ObjectKey{Namespace: ref.Namespace, Name: ref.Name}, live); err != nil {
		return nil, fmt.Errorf("reading %s: %w", ref, err)
	}
	return live, nil
}

// DryRun asks the API server what a spec would do to the live object. It fails with a conflict,
// which is Transient, if the object has changed since it was read.
func (c Client) DryRun(ctx context.Context, spec *v1alpha1.PatchSpec, live *unstructured.Unstructured) (Plan, error) {
	change, err := patch.ApplyContext(ctx, spec, live.Object)
	if err != nil {
		return Plan{}, err
	}
	return c.Try(ctx, change, spec.TargetRef.Subresource)
}

// Try is DryRun for a change that is worked out already.
func (c Client) Try(ctx context.Context, change *patch.Change, subresource string) (Plan, error) {
	result, err := c.Write(ctx, change.Before, change.After, subresource, client.DryRunAll)
	if err != nil {
		return Plan{}, err
	}
	return Outcome(change, result), nil
}

// Outcome compares a change with the object that the API server made of it.
func Outcome(change *patch.Change, result *unstructured.Unstructured) Plan {
	// The label is the hold's to put on and take off, and no side effect to approve or undo.
	fields := slices.DeleteFunc(change.Stored(result.Object), func(f v1alpha1.FieldChange) bool { return f.SideEffect && f.Path == v1alpha1.PathHeld })
	owners := OwnersOf(&unstructured.Unstructured{Object: change.Before})
	for i := range fields {
		fields[i].Managers = owners.Managers(fields[i].Path)
	}
	return Plan{Fields: fields, Dropped: change.Dropped(fields), Result: result.Object}
}

// Write turns the live object before into after. It carries the resourceVersion of before, so it
// never overwrites a change that it has not seen, even though it sends lists whole.
func (c Client) Write(ctx context.Context, before, after map[string]any, subresource string, options ...client.PatchOption) (*unstructured.Unstructured, error) {
	live := unstructured.Unstructured{Object: before}
	merge := unstructured.Unstructured{Object: patch.Merge(before, after)}
	merge.SetResourceVersion(live.GetResourceVersion())
	body, err := json.Marshal(merge.Object)
	if err != nil {
		return nil, err
	}
	result := &unstructured.Unstructured{}
	result.SetGroupVersionKind(live.GroupVersionKind())
	result.SetNamespace(live.GetNamespace())
	result.SetName(live.GetName())
	raw := client.RawPatch(types.MergePatchType, body)
	all := (&client.PatchOptions{FieldManager: v1alpha1.FieldManager}).ApplyOptions(options)
	if subresource == "" {
		return result, withoutEcho(c.Patch(ctx, result, raw, all))
	}
	return result, withoutEcho(c.SubResource(subresource).Patch(ctx, result, raw, &client.SubResourcePatchOptions{PatchOptions: *all}))
}

var echo = regexp.MustCompile(`^\s*"" is invalid: patch: Invalid value: "(?:[^"\\]|\\.)*": `)

// withoutEcho drops the whole object, which the API server quotes when a value has the wrong type.
// It would bury the cause, and copy fields that nobody proposed into statuses, cards and the audit log.
func withoutEcho(err error) error {
	if answer, ok := errors.AsType[*apierrors.StatusError](err); ok {
		answer.ErrStatus.Message = echo.ReplaceAllString(answer.ErrStatus.Message, "")
	}
	return err
}

// Transient reports whether the same request may succeed later.
func Transient(err error) bool {
	if err == nil || errors.Is(err, patch.ErrInvalid) || errors.Is(err, ErrUnsupported) || meta.IsNoMatchError(err) {
		return false
	}
	var answer apierrors.APIStatus
	if !errors.As(err, &answer) {
		return true
	}
	switch code := answer.Status().Code; code {
	case http.StatusConflict:
		return !apierrors.IsAlreadyExists(err)
	case http.StatusUnauthorized, http.StatusRequestTimeout, http.StatusTooManyRequests:
		return true
	default:
		return code >= http.StatusInternalServerError
	}
}

// DeniedByRBAC tells the authorizer's refusal from an admission plugin's, which has the same code.
func DeniedByRBAC(err error) bool {
	return apierrors.IsForbidden(err) && strings.Contains(err.Error(), " cannot ") && strings.Contains(err.Error(), " in API group ")
}
