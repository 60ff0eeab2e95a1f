package proposal

import (
	"fmt"
	"slices"
	"strings"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/approvals"
	"github.com/countersign/countersign/internal/audit"
	"github.com/countersign/countersign/internal/gitops"
	"github.com/countersign/countersign/internal/standing"
)

func proposedRecord(p *v1alpha1.Proposal) audit.Record {
	record := audit.Record{
		ID: audit.ID("proposal", string(p.UID)), Type: audit.TypeProposal, Actor: audit.User(p.Spec.Proposer), Proposal: new(p.Ref()),
		Result: "Proposed", Message: p.Spec.Title,
	}
	if p.Spec.Rationale != "" {
		record.Message += "\n\n" + p.Spec.Rationale
	}
	if terms := approvals.ModeTerms(&p.Spec); terms != "" {
		record.Message += "\n\n" + terms
	}
	if p.Spec.ForPatch != nil {
		record.Patch = &p.Spec.ForPatch.PatchRef
	}
	return record.About(approvals.RecordedTargets(p)...)
}

func changeRecord(p *v1alpha1.Proposal, kind audit.Type, digest string, index int, change v1alpha1.ChangePreview) audit.Record {
	return audit.Record{
		ID: audit.ID(string(kind), digest, fmt.Sprint(index)), Type: kind, Proposal: new(p.Ref()),
		Target: &change.Target, Digest: digest, Fields: change.Fields,
	}
}

func previewRecords(p *v1alpha1.Proposal, digest string, count int32, d *drawing) []audit.Record {
	var records []audit.Record
	result := "Redrawn"
	if count == 1 {
		records, result = append(records, proposedRecord(p)), "Drawn"
	}
	for i, change := range d.preview {
		record := changeRecord(p, audit.TypePreview, digest, i, change)
		record.Result, record.Policies = result, audit.Policies(d.coverage.Policies())
		if count > 1 {
			record.Message = "The preview was drawn again, so earlier decisions are void."
		} else if change.GitOps != nil {
			record.Message = change.GitOps.Message
		}
		records = append(records, record)
	}
	return records
}

// dryRunRecords also returns what makes two dry runs alike. refusal is nil if there is an answer.
func dryRunRecords(p *v1alpha1.Proposal, answer *v1alpha1.InquiryStatus, refusal *approvals.Refusal) (cause string, records []audit.Record) {
	targets := approvals.Targets(&p.Spec)
	record := audit.Record{ID: audit.ID("dry run", string(p.UID)), Type: audit.TypeDryRun, Actor: audit.User(p.Spec.Proposer)}
	if refusal != nil {
		record.Result, record.Message = "Refused", fmt.Sprintf("%s: %s", refusal.Reason, refusal.Message)
		return fmt.Sprint(refusal.Reason, targets), []audit.Record{record.About(targets...).Brief()}
	}
	for i, change := range answer.Preview {
		shown := record.About(change.Target)
		shown.ID, shown.Result, shown.Fields = audit.ID(record.ID, fmt.Sprint(i)), "Drawn", change.Fields
		if why, refused := strings.CutPrefix(strings.Join(change.Warnings, " "), wouldBeRefused); refused {
			shown.Result, shown.Message = "Refused", why
			shown = shown.Brief()
		}
		records = append(records, shown)
	}
	return fmt.Sprint(targets), records
}

// decisionRecords repeats what the gate recorded after storing each decision, in case it was
// killed in between. The ids are the gate's, so they do not read as new events.
func decisionRecords(p *v1alpha1.Proposal) []audit.Record {
	records := make([]audit.Record, len(p.Status.Decisions))
	for i, decision := range p.Status.Decisions {
		records[i] = approvals.DecisionRecord(p, decision)
	}
	if standing.AutoApproved(p.Status.Grant) {
		records = append(records, approvals.AutoApprovalRecord(p))
	}
	return records
}

func grantRecord(object v1alpha1.Patch, grant *v1alpha1.Grant, coverage *approvals.Coverage) audit.Record {
	record := audit.Record{
		ID: audit.ID("grant", grant.Digest, string(object.GetUID())), Type: audit.TypeGrant, Proposal: grant.Proposal, Patch: new(object.Ref()),
		Target: new(object.Target()), Digest: grant.Digest, Fields: grant.Fields, Policies: audit.Policies(coverage.Policies()),
		Result: string(grant.Action), Message: "Approved by " + grant.ApprovedBy + ".",
	}
	if grant.Trusted {
		record.Actor, record.Result, record.Message = audit.User(grant.Proposer), "Trusted", "Granted without a review to the trusted author "+grant.ApprovedBy+"."
	}
	if standing.AutoApproved(grant) {
		record.Result = audit.ResultAutoApproved
	}
	if grant.BreakGlass {
		record.ID = audit.ID(record.ID, "glass") // It may follow an ordinary grant of the same digest.
		record.Message += fmt.Sprintf(" Glass was broken, so the change is undone after %s at the latest.", grant.RevertAfter)
	}
	if !standing.GitOnly(grant) {
		record.Message += " " + strings.Join(approvals.Terms(object.GetSpec()), " ")
	}
	for _, kept := range grant.Kept {
		record.Message += " It is held against " + gitops.Name(kept.Owner) + ", whose reverts are repaired under the hold's own terms."
		if kept.Confirmed != "" {
			record.Message += " The consequences " + kept.Confirmed + " of its edit were confirmed."
		}
	}
	return record
}

func outcomeRecords(p *v1alpha1.Proposal) []audit.Record {
	var proposed []audit.Record
	if p.Status.PreviewCount == 0 {
		proposed = append(proposed, proposedRecord(p))
	}
	return append(slices.Concat(proposed, decisionRecords(p)), audit.Record{
		ID: audit.ID("proposal", string(p.UID), "outcome"), Type: audit.TypeProposal, Stage: audit.Outcome, Proposal: new(p.Ref()),
		Digest: p.Status.Digest, Result: string(p.Status.Phase), Message: standing.Ready(p.Status.Conditions).Message,
	}.About(approvals.RecordedTargets(p)...))
}
