package admission

import (
	"context"
	"fmt"
	"net/http"
	"reflect"
	"strings"

	admissionv1 "k8s.io/api/admission/v1"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/approvals"
	"github.com/countersign/countersign/internal/audit"
)

// witness records who edits a policy, withdraws a Proposal or deletes a patch, which only the API
// server knows. It never refuses: taking a change or a permission away must work in any outage.
func (w *Webhook) witness(ctx context.Context, req admission.Request) admission.Response {
	if ptr.Deref(req.DryRun, false) {
		return admission.Allowed("")
	}
	record, err := witnessed(req)
	if err != nil {
		return admission.Errored(http.StatusBadRequest, err)
	}
	if record != nil {
		record.Stage, record.Actor = audit.Intent, audit.User(requester(req))
		if err := w.record(ctx, req, *record); err != nil {
			log.FromContext(ctx).Error(err, "recording who made a change")
		}
	}
	return admission.Allowed("")
}

// record meters the withdrawal of a Proposal without a preview. Any other follows records that were metered or approved.
func (w *Webhook) record(ctx context.Context, req admission.Request, record audit.Record) error {
	if record.Type == audit.TypeProposal && record.Digest == "" {
		return w.Audit.Meter.Note(ctx, audit.FromUser(requester(req)), "", record.Brief())
	}
	return w.Audit.Append(ctx, record)
}

func witnessed(req admission.Request) (*audit.Record, error) {
	switch req.Kind.Kind {
	case v1alpha1.KindApprovalPolicy:
		return witnessedPolicy(req)
	case v1alpha1.KindProposal:
		var p v1alpha1.Proposal
		if err := utiljson.Unmarshal(req.OldObject.Raw, &p); err != nil || p.Status.FinishedAt != nil || p.Status.Phase.Final() && p.Status.PreviewCount > 0 {
			return nil, err
		}
		return new(approvals.DeletionRecord(&p)), nil
	}
	p := v1alpha1.NewPatch(req.Namespace)
	if err := utiljson.Unmarshal(req.OldObject.Raw, p); err != nil || p.GetStatus().Grant == nil {
		return nil, err
	}
	grant := p.GetStatus().Grant
	return &audit.Record{
		ID: audit.ID("deleted", string(p.GetUID())), Type: audit.TypeGrant, Proposal: grant.Proposal, Patch: new(p.Ref()), Target: new(p.Target()),
		Digest: grant.Digest, Result: "Deleted", Message: "The patch is deleted, which does not undo its change.",
	}, nil
}

func witnessedPolicy(req admission.Request) (*audit.Record, error) {
	if req.Operation == admissionv1.Delete {
		req.Object = req.OldObject
	}
	policy, old, err := decode[v1alpha1.ApprovalPolicy](req)
	if err != nil || old != nil && reflect.DeepEqual(policy.Spec, old.Spec) {
		return nil, err
	}
	verb := strings.ToLower(string(req.Operation))
	return &audit.Record{
		ID: audit.ID("policy", string(policy.UID), fmt.Sprint(policy.Generation), verb, req.UserInfo.Username), Type: audit.TypePolicy,
		Policies: audit.Policies([]v1alpha1.ApprovalPolicy{*policy}), Message: fmt.Sprintf("Asked to %s ApprovalPolicy %s.", verb, policy.Name),
	}, nil
}
