package approvals

import (
	"context"
	"errors"
	"fmt"

	authorizationv1 "k8s.io/api/authorization/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/authorization/authorizer"
	"k8s.io/apiserver/pkg/cel/library"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/expression"
)

// admissionRequest is what the API server would know if the proposer made a change itself.
type admissionRequest struct {
	proposer v1alpha1.Proposer
	change   Change
	// cluster is nil offline. The resource is then unknown, and no right can be checked.
	cluster  client.Client
	resource schema.GroupVersionResource
	// unanswered is why a check of rights got no answer. An expression would take that for a no, and may want a no.
	unanswered error
}

var errOffline = errors.New("authorizer needs a cluster")

func (s *scene) request(change Change) (*admissionRequest, error) {
	r, kind := &admissionRequest{proposer: s.proposer, change: change}, change.Target.GroupVersionKind()
	if r.cluster, _ = s.live.from.(client.Client); r.cluster == nil {
		return r, nil
	}
	mapping, err := r.cluster.RESTMapper().RESTMapping(kind.GroupKind(), kind.Version)
	if err == nil {
		r.resource = mapping.Resource
	} else if !meta.IsNoMatchError(err) {
		return nil, fmt.Errorf("%w: %s: %w", errUnread, change.Target, err)
	}
	return r, nil
}

// bind adds the request and the authorizer to an expression's variables.
func (r *admissionRequest) bind(ctx context.Context, variables map[string]any) {
	target, operation := r.change.Target, "DELETE"
	switch r.change.Verb {
	case v1alpha1.VerbPatch:
		operation = "UPDATE"
	case v1alpha1.VerbCreate:
		operation = "CREATE"
	}
	kind, who := target.GroupVersionKind(), &user.DefaultInfo{Name: r.proposer.Username, UID: r.proposer.UID, Groups: r.proposer.Groups, Extra: r.proposer.Extra}
	request := map[string]any{
		"operation": operation, "name": target.Name, "namespace": target.Namespace, "subResource": target.Subresource,
		"kind":     map[string]any{"group": kind.Group, "version": kind.Version, "kind": kind.Kind},
		"userInfo": map[string]any{"username": who.Name, "uid": who.UID, "groups": who.Groups, "extra": who.Extra},
	}
	if !r.resource.Empty() {
		request["resource"] = map[string]any{"group": r.resource.Group, "version": r.resource.Version, "resource": r.resource.Resource}
	}
	ask := authorizer.AuthorizerFunc(func(_ context.Context, a authorizer.Attributes) (authorizer.Decision, string, error) {
		answer, err := r.review(ctx, a)
		if r.unanswered = errors.Join(r.unanswered, err); answer.Allowed {
			return authorizer.DecisionAllow, answer.Reason, err
		}
		return authorizer.DecisionNoOpinion, answer.Reason, err
	})
	variables[expression.Request] = request
	variables[expression.Authorizer], variables[expression.RequestResource] = library.NewAuthorizerVal(who, ask), library.NewResourceAuthorizerVal(who, ask, r)
}

func (r *admissionRequest) review(ctx context.Context, a authorizer.Attributes) (authorizationv1.SubjectAccessReviewStatus, error) {
	if r.cluster == nil {
		return authorizationv1.SubjectAccessReviewStatus{}, errOffline
	}
	who := a.GetUser()
	spec := authorizationv1.SubjectAccessReviewSpec{User: who.GetName(), UID: who.GetUID(), Groups: who.GetGroups(), Extra: map[string]authorizationv1.ExtraValue{}}
	for key, values := range who.GetExtra() {
		spec.Extra[key] = values
	}
	if a.IsResourceRequest() {
		spec.ResourceAttributes = &authorizationv1.ResourceAttributes{
			Verb: a.GetVerb(), Group: a.GetAPIGroup(), Version: a.GetAPIVersion(), Resource: a.GetResource(), Subresource: a.GetSubresource(),
			Namespace: a.GetNamespace(), Name: a.GetName(),
		}
	} else {
		spec.NonResourceAttributes = &authorizationv1.NonResourceAttributes{Verb: a.GetVerb(), Path: a.GetPath()}
	}
	review := &authorizationv1.SubjectAccessReview{Spec: spec}
	if err := r.cluster.Create(ctx, review); err != nil {
		return authorizationv1.SubjectAccessReviewStatus{}, fmt.Errorf("%w: the rights of %s: %w", errUnread, r.proposer.Username, err)
	}
	return review.Status, nil
}

// GetName implements library.Resource, as do the next three.
func (r *admissionRequest) GetName() string                          { return r.change.Target.Name }
func (r *admissionRequest) GetNamespace() string                     { return r.change.Target.Namespace }
func (r *admissionRequest) GetResource() schema.GroupVersionResource { return r.resource }
func (r *admissionRequest) GetSubresource() string                   { return r.change.Target.Subresource }
