package patch

import (
	"context"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/approvals"
	"github.com/countersign/countersign/internal/audit"
	"github.com/countersign/countersign/internal/patch/decide"
	"github.com/countersign/countersign/internal/standing"
	"github.com/countersign/countersign/internal/target"
)

// reader gathers the facts of one pass, each only when a decision asks for it.
type reader struct {
	from *Reconciler
	// writer sends the dry runs, and holds the newest reading of the target.
	writer *writer
	facts  decide.Facts
	// policies are read anew for each pass.
	policies approvals.Policies
	// mapping is nil if the target's kind is not installed.
	mapping *meta.RESTMapping
	// nextPoll is when to read a target again that cannot be watched, or zero.
	nextPoll time.Time
}

// plan returns the first plan that needs no more facts.
func (r *reader) plan(ctx context.Context) (decide.Plan, error) {
	for {
		plan := decide.Next(r.facts, r.from.Clock.Now())
		read, needed := plan.Step.(decide.Read)
		if !needed {
			return plan, nil
		}
		if err := r.learn(ctx, read); err != nil {
			return plan, err
		}
	}
}

func (r *reader) learn(ctx context.Context, read decide.Read) (err error) {
	f := &r.facts
	switch read := read.(type) {
	case decide.ReadKind:
		f.Kind, err = known(r.kind())
	case decide.ReadGrant:
		f.Grants[read.Of.GetUID()], err = r.grant(ctx, read.Of)
	case decide.ReadOthers:
		f.Others, err = known(r.from.patches.sharingTarget(ctx, f.Patch))
	case decide.ReadOrder:
		f.OrderSigned, err = known(r.signed(ctx, f.Patch.GetStatus().RevertOrder))
	case decide.ReadOwed:
		var grant *v1alpha1.Grant
		grant, err = r.grant(ctx, read.As)
		f.OwedSigned = decide.Know(grant != nil)
	case decide.ReadElsewhere:
		live, failure := r.writer.targets().ReadServed(ctx, r.from.discovery, f.Patch.Target())
		r.writer.live, f.Elsewhere = live, decide.Know(decide.Target{Live: live, Err: failure})
	case decide.ReadProposal:
		if read.Fresh {
			f.FreshProposal, err = known(proposal(ctx, r.from.Client, read.Key))
		} else {
			f.CachedProposal, err = known(proposal(ctx, r.from.patches.cache, read.Key))
		}
	case decide.ReadTarget:
		f.Target = decide.Know(r.target(ctx, read.Health))
	case decide.RunSpec:
		change, misfit := read.Of.Apply(ctx, f.Target.Value.Live.Object)
		f.Run, err = known(decide.Run{Change: change, Err: misfit}, ctx.Err())
	case decide.Probe:
		f.Probe, err = known(r.writer.dryRun(ctx, read.Edit))
	case decide.Preflight:
		f.Preflight, err = known(r.writer.dryRun(ctx, read.Edit))
	case decide.ReadAutoscalers:
		f.Autoscalers, err = known(r.writer.targets().Autoscaled(ctx, r.writer.live, read.Fields))
	case decide.ReadPermit:
		var permit decide.Permit
		permit, err = r.permit(ctx, read)
		f.Permits = append(f.Permits, permit)
	case decide.ReadRuling:
		f.Ruling, err = known(r.ruling(ctx, read))
	case decide.ReadOwnerHold:
		f.OwnerHold, err = known(r.ownerHold(ctx))
	case decide.ReadSigned:
		f.Signed[read.Order.Signature], err = r.signed(ctx, read.Order)
	case decide.ReadHoldObstacle:
		f.HoldObstacle, err = known(r.holdObstacle(ctx, read))
	case decide.TryValues:
		f.AsStored, err = known(r.writer.asStored(ctx, read.Edit))
	case decide.ReadLater:
		f.LaterMoved, err = known(approvals.Moved(ctx, r.from.Client, read.Changes))
	default:
		return fmt.Errorf("nothing answers the read %T", read)
	}
	return err
}

func known[T any](value T, err error) (decide.Fact[T], error) { return decide.Know(value), err }

func (r *reader) kind() (_ decide.Kind, err error) {
	r.mapping, err = r.writer.targets().Resolve(r.facts.Patch.Target())
	if errors.Is(err, target.ErrUnsupported) {
		return decide.Kind{Unsupported: err}, nil
	} else if err != nil {
		return decide.Kind{}, err
	}
	return decide.Kind{Resource: r.mapping.Resource.GroupResource()}, nil
}

// grant returns a patch's grant, or nil if it has none that counts.
func (r *reader) grant(ctx context.Context, object v1alpha1.Patch) (*v1alpha1.Grant, error) {
	grant, err := r.from.Grants.Verify(ctx, object)
	if errors.Is(err, approvals.ErrNoGrant) {
		return nil, nil
	}
	return grant, err
}

