package install

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	ssautils "github.com/fluxcd/pkg/ssa/utils"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/countersign/countersign/test/cluster"
)

const stale = "the chart's copies may be stale: run make chart"

func byName(objects manifests, without ...string) map[string]map[string]any {
	named := map[string]map[string]any{}
	for _, object := range objects {
		if !slices.Contains(without, object.GetKind()) {
			named[ssautils.FmtUnstructured(object)] = object.Object
		}
	}
	return named
}

var _ = Describe("The chart", func() {
	It("holds the very roles and webhooks under which the end-to-end tests run", func() {
		rendered := byName(must(render("countersign", leastValues)))
		shipped := byName(slices.Concat(must(cluster.Manifests[unstructured.Unstructured]("rbac/*.yaml")), must(cluster.Manifests[unstructured.Unstructured]("webhook/*.yaml"))))
		Expect(shipped).NotTo(BeEmpty())
		for name, object := range shipped {
			Expect(rendered[name]).To(BeComparableTo(object), "%s: %s", name, stale)
		}
	})

	It("installs what config/default installs, apart from how settings reach the server", func() {
		rendered, built := must(render("countersign", leastValues)), plain()
		got, want := byName(rendered, "Deployment"), byName(built, "Deployment", "Namespace", "ConfigMap")
		Expect(slices.Sorted(maps.Keys(got))).To(Equal(slices.Sorted(maps.Keys(want))), stale)
		for name := range want {
			Expect(got[name]).To(BeComparableTo(want[name]), "%s: %s", name, stale)
		}
		withoutSettings := func(objects manifests) *appsv1.Deployment {
			deployment := only[appsv1.Deployment](objects, "Deployment")
			pod := &deployment.Spec.Template.Spec
			pod.Containers[0].Args, pod.Containers[0].EnvFrom, pod.Volumes[0].VolumeSource = nil, nil, corev1.VolumeSource{}
			return deployment
		}
		Expect(withoutSettings(rendered)).To(BeComparableTo(withoutSettings(built)))
	})

	It("leaves no trace of the default namespace in another one, even one that reads as a number", func() {
		text := string(must(json.Marshal(must(render("2024", file("samples/values.yaml"))))))
		Expect(text).NotTo(Or(ContainSubstring(`"namespace":"countersign"`), ContainSubstring("serviceaccount:countersign:"), ContainSubstring(`"namespace":2024`)))
		Expect(text).To(And(ContainSubstring("system:serviceaccount:2024:countersign"), ContainSubstring("--namespace=2024")))
	})

	It("turns settings and credentials into flags and files", func() {
		pod := only[appsv1.Deployment](must(render("countersign", leastValues, `
settings:
  github-app-id: 12345678
  max-open-proposals: 0
  oidc-scopes: []
  oidc-groups-claim: ""
  oidc-username-prefix: "sso: #"
  oidc-acr-values: [gold, silver]
  oidc-auth-parameters: {prompt: consent}
credentials:
  github-private-key: github-app/key.pem
  argocd-hub-kubeconfig: hub`)), "Deployment").Spec.Template.Spec
		Expect(pod.Containers[0].Args).To(ContainElements(
			"--github-app-id=12345678", "--max-open-proposals=0", "--oidc-scopes=", "--oidc-groups-claim=", "--oidc-username-prefix=sso: #",
			"--oidc-acr-values=gold", "--oidc-acr-values=silver", "--oidc-auth-parameters=prompt=consent",
			"--github-private-key-file=/etc/countersign/github-private-key", "--argocd-hub-kubeconfig=/etc/countersign/argocd-hub-kubeconfig"))
		Expect(pod.Volumes[0].Projected.Sources).To(ContainElement(HaveField("Secret", And(
			HaveField("Name", "github-app"), HaveField("Items", ConsistOf(corev1.KeyToPath{Key: "key.pem", Path: "github-private-key"}))))))
		Expect(pod.Containers[0].VolumeMounts).To(HaveEach(HaveField("SubPath", "")), "a subPath never sees a rotation")
	})

	It("installs a member of a fleet without a host or sign-in, and a hub with both", func() {
		const member = `settings: {cluster-name: staging, fleet-role: member, fleet-hub-url: "https://countersign.example.com"}`
		args := func(layers ...string) []string {
			return only[appsv1.Deployment](must(render("countersign", layers...)), "Deployment").Spec.Template.Spec.Containers[0].Args
		}
		Expect(args(member)).To(ContainElements("--fleet-role=member", "--fleet-hub-url=https://countersign.example.com"))
		Expect(args(leastValues, "settings: {fleet-role: hub, fleet-exec-plugin: [/plugins/login]}")).To(ContainElements("--fleet-role=hub", "--fleet-exec-plugin=/plugins/login"))
		Expect(render("countersign", member, "ingress: {enabled: true}")).Error().To(MatchError(ContainSubstring("needs settings.external-url")))
	})

	It("routes the external host to the pages alone, and annotates the service account", func() {
		objects := must(render("countersign", leastValues, `
settings: {external-url: "https://approve.example.com:8443/"}
ingress: {enabled: true}
serviceAccountAnnotations: {example.com/role: archive}`))
		Expect(only[networkingv1.Ingress](objects, "Ingress").Spec.Rules).To(ConsistOf(And(
			HaveField("Host", "approve.example.com"), HaveField("HTTP.Paths", ConsistOf(HaveField("Backend.Service.Port.Name", "http"))))))
		Expect(only[corev1.ServiceAccount](objects, "ServiceAccount").Annotations).To(HaveKeyWithValue("example.com/role", "archive"))
	})

	DescribeTable("listens on the webhook's port, and leads there by the name that older Pods give theirs",
		func(values string, port int) {
			objects := must(render("countersign", leastValues, "networkPolicy: {enabled: true}", values))
			container := only[appsv1.Deployment](objects, "Deployment").Spec.Template.Spec.Containers[0]
			Expect(container.Args).To(ContainElement(fmt.Sprintf("--webhook-address=:%d", port)))
			Expect(container.Ports).To(ContainElement(corev1.ContainerPort{Name: "webhook", ContainerPort: int32(port), Protocol: corev1.ProtocolTCP}))
			Expect(only[networkingv1.NetworkPolicy](objects, "NetworkPolicy").Spec.Ingress).To(ContainElement(HaveField("Ports", ConsistOf(HaveField("Port.StrVal", "webhook")))))
			objects = slices.DeleteFunc(objects, func(o *unstructured.Unstructured) bool { return o.GetName() != "countersign-webhook" })
			Expect(only[corev1.Service](objects, "Service").Spec.Ports).To(ConsistOf(HaveField("TargetPort.StrVal", "webhook")))
		},
		Entry("by default", "{}", 10250),
		Entry("as told", "webhookPort: 9443", 9443),
		Entry("with the values of a chart that had no such value", "webhookPort: null", 10250),
	)

	It("has the webhook's port on which config/default listens", func() {
		Expect(only[corev1.ConfigMap](plain(), "ConfigMap").Data).To(HaveKeyWithValue("COUNTERSIGN_WEBHOOK_ADDRESS", ":10250"))
	})

	DescribeTable("refuses wrong values and names them",
		func(values, cause string) {
			Expect(render("countersign", leastValues, values)).Error().To(MatchError(ContainSubstring(cause)))
		},
		Entry("a missing setting", `settings: {cluster-name: ""}`, "settings.cluster-name is required"),
		Entry("a member without its hub", `settings: {fleet-role: member}`, "settings.fleet-hub-url is required"),
		Entry("a misspelt setting", `settings: {clustername: a}`, "clustername"),
		Entry("a misspelt value", `replicaCount: 3`, "replicaCount"),
		Entry("an id that YAML has rounded", `settings: {slack-client-id: 1234567890.1234567890}`, "slack-client-id"),
		Entry("the pages' port for the webhook", `webhookPort: 8080`, "webhookPort"),
		Entry("a port that only root may open", `webhookPort: 443`, "webhookPort"),
		Entry("days", `settings: {rejection-cooldown: 1d}`, "rejection-cooldown"),
		Entry("an unknown credential", `credentials: {slack-token: a}`, "slack-token"),
		Entry("a token in place of a Secret's name", `credentials: {github-token: ghp_Example}`, "github-token"),
	)
})
