package admission

import (
	"context"
	"fmt"
	"net/http"
	"reflect"
	"slices"
	"strings"

	"gomodules.xyz/jsonpatch/v2"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/patch"
)

const (
	// maxInquiries is how many Inquiries of one user may be stored at a time.
	maxInquiries  = 50
	maxOwnerPaths = 100
)

func stampInquiry(req admission.Request, old *loose) admission.Response {
	if old != nil {
		return admission.Allowed("")
	}
	return admission.Patched("", jsonpatch.NewOperation("add", "/spec/asker", requester(req)))
}

func (w *Webhook) validateInquiry(ctx context.Context, req admission.Request, object, old *loose) admission.Response {
	if old != nil {
		if !reflect.DeepEqual(object.Spec, old.Spec) {
			return verdict(req, field.ErrorList{field.Forbidden(specPath, "an Inquiry is immutable; create a new one")})
		}
		return admission.Allowed("")
	}
	// A Proposal that is just inside the limit can be dry-run too.
	asked := object
	if proposal, ok := object.Spec["proposal"].(map[string]any); ok {
		asked = &loose{Spec: proposal}
	}
	if faults := checkSize(asked); faults != nil {
		return verdict(req, faults)
	}
	inquiry, _, err := decode[v1alpha1.Inquiry](req)
	if err != nil {
		return admission.Errored(http.StatusBadRequest, err)
	}
	faults := checkInquiry(&inquiry.Spec)
	if !reflect.DeepEqual(inquiry.Spec.Asker, requester(req)) {
		faults = append(faults, field.Forbidden(specPath.Child("asker"), "it must be the user who creates the Inquiry"))
	}
	var stored v1alpha1.InquiryList
	if err := w.cache.List(ctx, &stored, client.UnsafeDisableDeepCopy); err != nil {
		return admission.Errored(http.StatusInternalServerError, err)
	}
	if own := slices.DeleteFunc(stored.Items, func(q v1alpha1.Inquiry) bool { return q.Spec.Asker.Username != req.UserInfo.Username }); len(own) >= maxInquiries {
		return admission.Denied(fmt.Sprintf("%s has %d Inquiries, which is the limit; each goes a minute after its answer", req.UserInfo.Username, len(own)))
	}
	return verdict(req, faults)
}

func checkInquiry(spec *v1alpha1.InquirySpec) field.ErrorList {
	questions := 0
	for _, asked := range []bool{spec.Proposal != nil, spec.Owner != nil, spec.Policies, spec.Checks, spec.Undo != nil, spec.Decision != nil} {
		if asked {
			questions++
		}
	}
	switch {
	case questions != 1:
		return field.ErrorList{field.Required(specPath, "give exactly one of proposal, owner, policies, checks, undo and decision")}
	case spec.Proposal != nil:
		return checkChanges(spec.Proposal)
	case spec.Owner != nil:
		return checkOwnerQuestion(spec.Owner, specPath.Child("owner"))
	}
	return nil
}

func checkOwnerQuestion(question *v1alpha1.OwnerQuestion, at *field.Path) (faults field.ErrorList) {
	faults = patch.ValidateRef(question.Target, at.Child("target"))
	if len(question.Paths) > maxOwnerPaths {
		return append(faults, field.TooMany(at.Child("paths"), len(question.Paths), maxOwnerPaths))
	}
	for i, path := range question.Paths {
		if !strings.HasPrefix(path, "/") || len(path) > 1024 {
			faults = append(faults, field.Invalid(at.Child("paths").Index(i), field.OmitValueType{}, "must be a JSON pointer such as /spec/replicas, of at most 1024 bytes"))
		}
	}
	return faults
}
