package admission

import (
	"context"
	"net/http"

	admissionv1 "k8s.io/api/admission/v1"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/fleet"
)

// Envelopes checks the messages of a hub.
type Envelopes interface {
	Open(context.Context, *v1alpha1.Envelope) (fleet.Message, error)
}

// validateEnvelope stores only what the hub has signed, and keeps it stored: its name is what stops a replay.
func (w *Webhook) validateEnvelope(ctx context.Context, req admission.Request) admission.Response {
	if req.Operation != admissionv1.Create {
		return admission.Denied("an Envelope cannot be edited, and only Countersign deletes it")
	} else if w.Envelopes == nil {
		return admission.Denied("this cluster does not run with --fleet-role=member")
	}
	envelope, _, err := decode[v1alpha1.Envelope](req)
	if err != nil {
		return admission.Errored(http.StatusBadRequest, err)
	}
	// With a finalizer it would stay for ever, and with an owner the garbage collector would try to delete it.
	if len(envelope.Finalizers)+len(envelope.OwnerReferences) > 0 {
		return admission.Denied("an Envelope has no finalizer and no owner")
	}
	if _, err := w.Envelopes.Open(ctx, envelope); err != nil {
		return admission.Denied(err.Error())
	}
	return admission.Allowed("")
}
