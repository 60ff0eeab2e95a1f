package proposal

import (
	"testing"

	. "github.com/onsi/gomega"

	"github.com/countersign/countersign/api/v1alpha1"
)

func TestADryRunRecordsARefusedChangeAsRefused(t *testing.T) {
	_, records := dryRunRecords(&v1alpha1.Proposal{}, &v1alpha1.InquiryStatus{Preview: []v1alpha1.ChangePreview{
		{Warnings: []string{"The target already has these values."}}, {Warnings: []string{wouldBeRefused + "No policy covers it."}},
	}}, nil)
	NewWithT(t).Expect(records).To(HaveExactElements(
		HaveField("Result", "Drawn"), And(HaveField("Result", "Refused"), HaveField("Message", "No policy covers it."))))
}
