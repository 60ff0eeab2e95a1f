package admission

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"golang.org/x/sync/semaphore"
	"golang.org/x/time/rate"
	"gomodules.xyz/jsonpatch/v2"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/approvals"
)

const (
	// inquiryTimeout ends an answer before the webhook's timeoutSeconds do, so that the cause is known.
	inquiryTimeout = 25 * time.Second
	// inquiriesAtOnce keeps questions from crowding out the work on real Proposals.
	inquiriesAtOnce = 4
	maxOwnerPaths   = 100
)

// Adviser answers a proposer's questions. It must tell no more than a real Proposal of theirs would.
type Adviser interface {
	DryRun(ctx context.Context, spec v1alpha1.ProposalSpec) (*v1alpha1.InquiryStatus, error)
	Owner(ctx context.Context, who v1alpha1.Proposer, question v1alpha1.OwnerQuestion) (*v1alpha1.InquiryStatus, error)
	Allowances(ctx context.Context, who v1alpha1.Proposer) (*v1alpha1.InquiryStatus, error)
	// MayListPolicies refuses a user who may not.
	MayListPolicies(ctx context.Context, who v1alpha1.Proposer) error
}

// Inquiries answers each Inquiry as it passes admission. The API server has authenticated the
// user by then, so they need no account at Countersign and no route to it.
type Inquiries struct {
	Adviser Adviser
	// Checks tries the server's settings.
	Checks func(context.Context) ([]v1alpha1.Check, error)
	// URL is where browsers reach the review pages.
	URL string

	slots *semaphore.Weighted
	// checkRate protects the quota at Slack and GitHub.
	checkRate *rate.Limiter
}

// Setup serves the path that config/webhook names.
func (q *Inquiries) Setup(mgr ctrl.Manager) {
	q.slots, q.checkRate = semaphore.NewWeighted(inquiriesAtOnce), rate.NewLimiter(rate.Every(6*time.Second), 10)
	mgr.GetWebhookServer().Register("/inquire", &admission.Webhook{Handler: admission.HandlerFunc(q.handle)})
}

func (q *Inquiries) handle(ctx context.Context, req admission.Request) admission.Response {
	if !ptr.Deref(req.DryRun, false) {
		return admission.Denied("an Inquiry is never stored; create it with --dry-run=server")
	}
	inquiry, _, err := decode[v1alpha1.Inquiry](req)
	if err != nil {
		return admission.Errored(http.StatusBadRequest, err)
	}
	if faults := checkInquiry(&inquiry.Spec); len(faults) > 0 {
		return verdict(req, faults)
	}
	ctx, cancel := context.WithTimeout(ctx, inquiryTimeout)
	defer cancel()
	if err := q.slots.Acquire(ctx, 1); err != nil {
		return admission.Errored(http.StatusServiceUnavailable, errors.New("too many inquiries are waiting; try again"))
	}
	defer q.slots.Release(1)
	answer, err := q.answer(ctx, requester(req), &inquiry.Spec)
	if refusal, ok := errors.AsType[*approvals.Refusal](err); ok {
		log.FromContext(ctx).Info("Refused an Inquiry", "reason", refusal.Reason)
		answer = &v1alpha1.InquiryStatus{Refusal: &v1alpha1.InquiryRefusal{Reason: refusal.Reason, Message: refusal.Message}}
	} else if err != nil {
		return admission.Errored(http.StatusServiceUnavailable, fmt.Errorf("there is no answer now; try again: %w", err))
	}
	answer.URL = q.URL
	return admission.Patched("", jsonpatch.NewOperation("add", "/status", answer))
}

func (q *Inquiries) answer(ctx context.Context, who v1alpha1.Proposer, spec *v1alpha1.InquirySpec) (*v1alpha1.InquiryStatus, error) {
	switch {
	case spec.Proposal != nil:
		return q.Adviser.DryRun(ctx, v1alpha1.ProposalSpec{Proposer: who, Patches: spec.Proposal.Patches, Objects: spec.Proposal.Objects})
	case spec.Owner != nil:
		return q.Adviser.Owner(ctx, who, *spec.Owner)
	case spec.Policies:
		return q.Adviser.Allowances(ctx, who)
	}
	// The results name the policies' channels and repositories.
	if err := q.Adviser.MayListPolicies(ctx, who); err != nil {
		return nil, err
	}
	if err := q.checkRate.Wait(ctx); err != nil {
		return nil, errors.New("the checks have been asked for too often")
	}
	checks, err := q.Checks(ctx)
	return &v1alpha1.InquiryStatus{Checks: checks}, err
}

func checkInquiry(spec *v1alpha1.InquirySpec) field.ErrorList {
	questions := 0
	for _, asked := range []bool{spec.Proposal != nil, spec.Owner != nil, spec.Policies, spec.Checks} {
		if asked {
			questions++
		}
	}
	switch {
	case questions != 1:
		return field.ErrorList{field.Required(specPath, "give exactly one of proposal, owner, policies and checks")}
	case spec.Proposal != nil:
		if faults := checkSize(&loose{Spec: map[string]any{"patches": spec.Proposal.Patches, "objects": spec.Proposal.Objects}}); faults != nil {
			return faults
		}
		return checkChanges(spec.Proposal)
	case spec.Owner != nil:
		return checkOwnerQuestion(spec.Owner, specPath.Child("owner"))
	}
	return nil
}

func checkOwnerQuestion(question *v1alpha1.OwnerQuestion, at *field.Path) (faults field.ErrorList) {
	if ref := question.Target; ref.APIVersion == "" || ref.Kind == "" || ref.Name == "" || strings.ContainsAny(ref.Name+ref.Namespace, "/%") {
		faults = append(faults, field.Required(at.Child("target"), "give an apiVersion, a kind and a plain name"))
	}
	if len(question.Paths) > maxOwnerPaths {
		return append(faults, field.TooMany(at.Child("paths"), len(question.Paths), maxOwnerPaths))
	}
	for i, path := range question.Paths {
		if !strings.HasPrefix(path, "/") || len(path) > 1024 {
			faults = append(faults, field.Invalid(at.Child("paths").Index(i), field.OmitValueType{}, "must be a JSON pointer such as /spec/replicas, of at most 1024 bytes"))
		}
	}
	return faults
}
