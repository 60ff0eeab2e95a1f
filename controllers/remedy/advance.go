package remedy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/audit"
	"github.com/countersign/countersign/internal/gitops"
)

// patience is how long passing faults may hold a remedy up. Repairs rest meanwhile, so it must end;
// it is longer than GitHub's rate limit can last.
const patience = 2 * time.Hour

const heldUp = "Held up, and being tried again: "

// advance takes the latest order up, and moves its remedy on as far as it can go.
func (p *pass) advance(ctx context.Context) error {
	if remedy := underWay(p.state); remedy != nil && (p.order == nil || p.order.Digest != remedy.Order) {
		if err := p.drop(ctx, remedy); err != nil || underWay(p.state) != nil {
			return err
		}
	}
	if p.order == nil || p.state.HandedOverAt != "" {
		if remedy := awaiting(p.state); remedy != nil {
			return p.drop(ctx, remedy)
		}
		return nil
	}
	if !tookUp(p.state, p.order) {
		if err := p.takeUp(ctx); err != nil {
			return err
		}
	}
	remedy := underWay(p.state)
	switch {
	case awaiting(p.state) != nil:
		// Nobody should be asked for what could no longer be carried out.
		if err := p.recheck(ctx, p.state.Remedy); refused(err) {
			return p.react(ctx, p.state.Remedy, err)
		} else if !lasting(err) {
			return err
		}
		return nil
	case remedy == nil:
		return nil
	case remedy.Type == v1.RemedyIgnoreRule:
		return p.react(ctx, remedy, p.advanceRule(ctx, remedy))
	case remedy.State == v1.RemedyMerged:
		return nil
	}
	return p.react(ctx, remedy, p.advanceChange(ctx, remedy))
}

func (p *pass) takeUp(ctx context.Context) error {
	if err := p.hold(ctx); err != nil {
		return err
	}
	if awaiting(p.state) != nil {
		p.state.Remedy = nil // This order is its answer.
	}
	p.state.Preparing = &v1.Remedy{Type: v1.RemedyType(p.order.Action), Order: p.order.Digest, Owner: p.order.Owner}
	return p.save(ctx)
}

// drop ends a remedy whose order no longer stands. A rule that has reached its owner or Git goes its own way.
func (p *pass) drop(ctx context.Context, remedy *v1.Remedy) error {
	why := "The patch has changed since this was chosen."
	switch rule := p.rule(remedy.Order); {
	case overruled(p.patch) && remedy == p.state.Remedy:
		return p.enter(ctx, remedy, v1.RemedyFailed, p.outlived(remedy))
	case remedy.State == v1.RemedyMerged && (ended(p.patch) != "" || undoing(p.patch)):
		return nil
	case rule != nil && rule.State != v1.RuleRequested:
		if remedy.State != v1.RemedyMerged {
			return nil
		}
		// Without its order nothing checks that the merge stands, so repairs must not wait for it.
		why += " The rule has been merged, and becomes active if its owner picks it up."
	case p.state.HandedOverAt != "":
		why = "Git declares the change, so this is no longer needed."
	case ended(p.patch) != "":
		why = ended(p.patch)
	case undoing(p.patch):
		why = "The change is being undone."
	case remedy.State == v1.RemedyMerged:
		why += " Git still declares the earlier change, which " + gitops.Name(*remedy.Owner) + " will apply."
	}
	return p.abort(ctx, remedy, v1.RemedyClosed, why, nil)
}

// outlived tells people what is left to do about a change that Git has and its patch no longer wants.
func (p *pass) outlived(remedy *v1.Remedy) string {
	pull, fate := remedy.PullRequest, "A newer patch has replaced this one"
	if undoing(p.patch) {
		fate = "The patch is undone"
	}
	advice := fmt.Sprintf("Revert pull request %d of %s", pull.Number, pull.Repository)
	if pull.Number == 0 {
		advice = fmt.Sprintf("Revert it on branch %s of %s", pull.Base, pull.Repository)
	}
	return fmt.Sprintf("%s, but Git still declares its change. %s, or %s will apply it again.", fate, advice, gitops.Name(*remedy.Owner))
}

