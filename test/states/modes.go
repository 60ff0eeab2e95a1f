package states

import (
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	v1 "github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/batch"
)

func allOrNothing(s *State) { s.Proposal.Spec.Mode = v1.ModeAllOrNothing }

var wholeFailed = phase(v1.PhaseFailed, v1.ReasonLivePatchRejected, "A webhook refused a write. It is all or nothing, so whatever was applied is to be undone.")

// Batch is an independent Proposal, with a State for each of its parts.
type Batch struct {
	Proposal *v1.Proposal
	Parts    []State
}

// Proposals returns the parts' Proposals.
func (b Batch) Proposals() (parts []*v1.Proposal) {
	for _, part := range b.Parts {
		parts = append(parts, part.Proposal)
	}
	return parts
}

// RightSizing has six changes for the channel CSHOP, of two owners and in several states, and then two for CBANK.
func RightSizing() Batch {
	changes := []struct{ state, namespace, name, before, after string }{
		{"waiting with Keep on offer", "shop", "checkout", "500m", "250m"},
		{"waiting with Keep on offer", "shop", "cart", "500m", "64"},
		{"waiting", "shop-jobs", "mailer", "1Gi", "1280Mi"},
		{"applied", "shop-jobs", "indexer", "2", "1500m"},
		{"rejected", "shop-jobs", "reports", "4Gi", "512Mi"},
		{"out of repairs", "shop-jobs", "thumbnails", "200m", "300m"},
		{"waiting", "bank", "ledger", "1", "2"},
		{"applied", "bank", "audit", "1", "3"},
	}
	b := Batch{Proposal: submitted()}
	spec := &b.Proposal.Spec
	spec.Title, spec.Rationale, spec.Mode = "Right-size after a week of measurements", "Requests follow the 95th percentile.", v1.ModeIndependent
	template := spec.Patches[0]
	spec.Patches = nil
	for _, c := range changes {
		template.Namespace, template.TargetRef.Name = c.namespace, c.name
		spec.Patches = append(spec.Patches, template)
	}
	name := func(change int) string { return fmt.Sprint("raise-", change) }
	batch.Begin(b.Proposal, name)
	for i, c := range changes {
		part := Named(c.state)
		p := part.Proposal
		p.Name, p.Spec, p.Status.Review.SlackChannels = name(i+1), batch.Part(b.Proposal, i+1), []string{"CSHOP"}
		if c.namespace == "bank" {
			p.Status.Review.SlackChannels = []string{"CBANK"}
		}
		if len(part.Patches) == 0 {
			p.UID = types.UID(p.Name)
		}
		preview := &p.Status.Preview[0]
		preview.Target, preview.Fields[0].Before, preview.Fields[0].After = spec.Patches[i].Target(), `"`+c.before+`"`, `"`+c.after+`"`
		if p.Status.Review.Keep != nil {
			preview.GitOps = &v1.Ownership{Owner: argo(), Conflict: metav1.ConditionTrue, Reason: "SelfHeal", Message: "Self-heal is on, so Argo CD will put the field back."}
		}
		b.Parts = append(b.Parts, part)
	}
	b.Proposal.UID = "whole-uid"
	for _, part := range b.Parts {
		part.Proposal.Spec.PartOf.UID = b.Proposal.UID
	}
	batch.Gather(b.Proposal, b.Proposals(), "https://countersign.example/proposals/agents/raise")
	return b
}
