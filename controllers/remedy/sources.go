package remedy

import (
	"cmp"
	"context"
	"errors"

	"github.com/countersign/countersign/internal/fault"
	"github.com/countersign/countersign/internal/forge"
	"github.com/countersign/countersign/internal/pullrequest"
)

// errSourceChanged ends a proof against a base whose change has stopped the patch.
var errSourceChanged = errors.New("the patch's fields have changed in Git")

// sources records what Git says of a patch's fields, and notices when that becomes something that nobody approved.
type sources struct {
	journal   *journal
	cluster   cluster
	publisher pullrequest.Publisher
}

// follow takes the looks that are due. One that can tell nothing counts as taken: unknown is not changed.
func (c sources) follow(ctx context.Context) error {
	j := c.journal
	for j.facts.inEffect() && j.facts.state.HandedOverAt == "" {
		switch step := decideSource(j.facts.source()); step {
		case sourceAtRest:
			return nil
		case stopExposed:
			return j.apply(ctx, decideChange(j.facts, j.facts.source().Record))
		default:
			err := c.take(ctx, step)
			if interrupted(ctx, err) || fault.Passing(err) != nil {
				return err
			}
			if err := j.apply(ctx, answered(j.facts, step, err)); err != nil {
				return err
			}
		}
	}
	return nil
}

func (c sources) take(ctx context.Context, step sourceStep) error {
	j := c.journal
	s, err := c.cluster.observe(ctx, j.facts.patch)
	if err != nil {
		return err
	}
	at, readable := s.place(c.publisher.Reads())
	if !readable {
		return fault.Refuse("The owner no longer reads a branch that can be cloned.")
	}
	commit := ""
	if step == lookAtReport {
		commit = j.facts.source().Watch.Revision
	}
	if commit != s.basisAt(at) {
		if err := c.recordBasis(ctx, s); err != nil || j.facts.source().Stopped() {
			return err
		}
	}
	r, err := c.look(ctx, s, at, commit)
	if err == nil && r.lacks && commit != "" && s.liveMatches() {
		return j.apply(ctx, plan{undeclared: &commit}) // The hand-over need not render it again.
	}
	return err
}

// recordBasis comes before any other commit is compared. If the basis does not render, that one is recorded in its place.
func (c sources) recordBasis(ctx context.Context, s *situation) error {
	at, readable := s.place(c.publisher.Reads())
	if !readable || c.journal.facts.source().Record.Revision != "" || s.basisAt(at) == "" {
		return nil
	}
	if _, err := c.look(ctx, s, at, s.basisAt(at)); !fault.Refused(err) {
		return err
	}
	return nil
}

func (c sources) look(ctx context.Context, s *situation, at pullrequest.Place, commit string) (reading, error) {
	proof, err := c.publisher.Render(ctx, changeDraft(s), at, commit)
	if err != nil {
		return reading{}, err
	}
	return c.compare(ctx, s, proof)
}

// compare stores what the target of a proof, as it was before any edit, means for the patch.
func (c sources) compare(ctx context.Context, s *situation, proof forge.Proof) (reading, error) {
	newer, err := c.cluster.newer(ctx, s.patch)
	if err != nil {
		return reading{}, err
	}
	r := readValues(s, c.journal.facts.source(), newer, proof.BaseSHA, proof.Original)
	if len(r.changed) > 0 {
		now, errNow := c.cluster.stores(ctx, s, r.changed)
		earlier, errEarlier := c.cluster.stores(ctx, s, r.earlier())
		// Where dry runs are refused, what differs as Git spells it has changed.
		if err := errors.Join(fault.Passing(errNow), fault.Passing(errEarlier)); err != nil {
			return r, err
		}
		r = r.normalised(s, now, earlier)
	}
	return r, c.journal.apply(ctx, decideReading(c.journal.facts, r))
}

// vet refuses an edit that would replace a value which the approvers did not know of.
func (c sources) vet(ctx context.Context, s *situation, proof forge.Proof) error {
	r, err := c.compare(ctx, s, proof)
	if err = cmp.Or(err, checkUnchanged(c.journal.facts.source())); err == nil && len(r.arriving) > 0 {
		return fault.Obstacle("Git has a newer patch's value for %s, and that patch has yet to take the field over.", r.arriving[0])
	}
	return err
}