// react ends a remedy that cannot go on, and otherwise shows what holds it up.
func (p *pass) react(ctx context.Context, remedy *v1.Remedy, err error) error {
	preparing := remedy == p.state.Preparing
	question, asks := errors.AsType[*unconfirmed](err)
	switch {
	case err == nil && remedy.State == v1.RemedyMerged && strings.HasPrefix(remedy.Message, heldUp):
		remedy.Message = awaitingOwner(remedy)
		return nil
	case err == nil, errors.Is(err, errOvertaken), ctx.Err() != nil:
		return err
	case asks:
		return p.abort(ctx, remedy, v1.RemedyAwaitingConfirmation, question.message(remedy), question.edit)
	case errors.Is(err, errUnconfirmedRule):
		return p.abort(ctx, remedy, v1.RemedyClosed, "Nothing was written. "+err.Error()+" Choose the ignore rule again to accept that.", nil)
	case refused(err), preparing && (lasting(err) || p.outOfPatience(remedy)):
		remedy.Diff = byHand(err)
		return p.abort(ctx, remedy, v1.RemedyFailed, sentence(err), nil)
	}
	remedy.Message = heldUp + sentence(err)
	return err
}

func (p *pass) outOfPatience(remedy *v1.Remedy) bool {
	return p.Clock.Since(p.order.Time.Time) > patience && (remedy.HeldUntil == nil || p.Clock.Since(remedy.HeldUntil.Time) > patience)
}

// abort ends a remedy and closes its pull request, unless that has just been merged. It is left with the edit to confirm, if any.
func (p *pass) abort(ctx context.Context, remedy *v1.Remedy, state v1.RemedyState, why string, edit *v1.GitEdit) error {
	if remedy.State != v1.RemedyMerged {
		merged, err := p.withdraw(ctx, remedy.PullRequest, why)
		switch {
		case lasting(err):
			why += " If a pull request is open, close it by hand: " + sentence(err)
		case err != nil:
			return err
		case merged != "":
			remedy.Diff = ""
			return p.merged(ctx, remedy, merged)
		}
	}
	remedy.Edit = edit
	return p.enter(ctx, remedy, state, why)
}

// enter records that a remedy has reached a state, and then stores that, with the state of its rule.
func (p *pass) enter(ctx context.Context, remedy *v1.Remedy, state v1.RemedyState, message string) error {
	if pull := remedy.PullRequest; pull != nil {
		remedy.URL = cmp.Or(pull.URL, remedy.URL)
	}
	if remedy.State == state {
		remedy.Message = message
		return nil
	}
	kind := audit.TypeRemedy
	if state == v1.RemedyMerged {
		kind = audit.TypeMerge
	}
	record := p.record(kind, audit.Outcome, remedy.Order, string(state), message, remedy.URL)
	if state == v1.RemedyAwaitingConfirmation {
		record.Message += "\n" + strings.Join(toConfirm(remedy.Edit.Consequences), "\n")
	}
	if err := p.Audit.Append(ctx, record); err != nil {
		return err
	}
	if remedy.State, remedy.Message = state, message; inState(remedy, v1.RemedyClosed, v1.RemedyFailed) {
		remedy.Edit = nil
	}
	switch rule := p.rule(remedy.Order); {
	case rule == nil:
	case state == v1.RemedyActive:
		rule.State = v1.RuleActive
	case state == v1.RemedyMerged, state == v1.RemedyOpen && remedy.PullRequest == nil:
		rule.State = v1.RuleWritten
	}
	if remedy == p.state.Preparing {
		p.state.Remedy, p.state.Preparing = remedy, nil
	}
	p.announce(state == v1.RemedyFailed, string(remedy.Type)+string(state), message)
	return p.save(ctx)
}

