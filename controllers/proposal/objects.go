package proposal

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/approvals"
	"github.com/countersign/countersign/internal/audit"
	"github.com/countersign/countersign/internal/target"
)

// create marks the object, so that after a crash ours can be told from a namesake.
func create(ctx context.Context, c client.Client, p *v1alpha1.Proposal, object *unstructured.Unstructured, options ...client.CreateOption) error {
	annotations := metav1.ObjectMeta{Annotations: object.GetAnnotations()}
	metav1.SetMetaDataAnnotation(&annotations, v1alpha1.AnnotationCreatedBy, string(p.UID))
	object.SetAnnotations(annotations.Annotations)
	return c.Create(ctx, object, append(options, client.FieldOwner(v1alpha1.FieldManager), client.FieldValidation(metav1.FieldValidationStrict))...)
}

// createdBy returns the object's UID if it exists and was created for the Proposal.
func (r *run) createdBy(ctx context.Context, ref v1alpha1.ObjectRef) (types.UID, error) {
	live, err := target.Client{Client: r.client}.Read(ctx, ref)
	if err != nil || live.GetAnnotations()[v1alpha1.AnnotationCreatedBy] != string(r.proposal.UID) {
		return "", client.IgnoreNotFound(err)
	}
	return live.GetUID(), nil
}

// createObject makes one entry of spec.objects, once.
func (r *run) createObject(ctx context.Context, index int) error {
	p := r.proposal
	change := p.Status.Preview[index]
	object, err := approvals.Manifest(p.Spec.Objects[index])
	if err != nil {
		return err
	}
	// An object that was made just before a crash counts, even if it could not be made now.
	uid, err := r.createdBy(ctx, change.Target)
	if target.Transient(err) {
		return err
	}
	intent := changeRecord(p, audit.TypeWrite, p.Status.Digest, index, change)
	var failure error
	if uid == "" {
		if err := r.permit(ctx); err != nil {
			return err
		}
		if err := r.policies.CheckWrite(ctx, change.Target, nil, object.Object); err != nil {
			return err
		}
		if err := r.checkRules(ctx, index, object); err != nil {
			return err
		}
		intent.Stage, intent.Policies, intent.Message = audit.Intent, audit.Policies(r.coverage.Policies()), "Creating "+change.Target.String()+"."
		if err := r.audit.Append(ctx, intent); err != nil {
			return err
		}
		failure = create(ctx, r.client, p, object)
		uid = object.GetUID()
	}
	outcome := intent
	outcome.Stage, outcome.Policies, outcome.Result, outcome.Message = audit.Outcome, nil, "Created", "Created "+change.Target.String()+"."
	if failure != nil {
		if failure = explain(change.Target, failure); !refused(failure) {
			return failure
		}
		outcome.Result, outcome.Message = string(v1alpha1.PhaseFailed), failure.Error()
	}
	outcome.ID = audit.ID(intent.ID, outcome.Result)
	if err := r.audit.Append(ctx, outcome); err != nil {
		return err
	}
	if failure == nil {
		p.Status.Created = append(p.Status.Created, change.Target)
		p.Status.CreatedObjects = append(p.Status.CreatedObjects, v1alpha1.CreatedObject{Change: int32(index + 1), UID: uid})
	}
	return failure
}
