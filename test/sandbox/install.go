package sandbox

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/config"
)

func (in *Installation) install(ctx context.Context) error {
	var objects []client.Object
	for _, name := range []string{Namespace, AgentNamespace, "argocd"} {
		objects = append(objects, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}})
	}
	if err := in.create(ctx, append(objects, defaultProject())...); err != nil {
		return err
	}
	if err := in.applyManifests(ctx, in.options.Manifests); err != nil {
		return err
	}
	return in.grantTargets(ctx)
}

// Upgrade applies this tree's CRDs, RBAC and webhook configuration under the running server, stops that as a rollout
// does, and starts the program in its place. It returns a time at which neither ran. It is not for Replicas.
func (in *Installation) Upgrade(ctx context.Context, program string) (time.Time, error) {
	if err := errors.Join(in.Cluster.UpgradeCRDs(), in.applyManifests(ctx, config.Manifests)); err != nil {
		return time.Time{}, err
	}
	in.server.stop()
	between := time.Now()
	in.options.Program = program
	return between, in.Restart(ctx)
}

// applyManifests applies the RBAC and the webhook configuration, with the webhook's Service replaced by a loopback URL.
func (in *Installation) applyManifests(ctx context.Context, manifests fs.FS) error {
	rbac, rbacErr := config.ReadFrom[unstructured.Unstructured](manifests, "rbac/*.yaml")
	mutating, mutatingErr := config.ReadFrom[admissionv1.MutatingWebhookConfiguration](manifests, "webhook/mutating.yaml")
	validating, validatingErr := config.ReadFrom[admissionv1.ValidatingWebhookConfiguration](manifests, "webhook/validating.yaml")
	if err := errors.Join(rbacErr, mutatingErr, validatingErr); err != nil {
		return err
	}
	for i := range mutating[0].Webhooks {
		in.server.redirect(&mutating[0].Webhooks[i].ClientConfig)
	}
	for i := range validating[0].Webhooks {
		in.server.redirect(&validating[0].Webhooks[i].ClientConfig)
	}
	var objects []client.Object
	for _, object := range rbac {
		objects = append(objects, object)
	}
	for _, object := range append(objects, mutating[0], validating[0]) {
		fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(object)
		if err != nil {
			return err
		}
		manifest := client.ApplyConfigurationFromUnstructured(&unstructured.Unstructured{Object: fields})
		if err := in.Cluster.Client.Apply(ctx, manifest, client.FieldOwner("sandbox")); err != nil {
			return fmt.Errorf("applying %s %s: %w", fields["kind"], object.GetName(), err)
		}
	}
	return nil
}

// grantTargets labels a role for aggregation, as an operator would. With no controller manager, it fills in the aggregated role.
func (in *Installation) grantTargets(ctx context.Context) error {
	rules := in.options.Targets
	if rules == nil {
		rules = []rbacv1.PolicyRule{{APIGroups: []string{"*"}, Resources: []string{"*"}, Verbs: []string{"*"}}}
	}
	if in.options.Workloads {
		return in.create(ctx, &rbacv1.ClusterRole{
			ObjectMeta: metav1.ObjectMeta{Name: "sandbox-targets", Labels: map[string]string{v1alpha1.LabelAggregate: "true"}}, Rules: rules,
		})
	}
	role := &rbacv1.ClusterRole{}
	if err := in.Cluster.Client.Get(ctx, client.ObjectKey{Name: "countersign-targets"}, role); err != nil {
		return err
	}
	role.Rules = rules
	return in.Cluster.Client.Update(ctx, role)
}

func (in *Installation) create(ctx context.Context, objects ...client.Object) error {
	for _, object := range objects {
		if err := in.Cluster.Client.Create(ctx, object); err != nil {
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
