package remedy

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	v1 "github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/gitops"
)

// A generated ConfigMap has a hash of its content in its name. The merge does not change it: it replaces it with a
// successor, and the owner prunes the target or leaves it unused. From then on it is the successor that is looked at.

// observeMerged returns the situation in which a merged remedy is handed over. A successor's live object is nil until the owner has applied it.
func (r *Reconciler) observeMerged(ctx context.Context, p v1.Patch, remedy *v1.Remedy) (s *situation, err error) {
	if remedy.Successor() == nil {
		return r.observe(ctx, p, r.Policies)
	}
	s = &situation{patch: p, target: *remedy.Successor(), fields: changeOf(p)}
	if s.found, err = r.Finder.Load(ctx, *remedy.Owner); err != nil {
		return nil, err
	} else if s.found == nil {
		return nil, refuse("%s is gone.", gitops.Name(*remedy.Owner))
	}
	if s.live, err = r.targets().Read(ctx, s.target); apierrors.IsNotFound(err) {
		err = nil
	}
	return s, err
}

// succession says, after a hand-over, that it was not the patch's own target that Git took over.
func (s *situation) succession() string {
	if s.target == s.patch.Target() {
		return ""
	}
	return fmt.Sprintf(" The change is in %s, which has replaced the target.", s.target)
}

// successorLost says that a merged edit's successor has left Git before the hand-over.
func successorLost(pull *v1.PullRequest, successor v1.ObjectRef) string {
	return fmt.Sprintf("The pull request was merged, but %s no longer renders %s. Either the merge was taken back, or a later commit has renamed it again. "+
		"In that case this patch is left with an object that Git no longer has: check the new one, and delete the patch.", pull.Base, successor)
}
