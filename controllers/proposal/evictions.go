package proposal

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/approvals"
	"github.com/countersign/countersign/internal/audit"
	"github.com/countersign/countersign/internal/status"
	"github.com/countersign/countersign/internal/target"
)

const (
	// evictionRetry is how often a blocked eviction is tried, as kubectl drain does.
	evictionRetry = 5 * time.Second
	// evictionTimeout cuts the client's own retries short, which a budget that is not up to date would keep going for minutes.
	evictionTimeout = 8 * time.Second

	reasonBudget = "DisruptionBudget"
)

// evict sends the eviction of a previewed Pod. The API server refuses it for a namesake.
func evict(ctx context.Context, c client.Client, change v1alpha1.ChangePreview, options ...client.SubResourceCreateOption) error {
	ctx, cancel := context.WithTimeout(ctx, evictionTimeout)
	defer cancel()
	name := metav1.ObjectMeta{Namespace: change.Target.Namespace, Name: change.Target.Name}
	eviction := &policyv1.Eviction{ObjectMeta: name, DeleteOptions: &metav1.DeleteOptions{Preconditions: &metav1.Preconditions{UID: &change.PinnedUID}}}
	return c.SubResource(v1alpha1.SubresourceEviction).Create(ctx, &corev1.Pod{ObjectMeta: name}, eviction, options...)
}

func budgetWords(err error) string {
	why := err.Error()
	if cause, ok := apierrors.StatusCause(err, policyv1.DisruptionBudgetCause); ok {
		why = cause.Message
	}
	return fmt.Sprintf("The API server puts the eviction off for now: %s.", strings.TrimSuffix(why, "."))
}

// advanceEvictions evicts one Pod after the other, and returns nil once none is left.
func (r *run) advanceEvictions(ctx context.Context) error {
	p := r.proposal
	first := p.Spec.Size() - len(p.Spec.Evictions)
	for i := range p.Spec.Evictions {
		if i >= len(p.Status.Evictions) || !p.Status.Evictions[i].Over() {
			if err := r.evictPod(ctx, i, first+i); err != nil {
				return err
			}
		}
		if r.made.done++; p.Status.Evictions[i] == v1alpha1.EvictionGone {
			r.made.gone = append(r.made.gone, first+i)
		}
	}
	return nil
}

// evictPod takes the entry's index in spec.evictions, and in the preview.
func (r *run) evictPod(ctx context.Context, entry, index int) error {
	p := r.proposal
	change := p.Status.Preview[index]
	record := changeRecord(p, audit.TypeWrite, p.Status.Digest, index, change)
	end := func(result, message string) error {
		outcome := record
		outcome.ID, outcome.Stage, outcome.Result, outcome.Message = audit.ID(record.ID, result), audit.Outcome, result, message
		return r.audit.Append(ctx, outcome)
	}
	reach := func(state v1alpha1.EvictionState, message string) error {
		err := end(string(state), message)
		if err == nil {
			p.Status.Evictions = append(p.Status.Evictions[:entry], state)
		}
		return err
	}

	live, err := target.Client{Client: r.client}.Read(ctx, change.Target)
	if client.IgnoreNotFound(err) != nil {
		return explain(change.Target, err)
	}
	// After a lost answer this may be Countersign's doing, or anyone's.
	if live == nil || live.GetUID() != change.PinnedUID || live.GetDeletionTimestamp() != nil {
		return reach(v1alpha1.EvictionGone, change.Target.String()+" was gone or terminating before an eviction was confirmed.")
	}
	if err := r.announceEviction(ctx, entry, index, record, live); err != nil {
		return err
	}
	switch failure := evict(ctx, r.client, change); {
	case failure == nil:
		return errors.Join(end(string(v1alpha1.EvictionDone), "Evicted "+change.Target.String()+"."), r.noteEvicted(ctx, entry))
	case apierrors.IsTooManyRequests(failure):
		if err := reach(v1alpha1.EvictionBlocked, budgetWords(failure)); err != nil {
			return err
		}
		return &waiting{reason: reasonBudget, message: fmt.Sprintf("%s is waiting. %s", change.Target, budgetWords(failure)), until: r.clock.Now().Add(evictionRetry)}
	case apierrors.IsNotFound(failure), target.Transient(failure):
		return &waiting{reason: v1alpha1.ReasonRetrying, message: fmt.Sprintf("The eviction of %s failed, and is tried again: %v.", change.Target, failure), until: r.clock.Now().Add(evictionRetry)}
	default:
		refusal := explain(change.Target, failure)
		if err := end(string(v1alpha1.PhaseFailed), refusal.Error()); err != nil {
			return err
		}
		return refusal
	}
}

// noteEvicted outlasts a conflict with a notifier, as the next pass could not tell that the eviction was confirmed.
func (r *run) noteEvicted(ctx context.Context, entry int) error {
	noted, err := status.Update(ctx, r.client, r.proposal, status.Brief, func(latest *v1alpha1.Proposal) error {
		if latest.Status.Digest != r.grant.Digest || entry >= len(latest.Status.Evictions) {
			return errors.New("its Proposal has been rewritten")
		}
		latest.Status.Evictions[entry] = v1alpha1.EvictionDone
		return nil
	})
	if err != nil {
		return fmt.Errorf("storing that eviction %d is done: %w", entry+1, err)
	}
	*r.proposal = *noted
	return nil
}

// announceEviction checks today's policies, and stores and records that the eviction begins. Without that note, a kill
// after the first change would leave a Proposal that seems to have lost its Pod with nothing done.
func (r *run) announceEviction(ctx context.Context, entry, index int, intent audit.Record, live *unstructured.Unstructured) error {
	p := r.proposal
	if p.DeletionTimestamp != nil {
		return &waiting{reason: reasonDeleted, message: "It was deleted, so no further Pod is evicted."}
	}
	if err := r.permit(ctx); err != nil {
		return err
	}
	if err := r.coverage.CheckRulesOf(ctx, index, approvals.Effect{Before: live.Object, After: live.Object}); err != nil {
		return err
	}
	if entry == len(p.Status.Evictions) {
		begun := p.DeepCopy()
		begun.Status.Evictions = append(begun.Status.Evictions, v1alpha1.EvictionBegun)
		if err := status.Store(ctx, r.client, begun); err != nil {
			return fmt.Errorf("storing that the eviction of %s begins: %w", intent.Target, err)
		}
		*p = *begun
	}
	intent.Stage, intent.Policies, intent.Message = audit.Intent, audit.Policies(r.coverage.Policies()), "Evicting "+intent.Target.String()+"."
	return r.audit.Append(ctx, intent)
}
