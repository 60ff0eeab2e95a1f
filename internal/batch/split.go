package batch

import (
	"context"
	"fmt"

	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/standing"
	"github.com/countersign/countersign/internal/text/clip"
)

// Each part repeats this much of the proposer's words, so that a hundred of them cost little more than the whole.
const (
	titleRoom     = 900
	rationaleRoom = 2000
)

// Part returns the spec of the Proposal for one change, which counts from 1.
func Part(whole *v1.Proposal, change int) v1.ProposalSpec {
	spec := &whole.Spec
	part := v1.ProposalSpec{
		Title: fmt.Sprintf("%s (change %d of %d)", clip.Text(spec.Title, titleRoom), change, spec.Size()), Rationale: clip.Text(spec.Rationale, rationaleRoom),
		Proposer: spec.Proposer, SubmittedAt: spec.SubmittedAt,
		PartOf: &v1.PartOf{ProposalRef: whole.Ref(), Change: int32(change), Changes: int32(spec.Size())},
	}
	switch n := change - len(spec.Objects); {
	case n > len(spec.Patches):
		part.Evictions = []v1.Eviction{spec.Evictions[n-len(spec.Patches)-1]}
	case n > 0:
		part.Patches = spec.Patches[n-1 : n]
	default:
		part.Objects = spec.Objects[change-1 : change]
	}
	return *part.DeepCopy()
}

// List returns a Proposal's parts in the order of its changes, with nil for each that the reader does not find.
func List(ctx context.Context, c client.Reader, whole *v1.Proposal) ([]*v1.Proposal, error) {
	var list v1.ProposalList
	if err := c.List(ctx, &list, client.InNamespace(whole.Namespace), client.MatchingLabels{v1.LabelPartOf: string(whole.UID)}); err != nil {
		return nil, fmt.Errorf("reading the changes of Proposal %s: %w", whole.Ref().Key(), err)
	}
	return Among(list.Items, whole), nil
}

// Among is List for Proposals that have been read.
func Among(proposals []v1.Proposal, whole *v1.Proposal) []*v1.Proposal {
	parts := make([]*v1.Proposal, whole.Spec.Size())
	for i := range proposals {
		if p := &proposals[i]; standing.IsPartOf(p, whole) {
			parts[p.Spec.PartOf.Change-1] = p
		}
	}
	return parts
}
