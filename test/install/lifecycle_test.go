package install

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/fluxcd/pkg/ssa"
	"github.com/fluxcd/pkg/ssa/normalize"
	ssautils "github.com/fluxcd/pkg/ssa/utils"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/countersign/countersign/controllers/admission"
	"github.com/countersign/countersign/internal/audit"
	"github.com/countersign/countersign/internal/keys"
	"github.com/countersign/countersign/test/cluster"
)

var (
	home       *cluster.Cluster
	kubeconfig string
	ours       = client.ObjectKey{Name: "countersign"}
)

var _ = BeforeSuite(func() {
	home = must(cluster.Start(openCRD("ServiceMonitor"), openCRD("PrometheusRule")))
	DeferCleanup(home.Stop)
	kubeconfig = filepath.Join(GinkgoT().TempDir(), "kubeconfig")
	admin := must(home.AddUser(envtest.User{Name: "admin", Groups: []string{"system:masters"}}, nil))
	Expect(os.WriteFile(kubeconfig, must(admin.KubeConfig()), 0o600)).To(Succeed())
})

var _ = Describe("An installation", func() {
	// Each way starts in a cluster without the CRDs, and with none of the other's records.
	BeforeEach(func() {
		run("delete", "--ignore-not-found", "--filename", configDir+"crd")
	})

	It("from config/default does not drift, and leaves its CRDs, log and keys behind", func(ctx SpecContext) {
		run("apply", "--kustomize", configDir+"default")
		run("apply", "--filename", configDir+"samples/targets.yaml")
		run("apply", "--filename", configDir+"samples/agent.yaml")
		objects := plain()
		reapply(ctx, objects)
		operate(ctx, "countersign", objects)

		before := written(ctx, "countersign")
		run("apply", "--kustomize", configDir+"default")
		Expect(reapply(ctx, objects)).To(BeEmpty())
		Expect(written(ctx, "countersign")).To(Equal(before))

		run("delete", "--kustomize", configDir+"default", "--selector", "countersign.dev/keep!=true")
		expectUninstalled(ctx, "countersign")
		run("delete", "--filename", configDir+"samples/targets.yaml")
	})

	It("from the chart, with every option and in another namespace, does the same", func(ctx SpecContext) {
		const namespace = "approvals"
		Expect(home.Client.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{
			Name: namespace, Labels: map[string]string{"pod-security.kubernetes.io/enforce": "restricted"},
		}})).To(Succeed())
		objects := must(render(namespace, file("samples/values.yaml")))
		Expect(reapply(ctx, objects)).To(HaveLen(len(objects)))
		operate(ctx, namespace, objects)

		before := written(ctx, namespace)
		Expect(reapply(ctx, must(render(namespace, file("samples/values.yaml"))))).To(BeEmpty())
		Expect(written(ctx, namespace)).To(Equal(before))

		for _, object := range objects {
			if object.GetAnnotations()["helm.sh/resource-policy"] != "keep" {
				Expect(home.Client.Delete(ctx, object)).To(Succeed())
			}
		}
		expectUninstalled(ctx, namespace)
	})
})

func run(args ...string) {
	GinkgoHelper()
	Expect(kubectl(append(args, "--kubeconfig", kubeconfig, "--cache-dir", filepath.Dir(kubeconfig))...)).NotTo(ContainSubstring("Warning"))
}

func openCRD(kind string) *apiextensionsv1.CustomResourceDefinition {
	const group = "monitoring.coreos.com"
	plural := strings.ToLower(kind) + "s"
	return &apiextensionsv1.CustomResourceDefinition{ObjectMeta: metav1.ObjectMeta{Name: plural + "." + group}, Spec: apiextensionsv1.CustomResourceDefinitionSpec{
		Group: group, Scope: apiextensionsv1.NamespaceScoped, Names: apiextensionsv1.CustomResourceDefinitionNames{Kind: kind, Plural: plural},
		Versions: []apiextensionsv1.CustomResourceDefinitionVersion{{Name: "v1", Served: true, Storage: true, Schema: &apiextensionsv1.CustomResourceValidation{
			OpenAPIV3Schema: &apiextensionsv1.JSONSchemaProps{Type: "object", XPreserveUnknownFields: new(true)},
		}}},
	}}
}

// reapply applies with Flux's own engine, and returns what that had to change.
func reapply(ctx context.Context, objects manifests) (changed []string) {
	GinkgoHelper()
	var copies manifests
	for _, object := range objects {
		copies = append(copies, object.DeepCopy())
	}
	Expect(normalize.UnstructuredList(copies)).To(Succeed())
	engine := ssa.NewResourceManager(home.Client, nil, ssa.Owner{Field: "kustomize-controller", Group: "kustomize.toolkit.fluxcd.io"})
	for _, entry := range must(engine.ApplyAll(ctx, copies, ssa.DefaultApplyOptions())).Entries {
		if entry.Action != ssa.UnchangedAction {
			changed = append(changed, entry.String())
		}
	}
	// Argo CD's server-side apply is this, with no dry run to decide on it.
	for _, object := range objects {
		Expect(home.Client.Apply(ctx, client.ApplyConfigurationFromUnstructured(object.DeepCopy()),
			client.FieldOwner("argocd-controller"), client.ForceOwnership)).To(Succeed(), ssautils.FmtUnstructured(object))
	}
	return changed
}

