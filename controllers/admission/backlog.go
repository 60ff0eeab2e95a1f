package admission

import (
	"context"

	admissionv1 "k8s.io/api/admission/v1"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"
)

// Backlog knows how much of the audit log is not exported.
type Backlog interface {
	// Admit returns a warning for whoever proposes, and whether it is a refusal.
	Admit(ctx context.Context) (warning string, refused bool)
}

// unlessBacklogged judges new Proposals, and new patches, each of which becomes one. What exists can still be paused, decided and undone.
func (w *Webhook) unlessBacklogged(ctx context.Context, req admission.Request, response admission.Response) admission.Response {
	if w.Backlog == nil || req.Operation != admissionv1.Create || !response.Allowed {
		return response
	}
	switch warning, refused := w.Backlog.Admit(ctx); {
	case refused:
		return admission.Denied(warning)
	case warning != "":
		return response.WithWarnings(warning)
	}
	return response
}
