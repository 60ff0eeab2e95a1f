package remedy

import (
	"cmp"
	"fmt"
	"strings"

	v1 "github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/approvals"
	"github.com/countersign/countersign/internal/audit"
	"github.com/countersign/countersign/internal/forge"
	"github.com/countersign/countersign/internal/gitops"
	"github.com/countersign/countersign/internal/standing"
)

// record is identified by the patch, the order, the stage and the result, so that a retry is no second event.
func record(patch v1.Patch, kind audit.Type, stage audit.Stage, order, result, message, link string) audit.Record {
	r := audit.Record{
		ID:   audit.ID(string(kind), string(patch.GetUID()), order, string(stage), result),
		Type: kind, Stage: stage, Patch: new(patch.Ref()), Target: new(patch.Target()), Digest: order, Result: result, Message: message,
	}
	if grant := patch.GetStatus().Grant; grant != nil {
		r.Proposal = grant.Proposal
	}
	if link != "" {
		r.Links = []string{link}
	}
	return r
}

// intent comes before an order's first write. It repeats the gate's records of the decisions, under
// their ids, in case the gate was killed after storing them.
func intent(f facts, s *situation) []audit.Record {
	var records []audit.Record
	for _, decision := range f.patch.GetStatus().Decisions {
		if decision.Digest == f.order.Digest {
			records = append(records, approvals.PatchDecisionRecord(f.patch, decision))
		}
	}
	message := fmt.Sprintf("For %s, chosen by %s.", gitops.Name(s.found.Owner), standing.Names(f.order.Approvers))
	r := record(f.patch, audit.TypeRemedy, audit.Intent, f.order.Digest, string(f.order.Action), message, "")
	r.Fields, r.Policies = s.fields, audit.Policies(s.coverage.Policies())
	return append(records, r)
}

// confirmedRecord comes before the first push of an edit with consequences. In a batch, the confirmation may be another patch's order.
func confirmedRecord(f facts, confirmation *v1.Order, coverage *approvals.Coverage) audit.Record {
	message := fmt.Sprintf("Confirmed by %s:\n%s", standing.Names(confirmation.Approvers), strings.Join(confirmation.Confirmed, "\n"))
	r := record(f.patch, audit.TypeRemedy, audit.Intent, f.order.Digest, "Consequences", message, "")
	if confirmation.Digest != f.order.Digest {
		r.ID = audit.ID(r.ID, confirmation.Digest)
	}
	r.Policies = audit.Policies(coverage.Policies())
	return r
}

func pushRecord(patch v1.Patch, order string, pull *v1.PullRequest, proof forge.Proof) audit.Record {
	message := fmt.Sprintf("Pushing %s to branch %s of %s. It edits %s and is proven against %s at %s.",
		proof.Commit, pull.Branch, pull.Repository, strings.Join(proof.Files, ", "), proof.Base, proof.BaseSHA)
	r := record(patch, audit.TypeRemedy, audit.Intent, order, "Push", message, pull.URL)
	r.ID = audit.ID(r.ID, proof.Commit)
	return r
}

const resultRuleMissing = "RuleMissing"

// missingRecord tells one loss of a rule from the next by the cycle, as each return of the rule starts one.
func missingRecord(patch v1.Patch, order, message string) audit.Record {
	r := record(patch, audit.TypeRemedy, "", order, resultRuleMissing, message, "")
	// The rule's arrival starts the second cycle. A loss in that one has the id that stored records have.
	if cycle := patch.GetStatus().Cycle; cycle > 2 {
		r.ID = audit.ID(r.ID, fmt.Sprint(cycle))
	}
	return r
}

func removalIntent(f facts, rule v1.IgnoreRule) audit.Record {
	message := fmt.Sprintf("Removing the rule over %s from %s. %s", strings.Join(rule.Paths, ", "), gitops.Name(rule.Owner), obsolete(f, rule))
	return record(f.patch, audit.TypeRemedy, audit.Intent, rule.Order, "RemoveRule", strings.TrimSpace(message), "")
}

func inheritedIntent(f facts, rule v1.IgnoreRule, other v1.InheritedRemoval) audit.Record {
	message := fmt.Sprintf("Removing a deleted patch's rule over %s from %s, in place of its own pull request.", strings.Join(recordOf(other.Record).Paths, ", "), gitops.Name(*cmp.Or(other.Owner, &rule.Owner)))
	r := record(f.patch, audit.TypeRemedy, audit.Intent, other.Order, "RemoveRule", message, other.PullRequest.URL)
	r.Target = &other.Target
	return r
}

// objectsRecord comes before the first push of a set of created objects.
func objectsRecord(f facts, objects []v1.ObjectRef) audit.Record {
	listed := make([]string, len(objects))
	for i, object := range objects {
		listed[i] = object.String()
	}
	message := "Adding to Git what the Proposal created:\n" + strings.Join(listed, "\n")
	r := record(f.patch, audit.TypeRemedy, audit.Intent, f.order.Digest, "AddObjects", message, "")
	r.ID = audit.ID(r.ID, message)
	return r
}