// operate does what the server and the cluster's controllers do to an installation.
func operate(ctx context.Context, namespace string, objects manifests) {
	GinkgoHelper()
	template := only[appsv1.Deployment](objects, "Deployment").Spec.Template
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "restricted"}, Spec: template.Spec}
	Expect(home.Client.Create(ctx, pod.DeepCopy(), client.DryRunAll)).To(Succeed())
	pod.Spec.HostPID = true
	Expect(home.Client.Create(ctx, pod, client.DryRunAll)).To(MatchError(ContainSubstring("restricted:")), "the namespace does enforce the standard")
	aggregate(ctx)

	identity := home.As("system:serviceaccount:" + namespace + ":countersign")
	server := must(client.New(identity, client.Options{Scheme: home.Scheme}))
	Eventually(func() error {
		ring, err := keys.Load(ctx, server, namespace)
		if err != nil {
			return err
		}
		return audit.NewLog(server, ring, "test").Append(ctx, audit.Record{ID: namespace, Type: audit.TypePolicy})
	}).Should(Succeed(), "the webhook, which nothing serves here, exempts the server")
	Eventually(func() error { return server.List(ctx, &appsv1.DeploymentList{}) }).Should(Succeed())
	Expect(server.List(ctx, &appsv1.DaemonSetList{})).To(MatchError(apierrors.IsForbidden, "IsForbidden"))

	manager := must(ctrl.NewManager(identity, ctrl.Options{
		Scheme: home.Scheme, Metrics: metricsserver.Options{BindAddress: "0"},
	}))
	certificate := &admission.Certificate{Namespace: namespace, DNSName: "countersign-webhook." + namespace + ".svc"}
	Expect(certificate.Setup(ctx, manager)).To(Succeed())
	running, stop := context.WithCancel(ctx)
	defer stop()
	ended := make(chan error, 1)
	go func() { ended <- manager.Start(running) }()
	Eventually(func() map[string]string { return written(ctx, namespace) }).WithPolling(200 * time.Millisecond).Should(HaveEach(Not(BeEmpty())))
	// With the server gone, nothing can mend what a second apply undoes.
	stop()
	Eventually(ended).Should(Receive())
}

// aggregate stands in for kube-controller-manager, which only test/workloads runs.
func aggregate(ctx context.Context) {
	GinkgoHelper()
	role, parts := &rbacv1.ClusterRole{}, &rbacv1.ClusterRoleList{}
	Expect(home.Client.Get(ctx, client.ObjectKey{Name: "countersign-targets"}, role)).To(Succeed())
	selector := labels.SelectorFromSet(role.AggregationRule.ClusterRoleSelectors[0].MatchLabels)
	Expect(home.Client.List(ctx, parts, client.MatchingLabelsSelector{Selector: selector})).To(Succeed())
	for _, part := range parts.Items {
		role.Rules = slices.Concat(role.Rules, part.Rules)
	}
	Expect(home.Client.Update(ctx, role, client.FieldOwner("clusterrole-aggregation-controller"))).To(Succeed())
}

// written returns what is not in the manifests, and must outlast each apply of them.
func written(ctx context.Context, namespace string) map[string]string {
	GinkgoHelper()
	role, secret := &rbacv1.ClusterRole{}, &corev1.Secret{}
	mutating, validating := &admissionv1.MutatingWebhookConfiguration{}, &admissionv1.ValidatingWebhookConfiguration{}
	Expect(home.Client.Get(ctx, client.ObjectKey{Name: "countersign-targets"}, role)).To(Succeed())
	Expect(home.Client.Get(ctx, client.ObjectKey{Namespace: namespace, Name: "countersign-webhook"}, secret)).To(Succeed())
	Expect(home.Client.Get(ctx, ours, mutating)).To(Succeed())
	Expect(home.Client.Get(ctx, ours, validating)).To(Succeed())
	values := map[string]string{"certificate": string(secret.Data[corev1.TLSCertKey]), "rules": ""}
	for _, rule := range role.Rules {
		values["rules"] += rule.String()
	}
	for _, hook := range mutating.Webhooks {
		values[hook.Name] = string(hook.ClientConfig.CABundle)
	}
	for _, hook := range validating.Webhooks {
		values[hook.Name] = string(hook.ClientConfig.CABundle)
	}
	return values
}

func expectUninstalled(ctx context.Context, namespace string) {
	GinkgoHelper()
	Expect(home.Client.Get(ctx, ours, &admissionv1.ValidatingWebhookConfiguration{})).To(MatchError(apierrors.IsNotFound, "IsNotFound"))
	Expect(home.Client.Get(ctx, client.ObjectKey{Namespace: namespace, Name: ours.Name}, &appsv1.Deployment{})).To(MatchError(apierrors.IsNotFound, "IsNotFound"))
	kept := append(must(cluster.Manifests[unstructured.Unstructured]("crd/*.yaml")),
		&unstructured.Unstructured{Object: map[string]any{"apiVersion": "v1", "kind": "Namespace", "metadata": map[string]any{"name": namespace}}})
	for _, object := range kept {
		Expect(home.Client.Get(ctx, client.ObjectKeyFromObject(object), object)).To(Succeed())
		Expect(object.GetDeletionTimestamp()).To(BeNil(), object.GetName())
	}
	Expect(audit.Verify(ctx, home.Client, must(keys.Load(ctx, home.Client, namespace)))).To(BeNumerically(">", 0))
}