func (r *reader) signed(ctx context.Context, order *v1alpha1.Order) (bool, error) {
	err := r.from.Grants.VerifyOrder(ctx, r.facts.Patch, order)
	if errors.Is(err, approvals.ErrNoGrant) {
		return false, nil
	}
	return err == nil, err
}

// proposal returns nil for one that does not exist.
func proposal(ctx context.Context, from client.Reader, key client.ObjectKey) (*v1alpha1.Proposal, error) {
	found := &v1alpha1.Proposal{}
	if err := from.Get(ctx, key, found); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	return found, nil
}

// target follows the target before it reads it, so that no change falls between the two.
func (r *reader) target(ctx context.Context, health bool) decide.Target {
	object, interest := r.facts.Patch, target.Content
	if health {
		interest = target.Status
	}
	if poll := r.from.watcher.Follow(object.Ref().Key(), object.Target(), r.mapping, interest, decide.RequeueInterval(object.GetSpec())); poll > 0 {
		r.nextPoll = r.from.Clock.Now().Add(poll)
	}
	if r.mapping == nil {
		return decide.Target{}
	}
	if standing.Reason(object) == "" { // A patch's first look at its target nearly always leads to a write.
		r.policies = r.from.Policies.ReadAhead(ctx)
	}
	live, err := r.writer.targets().Read(ctx, object.Target())
	if apierrors.IsNotFound(err) {
		return decide.Target{}
	} else if err != nil {
		return decide.Target{Err: err}
	}
	r.writer.live = live
	return decide.Target{Live: live}
}

func (r *reader) permit(ctx context.Context, read decide.ReadPermit) (decide.Permit, error) {
	permit, ref := decide.Permit{Paths: read.Paths}, r.facts.Patch.Target()
	coverage, err := r.policies.ForGrant(ctx, read.Grant, ref, read.Paths)
	if err == nil {
		err = r.policies.CheckWrite(ctx, ref, read.Change.Before, read.Change.After)
	}
	if err == nil {
		err = coverage.CheckAction(read.Grant.Action, read.Grant.BreakGlass)
	}
	unused := !standing.Applied(r.facts.Patch)
	if err == nil && unused {
		err = coverage.Lapsed(read.Grant, r.from.Clock.Now())
	}
	if refusal, refused := errors.AsType[*approvals.Refusal](err); refused {
		permit.Refusal = refusal
		return permit, nil
	} else if err != nil {
		return permit, err
	}
	permit.Policies, permit.ReadsValues = audit.Policies(coverage.Policies()), coverage.ReadsValues()
	if closed, recheck, why := coverage.Closed(r.from.Clock.Now()); closed {
		if unused {
			recheck = decide.Earliest(recheck, coverage.Lapses(read.Grant))
		}
		permit.Window = decide.Hold{Until: recheck, Why: why}
	} else if until, spent := r.from.Audit.Meter.Spent(ctx, audit.FromPatch(r.facts.Patch.Ref())); spent && !unused {
		permit.Window = decide.Hold{Until: until, Why: fmt.Sprintf("%s has been put back so often that this patch has used up its share of the audit log. The next write waits until %s. Stop what keeps changing the target.",
			ref, until.UTC().Format(time.RFC3339))}
	}
	return permit, nil
}

func (r *reader) ruling(ctx context.Context, read decide.ReadRuling) (*approvals.Refusal, error) {
	coverage, err := r.policies.ForGrant(ctx, read.Grant, r.facts.Patch.Target(), read.Paths)
	if err == nil {
		err = coverage.CheckRulesOf(ctx, 0, read.Effect)
	}
	if err == nil && standing.AutoApproved(read.Grant) {
		err = r.checkStillAutomatic(ctx, coverage, read)
	}
	if refusal, refused := errors.AsType[*approvals.Refusal](err); refused {
		return refusal, nil
	}
	return nil, err
}

func (r *reader) checkStillAutomatic(ctx context.Context, coverage *approvals.Coverage, read decide.ReadRuling) error {
	others, err := r.from.patches.sharingTarget(ctx, r.facts.Patch)
	if err != nil {
		return err
	}
	if err := approvals.CheckYields(v1alpha1.ChangePreview{Target: r.facts.Patch.Target(), Fields: read.Grant.Fields}, others); err != nil {
		return err
	}
	return coverage.CheckAutoApproval(ctx, read.Effect)
}

func (r *reader) ownerHold(ctx context.Context) (decide.Hold, error) {
	until, why, err := r.from.Owners.Hold(ctx, r.writer.live, r.from.Clock.Now())
	if err != nil {
		return decide.Hold{}, fmt.Errorf("reading the sync windows of the owner of %s: %w", r.facts.Patch.Target(), err)
	}
	return decide.Hold{Until: until, Why: why}, nil
}
