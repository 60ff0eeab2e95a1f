package proposal

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"

	authorizationv1 "k8s.io/api/authorization/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/approvals"
	"github.com/countersign/countersign/internal/patch"
	"github.com/countersign/countersign/internal/target"
)

// maxPreview leaves room in a patch's status, which holds the fields twice, below etcd's limit.
const maxPreview = 400 << 10

// The reasons for which a preview is refused, beside those of approvals and of a patch.
const (
	reasonProposerCannotRead = "ProposerCannotRead"
	reasonAlreadyExists      = "AlreadyExists"
	reasonTooLarge           = "TooLarge"
)

// drawing is a dry run of a whole Proposal.
type drawing struct {
	preview  []v1alpha1.ChangePreview
	coverage *approvals.Coverage
	// gitOnly is set if the owner's webhook refuses a live write.
	gitOnly bool
	// gitObstacle says why the changes cannot go to Git, though their owners are known.
	gitObstacle string
	// planned holds the objects that the Proposal creates, by target.Key.
	planned map[string]*unstructured.Unstructured
}

// draw dry-runs a Proposal. No target is read until a policy covers every change and the proposer
// is known to be allowed to read each target.
func (r *Reconciler) draw(ctx context.Context, p *v1alpha1.Proposal) (*drawing, error) {
	declared, err := approvals.Declared(&p.Spec)
	if err != nil {
		return nil, err
	}
	coverage, err := r.Policies.Cover(ctx, p.Spec.Proposer, declared...)
	if err == nil && p.Status.PreviewCount == 0 {
		err = coverage.Broken()
	}
	if err != nil {
		return nil, err
	}
	for _, change := range declared {
		if err := r.checkReadable(ctx, p.Spec.Proposer, change.Target); err != nil {
			return nil, err
		}
	}
	d := &drawing{planned: map[string]*unstructured.Unstructured{}}
	for i, change := range declared {
		var preview v1alpha1.ChangePreview
		if change.Verb == v1alpha1.VerbCreate {
			preview, err = r.drawObject(ctx, d, p, i)
		} else {
			preview, err = r.drawPatch(ctx, d, p, i-len(p.Spec.Objects))
		}
		if err != nil {
			return nil, err
		}
		d.preview = append(d.preview, preview)
	}
	if d.coverage, err = r.Policies.Cover(ctx, p.Spec.Proposer, approvals.Previewed(d.preview)...); err != nil {
		return nil, err
	}
	if d.gitOnly && !r.offersPullRequest(d) {
		return nil, approvals.Refuse(v1alpha1.ReasonPreflightRejected, "Config Sync refuses live writes to these fields, and a pull request is not possible here. %s",
			cmp.Or(d.gitObstacle, "Make the change in Git."))
	}
	_, _, closed := d.coverage.Closed(r.Clock.Now())
	for _, warning := range []string{r.offerWarning(d, &p.Spec), closed} {
		if warning != "" {
			d.preview[0].Warnings = append(d.preview[0].Warnings, warning)
		}
	}
	if encoded, err := json.Marshal(d.preview); err != nil {
		return nil, err
	} else if len(encoded) > maxPreview {
		return nil, approvals.Refuse(reasonTooLarge, "The values before and after take %d KiB, and the limit is %d KiB. Change less at once.", len(encoded)>>10, maxPreview>>10)
	}
	return d, nil
}

// checkReadable refuses a proposer to whom the preview would show what RBAC hides.
func (r *Reconciler) checkReadable(ctx context.Context, proposer v1alpha1.Proposer, ref v1alpha1.ObjectRef) error {
	mapping, err := r.targets().Resolve(ref)
	if err != nil {
		return explain(ref, err)
	}
	allowed, err := r.allowed(ctx, proposer, authorizationv1.ResourceAttributes{
		Verb: "get", Group: mapping.Resource.Group, Version: mapping.Resource.Version, Resource: mapping.Resource.Resource,
		Namespace: ref.Namespace, Name: ref.Name,
	})
	if err != nil {
		return fmt.Errorf("asking whether %s may read %s: %w", proposer.Username, ref, err)
	}
	if !allowed {
		return approvals.Refuse(reasonProposerCannotRead, "%s may not get %s, so it cannot propose changes to it. Grant it get on %s.",
			proposer.Username, ref, mapping.Resource.GroupResource())
	}
	return nil
}

// explain turns an error that will not pass into a Refusal.
func explain(ref v1alpha1.ObjectRef, err error) error {
	switch {
	case errors.Is(err, target.ErrUnsupported):
		return approvals.Refuse(v1alpha1.ReasonUnsupportedTarget, "%s cannot be a target: %v.", ref, err)
	case errors.Is(err, patch.ErrInvalid):
		return approvals.Refuse(v1alpha1.ReasonInvalidPatch, "The patch does not fit %s: %v.", ref, err)
	case apierrors.IsAlreadyExists(err):
		return approvals.Refuse(reasonAlreadyExists, "%s already exists, and spec.objects never overwrites. Use a patch.", ref)
	case target.Transient(err):
		return fmt.Errorf("%s: %w", ref, err)
	case target.DeniedByRBAC(err):
		return approvals.Refuse(v1alpha1.ReasonTargetAccessDenied, "Countersign has no right to do this; add the rule to a ClusterRole labelled %s=true: %v.", v1alpha1.LabelAggregate, err)
	}
	return approvals.Refuse(v1alpha1.ReasonPreflightRejected, "The API server refused the change to %s: %v.", ref, err)
}
