package admission

import (
	"context"
	"net/http"
	"reflect"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/approvals"
	"github.com/countersign/countersign/internal/audit"
	"github.com/countersign/countersign/internal/keys"
	"github.com/countersign/countersign/internal/patch"
)

// maxSize is the most, in bytes, that the spec of a Proposal or of a patch may take.
const maxSize = 256 << 10

var specPath = field.NewPath("spec")

func (w *Webhook) validate(ctx context.Context, req admission.Request) admission.Response {
	if req.SubResource != "" {
		return admission.Denied("only Countersign writes the status of a " + req.Kind.Kind + "; decide in Slack, in GitHub or on the review page")
	}
	switch req.Kind.Kind {
	case v1alpha1.KindAuditSegment:
		return validateLog(ctx, req, w.Keys, "segment", audit.VerifySegment)
	case v1alpha1.KindAuditPack:
		return validateLog(ctx, req, w.Keys, "pack", audit.VerifyPack)
	case v1alpha1.KindEnvelope:
		return w.validateEnvelope(ctx, req)
	case v1alpha1.KindApprovalPolicy:
		return validatePolicy(req)
	}
	object, old, err := decode[loose](req)
	if err != nil {
		return admission.Errored(http.StatusBadRequest, err)
	}
	switch req.Kind.Kind {
	case v1alpha1.KindProposal:
		return w.unlessBacklogged(ctx, req, w.validateProposal(ctx, req, object, old))
	case v1alpha1.KindInquiry:
		return w.validateInquiry(ctx, req, object, old)
	}
	return w.unlessBacklogged(ctx, req, validatePatch(req, object, old))
}

// verdict answers as the API server's own validation does, so that kubectl names each field.
func verdict(req admission.Request, faults field.ErrorList) admission.Response {
	if len(faults) == 0 {
		return admission.Allowed("")
	}
	invalid := apierrors.NewInvalid(v1alpha1.GroupVersion.WithKind(req.Kind.Kind).GroupKind(), req.Name, faults)
	return admission.Response{AdmissionResponse: admissionv1.AdmissionResponse{Result: &invalid.ErrStatus}}
}

func validatePatch(req admission.Request, object, old *loose) admission.Response {
	// A later mutating webhook could have undone the stamp.
	protected, err := protectedAnnotations(req, object, old)
	if err != nil {
		return admission.Errored(http.StatusInternalServerError, err)
	}
	for key, value := range protected {
		if object.Metadata.Annotations[key] != value {
			return verdict(req, field.ErrorList{field.Forbidden(field.NewPath("metadata", "annotations").Key(key), "only Countersign sets it")})
		}
	}
	warnings := lostNulls(object)
	if old != nil && reflect.DeepEqual(object.Spec, old.Spec) {
		return admission.Allowed("").WithWarnings(warnings...)
	}
	if faults := checkSize(object); faults != nil {
		return verdict(req, faults)
	}
	// Both kinds have the same shape.
	typed, typedOld, err := decode[v1alpha1.ObjectPatch](req)
	if err != nil {
		return admission.Errored(http.StatusBadRequest, err)
	}
	faults := patch.Validate(&typed.Spec, specPath)
	if typedOld != nil && typedOld.Spec.TargetRef != typed.Spec.TargetRef {
		faults = append(faults, field.Forbidden(specPath.Child("targetRef"), "it is immutable; write a new patch"))
	}
	if typedOld != nil && typedOld.Spec.Once != typed.Spec.Once {
		faults = append(faults, field.Forbidden(specPath.Child("once"), "it is immutable; write a new patch"))
	}
	return verdict(req, faults).WithWarnings(warnings...)
}

// validatePolicy refuses malformed durations, and what approvals.Malformed finds. Other faults are warnings and show in the Ready
// condition: a stored faulty policy blocks what it governs, while a refused one would leave the old
// and perhaps laxer one in force.
func validatePolicy(req admission.Request) admission.Response {
	policy, _, err := decode[v1alpha1.ApprovalPolicy](req)
	if err != nil {
		return admission.Errored(http.StatusBadRequest, err)
	}
	faults := append(approvals.Malformed(&policy.Spec), checkDuration(policy.Spec.ExpiresAfter, specPath.Child("expiresAfter"))...)
	for i, window := range policy.Spec.Windows {
		faults = append(faults, checkDuration(window.Duration, specPath.Child("windows").Index(i).Child("duration"))...)
	}
	if len(faults) > 0 {
		return verdict(req, faults)
	}
	return admission.Allowed("").WithWarnings(approvals.Problems(&policy.Spec)...)
}

func checkDuration(value v1alpha1.Duration, at *field.Path) field.ErrorList {
	if parsed, err := time.ParseDuration(string(value)); err != nil || parsed <= 0 {
		return field.ErrorList{field.Invalid(at, value, "must be a positive duration such as 90s, 15m or 24h; there is no unit for days")}
	}
	return nil
}

// validateLog lets a backup be restored, and nothing else.
func validateLog[T any](ctx context.Context, req admission.Request, ring *keys.Ring, what string, verify func(context.Context, *keys.Ring, *T) error) admission.Response {
	if req.Operation != admissionv1.Create {
		return admission.Denied("the audit log cannot be edited or deleted")
	}
	object, _, err := decode[T](req)
	if err != nil {
		return admission.Errored(http.StatusBadRequest, err)
	}
	if err := verify(ctx, ring, object); err != nil {
		return admission.Denied("the " + what + " is not one that Countersign signed: " + err.Error())
	}
	return admission.Allowed("")
}
