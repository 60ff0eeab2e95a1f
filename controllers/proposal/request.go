package proposal

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/events"
	"k8s.io/utils/clock"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/approvals"
	"github.com/countersign/countersign/internal/seats"
	"github.com/countersign/countersign/internal/standing"
	"github.com/countersign/countersign/internal/status"
)

// requester gets a hand-written patch its grant: at once for a trusted author, else through a Proposal.
type requester struct {
	// client does not read from a cache.
	client   client.Client
	cache    client.Reader
	policies approvals.Policies
	grants   approvals.Grants
	granter  granter
	clock    clock.PassiveClock
	// namespace takes the Proposals for ClusterObjectPatches.
	namespace string
	seats     *seats.Seats
	events    events.EventRecorder
}

// Reconcile acts once the patch controller has found nothing wrong with a patch but the missing grant.
func (r requester) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	var object v1alpha1.Patch
	for _, reader := range []client.Reader{r.cache, r.client} {
		object = v1alpha1.NewPatch(req.Namespace)
		if err := reader.Get(ctx, req.NamespacedName, object); err != nil {
			return ctrl.Result{}, client.IgnoreNotFound(err)
		}
		if !needsRequester(object) {
			return ctrl.Result{}, nil
		}
	}
	if standing.CurrentReason(object) == v1alpha1.ReasonNotApproved {
		return settle(0, r.follow(ctx, object))
	}
	if _, err := r.grants.Verify(ctx, object); !errors.Is(err, approvals.ErrNoGrant) {
		return ctrl.Result{}, err
	}
	if request := object.GetStatus().Request; request != nil && request.Generation == object.GetGeneration() {
		if request.Denial == "" {
			return settle(0, r.follow(ctx, object))
		}
		if request.Cycle == object.GetStatus().Cycle {
			return ctrl.Result{}, nil
		}
	}
	err := r.ask(ctx, object)
	if full, ok := errors.AsType[*seats.Full](err); ok {
		r.events.Eventf(object, nil, corev1.EventTypeWarning, reasonTooManyOpen, "Review", "The patch gets its Proposal once there is room: %.200s.", full.Error())
		return settle(min(max(r.clock.Since(object.GetCreationTimestamp().Time)/4, time.Second), time.Minute), nil)
	}
	return settle(0, err)
}

// needsRequester includes a patch whose approval lapsed: its request must end before a new cycle can make another.
func needsRequester(object v1alpha1.Patch) bool {
	if object.GetAnnotations()[v1alpha1.AnnotationAuthor] == "" || object.GetDeletionTimestamp() != nil {
		return false
	}
	request, reason := object.GetStatus().Request, standing.CurrentReason(object)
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
		_, err := r.granter.store(ctx, object, &v1alpha1.Grant{
			Action: v1alpha1.ActionApply, Digest: approvals.TrustedDigest(object), Proposer: author,
			ApprovedBy: author.Username, Trusted: true, Routes: coverage.Routes(0), IssuedAt: metav1.NewMicroTime(r.clock.Now()),
		}, coverage)
		return err
	}
	p := proposalFor(object, author, r.namespace, r.clock.Now())
	// Admission does not see Countersign's own requests.
	if err := r.seats.Take(ctx, p, false); err != nil {
		return err
	}
	if err := client.IgnoreAlreadyExists(r.client.Create(ctx, p)); err != nil {
		return fmt.Errorf("proposing %s: %w", object.Ref(), err)
	}
	object.GetStatus().Request = &v1alpha1.ApprovalRequest{Proposal: p.Ref(), Generation: object.GetGeneration(), Cycle: object.GetStatus().Cycle}
	return status.Store(ctx, r.client, object)
}

// trusting returns the covering policies if all of them trust the author, and nil if not.
func (r requester) trusting(ctx context.Context, object v1alpha1.Patch, author v1alpha1.Proposer) (*approvals.Coverage, error) {
	change, err := approvals.DeclaredPatch(object.GetSpec(), object.Target())
	if err != nil {
		return nil, err
	}
	coverage, err := r.policies.Cover(ctx, author, change)
	if err != nil || !coverage.Trusts(author) || coverage.GitOnly() != "" {
		return nil, err
	}
	if err := coverage.Broken(); err != nil {
		return nil, err
	}
	if err := checkReadable(ctx, r.client, author, change.Target); err != nil {
		return nil, err
	}
	return coverage, nil
}

func proposalFor(object v1alpha1.Patch, author v1alpha1.Proposer, ownNamespace string, now time.Time) *v1alpha1.Proposal {
	namespace := cmp.Or(object.GetNamespace(), ownNamespace)
	suffix := fmt.Sprintf("%d-%d", object.GetGeneration(), object.GetStatus().Cycle)
	return &v1alpha1.Proposal{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: derivedName(object.GetName(), object.GetUID(), suffix)},
		Spec: v1alpha1.ProposalSpec{
			Title:       fmt.Sprintf("Apply %s", object.Ref()),
			Rationale:   fmt.Sprintf("%s wrote this patch by hand.", author.Username),
			Patches:     []v1alpha1.ProposedPatch{{PatchSpec: *object.GetSpec(), Namespace: object.GetNamespace()}},
			Proposer:    author,
			SubmittedAt: new(metav1.NewMicroTime(now)),
			ForPatch:    &v1alpha1.PatchRevision{PatchRef: object.Ref(), Generation: object.GetGeneration()},
		},
	}
}

// follow copies the end of a Proposal to its patch, where it outlasts the Proposal.
func (r requester) follow(ctx context.Context, object v1alpha1.Patch) error {
	request, p := object.GetStatus().Request, &v1alpha1.Proposal{}
	if err := r.client.Get(ctx, request.Proposal.Key(), p); client.IgnoreNotFound(err) != nil {
		return err
	}
	why := denial(object, p)
	if why == "" {
		return nil
	}
	request.Denial, request.Cycle = why, object.GetStatus().Cycle
	return status.Store(ctx, r.client, object)
}

// denial says how the Proposal that a patch's request names has ended, or returns "". p is empty if there is none.
func denial(object v1alpha1.Patch, p *v1alpha1.Proposal) string {
	key := object.GetStatus().Request.Proposal.Key()
	switch {
	case p.DeletionTimestamp != nil || p.Spec.ForPatch == nil || !standing.IsRevision(object, p.Spec.ForPatch):
		return fmt.Sprintf("Proposal %s was withdrawn.", key)
	case p.Status.Phase.Final():
		return fmt.Sprintf("Proposal %s ended as %s. %s", key, strings.ToLower(string(p.Status.Phase)), standing.Ready(p.Status.Conditions).Message)
	}
	return ""
}
