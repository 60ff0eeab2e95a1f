package proposal

import (
	"context"
	"errors"
	"fmt"

	authorizationv1 "k8s.io/api/authorization/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/approvals"
	"github.com/countersign/countersign/internal/audit"
	"github.com/countersign/countersign/internal/fieldpath"
	"github.com/countersign/countersign/internal/gitops"
	"github.com/countersign/countersign/internal/standing"
	"github.com/countersign/countersign/internal/target"
)

// DryRun returns the first preview that a Proposal would get, or its refusal, once the log has it. Nobody is told.
func (r *Reconciler) DryRun(ctx context.Context, spec v1alpha1.ProposalSpec) (*v1alpha1.InquiryStatus, error) {
	p := &v1alpha1.Proposal{ObjectMeta: metav1.ObjectMeta{UID: uuid.NewUUID(), CreationTimestamp: metav1.NewTime(r.Clock.Now())}, Spec: spec}
	answer, err := r.dryRun(ctx, p)
	refusal, refused := errors.AsType[*approvals.Refusal](err)
	if err != nil && !refused {
		return nil, err
	}
	cause, records := dryRunRecords(p, answer, refusal)
	if err := r.Audit.Meter.Note(ctx, audit.FromDryRuns(spec.Proposer), cause, records...); err != nil {
		return nil, fmt.Errorf("recording the dry run: %w", err)
	}
	return answer, err
}

func (r *Reconciler) dryRun(ctx context.Context, p *v1alpha1.Proposal) (*v1alpha1.InquiryStatus, error) {
	if err := r.admit(ctx, p); err != nil {
		return nil, err
	}
	if standing.Independent(p) {
		return r.dryRunParts(ctx, p)
	}
	d, err := r.previewer().draw(ctx, p)
	if err != nil {
		return nil, err
	}
	if err := d.coverage.Broken(); err != nil {
		return nil, err
	}
	if err := r.Cooldown.Check(ctx, &p.Spec, d.preview, r.Clock.Now()); err != nil {
		return nil, err
	}
	p.Status.Preview, p.Status.Review = d.preview, summary(p, d)
	if err := r.foreseeAutoApproval(ctx, p, d); err != nil {
		return nil, err
	}
	return &v1alpha1.InquiryStatus{Preview: p.Status.Preview, Review: p.Status.Review}, nil
}

// Owner judges a change to some fields. As for a preview, a policy must name the object and the user must be allowed to get it.
func (r *Reconciler) Owner(ctx context.Context, who v1alpha1.Proposer, question v1alpha1.OwnerQuestion) (*v1alpha1.InquiryStatus, error) {
	ref := question.Target
	policies, change := r.Policies.ReadAhead(ctx), approvals.Change{Verb: v1alpha1.VerbPatch, Target: ref}
	if err := policies.Screen(ctx, who, change); err != nil {
		return nil, err
	}
	if err := checkReadable(ctx, r.Client, who, ref); err != nil {
		return nil, err
	}
	if _, err := policies.Cover(ctx, who, change); err != nil {
		return nil, err
	}
	live, err := target.Client{Client: r.Client}.Read(ctx, ref)
	if apierrors.IsNotFound(err) {
		return nil, approvals.Refuse(v1alpha1.ReasonTargetNotFound, "%s does not exist.", ref)
	} else if err != nil {
		return nil, explain(ref, err)
	}
	writers := target.OwnersOf(live)
	var fields []v1alpha1.FieldChange
	for _, path := range question.Paths {
		fields = append(fields, v1alpha1.FieldChange{Path: path, Before: fieldpath.Lookup(live.Object, path), After: `"any other value"`, Managers: writers.Managers(path)})
	}
	ownership, _, err := r.Owners.Examine(ctx, live, fields)
	if err != nil {
		return nil, err
	}
	if len(fields) == 0 && ownership.Reason == gitops.ReasonNoConflict {
		ownership.Conflict, ownership.Reason = metav1.ConditionUnknown, gitops.ReasonUndetermined
		ownership.Message = gitops.Name(*ownership.Owner) + " manages this object. Name a field to learn whether a change to it would last."
	}
	return &v1alpha1.InquiryStatus{Ownership: &ownership}, nil
}

// Allowances returns what each policy lets the user propose.
func (r *Reconciler) Allowances(ctx context.Context, who v1alpha1.Proposer) (*v1alpha1.InquiryStatus, error) {
	allowances, err := r.Policies.Allowances(ctx, who, r.Clock.Now())
	return &v1alpha1.InquiryStatus{Policies: allowances}, err
}

// MayListPolicies refuses a user from whom RBAC hides the ApprovalPolicies.
func (r *Reconciler) MayListPolicies(ctx context.Context, who v1alpha1.Proposer) error {
	group := v1alpha1.GroupVersion.Group
	may, err := allowed(ctx, r.Client, who, authorizationv1.ResourceAttributes{Verb: "list", Group: group, Resource: "approvalpolicies"})
	if err != nil {
		return fmt.Errorf("asking whether %s may list ApprovalPolicies: %w", who.Username, err)
	}
	if !may {
		return approvals.Refuse(reasonProposerCannotRead, "%s needs the rule {apiGroups: [%s], resources: [approvalpolicies], verbs: [list]} in a ClusterRole.", who.Username, group)
	}
	return nil
}
