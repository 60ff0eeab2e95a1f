package web

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/approvals"
	"github.com/countersign/countersign/internal/batch"
	"github.com/countersign/countersign/internal/standing"
	"github.com/countersign/countersign/internal/target"
	"github.com/countersign/countersign/internal/view"
)

// catalog is every Proposal and patch of one cluster, and who is looking. Its objects are the cache's own, and must not be changed.
type catalog struct {
	who       v1alpha1.Identity
	gate      *approvals.Gate
	proposals []v1alpha1.Proposal
	patches   []v1alpha1.Patch
}

func (c cluster) catalog(ctx context.Context, who v1alpha1.Identity) (*catalog, error) {
	var (
		policies  v1alpha1.ApprovalPolicyList
		proposals v1alpha1.ProposalList
	)
	for _, list := range []client.ObjectList{&policies, &proposals} {
		if err := c.cache.List(ctx, list, client.UnsafeDisableDeepCopy); err != nil {
			return nil, fmt.Errorf("reading the %T: %w", list, err)
		}
	}
	patches, err := target.AllPatches(ctx, c.cache, client.UnsafeDisableDeepCopy)
	if err != nil {
		return nil, err
	}
	gate := c.listGate()
	gate.Policies.Reader = policiesAsRead{c.cache, policies.Items}
	return &catalog{who: who, gate: gate, proposals: proposals.Items, patches: patches}, nil
}

// policiesAsRead spares each row a deep copy of every policy.
type policiesAsRead struct {
	client.Reader
	policies []v1alpha1.ApprovalPolicy
}

func (r policiesAsRead) List(ctx context.Context, list client.ObjectList, options ...client.ListOption) error {
	policies, ok := list.(*v1alpha1.ApprovalPolicyList)
	if !ok {
		return r.Reader.List(ctx, list, options...)
	}
	policies.Items = slices.Clone(r.policies)
	return ctx.Err() // Each row asks, so this ends a list that nobody waits for.
}

// proposalRows has a row for each wanted Proposal that the visitor may see.
func (c *catalog) proposalRows(ctx context.Context, wanted func(*v1alpha1.Proposal) bool) (rows []*row, err error) {
	byUID := make(map[types.UID]v1alpha1.Patch, len(c.patches))
	for _, patch := range c.patches {
		byUID[patch.GetUID()] = patch
	}
	for i := range c.proposals {
		p := &c.proposals[i]
		if standing.Independent(p) {
			r, err := c.batchRow(ctx, p, wanted)
			if err != nil {
				return nil, err
			} else if r != nil {
				rows = append(rows, r)
			}
			continue
		} else if p.Spec.PartOf != nil || !wanted(p) {
			continue
		}
		access, err := c.gate.Access(ctx, c.who, p)
		if err != nil {
			return nil, err
		} else if !access.See {
			continue
		}
		// The status says where each change stands, unless an earlier release wrote it.
		var patches []v1alpha1.Patch
		for _, ref := range p.Status.Patches {
			if patch, ok := byUID[ref.UID]; ok && len(p.Status.Changes) == 0 {
				patches = append(patches, patch)
			}
		}
		rows = append(rows, proposalRow(&proposalPage{Proposal: view.Of(p, patches...), Access: access, stored: p}, c.who))
	}
	return rows, nil
}

// batchRow stands for an independent Proposal and its parts. It is nil unless one of them is wanted, and the visitor may see it.
func (c *catalog) batchRow(ctx context.Context, whole *v1alpha1.Proposal, wanted func(*v1alpha1.Proposal) bool) (*row, error) {
	parts := batch.Among(c.proposals, whole)
	if !wanted(whole) && !slices.ContainsFunc(parts, func(part *v1alpha1.Proposal) bool { return part != nil && wanted(part) }) {
		return nil, nil
	}
	page, err := batchOf(ctx, c.gate, c.who, whole, parts)
	if errors.Is(err, errHidden) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	r := proposalRow(&proposalPage{Proposal: page.Proposal}, c.who)
	if r.need, r.Note = page.need(), ""; page.Others > 0 {
		r.Note = fmt.Sprint(page.Others, " more for other people")
	}
	return r, nil
}

// patchRows has a row for each wanted patch that the visitor may see.
func (c *catalog) patchRows(ctx context.Context, wanted func(v1alpha1.Patch) bool) (rows []*row, err error) {
	for _, p := range c.patches {
		if !wanted(p) {
			continue
		}
		access, err := c.gate.PatchAccess(ctx, c.who, p)
		if err != nil {
			return nil, err
		} else if access.See {
			rows = append(rows, patchRow(&patchPage{Patch: view.OfPatch(p), Access: access}, c.who))
		}
	}
	return rows, nil
}

// seesAnything tells someone with nothing to do from someone whom no policy names.
func (c *catalog) seesAnything(ctx context.Context) bool {
	for i := range c.proposals {
		if access, _ := c.gate.Access(ctx, c.who, &c.proposals[i]); access.See {
			return true
		}
	}
	return slices.ContainsFunc(c.patches, func(p v1alpha1.Patch) bool {
		access, _ := c.gate.PatchAccess(ctx, c.who, p)
		return access.See
	})
}
