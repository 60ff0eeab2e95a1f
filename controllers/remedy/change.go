package remedy

import (
	"context"
	"errors"
	"fmt"
	"slices"

	v1 "github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/audit"
	"github.com/countersign/countersign/internal/forge"
	"github.com/countersign/countersign/internal/gitops"
	"github.com/countersign/countersign/internal/patch"
	"github.com/countersign/countersign/internal/target"
	"github.com/countersign/countersign/internal/writeback"
)

// advanceChange opens and follows the pull request that makes Git declare the patch's change.
func (p *pass) advanceChange(ctx context.Context, remedy *v1.Remedy) error {
	return p.follow(ctx, remedy, p.changeDrafter(remedy), func() string {
		if remedy.Edit == nil {
			return ""
		}
		return " Its consequences were confirmed by " + names(p.order.Approvers) + "."
	})
}

func (p *pass) changeDrafter(remedy *v1.Remedy) drafter {
	return func(ctx context.Context) (*draft, error) {
		s, err := p.reread(ctx, remedy)
		if err != nil {
			return nil, err
		}
		if err := p.allowPullRequest(s); err != nil {
			return nil, err
		}
		d := p.changeDraft(s)
		d.order, d.time, d.intent = remedy.Order, p.order.Time.Time, p.intent(s)
		d.vet = func(ctx context.Context, proof forge.Proof) error {
			cleared, err := p.clear(ctx, s, p.order, proof)
			if err != nil {
				return err
			}
			if remedy.Edit, d.story.rehearsal = cleared.edit, cleared.rehearsal; cleared.edit != nil {
				d.story.confirmedBy, d.intent = names(p.order.Approvers), append(d.intent, p.confirmedRecord(cleared))
			}
			return nil
		}
		d.request.Autoscaled, err = p.targets().Autoscaled(ctx, s.live, s.fields)
		return d, err
	}
}

func (p *pass) changeDraft(s *situation) *draft {
	return &draft{
		through: s.found, story: p.changeStory(s),
		request: writeback.Request{Changes: []writeback.Change{{Target: s.target, Fields: s.fields, Spec: p.patch.GetSpec()}}, ClusterName: writeback.ClusterNameOf(s.live)},
	}
}

// mayBeDeclared reports whether the owner has reported a revision that has not been looked at. A patch that
// is not contested is worth a clone only once its target shows that the owner has adopted its values. Git may
// have had those all along, so there an undo that was approved with the patch goes first.
// Under an active rule Git's value has no say, so it is not looked for.
func (r *Reconciler) mayBeDeclared(patch v1.Patch, state *v1.GitOpsStatus) bool {
	owner, adopted := state.Owner, state.Adopted && !provisional(patch)
	if r.Forge == nil || !state.Contested && !adopted || state.HandedOverAt != "" || owner == nil || !gitops.IsCommit(owner.Revision) || owner.Revision == state.Undeclared {
		return false
	}
	_, ours := r.Forge.Repository(owner.RepoURL)
	return ours && !slices.ContainsFunc(state.Rules, func(rule v1.IgnoreRule) bool { return rule.State == v1.RuleActive })
}

// handOver lets the patch retire once its owner reports a revision that declares the change and the live
// object matches. It goes by rendering, not by ancestry, so any way of merging counts, and so does an edit by hand.
func (p *pass) handOver(ctx context.Context) error {
	if p.grant == nil || p.state.HandedOverAt != "" || !applied(p.patch) && !gitOnly(p.grant) {
		return nil
	}
	remedy := p.state.Remedy
	if !inState(remedy, v1.RemedyMerged) || remedy.Type != v1.RemedyPullRequest || p.order == nil || p.order.Digest != remedy.Order {
		if !p.mayBeDeclared(p.patch, p.state) {
			return nil
		}
		s, err := p.observe(ctx, p.patch, p.Policies)
		if err == nil {
			err = p.seekDeclaration(ctx, s, nil)
		}
		if !lasting(err) {
			return err
		}
		p.state.Undeclared = p.state.Owner.Revision // Nobody asked for this look, so it is not pressed.
		return nil
	}
	s, err := p.observeMerged(ctx, p.patch, remedy)
	if err == nil {
		err = p.seekDeclaration(ctx, s, remedy.PullRequest)
	}
	if p.state.HandedOverAt != "" {
		remedy.Message = fmt.Sprintf("%s declares the change at %s.%s", gitops.Name(*remedy.Owner), short(p.state.HandedOverAt), s.succession())
		return err
	}
	draw := p.changeDrafter(remedy)
	if remedy.Successor() != nil {
		draw = func(context.Context) (*draft, error) { return p.changeDraft(s), nil }
	} else if err == nil {
		_, err = p.reread(ctx, remedy)
	}
	if err == nil {
		err = p.checkStillMerged(ctx, remedy, draw)
	}
	return p.react(ctx, remedy, err)
}

