package remedy

import (
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"

	v1 "github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/approvals"
	"github.com/countersign/countersign/internal/audit"
	"github.com/countersign/countersign/internal/forge"
	"github.com/countersign/countersign/internal/gitops"
)

// record is identified by the patch, the order, the stage and the result, so that a retry is no second event.
func (p *pass) record(kind audit.Type, stage audit.Stage, order, result, message, link string) audit.Record {
	record := audit.Record{
		ID:   audit.ID(string(kind), string(p.patch.GetUID()), order, string(stage), result),
		Type: kind, Stage: stage, Patch: new(p.patch.Ref()), Target: new(p.patch.Target()), Digest: order, Result: result, Message: message,
	}
	if grant := p.patch.GetStatus().Grant; grant != nil {
		record.Proposal = grant.Proposal
	}
	if link != "" {
		record.Links = []string{link}
	}
	return record
}

// intent comes before an order's first write. It repeats the gate's records of the decisions, under
// their ids, in case the gate was killed after storing them.
func (p *pass) intent(s *situation) []audit.Record {
	var records []audit.Record
	for _, decision := range p.patch.GetStatus().Decisions {
		if decision.Digest == p.order.Digest {
			records = append(records, approvals.PatchDecisionRecord(p.patch, decision))
		}
	}
	message := fmt.Sprintf("For %s, chosen by %s.", gitops.Name(s.found.Owner), names(p.order.Approvers))
	record := p.record(audit.TypeRemedy, audit.Intent, p.order.Digest, string(p.order.Action), message, "")
	record.Fields, record.Policies = s.fields, audit.Policies(s.coverage.Policies())
	return append(records, record)
}

func (p *pass) pushRecord(order string, pull *v1.PullRequest, proof forge.Proof) audit.Record {
	message := fmt.Sprintf("Pushing %s to branch %s of %s. It edits %s and is proven against %s at %s.",
		proof.Commit, pull.Branch, pull.Repository, strings.Join(proof.Files, ", "), proof.Base, proof.BaseSHA)
	record := p.record(audit.TypeRemedy, audit.Intent, order, "Push", message, pull.URL)
	record.ID = audit.ID(record.ID, proof.Commit)
	return record
}

func (p *pass) announce(warning bool, reason, message string) {
	kind := corev1.EventTypeNormal
	if warning {
		kind = corev1.EventTypeWarning
	}
	p.events.Eventf(p.patch, nil, kind, reason, "Remedy", "%.250s", message)
}

// confirmedRecord comes before the first push of an edit with consequences.
func (p *pass) confirmedRecord(cleared clearance) audit.Record {
	message := fmt.Sprintf("Confirmed by %s:\n%s", names(p.order.Approvers), strings.Join(p.order.Confirmed, "\n"))
	record := p.record(audit.TypeRemedy, audit.Intent, p.order.Digest, "Consequences", message, "")
	record.Policies = audit.Policies(cleared.coverage.Policies())
	return record
}
