package patch

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/approvals"
)

// authorise lets a pass go on only under a signed grant for this very spec.
func (p *pass) authorise(ctx context.Context) (err error) {
	if p.grant, err = p.grantOf(ctx, p.object); err != nil || p.grant != nil {
		return err
	}
	if request := p.status.Request; request != nil && request.Generation == p.object.GetGeneration() {
		if request.Denial == "" {
			return because(v1alpha1.ReasonAwaitingApproval, "Proposal %s asks for approval.", request.Proposal.Key())
		}
		if request.Cycle == p.status.Cycle {
			return because(v1alpha1.ReasonNotApproved, "%s", request.Denial)
		}
	}
	namespace, name, made := strings.Cut(p.object.GetAnnotations()[v1alpha1.AnnotationProposal], "/")
	if !made {
		return because(v1alpha1.ReasonAwaitingApproval, "This spec has not been approved yet.")
	}
	key, proposal := types.NamespacedName{Namespace: namespace, Name: name}, &v1alpha1.Proposal{}
	// A Proposal from a backup has a new UID too, but it has voided nothing, and asks again.
	voided := p.status.Grant != nil && p.status.Grant.Digest == p.status.VoidedDigest
	switch err := p.patches.cache.Get(ctx, key, proposal); {
	case apierrors.IsNotFound(err), err == nil && voided && withdrawn(proposal, p.status.Grant):
		return because(v1alpha1.ReasonNotApproved, "Proposal %s is gone, and left this patch no approval.", key)
	case err != nil:
		return err
	case proposal.Status.Phase.Final():
		return because(v1alpha1.ReasonNotApproved, "Proposal %s ended as %s, and left this patch no approval.", key, strings.ToLower(string(proposal.Status.Phase)))
	case p.status.VoidedDigest == "" && p.status.Grant == nil:
		// The grant follows the patch within moments, and a status stored now would only collide with it.
		return errNothingYet
	}
	return because(v1alpha1.ReasonAwaitingApproval, "Proposal %s asks for approval again.", key)
}

// errNothingYet ends a pass without a status. A watch brings the next.
var errNothingYet = errors.New("nothing to store yet")

// grantOf returns a patch's grant, or nil if it has none that counts.
func (p *pass) grantOf(ctx context.Context, object v1alpha1.Patch) (*v1alpha1.Grant, error) {
	grant, err := p.Grants.Verify(ctx, object)
	if errors.Is(err, approvals.ErrNoGrant) {
		return nil, nil
	}
	return grant, err
}

// lapsed reports whether it is too late for a first apply.
func (p *pass) lapsed(grant *v1alpha1.Grant) bool {
	return grant.Deadline != nil && !p.Clock.Now().Before(grant.Deadline.Time)
}

// void gives up a grant whose approvers saw other values than the target now has.
func (p *pass) void(paths []string) error {
	return p.voidBecause(fmt.Sprintf("%s changed after the approval (%s).", p.object.Target(), some(paths)))
}

func (p *pass) voidBecause(what string) error {
	p.shelveUndo()
	p.status.VoidedDigest, p.status.RetryCount, p.status.PendingWrite = p.grant.Digest, 0, ""
	v := because(v1alpha1.ReasonAwaitingApproval, "%s The approval is void.", what)
	p.noteGrantEnded("Voided", v.message)
	return v
}

// withdrawn reports whether the Proposal of a grant is being deleted, or has given way to a namesake.
func withdrawn(proposal *v1alpha1.Proposal, grant *v1alpha1.Grant) bool {
	return grant.Proposal != nil && (proposal.DeletionTimestamp != nil || proposal.UID != grant.Proposal.UID)
}

// lateWrite is how long an API server may go on with a request that gave no answer.
const lateWrite = time.Minute

// unbegun reports whether nothing of this generation is known to have reached the target, or Git.
func (p *pass) unbegun() bool {
	return p.status.FirstAppliedTime == nil && !applied(p.object) && latestRemedy(p.status).State != v1alpha1.RemedyMerged
}

// checkStillAsked voids a grant whose Proposal was deleted before it was used. No card or page would report its write.
func (p *pass) checkStillAsked(ctx context.Context) error {
	if p.grant.Proposal == nil || !p.unbegun() {
		return nil
	}
	for _, reader := range []client.Reader{p.patches.cache, p.Client} {
		proposal := &v1alpha1.Proposal{}
		if err := reader.Get(ctx, p.grant.Proposal.Key(), proposal); client.IgnoreNotFound(err) != nil || err == nil && !withdrawn(proposal, p.grant) {
			return err
		}
	}
	if last := p.status.LastAttemptTime; p.status.PendingWrite != "" && last != nil && !p.reached(last.Add(lateWrite)) {
		return because(v1alpha1.ReasonRetrying, "Proposal %s was deleted, so the write that failed is not tried again. It may still arrive.", p.grant.Proposal.Key())
	}
	return p.voidBecause(fmt.Sprintf("Proposal %s was deleted before the patch was applied.", p.grant.Proposal.Key()))
}

// checkLaterChanges voids the grant of a Proposal's first change if the target of a later one has
// moved. This patch may have waited long since the Proposal was dry-run as a whole.
func (p *pass) checkLaterChanges(ctx context.Context) error {
	if p.grant.Proposal == nil {
		return nil
	}
	var proposal *v1alpha1.Proposal
	for _, reader := range []client.Reader{p.patches.cache, p.Client} {
		proposal = &v1alpha1.Proposal{}
		if err := reader.Get(ctx, p.grant.Proposal.Key(), proposal); err != nil || len(proposal.Spec.Patches) < 2 || len(proposal.Spec.Objects) > 0 {
			return client.IgnoreNotFound(err)
		}
	}
	preview := proposal.Status.Preview
	if proposal.Status.Digest != p.grant.Digest || len(preview) < 2 || preview[0].Target != p.object.Target() ||
		!slices.Equal(approvals.FieldPaths(preview[0].Fields), approvals.FieldPaths(p.grant.Fields)) {
		return nil
	}
	// A target that appears later is its own patch's to judge.
	later := slices.DeleteFunc(preview[1:], func(change v1alpha1.ChangePreview) bool { return change.TargetMissing })
	moved, err := approvals.Moved(ctx, p.Client, later)
	if err != nil || moved == "" {
		return err
	}
	return p.voidBecause(moved)
}
