package slack

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/view"
	"github.com/countersign/countersign/test/states"
)

func cardJSON(t *testing.T, s states.State) string {
	encoded, err := json.Marshal(testSite.card(view.Of(s.Proposal, s.Patches...)))
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	return string(encoded)
}

func TestFortyChangesShareTheirRemarksAndFitACard(t *testing.T) {
	g, s := NewWithT(t), states.Named("waiting with Keep on offer")
	p := s.Proposal
	for i := 1; i < 40; i++ {
		change := *p.Status.Preview[0].DeepCopy()
		if change.Target.Name = fmt.Sprint("limits-", i); i == 2 || i >= 10 && i < 20 {
			change.Warnings = []string{"An autoscaler sets this."}
		}
		p.Spec.Patches, p.Status.Preview = append(p.Spec.Patches, p.Spec.Patches[0]), append(p.Status.Preview, change)
	}
	card := cardJSON(t, s)
	for _, once := range []string{"will revert this change", "repairs drift", "For all 40 changes:", "For changes 3, 11–20:", "An autoscaler sets this."} {
		g.Expect(strings.Count(card, once)).To(Equal(1), once)
	}
	g.Expect(fitsCard(view.Of(p), v1alpha1.ActionApply)).To(BeTrue())
}

func TestATimeInASentenceIsLocal(t *testing.T) {
	card := cardJSON(t, states.Named("waiting for its window"))
	NewWithT(t).Expect(card).To(And(ContainSubstring(`"type":"date","timestamp":1583186400`), Not(ContainSubstring("opens at 2020"))))
}
