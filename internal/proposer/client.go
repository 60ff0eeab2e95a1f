package proposer

import (
	"context"
	"errors"
	"fmt"

	authenticationv1 "k8s.io/api/authentication/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/approvals"
	"github.com/countersign/countersign/internal/batch"
)

const (
	pageSize = 500
	// generatedPrefix starts the name of a Proposal that was given none.
	generatedPrefix = "proposal-"
)

// ErrTooLate means that a Proposal can no longer be withdrawn.
var ErrTooLate = errors.New("it cannot be withdrawn")

// Client acts as the user of a kubeconfig.
type Client struct{ client.WithWatch }

// Username returns the name under which the API server knows the user.
func (c Client) Username(ctx context.Context) (string, error) {
	review := &authenticationv1.SelfSubjectReview{}
	err := c.Create(ctx, review)
	return review.Status.UserInfo.Username, err
}

// Admit takes a Proposal through admission without creating it, and returns it as it would be stored.
// If the same user has the same Proposal open under that name, it returns that one, and exists is true:
// so a request can be repeated after its answer was lost.
func (c Client) Admit(ctx context.Context, draft *v1alpha1.Proposal) (p *v1alpha1.Proposal, exists bool, err error) {
	p = draft.DeepCopy()
	if err = c.create(ctx, p, client.DryRunAll); !apierrors.IsAlreadyExists(err) {
		return p, false, err
	}
	stored := &v1alpha1.Proposal{}
	if c.Get(ctx, client.ObjectKeyFromObject(draft), stored) != nil {
		return nil, false, err
	}
	// Only the server can say what the draft looks like with its defaults.
	p = draft.DeepCopy()
	p.Name = ""
	if err := c.create(ctx, p, client.DryRunAll); err != nil {
		return nil, false, err
	}
	sameUser := p.Spec.Proposer.Username == stored.Spec.Proposer.Username
	p.Spec.Proposer, p.Spec.SubmittedAt = stored.Spec.Proposer, stored.Spec.SubmittedAt
	switch {
	case stored.Status.Phase.Final() || stored.DeletionTimestamp != nil:
		return nil, false, fmt.Errorf("%w, and has ended; give the new Proposal another name, or none", err)
	case !sameUser || !equality.Semantic.DeepEqual(p.Spec, stored.Spec):
		return nil, false, fmt.Errorf("%w, and a Proposal cannot be changed; give the new one another name, or none", err)
	}
	return stored, true, nil
}

// Submit creates a Proposal that has been admitted.
func (c Client) Submit(ctx context.Context, draft *v1alpha1.Proposal) (*v1alpha1.Proposal, error) {
	p := draft.DeepCopy()
	return p, c.create(ctx, p)
}

func (c Client) create(ctx context.Context, p *v1alpha1.Proposal, options ...client.CreateOption) error {
	if p.Name == "" && p.GenerateName == "" {
		p.GenerateName = generatedPrefix
	}
	// An older CRD would otherwise drop a field that it does not know, such as a time to revert.
	return c.Create(ctx, p, append(options, client.FieldValidation(metav1.FieldValidationStrict))...)
}

// Proposal returns one Proposal.
func (c Client) Proposal(ctx context.Context, key client.ObjectKey) (*v1alpha1.Proposal, error) {
	p := &v1alpha1.Proposal{}
	err := c.Get(ctx, key, p)
	if apierrors.IsNotFound(err) {
		err = fmt.Errorf("%w in the namespace %s; a withdrawn Proposal is deleted at once, and a finished one after 7 days", err, key.Namespace)
	}
	return p, err
}

// Proposals returns the Proposals that the options select.
func (c Client) Proposals(ctx context.Context, options ...client.ListOption) ([]v1alpha1.Proposal, error) {
	var all []v1alpha1.Proposal
	for next, more := "", true; more; more = next != "" {
		var page v1alpha1.ProposalList
		if err := c.List(ctx, &page, append(options, client.Limit(pageSize), client.Continue(next))...); err != nil {
			return nil, err
		}
		all, next = append(all, page.Items...), page.Continue
	}
	return all, nil
}

// Withdraw deletes a Proposal that has not been decided. It never reports success for one that was
// approved in the same instant, since deleting that may come too late to stop its patches.
func (c Client) Withdraw(ctx context.Context, p *v1alpha1.Proposal) error {
	for {
		if len(p.Status.Parts) > 0 && !p.Status.Phase.Final() {
			return c.withdrawParts(ctx, p)
		}
		if err := withdrawable(p); err != nil {
			return fmt.Errorf("%s: %w: %w", p.Ref().Key(), ErrTooLate, err)
		}
		err := c.Delete(ctx, p, client.Preconditions{UID: &p.UID, ResourceVersion: &p.ResourceVersion})
		if !apierrors.IsConflict(err) {
			return err
		}
		current, readErr := c.Proposal(ctx, client.ObjectKeyFromObject(p))
		if readErr != nil || current.UID != p.UID {
			return errors.Join(err, readErr)
		}
		p = current
	}
}

// withdrawParts withdraws each change that has not been decided. The Proposal stays if one has been approved, to report on it.
func (c Client) withdrawParts(ctx context.Context, whole *v1alpha1.Proposal) error {
	parts, err := batch.List(ctx, c, whole)
	if err != nil {
		return err
	}
	var approved []int
	for i, part := range parts {
		if part == nil || part.Status.Phase.Final() && part.Status.Grant == nil {
			continue
		}
		if err := c.Withdraw(ctx, part); errors.Is(err, ErrTooLate) {
			approved = append(approved, i+1)
		} else if client.IgnoreNotFound(err) != nil {
			return err
		}
	}
	if len(approved) > 0 {
		return fmt.Errorf("%s: %w as a whole. %s: decided already. Every change that was still waiting is withdrawn", whole.Ref().Key(), ErrTooLate, approvals.Numbered(approved))
	}
	return c.Delete(ctx, whole, client.Preconditions{UID: &whole.UID})
}

func withdrawable(p *v1alpha1.Proposal) error {
	switch phase := p.Status.Phase; {
	case phase == v1alpha1.PhaseApproved:
		return errors.New("it is Approved, and may be applied at any moment; propose a correction, or delete it with kubectl to call off what is still unapplied")
	case phase == v1alpha1.PhaseApplied:
		return fmt.Errorf("it is %s; propose the opposite change, or ask for an undo", phase)
	case phase.Final():
		return fmt.Errorf("it has ended as %s", phase)
	case p.Spec.ForPatch != nil:
		return fmt.Errorf("it asks approval for %s; delete that patch", p.Spec.ForPatch.PatchRef)
	}
	return nil
}
