package patch

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/approvals"
	"github.com/countersign/countersign/internal/patch"
)

// ownerRecheck bounds the wait on an owner's sync window, whose edit wakes no patch.
const ownerRecheck = 15 * time.Second

func (p *pass) pause(content map[string]any) patch.Pause {
	return patch.Paused(p.object.GetAnnotations(), content, p.Clock.Now())
}

func (p *pass) checkPause() error {
	pause := p.pause(p.content())
	if pause.Why == "" {
		return nil
	}
	p.wakeAt(pause.Until)
	return because(v1alpha1.ReasonPaused, "%s", pause.Why)
}

// permit reads today's policies, and returns them if they and the target's owner allow a write now.
func (p *pass) permit(ctx context.Context, change *patch.Change, paths []string) (*approvals.Coverage, error) {
	ref, now := p.object.Target(), p.Clock.Now()
	coverage, err := p.Policies.ForGrant(ctx, p.grant, ref, paths)
	if err == nil {
		err = p.Policies.Protected.CheckContent(ref, change.Before, change.After)
	}
	if refusal, refused := errors.AsType[*approvals.Refusal](err); refused {
		return nil, because(v1alpha1.ReasonNotApproved, "%s", refusal.Message)
	}
	if err != nil || p.grant.BreakGlass && !applied(p.object) {
		return coverage, err
	}
	if closed, recheck, why := coverage.Closed(now); closed {
		p.wakeAt(recheck)
		return nil, because(v1alpha1.ReasonWindowClosed, "%s", why)
	}
	until, why, err := p.Owners.Hold(ctx, p.live, now)
	if err != nil {
		return nil, fmt.Errorf("reading the sync windows of the owner of %s: %w", ref, err)
	}
	if why != "" {
		p.wakeAt(until)
		p.wakeAt(now.Add(ownerRecheck))
		return nil, because(v1alpha1.ReasonWindowClosed, "%s", why)
	}
	return coverage, nil
}
