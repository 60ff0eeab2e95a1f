package admission

import (
	"context"
	"errors"
	"maps"
	"net/http"
	"reflect"

	"gomodules.xyz/jsonpatch/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/target"
)

// stamp edits single fields. Re-encoding the object would lose the nulls of a merge patch.
func (w *Webhook) stamp(ctx context.Context, req admission.Request) admission.Response {
	object, old, err := decode[loose](req)
	if err != nil {
		return admission.Errored(http.StatusBadRequest, err)
	}
	if object.Spec == nil {
		return admission.Denied("spec is required")
	}
	listKeys, err := w.stampListKeys(ctx, req.Kind.Kind, object, old)
	if errors.Is(err, target.ErrNoSchema) {
		return admission.Denied(err.Error())
	} else if err != nil {
		return admission.Errored(http.StatusServiceUnavailable, err)
	}
	var response admission.Response
	switch req.Kind.Kind {
	case v1alpha1.KindProposal:
		response = stampProposal(req, old)
	case v1alpha1.KindInquiry:
		response = stampInquiry(req, old)
	default:
		response = stampPatch(req, object, old)
	}
	response.Patches = append(response.Patches, listKeys...)
	return response
}

func stampProposal(req admission.Request, old *loose) admission.Response {
	if old == nil {
		return admission.Patched("",
			jsonpatch.NewOperation("add", "/spec/proposer", requester(req)),
			jsonpatch.NewOperation("add", "/spec/submittedAt", metav1.NowMicro()))
	}
	// Applying the same manifest again must not read as an edit of what admission added.
	var restore []jsonpatch.Operation
	for _, key := range []string{"proposer", "submittedAt"} {
		if value, ok := old.Spec[key]; ok {
			restore = append(restore, jsonpatch.NewOperation("add", "/spec/"+key, value))
		}
	}
	return admission.Patched("", restore...)
}

// protectedAnnotations returns what the two annotations that no user may set must hold. Whoever
// writes a spec becomes its author, and the patch is no longer the one that a Proposal made.
func protectedAnnotations(req admission.Request, object, old *loose) (map[string]string, error) {
	if old != nil && reflect.DeepEqual(object.Spec, old.Spec) {
		return map[string]string{
			v1alpha1.AnnotationAuthor:   old.Metadata.Annotations[v1alpha1.AnnotationAuthor],
			v1alpha1.AnnotationProposal: old.Metadata.Annotations[v1alpha1.AnnotationProposal],
		}, nil
	}
	editor, err := author(req)
	return map[string]string{v1alpha1.AnnotationAuthor: editor, v1alpha1.AnnotationProposal: ""}, err
}

// stampPatch corrects the protected annotations rather than refusing, so that a backup can be restored.
func stampPatch(req admission.Request, object, old *loose) admission.Response {
	protected, err := protectedAnnotations(req, object, old)
	if err != nil {
		return admission.Errored(http.StatusInternalServerError, err)
	}
	annotations := map[string]string{}
	maps.Copy(annotations, object.Metadata.Annotations)
	var warnings []string
	for key, value := range protected {
		if sent := annotations[key]; sent != "" && sent != value && (old == nil || sent != old.Metadata.Annotations[key]) {
			warnings = append(warnings, "the annotation "+key+" is set by Countersign alone; yours was ignored")
		}
		delete(annotations, key)
		if value != "" {
			annotations[key] = value
		}
	}
	if maps.Equal(annotations, object.Metadata.Annotations) {
		return admission.Allowed("")
	}
	return admission.Patched("", jsonpatch.NewOperation("add", "/metadata/annotations", annotations)).WithWarnings(warnings...)
}
