package remedy

import (
	"cmp"
	"context"

	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/fault"
	"github.com/countersign/countersign/internal/forge"
	"github.com/countersign/countersign/internal/gitops"
	"github.com/countersign/countersign/internal/hold"
	"github.com/countersign/countersign/internal/pullrequest"
	"github.com/countersign/countersign/internal/writeback"
)

// reversal is the edit that takes one patch's merged change out of Git again.
type reversal struct {
	// situation has no live object while the owner has yet to make a successor.
	situation  *situation
	made, back writeback.Change
	// confirmed are the consequences that it may take back.
	confirmed []v1.Consequence
}

// read asks no policy, as a slip in one must not stand in the way of an undo. The gate has asked who may order it.
// It notes in the remedy whether the old values can be held under this owner.
func (r reverts) read(ctx context.Context, remedy *v1.Remedy) (reversal, error) {
	f, merged := r.orders.journal.facts, remedy.Reverts
	found, err := r.orders.owners.Load(ctx, *remedy.Owner)
	if err != nil {
		return reversal{}, err
	} else if found == nil {
		return reversal{}, fault.Refuse("%s is gone.", gitops.Name(*remedy.Owner))
	}
	made := mergedChange(f.patch, merged)
	back := reversed(made, f.source())
	s := &situation{patch: f.patch, target: merged.Target, fields: back.Fields, found: found}
	if err := s.checkOwner(remedy.Owner, false); err != nil {
		return reversal{}, err
	}
	if len(back.Fields) == 0 {
		return reversal{}, fault.Refuse("The patch has no old values on record.")
	}
	live, err := r.orders.cluster.read(ctx, s.target)
	if client.IgnoreNotFound(err) != nil {
		return reversal{}, err
	} else if err == nil {
		s.live = live
	}
	if merged.NoHold = "The change is not in the object that was patched."; s.live != nil && s.target == f.patch.Target() {
		merged.NoHold = hold.Obstacle(found, s.live)
	}
	return reversal{situation: s, made: made, back: back, confirmed: merged.Consequences}, nil
}

// draft is enough for a look. An author completes it for a push.
func (r reversal) draft() *pullrequest.Draft {
	draft := &pullrequest.Draft{Owner: r.situation.found, Changes: []writeback.Change{r.back}}
	if live := r.situation.live; live != nil {
		draft.ClusterName = writeback.ClusterNameOf(live)
	}
	return draft
}

// vet takes a proof about this change, and the consequences that the change brings to it.
func (r reversal) vet(ctx context.Context, c cluster, proof forge.Proof, brought []v1.Consequence) (rehearsal string, err error) {
	err = cmp.Or(checkRevertible(r.made, r.back, proof.Original), checkTakesBack(brought, r.confirmed), pullrequest.CheckShowable(proof.Consequences))
	if err != nil || r.situation.live == nil {
		return "", err
	}
	return c.rehearse(ctx, r.situation, proof)
}
