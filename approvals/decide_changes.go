package approvals

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/standing"
)

// decidedAtOnce bounds the decisions of one request that are under way together.
const decidedAtOnce = 8

// Chosen is one change of an independent Proposal that a decision covers.
type Chosen struct {
	// Change counts from 1.
	Change int `json:"change"`
	// Digest is what a decision on that change's own Proposal would name or, for an undo, one on its patch.
	// It is empty if the person was not offered this action for it.
	Digest string `json:"digest,omitempty"`
}

var errNameChanges = Refuse(ReasonBadRequest, "Each change of this Proposal is decided alone. Choose at least one on its review page.")

// decideChanges is one decision on each chosen change, each judged, stored and recorded as if it were made alone.
func (g *Gate) decideChanges(ctx context.Context, req Request) (Result, error) {
	p, err := g.readProposal(ctx, req)
	if err != nil {
		return Result{}, err
	}
	if err := checkChosen(p, req.Changes); err != nil {
		return Result{}, err
	}
	answers := make([]changeAnswer, len(req.Changes))
	var group errgroup.Group
	group.SetLimit(decidedAtOnce)
	for i, chosen := range req.Changes {
		group.Go(func() error {
			result, err := g.decideChange(ctx, req, p, chosen)
			if _, refused := errors.AsType[*Refusal](err); err != nil && !refused {
				log.FromContext(ctx).Error(err, "deciding a change", "proposal", req.Proposal.Key(), "change", chosen.Change)
			}
			answers[i] = changeAnswer{chosen.Change, result, err}
			return nil
		})
	}
	_ = group.Wait() // Each answer holds its own error.
	return sumChanges(answers)
}

func checkChosen(p *v1alpha1.Proposal, changes []Chosen) error {
	if !standing.Independent(p) {
		return Refuse(ReasonBadRequest, "This Proposal is decided as a whole.")
	}
	seen := map[int]bool{}
	for _, chosen := range changes {
		if chosen.Change < 1 || chosen.Change > len(p.Status.Parts) || seen[chosen.Change] {
			return Refuse(ReasonBadRequest, "The decision names change %d twice, or there is no such change.", chosen.Change)
		}
		seen[chosen.Change] = true
	}
	return nil
}

func (g *Gate) decideChange(ctx context.Context, req Request, p *v1alpha1.Proposal, chosen Chosen) (Result, error) {
	entry := p.Status.Parts[chosen.Change-1]
	if chosen.Digest == "" {
		return Result{}, errNotOfferedForChange
	}
	// Without a UID the status is behind the page. The digest names the part all the same.
	req.Proposal, req.Digest, req.Changes = &v1alpha1.ProposalRef{Namespace: p.Namespace, Name: entry.Name, UID: entry.UID}, chosen.Digest, nil
	if req.Action == v1alpha1.ActionRevert {
		part, err := g.readProposal(ctx, req)
		if err != nil {
			return Result{}, err
		} else if len(part.Status.Patches) == 0 {
			return Result{}, errNotOfferedForChange
		}
		req.Proposal, req.Patch = nil, &part.Status.Patches[0]
	}
	return g.Decide(ctx, req)
}

var errNotOfferedForChange = Refuse(ReasonNotOffered, "That was not on offer there.")

type changeAnswer struct {
	change int
	result Result
	err    error
}

// sumChanges says each answer once, with the changes that got it, and first those that did not count. It fails only if none did.
func sumChanges(answers []changeAnswer) (Result, error) {
	type said struct {
		text    string
		changes []int
	}
	var counted, uncounted []said
	var refusal *Refusal
	sum := Result{Quorum: true}
	for _, a := range answers {
		list, text := &counted, a.result.Message
		if refused, ok := errors.AsType[*Refusal](a.err); ok {
			list, text, refusal = &uncounted, "Not counted. "+refused.Message, refused
		} else if a.err != nil {
			list, text = &uncounted, "A passing fault came between. Choose it again."
		}
		if sum.Quorum = sum.Quorum && a.err == nil && a.result.Quorum; a.err != nil {
			sum.Uncounted++
		}
		at := slices.IndexFunc(*list, func(s said) bool { return s.text == text })
		if at < 0 {
			at, *list = len(*list), append(*list, said{text: text})
		}
		(*list)[at].changes = append((*list)[at].changes, a.change)
	}
	lines := []string{fmt.Sprintf("Your decision counts for %d of %d chosen.", len(answers)-sum.Uncounted, len(answers))}
	for _, s := range slices.Concat(uncounted, counted) {
		lines = append(lines, Numbered(s.changes)+": "+s.text)
	}
	switch sum.Message = strings.Join(lines, " "); {
	case len(counted) > 0:
		return sum, nil
	case refusal != nil:
		return Result{}, &Refusal{Reason: refusal.Reason, Message: sum.Message}
	}
	return Result{}, answers[0].err
}

// Numbered names changes by their numbers, as in "Changes 1–3, 7".
func Numbered(changes []int) string {
	if len(changes) == 1 {
		return fmt.Sprint("Change ", changes[0])
	}
	changes = slices.Sorted(slices.Values(changes))
	var runs []string
	for first := 0; first < len(changes); {
		last := first
		for last+1 < len(changes) && changes[last+1] == changes[last]+1 {
			last++
		}
		if runs = append(runs, fmt.Sprint(changes[first])); last > first {
			runs[len(runs)-1] += fmt.Sprint("–", changes[last])
		}
		first = last + 1
	}
	return "Changes " + strings.Join(runs, ", ")
}
