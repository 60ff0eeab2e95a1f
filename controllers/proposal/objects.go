package proposal

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/approvals"
	"github.com/countersign/countersign/internal/audit"
	"github.com/countersign/countersign/internal/target"
)

// drawObject shows the manifest rather than the server's answer, which can hold values (an
// allocated port, a generated name) that differ at each dry run.
func (r *Reconciler) drawObject(ctx context.Context, d *drawing, p *v1alpha1.Proposal, index int) (v1alpha1.ChangePreview, error) {
	object, err := approvals.Manifest(p.Spec.Objects[index])
	if err != nil {
		return v1alpha1.ChangePreview{}, err
	}
	ref := approvals.RefOf(object)
	preview := v1alpha1.ChangePreview{Verb: v1alpha1.VerbCreate, Target: ref, TargetMissing: true, Fields: approvals.ManifestFields(object)}
	if err := r.Policies.Protected.CheckContent(ref, object.Object); err != nil {
		return preview, err
	}
	err = r.create(ctx, p, object, client.DryRunAll)
	namespace := v1alpha1.ObjectRef{APIVersion: "v1", Kind: "Namespace", Name: ref.Namespace}
	if apierrors.IsNotFound(err) && d.planned[target.Key(namespace)] != nil {
		preview.Predicted = true
		preview.Warnings = append(preview.Warnings, "This object could not be dry-run, as its namespace is created by the same Proposal.")
	} else if err != nil {
		return preview, explain(ref, err)
	}
	d.planned[target.Key(ref)] = object
	return preview, nil
}

// create marks the object, so that after a crash ours can be told from a namesake.
func (r *Reconciler) create(ctx context.Context, p *v1alpha1.Proposal, object *unstructured.Unstructured, options ...client.CreateOption) error {
	annotations := metav1.ObjectMeta{Annotations: object.GetAnnotations()}
	metav1.SetMetaDataAnnotation(&annotations, v1alpha1.AnnotationCreatedBy, string(p.UID))
	object.SetAnnotations(annotations.Annotations)
	return r.Client.Create(ctx, object, append(options, client.FieldOwner(v1alpha1.FieldManager), client.FieldValidation(metav1.FieldValidationStrict))...)
}

// createdBy reports whether the object exists and was created for this Proposal.
func (r *Reconciler) createdBy(ctx context.Context, p *v1alpha1.Proposal, ref v1alpha1.ObjectRef) (bool, error) {
	live, err := r.targets().Read(ctx, ref)
	if err != nil {
		return false, client.IgnoreNotFound(err)
	}
	return live.GetAnnotations()[v1alpha1.AnnotationCreatedBy] == string(p.UID), nil
}

// createObject makes one entry of spec.objects, once.
func (r *Reconciler) createObject(ctx context.Context, pass *run, index int) error {
	p := pass.proposal
	change := p.Status.Preview[index]
	object, err := approvals.Manifest(p.Spec.Objects[index])
	if err != nil {
		return err
	}
	// An object that was made just before a crash counts, even if it could not be made now.
	made, err := r.createdBy(ctx, p, change.Target)
	if target.Transient(err) {
		return err
	}
	intent := changeRecord(p, audit.TypeWrite, p.Status.Digest, index, change)
	var failure error
	if !made {
		if err := r.permit(ctx, pass); err != nil {
			return err
		}
		intent.Stage, intent.Policies, intent.Message = audit.Intent, audit.Policies(pass.coverage.Policies()), "Creating "+change.Target.String()+"."
		if err := r.Audit.Append(ctx, intent); err != nil {
			return err
		}
		failure = r.create(ctx, p, object)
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
	if err := r.Audit.Append(ctx, outcome); err != nil {
		return err
	}
	if failure == nil {
		p.Status.Created = append(p.Status.Created, change.Target)
	}
	return failure
}
