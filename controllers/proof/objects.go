package proof

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	v1 "github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/approvals"
	"github.com/countersign/countersign/internal/fault"
	"github.com/countersign/countersign/internal/forge"
	"github.com/countersign/countersign/internal/pullrequest"
	"github.com/countersign/countersign/internal/standing"
	"github.com/countersign/countersign/internal/writeback"
)

// lookWithObjects proves a draft with the objects that the Proposal creates for its owner. As in the pull request, one
// that is refused is left out, and the rest go on.
func (v prover) lookWithObjects(ctx context.Context, p *v1.Proposal, draft pullrequest.Draft, edit *v1.ProvenEdit) (forge.Proof, error) {
	patches := len(draft.Changes)
	draft.Changes = slices.Clone(draft.Changes)
	var added []v1.ObjectRef
	leaveOut := func(object v1.ObjectRef, why error) {
		edit.LeftOut = append(edit.LeftOut, fmt.Sprintf("%s: %s", object, fault.Sentence(why)))
	}
	for i, manifest := range p.Spec.Objects {
		created := p.Status.Preview[i].Target
		if home := pullrequest.HomeOf(created, p.Status.Preview); home == nil || !standing.SameOwner(*home, edit.Owner) {
			continue
		}
		object, err := approvals.Manifest(manifest)
		if err = cmp.Or(err, pullrequest.CheckAsCreated(created, p.Status.Preview)); err != nil {
			leaveOut(created, err)
			continue
		}
		draft.Changes, added = append(draft.Changes, writeback.Change{Object: object}), append(added, created)
	}
	for {
		proof, err := v.publisher.Look(ctx, &draft, nil)
		failure, fromGit := errors.AsType[*forge.Failure](err)
		if !fromGit || failure.Change <= patches {
			return proof, err
		}
		at := failure.Change - 1
		leaveOut(added[at-patches], err)
		draft.Changes, added = slices.Delete(draft.Changes, at, at+1), slices.Delete(added, at-patches, at-patches+1)
	}
}
