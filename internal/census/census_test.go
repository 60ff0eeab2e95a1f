package census

import (
	"context"
	"errors"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"github.com/prometheus/client_golang/prometheus"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/countersign/countersign/api/v1alpha1"
)

// held is what a cache holds.
type held struct {
	client.Reader
	namespaced []v1alpha1.ObjectPatch
	cluster    []v1alpha1.ClusterObjectPatch
	proposals  []v1alpha1.Proposal
	err        error
}

func (h held) List(_ context.Context, list client.ObjectList, _ ...client.ListOption) error {
	switch list := list.(type) {
	case *v1alpha1.ObjectPatchList:
		list.Items = h.namespaced
	case *v1alpha1.ClusterObjectPatchList:
		list.Items = h.cluster
	case *v1alpha1.ProposalList:
		list.Items = h.proposals
	}
	return h.err
}

// scrape returns each gauge by its name and its labels' values, which are in the order of the labels' names.
func scrape(t *testing.T, cache held) map[string]float64 {
	registry := prometheus.NewPedanticRegistry()
	registry.MustRegister(New(t.Context(), cache))
	families, err := registry.Gather()
	if err != nil {
		t.Fatal(err)
	}
	gauges := map[string]float64{}
	for _, family := range families {
		for _, metric := range family.Metric {
			name := family.GetName()
			for _, label := range metric.Label {
				name += " " + label.GetValue()
			}
			gauges[name] = metric.Gauge.GetValue()
		}
	}
	return gauges
}

func TestAnEmptyClusterIsNotAFailedScrape(t *testing.T) {
	g := NewWithT(t)
	g.Expect(scrape(t, held{})).To(Equal(map[string]float64{
		"countersign_patches Applied Applied": 0, "countersign_remedies Open PullRequest": 0, "countersign_oldest_waiting_proposal_seconds": 0,
	}))
	g.Expect(scrape(t, held{err: errors.New("the cache is not filled")})).To(BeEmpty())
}

func TestBothKindsOfPatchCountTogether(t *testing.T) {
	applied := v1alpha1.PatchStatus{State: v1alpha1.StateApplied, Conditions: []metav1.Condition{{Type: v1alpha1.ConditionReady, Reason: v1alpha1.ReasonApplied}}}
	merged := applied
	merged.GitOps = &v1alpha1.GitOpsStatus{Remedy: &v1alpha1.Remedy{Type: v1alpha1.RemedyPullRequest, State: v1alpha1.RemedyMerged}}
	gauges := scrape(t, held{namespaced: []v1alpha1.ObjectPatch{{Status: applied}, {}}, cluster: []v1alpha1.ClusterObjectPatch{{Status: merged}}})
	NewWithT(t).Expect(gauges).To(Equal(map[string]float64{
		"countersign_patches Applied Applied":         2,
		"countersign_remedies Merged PullRequest":     1,
		"countersign_remedies Open PullRequest":       0,
		"countersign_oldest_waiting_proposal_seconds": 0,
	}))
}

func TestOnlyAnUndecidedProposalWaits(t *testing.T) {
	aged := func(phase v1alpha1.Phase, age time.Duration) (p v1alpha1.Proposal) {
		p.Status.Phase, p.CreationTimestamp = phase, metav1.NewTime(time.Now().Add(-age))
		return p
	}
	gauges := scrape(t, held{proposals: []v1alpha1.Proposal{
		aged(v1alpha1.PhaseApproved, 9*time.Hour), aged(v1alpha1.PhaseAwaitingApproval, 2*time.Hour), aged(v1alpha1.PhaseAwaitingApproval, time.Hour),
	}})
	NewWithT(t).Expect(gauges["countersign_oldest_waiting_proposal_seconds"]).To(BeNumerically("~", 7200, 600))
}
