package remedy

import (
	"context"
	"fmt"

	v1 "github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/gitops"
)

// A removal is worked out from the cluster's copy of the owner. What is missing there may still be in
// Git, and would come back with the parent's next sync, when no patch is left to remove it.

// gitMayHoldMore reports whether an owner lives in Git, and lacks a part of a rule.
func gitMayHoldMore(owner *gitops.Found, rule *v1.IgnoreRule) bool {
	return owner.Parent != nil && !inForce(owner, rule)
}

// checkInStep fails while such an owner's copy in Git is not the same.
func (p *pass) checkInStep(ctx context.Context, owner *gitops.Found, rule *v1.IgnoreRule) error {
	if !gitMayHoldMore(owner, rule) {
		return nil
	}
	d, err := editDraft(owner.Unchanged(recordOf(rule)))
	if err == nil {
		_, err = p.prove(ctx, d, nil, nil)
	}
	if err != nil {
		return fmt.Errorf("the rule may still be in Git: %w", err)
	}
	return nil
}

// checkLeftGit is for an owner that is gone, or is no longer seen to be managed. If its rule went into
// Git, it fails until the parent of that time has let go of the owner.
func (p *pass) checkLeftGit(ctx context.Context, rule *v1.IgnoreRule) error {
	record := recordOf(rule)
	if record.Parent == nil {
		return nil
	}
	parent, err := p.Finder.LoadParent(ctx, record)
	if err != nil {
		return err
	}
	name := gitops.Name(*record.Parent)
	if parent == nil {
		return refuse("The rule went into the repository of %s, which cannot be found, so it may still be in Git.", name)
	}
	switch listed, known := parent.Applies(rule.Owner, record); {
	case !known:
		return refuse("The rule went into the repository of %s, which does not show what it applies, so it may still be in Git.", name)
	case listed:
		return fmt.Errorf("the rule may still be in Git: %s applies %s, which must be synced first", name, gitops.Name(rule.Owner))
	}
	return nil
}