// seekDeclaration renders the revision that the owner reports: that of a pull request's repository, if one is given.
func (p *pass) seekDeclaration(ctx context.Context, s *situation, pull *v1.PullRequest) error {
	if s.found == nil || s.live == nil || !s.liveMatches() && !s.storesAsLive(ctx, p.targets()) {
		return nil
	}
	places, err := p.places(s.found)
	if err != nil {
		return err
	}
	i := slices.IndexFunc(places, func(at place) bool { return pull == nil || at.holds(pull) })
	if i < 0 || !gitops.IsCommit(places[i].Commit) || places[i].Commit == p.state.Undeclared {
		return nil
	}
	at := places[i]
	job, err := p.job(ctx, p.changeDraft(s), at)
	if err != nil {
		return err
	}
	job.At = at.Commit
	proof, err := p.Git.Run(ctx, job, nil)
	if refused(err) || err == nil && len(proof.Files) > 0 {
		p.state.Undeclared = at.Commit
		return nil
	} else if err != nil {
		return err
	}
	message := fmt.Sprintf("%s reports revision %s, which declares the change, and the live object matches.%s", gitops.Name(s.found.Owner), at.Commit, s.succession())
	if err := p.Audit.Append(ctx, p.record(audit.TypeMerge, "", p.grant.Digest, v1.ReasonHandedOver, message, "")); err != nil {
		return err
	}
	p.state.HandedOverAt = at.Commit
	return nil
}

// adopted reports whether the owner has left its trace on each value that the patch sets. A deletion leaves none.
func (s *situation) adopted() bool {
	var set, traced int
	for _, field := range s.fields {
		if !field.SideEffect && field.After != "" {
			set++
		}
	}
	for _, verdict := range s.ownership.Fields {
		if verdict.Adopted {
			traced++
		}
	}
	return set > 0 && traced >= set
}

func (s *situation) liveMatches() bool {
	if grant := s.patch.GetStatus().Grant; !gitOnly(grant) || !grant.Predicted {
		return patch.Holds(s.fields, s.live.Object)
	}
	// A prediction lacks the defaults that the API server fills in.
	return !slices.ContainsFunc(s.fields, func(field v1.FieldChange) bool {
		value := patch.Lookup(s.live.Object, field.Path)
		return value != field.After && (field.After == "" || !patch.Expresses(value, field.After))
	})
}

// storesAsLive reports whether the API server would make the live values of a predicted change, which lacks what a
// webhook does to it. A dry run that changes nothing passes even where writes are refused.
func (s *situation) storesAsLive(ctx context.Context, targets target.Client) bool {
	if grant := s.patch.GetStatus().Grant; !gitOnly(grant) || !grant.Predicted {
		return false
	}
	plan, err := targets.DryRun(ctx, s.patch.GetSpec(), s.live)
	return err == nil && len(patch.Changed(plan.Fields)) == 0
}

// checkStillMerged closes a remedy whose edit left the branch again before the owner applied it.
// Otherwise repairs would rest for good.
func (p *pass) checkStillMerged(ctx context.Context, remedy *v1.Remedy, draw drafter) error {
	pull := remedy.PullRequest
	if moved, err := p.baseMoved(ctx, pull); err != nil || !moved {
		return err
	}
	d, err := draw(ctx)
	if err != nil {
		return err
	}
	proof, err := p.prove(ctx, d, pull, nil)
	if failure, ok := errors.AsType[*forge.Failure](err); ok && failure.Absent && remedy.Successor() != nil {
		return p.enter(ctx, remedy, v1.RemedyClosed, successorLost(pull, *remedy.Successor()))
	} else if err != nil {
		return err
	}
	if pull.ProvenAt = proof.BaseSHA; len(proof.Files) == 0 {
		return nil
	}
	message := fmt.Sprintf("The pull request was merged, but %s does not declare it at %s.", pull.Base, short(proof.BaseSHA))
	if rule := p.rule(remedy.Order); rule != nil {
		err = p.lose(ctx, rule, message)
	} else {
		err = p.enter(ctx, remedy, v1.RemedyClosed, message)
	}
	if remedy.State == v1.RemedyMerged {
		pull.ProvenAt = "" // It could not be recorded, so it must be found again.
	}
	return err
}
