package hub

import (
	"context"
	"fmt"
	"strings"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/countersign/countersign/api/v1alpha1"
)

// scheme and mapper have all that a hub reads, so that no member is asked what it serves.
var scheme, mapper = kinds()

func kinds() (*runtime.Scheme, meta.RESTMapper) {
	scheme, mapper := runtime.NewScheme(), meta.NewDefaultRESTMapper(nil)
	builder := runtime.NewSchemeBuilder(corev1.AddToScheme, coordinationv1.AddToScheme, v1alpha1.AddToScheme)
	utilruntime.Must(builder.AddToScheme(scheme))
	ours := v1alpha1.GroupVersion.WithKind
	for _, kind := range []schema.GroupVersionKind{
		corev1.SchemeGroupVersion.WithKind("ConfigMap"), coordinationv1.SchemeGroupVersion.WithKind("Lease"), ours(v1alpha1.KindProposal),
	} {
		mapper.Add(kind, meta.RESTScopeNamespace)
	}
	for _, kind := range []string{v1alpha1.KindApprovalPolicy, v1alpha1.KindAuditSegment, v1alpha1.KindAuditPack, v1alpha1.KindEnvelope} {
		mapper.Add(ours(kind), meta.RESTScopeRoot)
	}
	// The mapper would guess "patchs".
	for kind, scope := range map[string]meta.RESTScope{v1alpha1.KindObjectPatch: meta.RESTScopeNamespace, v1alpha1.KindClusterObjectPatch: meta.RESTScopeRoot} {
		singular := strings.ToLower(kind)
		mapper.AddSpecific(ours(kind), v1alpha1.GroupVersion.WithResource(singular+"es"), v1alpha1.GroupVersion.WithResource(singular), scope)
	}
	return scheme, mapper
}

// reader vets what it reads, as the cache does.
type reader struct {
	client.Client
	line *Line
}

func (r reader) Get(ctx context.Context, key client.ObjectKey, object client.Object, options ...client.GetOption) error {
	if r.line.ctx.Err() != nil {
		return r.line.Cache.Get(ctx, key, object, options...)
	}
	if err := r.Client.Get(ctx, key, object, options...); err != nil {
		return r.explain(err)
	} else if client.ObjectKeyFromObject(object) != key {
		return fmt.Errorf("cluster %s answered for %s with another object", r.line.Cluster, key)
	}
	return r.line.vet(object)
}

func (r reader) List(ctx context.Context, list client.ObjectList, options ...client.ListOption) error {
	if r.line.ctx.Err() != nil {
		return r.line.Cache.List(ctx, list, options...)
	}
	if err := r.Client.List(ctx, list, options...); err != nil {
		return r.explain(err)
	}
	return meta.EachListItem(list, func(object runtime.Object) error { return r.line.vet(object) })
}

// explain gives a read that the line's end has cut short the words for a person.
func (r reader) explain(err error) error {
	if cause := context.Cause(r.line.ctx); cause != nil {
		return undelivered(r.line.Cluster, sentence(cause))
	}
	return err
}
