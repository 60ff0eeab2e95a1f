package golden

import (
	"testing"

	. "github.com/onsi/gomega"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/standing"
)

// Two states have no field of their own, and are known only by how a stored message begins.
func TestStoredMessagesKeepTheirMeaning(t *testing.T) {
	g := NewWithT(t)
	patch := &v1alpha1.ObjectPatch{Status: v1alpha1.PatchStatus{Reason: "The undo failed and will be tried again. The server is busy."}}
	g.Expect(standing.UndoFailing(patch)).To(BeTrue())
	g.Expect(standing.HeldUp(&v1alpha1.Remedy{Message: "Held up, and being tried again: The host did not answer."})).To(BeTrue())
}
