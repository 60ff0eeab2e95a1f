package remedy

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/approvals"
	"github.com/countersign/countersign/internal/forge"
	"github.com/countersign/countersign/internal/patch"
	"github.com/countersign/countersign/internal/target"
	"github.com/countersign/countersign/internal/text/markdown"
	"github.com/countersign/countersign/internal/writeback"
)

// These bound what a status holds of an edit. With its diff, all of it fits a condition's message.
const (
	maxConsequences     = 100
	maxConsequenceBytes = 12 << 10
	maxFiles            = 10
	maxFileName         = 200
)

// unconfirmed is an edit that could be pushed, once its consequences are confirmed.
type unconfirmed struct {
	edit *v1.GitEdit
	// at is the branch and the commit at which it was proven.
	at string
}

func (u *unconfirmed) Error() string { return "the edit has consequences that have not been confirmed" }

// message says what the remedy now waits for. It is also the comment that closes an open pull request.
func (u *unconfirmed) message(remedy *v1.Remedy) string {
	if remedy.PullRequest == nil {
		return fmt.Sprintf("Nothing has been pushed. Proven against %s, the edit brings more than the approved change, and waits for approvers to confirm that.", u.at)
	}
	return fmt.Sprintf("Proven against %s, the edit now has consequences that were not confirmed. A new pull request waits for approvers to confirm them.", u.at)
}

// editOf returns what a status keeps of a proof, or nil if it has no consequences.
func editOf(proof forge.Proof, target v1.ObjectRef) *v1.GitEdit {
	if len(proof.Consequences) == 0 {
		return nil
	}
	edit := &v1.GitEdit{Consequences: proof.Consequences, Diff: shorten(proof.Diff, maxDiff)}
	for _, file := range proof.Files[:min(len(proof.Files), maxFiles)] {
		edit.Files = append(edit.Files, shorten(file, maxFileName))
	}
	if more := len(proof.Files) - maxFiles; more > 0 {
		edit.Files = append(edit.Files, fmt.Sprintf("and %d more", more))
	}
	if name := proof.Target.GetName(); name != target.Name {
		target.Name = name
		edit.Successor = &target
	}
	return edit
}

func describeAll(consequences []v1.Consequence) []string {
	lines := make([]string, len(consequences))
	for i, consequence := range consequences {
		lines[i] = writeback.Describe(consequence)
	}
	return lines
}

// toConfirm is what the gate signs into an order: the consequences as people read them, and their digest.
func toConfirm(consequences []v1.Consequence) []string {
	return append(describeAll(consequences), writeback.Digest(consequences))
}

func confirms(order *v1.Order, consequences []v1.Consequence) bool {
	return slices.Contains(order.Confirmed, writeback.Digest(consequences))
}

func consequenceBlock(consequences []v1.Consequence) string {
	return markdown.Fence("text", strings.Join(describeAll(consequences), "\n"))
}

// checkShowable refuses consequences that people could not be shown whole.
func checkShowable(consequences []v1.Consequence) error {
	size := len(consequenceBlock(consequences))
	for _, c := range consequences {
		if c.Kind == v1.ConsequenceChecksum || c.Kind == v1.ConsequenceAutomation {
			size += len(c.Before) + len(c.After) // They are stored, though not shown.
		}
	}
	if len(consequences) > maxConsequences || size > maxConsequenceBytes {
		return refuse("The edit has consequences that are too many or too long to show for a confirmation: %d in %d KiB, where the limits are %d and %d KiB. Make it by hand.",
			len(consequences), size>>10, maxConsequences, maxConsequenceBytes>>10)
	}
	return nil
}

// checkCoverage refuses consequences that the policies do not let into a pull request, or whose confirmation they no longer honour.
func checkCoverage(coverage *approvals.Coverage, order *v1.Order, consequences []v1.Consequence) error {
	if err := (&situation{coverage: coverage}).allow(v1.RemedyPullRequest); err != nil || !confirms(order, consequences) {
		return err
	}
	return coverage.Honours(&v1.Grant{Approvers: order.Approvers})
}

// cover judges consequences by the policies as they are now.
func (r *Reconciler) cover(ctx context.Context, p v1.Patch, order *v1.Order, consequences []v1.Consequence) (*approvals.Coverage, error) {
	coverage, err := r.Policies.ForConsequences(ctx, p, consequences)
	if err == nil {
		err = r.checkContent(ctx, consequences)
	}
	if refusal, ok := errors.AsType[*approvals.Refusal](err); ok {
		return nil, refuse("The edit has a consequence that is not allowed. %s", refusal.Message)
	} else if err != nil {
		return nil, err
	}
	return coverage, checkCoverage(coverage, order, consequences)
}

// checkContent protects the roles and bindings that are Countersign's by what they hold, whatever their names.
func (r *Reconciler) checkContent(ctx context.Context, consequences []v1.Consequence) error {
	for _, c := range consequences {
		if !c.NeedsPolicy() || c.Object.GroupVersionKind().Group != rbacv1.GroupName {
			continue
		}
		live, err := r.targets().Read(ctx, c.Object)
		if target.Transient(err) {
			return err
		} else if err != nil {
			return approvals.Refuse(approvals.ReasonProtectedTarget, "It cannot be told whether it changes Countersign's own RBAC: %s", sentence(err))
		}
		after := live.DeepCopy()
		if err := patch.Set(after.Object, c.Path, c.After); err != nil {
			return approvals.Refuse(approvals.ReasonProtectedTarget, "It cannot be told whether it changes Countersign's own RBAC: %s", sentence(err))
		}
		if err := r.Policies.Protected.CheckContent(c.Object, live.Object, after.Object); err != nil {
			return err
		}
	}
	return nil
}

// clearance is what lets a proven edit be pushed.
type clearance struct {
	// edit and coverage are nil without consequences.
	edit     *v1.GitEdit
	coverage *approvals.Coverage
	// rehearsal says what came of the dry run.
	rehearsal string
}

// clear decides whether the proven edit for a change may be pushed. People are asked last, so never about one that would be refused.
func (r *Reconciler) clear(ctx context.Context, s *situation, order *v1.Order, proof forge.Proof) (c clearance, err error) {
	if err = checkShowable(proof.Consequences); err == nil && len(proof.Consequences) > 0 {
		c.coverage, err = r.cover(ctx, s.patch, order, proof.Consequences)
	}
	if err == nil {
		c.rehearsal, err = rehearse(ctx, r.targets(), s, proof)
	}
	if err != nil {
		return c, withDiff(err, proof.Diff)
	}
	if c.edit = editOf(proof, s.patch.Target()); c.edit != nil && !confirms(order, proof.Consequences) {
		return c, &unconfirmed{edit: c.edit, at: proof.Base + " at " + short(proof.BaseSHA)}
	}
	return c, nil
}

// noteConfirmation keeps the AwaitingConfirmation condition for as long as approvers can confirm.
func noteConfirmation(p v1.Patch) {
	conditions := &p.GetStatus().Conditions
	asked := approvals.ConfirmationFor(p, v1.ActionPullRequest)
	if asked == nil {
		meta.RemoveStatusCondition(conditions, v1.ConditionAwaitingConfirmation)
		return
	}
	meta.SetStatusCondition(conditions, metav1.Condition{
		Type: v1.ConditionAwaitingConfirmation, Status: metav1.ConditionTrue, Reason: v1.ReasonConsequences, Message: asked.Text(), ObservedGeneration: p.GetGeneration(),
	})
}
