package admission

import (
	"context"
	"testing"

	. "github.com/onsi/gomega"
	admissionv1 "k8s.io/api/admission/v1"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"
)

type backlogOver bool

func (b backlogOver) Admit(context.Context) (string, bool) { return "export the log", bool(b) }

func TestBacklogHoldsBackOnlyWhatIsNew(t *testing.T) {
	g := NewWithT(t)
	judge := func(over backlogOver, operation admissionv1.Operation, so admission.Response) admission.Response {
		request := admission.Request{AdmissionRequest: admissionv1.AdmissionRequest{Operation: operation}}
		return (&Webhook{Backlog: over}).unlessBacklogged(t.Context(), request, so)
	}
	allowed, invalid := admission.Allowed("").WithWarnings("its own"), admission.Denied("it is malformed")
	g.Expect(judge(false, admissionv1.Create, allowed)).To(Equal(admission.Allowed("").WithWarnings("its own", "export the log")))
	g.Expect(judge(true, admissionv1.Create, allowed)).To(Equal(admission.Denied("export the log")))
	g.Expect(judge(true, admissionv1.Update, allowed)).To(Equal(allowed))
	g.Expect(judge(true, admissionv1.Create, invalid)).To(Equal(invalid))
}
