package remedy

import (
	"context"

	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/fault"
	"github.com/countersign/countersign/internal/gitops"
	"github.com/countersign/countersign/internal/pullrequest"
)

// handover lets a patch retire once its owner reports a revision that declares the change and the live object
// matches. It goes by rendering, not by ancestry, so any way of merging counts, and so does an edit by hand.
type handover struct {
	journal   *journal
	cluster   cluster
	owners    owners
	publisher pullrequest.Publisher
	merges    merges
}

// merges is what a hand-over that has not come yet needs of orders.
type merges interface {
	reread(ctx context.Context, remedy *v1.Remedy) (*situation, error)
	checkMerge(ctx context.Context, remedy *v1.Remedy, draw pullrequest.Drafter) error
	react(ctx context.Context, remedy *v1.Remedy, err error) error
}

func (h handover) seek(ctx context.Context) error {
	switch decideHandOver(h.journal.facts, h.publisher.Reads()) {
	case glance:
		return h.glance(ctx)
	case followMerge:
		return h.followMerge(ctx, h.journal.facts.state.Remedy)
	}
	return nil
}

func (h handover) glance(ctx context.Context) error {
	s, err := h.cluster.observe(ctx, h.journal.facts.patch)
	if err == nil {
		err = h.render(ctx, s, nil)
	}
	if !fault.Lasting(err) {
		return err
	}
	// Nobody asked for this look, so it is not pressed.
	return h.journal.apply(ctx, plan{undeclared: &h.journal.facts.state.Owner.Revision})
}

func (h handover) followMerge(ctx context.Context, remedy *v1.Remedy) error {
	s, err := h.observeMerged(ctx, remedy)
	if err == nil {
		err = h.render(ctx, s, remedy)
	}
	if h.journal.facts.state.HandedOverAt != "" {
		return err
	}
	var draw pullrequest.Drafter
	if remedy.Successor() != nil {
		draw = func(context.Context) (*pullrequest.Draft, error) { return changeDraft(s), nil }
	} else if err == nil {
		_, err = h.merges.reread(ctx, remedy)
	}
	if err == nil {
		err = h.merges.checkMerge(ctx, remedy, draw)
	}
	return h.merges.react(ctx, remedy, err)
}

// observeMerged returns the situation in which a merged remedy is handed over.
//
// A generated ConfigMap has a hash of its content in its name. The merge does not change it: it replaces it with a
// successor, and the owner prunes the target or leaves it unused. From then on it is the successor that is looked at,
// whose live object is nil until the owner has applied it.
func (h handover) observeMerged(ctx context.Context, remedy *v1.Remedy) (s *situation, err error) {
	patch := h.journal.facts.patch
	if remedy.Successor() == nil {
		return h.cluster.observe(ctx, patch)
	}
	s = &situation{patch: patch, target: *remedy.Successor(), fields: changeOf(patch)}
	if s.found, err = h.owners.Load(ctx, *remedy.Owner); err != nil {
		return nil, err
	} else if s.found == nil {
		return nil, fault.Refuse("%s is gone.", gitops.Name(*remedy.Owner))
	}
	s.live, err = h.cluster.read(ctx, s.target)
	return s, client.IgnoreNotFound(err)
}

// render looks at the revision that the owner reports, if the live object matches. merged is nil for a glance.
// It waits for a sync of an older commit, which has yet to write Git's old values.
func (h handover) render(ctx context.Context, s *situation, merged *v1.Remedy) error {
	if s.found == nil || s.found.Overtaken || s.live == nil {
		return nil
	}
	if matches := s.liveMatches() || s.predicted() && h.cluster.storesAsLive(ctx, s); !matches {
		return nil
	}
	places, err := pullrequest.Places(h.publisher.Reads(), s.found)
	at, unseen := placeToRender(h.journal.facts, places, merged)
	if err != nil || !unseen {
		return err
	}
	declares, err := h.publisher.Declares(ctx, changeDraft(s), at)
	if err != nil {
		return err
	}
	return h.journal.apply(ctx, decideDeclaration(h.journal.facts, s, merged, at.Commit, declares))
}
