package workloads

import (
	"bytes"
	"os/exec"
	"slices"

	ssautils "github.com/fluxcd/pkg/ssa/utils"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/test/tools"
)

// fromChart applies the chart's objects of these kinds and names. The sandbox has its own webhooks and role bindings.
func (s *scene) fromChart(wanted []string, flags ...string) (applied []*unstructured.Unstructured) {
	GinkgoHelper()
	Expect(tools.AddToPath()).To(Succeed())
	helm := exec.Command("helm", append([]string{
		"template", "../../config/chart", "--namespace", s.name, "--kube-version", "1.34.0", "--set-json",
		`settings={"cluster-name":"c","external-url":"https://c.example.com","oidc-issuer-url":"https://login.example.com","oidc-client-id":"c"}`,
	}, flags...)...)
	helm.Stderr = GinkgoWriter
	for _, object := range must(ssautils.ReadObjects(bytes.NewReader(must(helm.Output())))) {
		if slices.Contains(wanted, object.GetKind()+"/"+object.GetName()) {
			Expect(admin.Apply(ctx, client.ApplyConfigurationFromUnstructured(object), client.FieldOwner("helm"))).To(Succeed())
			applied = append(applied, object)
		}
	}
	Expect(applied).To(HaveLen(len(wanted)))
	return applied
}

var _ = Describe("The chart", func() {
	It("becomes available under restricted pod security, gives up one Pod at a time, and outlasts a bad upgrade", func() {
		s := newScene()
		Expect(admin.Patch(ctx, namespace(s.name), merge(`metadata: {labels: {pod-security.kubernetes.io/enforce: restricted}}`))).To(Succeed())
		parts := []string{"ServiceAccount/countersign", "Deployment/countersign", "PodDisruptionBudget/countersign"}
		s.fromChart(parts, "--set", "image.repository=countersign,image.tag=good")
		deployment, budget := &appsv1.Deployment{}, &policyv1.PodDisruptionBudget{}
		deployment.Namespace, deployment.Name, budget.Namespace, budget.Name = s.name, "countersign", s.name, "countersign"
		Eventually(func() []appsv1.DeploymentCondition { return reread(deployment).Status.Conditions }).
			Should(ContainElement(And(HaveField("Type", appsv1.DeploymentAvailable), HaveField("Status", corev1.ConditionTrue))))
		Eventually(func() int32 { return reread(budget).Status.DisruptionsAllowed }).Should(BeEquivalentTo(1))
		pods := s.podList()
		Expect(pods).To(HaveLen(2))
		Expect(pods[0].Spec.NodeName).NotTo(Equal(pods[1].Spec.NodeName))

		By("keeping both old Pods while the new one crashes")
		s.fromChart(parts, "--set", "image.repository=countersign,image.tag=broken")
		stuck := ConsistOf("countersign:good ready", "countersign:good ready", "countersign:broken")
		Eventually(s.pods).Should(stuck)
		Consistently(s.pods, "300ms").Should(stuck)

		By("draining both nodes, so that no Pod can be replaced")
		var nodes corev1.NodeList
		Expect(admin.List(ctx, &nodes)).To(Succeed())
		for _, node := range nodes.Items {
			Expect(admin.Patch(ctx, &node, merge(`spec: {unschedulable: true}`))).To(Succeed())
			DeferCleanup(func() { Expect(admin.Patch(ctx, &node, merge(`spec: {unschedulable: null}`))).To(Succeed()) })
		}
		evict := func(pod corev1.Pod) error {
			return admin.SubResource("eviction").Create(ctx, &pod, &policyv1.Eviction{})
		}
		Eventually(evict).WithArguments(pods[0]).Should(Succeed())
		Expect(evict(pods[1])).To(MatchError(apierrors.IsTooManyRequests, "IsTooManyRequests"))
	})

	It("opens a kind to the controller through a labelled role, and closes it with that role", func() {
		s := newScene()
		web := s.run("ReplicaSet")
		const change = `patch: {spec: {replicas: 3}}`
		refused := submit(s.draft(web, change), v1alpha1.PhaseRefused)
		Expect(refused.Status.Conditions).To(ContainElement(HaveField("Message", ContainSubstring(v1alpha1.LabelAggregate))))

		role := s.fromChart([]string{"ClusterRole/countersign-chart-targets"},
			"--set-json", `targets=[{"apiGroups":["apps"],"resources":["replicasets"],"verbs":["get","list","watch","patch"]}]`)[0]
		controller := must(client.New(box.Cluster.As("system:serviceaccount:countersign:countersign"), client.Options{}))
		read := func() error { return controller.List(ctx, &appsv1.ReplicaSetList{}) }
		Eventually(read).Should(Succeed())
		p := apply(s.propose(web, change))
		Eventually(s.pods).Should(HaveLen(3))

		Expect(admin.Delete(ctx, role)).To(Succeed())
		Eventually(read).Should(MatchError(apierrors.IsForbidden, "IsForbidden"))
		click(p, "revert")
		Eventually(said(p)).Should(And(HavePrefix("UndoIncomplete"), ContainSubstring("resources: [replicasets]")))
		Expect(field(web, "spec", "replicas")()).To(BeEquivalentTo(3))
	})
})
