package proposal

import (
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/approvals"
	"github.com/countersign/countersign/internal/fieldpath"
	"github.com/countersign/countersign/internal/standing"
	"github.com/countersign/countersign/internal/target"
)

// superseded says what has replaced a waiting Proposal, or nothing.
func (r *Reconciler) superseded(ctx context.Context, p *v1alpha1.Proposal) (string, error) {
	if forPatch := p.Spec.ForPatch; forPatch != nil {
		object := v1alpha1.NewPatch(forPatch.Namespace)
		err := r.Client.Get(ctx, forPatch.Key(), object)
		if apierrors.IsNotFound(err) || err == nil && !standing.IsRevision(object, forPatch) {
			return fmt.Sprintf("%s was edited or deleted.", forPatch.PatchRef), nil
		}
		return "", err
	}
	keys := targetKeys(p)
	if len(keys) == 0 {
		return "", nil
	}
	var rivals v1alpha1.ProposalList
	if err := r.cache.List(ctx, &rivals, client.MatchingFields{byTarget: keys[0]}, client.UnsafeDisableDeepCopy); err != nil {
		return "", err
	}
	for i := range rivals.Items {
		if newer := &rivals.Items[i]; supersedes(newer, p) {
			return fmt.Sprintf("Proposal %s asks for the same fields.", newer.Ref().Key()), nil
		}
	}
	return "", nil
}

// supersedes needs the newer Proposal to touch every field of the older, so that no part of a
// request is dropped unseen. Hand-written patches settle overlaps through their claims instead.
func supersedes(newer, older *v1alpha1.Proposal) bool {
	if older.Status.Phase != v1alpha1.PhaseAwaitingApproval || older.Spec.ForPatch != nil || newer.Status.Review == nil ||
		!approvals.Submitted(newer).After(approvals.Submitted(older)) {
		return false
	}
	for _, change := range older.Status.Preview {
		paths, named := touched(newer, change)
		for _, field := range change.Fields {
			named = named && (field.SideEffect || change.Verb == v1alpha1.VerbCreate ||
				slices.ContainsFunc(paths, func(path string) bool { return fieldpath.Within(field.Path, path) }))
		}
		if !named {
			return false
		}
	}
	return true
}

// touched returns the paths that a Proposal touches on the change's target, and whether it names that target.
func touched(p *v1alpha1.Proposal, change v1alpha1.ChangePreview) (paths []string, named bool) {
	for _, other := range p.Status.Preview {
		if other.Verb == change.Verb && target.Key(other.Target) == target.Key(change.Target) {
			paths, named = append(paths, approvals.FieldPaths(other.Fields)...), true
		}
	}
	return paths, named
}
