package sandbox

import (
	"context"
	"errors"
	"fmt"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/countersign/countersign/test/cluster"
)

// install applies the shipped RBAC and webhook configuration, with the webhook's Service replaced by a loopback URL.
func (s *Sandbox) install(ctx context.Context) error {
	var objects []client.Object
	for _, name := range []string{Namespace, AgentNamespace, "argocd"} {
		objects = append(objects, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}})
	}
	rbac, rbacErr := cluster.Manifests[unstructured.Unstructured]("rbac/*.yaml")
	mutating, mutatingErr := cluster.Manifests[admissionv1.MutatingWebhookConfiguration]("webhook/mutating.yaml")
	validating, validatingErr := cluster.Manifests[admissionv1.ValidatingWebhookConfiguration]("webhook/validating.yaml")
	if err := errors.Join(rbacErr, mutatingErr, validatingErr); err != nil {
		return err
	}
	for _, object := range rbac {
		if object.GetKind() != "Kustomization" {
			objects = append(objects, object)
		}
	}
	for i := range mutating[0].Webhooks {
		s.server.redirect(&mutating[0].Webhooks[i].ClientConfig)
	}
	for i := range validating[0].Webhooks {
		s.server.redirect(&validating[0].Webhooks[i].ClientConfig)
	}
	if err := s.create(ctx, append(objects, mutating[0], validating[0], defaultProject())...); err != nil {
		return err
	}
	return s.grantTargets(ctx)
}

// grantTargets fills in the aggregated role, as the controller manager would.
func (s *Sandbox) grantTargets(ctx context.Context) error {
	role := &rbacv1.ClusterRole{}
	if err := s.Cluster.Client.Get(ctx, client.ObjectKey{Name: "countersign-targets"}, role); err != nil {
		return err
	}
	if role.Rules = s.options.Targets; role.Rules == nil {
		role.Rules = []rbacv1.PolicyRule{{APIGroups: []string{"*"}, Resources: []string{"*"}, Verbs: []string{"*"}}}
	}
	return s.Cluster.Client.Update(ctx, role)
}

func (s *Sandbox) create(ctx context.Context, objects ...client.Object) error {
	for _, object := range objects {
		if err := s.Cluster.Client.Create(ctx, object); err != nil {
			return fmt.Errorf("creating %T %s: %w", object, object.GetName(), err)
		}
	}
	return nil
}

func defaultProject() client.Object {
	return &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": "argoproj.io/v1alpha1", "kind": "AppProject",
		"metadata": map[string]any{"namespace": "argocd", "name": "default"},
		"spec": map[string]any{
			"sourceRepos":              []any{"*"},
			"destinations":             []any{map[string]any{"server": "*", "namespace": "*"}},
			"clusterResourceWhitelist": []any{map[string]any{"group": "*", "kind": "*"}},
		},
	}}
}