// reread returns the situation that an order is carried out in, judged by the policies as they are now.
func (p *pass) reread(ctx context.Context, remedy *v1.Remedy) (*situation, error) {
	s, err := p.observe(ctx, p.patch, p.Policies)
	switch {
	case err != nil:
		return nil, err
	case s.found == nil && s.ownership.Conflict == metav1.ConditionUnknown:
		return nil, p.explainDoubt(ctx, remedy, s)
	case s.found == nil:
		return nil, refuse("%s", s.ownership.Message)
	case remedy.Owner == nil:
		remedy.Owner = new(s.found.Owner)
	case !sameOwner(*remedy.Owner, s.found.Owner):
		owner := s.found.Owner
		return nil, refuse("The owner has changed since this was chosen. It is now %s, which reads %s of %s.", gitops.Name(owner), owner.Path, owner.RepoURL)
	}
	return s, nil
}

// explainDoubt tells an owner that cannot be confirmed for now from one that is gone, whose marks stay on the target.
func (p *pass) explainDoubt(ctx context.Context, remedy *v1.Remedy, s *situation) error {
	if remedy.Owner != nil {
		if owner, err := p.Finder.Load(ctx, *remedy.Owner); err == nil && owner == nil {
			return refuse("%s is gone.", gitops.Name(*remedy.Owner))
		}
	}
	return obstacle("%s", s.ownership.Message)
}

// recheck is for a pull request that can be merged or confirmed at any time, whether or not its base has moved.
func (p *pass) recheck(ctx context.Context, remedy *v1.Remedy) error {
	s, err := p.reread(ctx, remedy)
	if err != nil {
		return err
	}
	if rule := p.rule(remedy.Order); rule != nil {
		return cmp.Or(s.allow(remedy.Type), s.coverage.Honours(&v1.Grant{Approvers: p.order.Approvers}), s.allowIgnoring(rule.Paths))
	}
	if err := s.allow(remedy.Type); err != nil || remedy.Edit == nil {
		return err
	}
	_, err = p.cover(ctx, p.patch, p.order, remedy.Edit.Consequences)
	return withDiff(err, remedy.Edit.Diff)
}

// follow moves a remedy's pull request on, and the remedy with it.
func (p *pass) follow(ctx context.Context, remedy *v1.Remedy, draw drafter, note func() string) error {
	news, err := p.publish(ctx, &remedy.PullRequest, draw)
	if err == nil && remedy.State == v1.RemedyOpen && (news.state == pullOpen || news.state == pullAmended) {
		err = p.recheck(ctx, remedy)
	}
	if err != nil {
		return err
	}
	switch pull := remedy.PullRequest; news.state {
	case pullMerged:
		return p.merged(ctx, remedy, news.commit)
	case pullNeedless:
		p.state.Undeclared, remedy.Edit = "", nil
		return p.landed(ctx, remedy, fmt.Sprintf("Git already declares this at %s.", short(pull.ProvenAt)))
	case pullClosed:
		return p.enter(ctx, remedy, v1.RemedyClosed, "The pull request was closed without a merge.")
	case pullAmended:
		return p.enter(ctx, remedy, v1.RemedyOpen, fmt.Sprintf(
			"Someone else has pushed to the branch, so Countersign leaves it alone. Its proof covers only commit %s.%s", short(pull.Head), note()))
	default:
		return p.enter(ctx, remedy, v1.RemedyOpen, fmt.Sprintf("Proven against %s at %s, and waiting to be merged.%s", pull.Base, short(pull.ProvenAt), note()))
	}
}

func (p *pass) merged(ctx context.Context, remedy *v1.Remedy, commit string) error {
	remedy.PullRequest.ProvenAt = "" // The base may be back at that commit, or the merge may have gone to another branch.
	return p.landed(ctx, remedy, fmt.Sprintf("Merged as %s.", short(commit)))
}

// landed is for an edit that is in Git, and has yet to reach the cluster.
func (p *pass) landed(ctx context.Context, remedy *v1.Remedy, how string) error {
	return p.enter(ctx, remedy, v1.RemedyMerged, how+" "+awaitingOwner(remedy))
}

func awaitingOwner(remedy *v1.Remedy) string {
	message := "Waiting for " + gitops.Name(*remedy.Owner) + " to pick it up."
	if edit := remedy.Edit; edit != nil && edit.Successor != nil {
		message += fmt.Sprintf(" It will replace the target with %s.", edit.Successor)
	}
	return message
}

func short(commit string) string { return commit[:min(len(commit), 12)] }
