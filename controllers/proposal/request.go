package proposal

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/approvals"
)

// requester gets a hand-written patch its grant: at once for a trusted author, else through a Proposal.
type requester struct{ *Reconciler }

// Reconcile acts once the patch controller has found nothing wrong with a patch but the missing grant.
func (r requester) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	var object v1alpha1.Patch
	for _, reader := range []client.Reader{r.cache, r.Client} {
		object = v1alpha1.NewPatch(req.Namespace)
		if err := reader.Get(ctx, req.NamespacedName, object); err != nil {
			return ctrl.Result{}, client.IgnoreNotFound(err)
		}
		if !needsRequester(object) {
			return ctrl.Result{}, nil
		}
	}
	if readyReason(object) == v1alpha1.ReasonNotApproved {
		return settle(0, r.follow(ctx, object))
	}
	if _, err := r.Grants.Verify(ctx, object); !errors.Is(err, approvals.ErrNoGrant) {
		return ctrl.Result{}, err
	}
	status := object.GetStatus()
	if request := status.Request; request != nil && request.Generation == object.GetGeneration() {
		if request.Denial == "" {
			return settle(0, r.follow(ctx, object))
		}
		if request.Cycle == status.Cycle {
			return ctrl.Result{}, nil
		}
	}
	return settle(0, r.ask(ctx, object))
}

// needsRequester includes a patch whose approval lapsed: its request must end before a new cycle can make another.
func needsRequester(object v1alpha1.Patch) bool {
	if object.GetAnnotations()[v1alpha1.AnnotationAuthor] == "" || object.GetDeletionTimestamp() != nil {
		return false
	}
	request, reason := object.GetStatus().Request, readyReason(object)
	return reason == v1alpha1.ReasonAwaitingApproval || reason == v1alpha1.ReasonNotApproved && request != nil && request.Denial == ""
}

func (r requester) ask(ctx context.Context, object v1alpha1.Patch) error {
	var author v1alpha1.Proposer
	if err := json.Unmarshal([]byte(object.GetAnnotations()[v1alpha1.AnnotationAuthor]), &author); err != nil {
		return fmt.Errorf("reading the author of %s: %w", object.Ref(), err)
	}
	// A refusal is left to the Proposal, which reports and records it.
	coverage, err := r.trusting(ctx, object, author)
	if err != nil && !refused(err) {
		return err
	}
	if coverage != nil {
		_, err := r.storeGrant(ctx, object, &v1alpha1.Grant{
			Action: v1alpha1.ActionApply, Digest: approvals.TrustedDigest(object), Proposer: author,
			ApprovedBy: author.Username, Trusted: true, IssuedAt: metav1.NewMicroTime(r.Clock.Now()),
		}, coverage)
		return err
	}
	p := r.proposalFor(object, author)
	if err := client.IgnoreAlreadyExists(r.Client.Create(ctx, p)); err != nil {
		return fmt.Errorf("proposing %s: %w", object.Ref(), err)
	}
	status := object.GetStatus()
	status.Request = &v1alpha1.ApprovalRequest{Proposal: p.Ref(), Generation: object.GetGeneration(), Cycle: status.Cycle}
	return r.Client.Status().Update(ctx, object)
}

// trusting returns the covering policies if all of them trust the author, and nil if not.
func (r requester) trusting(ctx context.Context, object v1alpha1.Patch, author v1alpha1.Proposer) (*approvals.Coverage, error) {
	change, err := approvals.DeclaredPatch(object.GetSpec(), object.Target())
	if err != nil {
		return nil, err
	}
	coverage, err := r.Policies.Cover(ctx, author, change)
	if err != nil || !coverage.Trusts(author) {
		return nil, err
	}
	if err := coverage.Broken(); err != nil {
		return nil, err
	}
	if err := r.checkReadable(ctx, author, change.Target); err != nil {
		return nil, err
	}
	return coverage, nil
}

func (r requester) proposalFor(object v1alpha1.Patch, author v1alpha1.Proposer) *v1alpha1.Proposal {
	namespace := object.GetNamespace()
	if namespace == "" {
		namespace = r.Namespace
	}
	suffix := fmt.Sprintf("%d-%d", object.GetGeneration(), object.GetStatus().Cycle)
	return &v1alpha1.Proposal{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: derivedName(object.GetName(), object.GetUID(), suffix)},
		Spec: v1alpha1.ProposalSpec{
			Title:       fmt.Sprintf("Apply %s", object.Ref()),
			Rationale:   fmt.Sprintf("%s wrote this patch by hand.", author.Username),
			Patches:     []v1alpha1.ProposedPatch{{PatchSpec: *object.GetSpec(), Namespace: object.GetNamespace()}},
			Proposer:    author,
			SubmittedAt: new(metav1.NewMicroTime(r.Clock.Now())),
			ForPatch:    &v1alpha1.PatchRevision{PatchRef: object.Ref(), Generation: object.GetGeneration()},
		},
	}
}

// follow copies the end of a Proposal to its patch, where it outlasts the Proposal.
func (r requester) follow(ctx context.Context, object v1alpha1.Patch) error {
	status := object.GetStatus()
	request, p := status.Request, &v1alpha1.Proposal{}
	err := r.Client.Get(ctx, request.Proposal.Key(), p)
	switch {
	case apierrors.IsNotFound(err), err == nil && (p.DeletionTimestamp != nil || p.Spec.ForPatch == nil || !isRevision(object, p.Spec.ForPatch)):
		request.Denial = fmt.Sprintf("Proposal %s was withdrawn.", request.Proposal.Key())
	case err != nil:
		return err
	case p.Status.Phase.Final():
		request.Denial = fmt.Sprintf("Proposal %s ended as %s. %s", request.Proposal.Key(), strings.ToLower(string(p.Status.Phase)), message(p))
	default:
		return nil
	}
	request.Cycle = status.Cycle
	return r.Client.Status().Update(ctx, object)
}
