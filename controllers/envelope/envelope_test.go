package envelope

import (
	"errors"
	"fmt"
	"testing"

	. "github.com/onsi/gomega"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/approvals"
)

// The gate returns its result beside the error of a write that failed.
func TestAResultIsPassedOnOnlyWithoutAnError(t *testing.T) {
	g, result := NewWithT(t), v1alpha1.EnvelopeStatus{Message: "Approved.", Quorum: true}
	g.Expect(answer(result, nil)).To(Equal(&v1alpha1.EnvelopeStatus{Done: true, Message: "Approved.", Quorum: true}))
	g.Expect(answer(result, errors.New("etcd is down"))).To(Equal(&v1alpha1.EnvelopeStatus{Message: "etcd is down"}))
	g.Expect(answer(result, approvals.Refuse("Stale", "No."))).To(Equal(&v1alpha1.EnvelopeStatus{Refusal: &v1alpha1.InquiryRefusal{Reason: "Stale", Message: "No."}}))
	conflict := fmt.Errorf("storing: %w", apierrors.NewConflict(schema.GroupResource{}, "a", errors.New("changed")))
	g.Expect(answer(result, conflict)).To(And(HaveField("Conflict", true), HaveField("Done", false), HaveField("Quorum", false)))
}
