package workloads

import (
	"fmt"
	"reflect"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/test/sandbox"
	"github.com/countersign/countersign/test/standins/slack"
)

// scene is one spec's own namespace, with a policy to itself. Its workload is named web.
type scene struct {
	name string
	// home is the namespace of its Proposals.
	home string
}

func newScene() *scene {
	GinkgoHelper()
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "scene-"}}
	Expect(admin.Create(ctx, namespace)).To(Succeed())
	s := &scene{name: namespace.Name, home: sandbox.AgentNamespace}
	Expect(admin.Create(ctx, decode[v1alpha1.ApprovalPolicy](`
metadata: {name: %[1]s}
spec:
  proposers: [{kind: ServiceAccount, namespace: agents, name: agent}]
  targets:
    - {group: "*", kind: "*", namespaces: [%[1]s]}
    - {kind: Pod, namespaces: [%[1]s], verbs: [evict]}
    - {kind: Namespace, names: [%[1]s-*], verbs: [create, delete]}
  approvers: [{kind: Group, name: sre}]
  slack: {channel: C%[2]s}`, s.name, strings.ToUpper(strings.TrimPrefix(s.name, "scene-"))))).To(Succeed())
	return s
}

func decode[T any](format string, args ...any) *T {
	GinkgoHelper()
	value := new(T)
	Expect(yaml.UnmarshalStrict(fmt.Appendf(nil, format, args...), value)).To(Succeed())
	return value
}

func (s *scene) create(format string, args ...any) *unstructured.Unstructured {
	GinkgoHelper()
	object := decode[unstructured.Unstructured](format, args...)
	object.SetNamespace(s.name)
	Expect(admin.Create(ctx, object)).To(Succeed())
	return object
}

// run starts a workload of two Pods with the image web:1, and waits for them. A DaemonSet has one on each of the two nodes.
func (s *scene) run(kind string, spec ...string) *unstructured.Unstructured {
	GinkgoHelper()
	if kind != "DaemonSet" {
		spec = append(spec, "replicas: 2")
	}
	web := s.create(`{apiVersion: apps/v1, kind: %s, metadata: {name: web}, spec: {selector: {matchLabels: {app: web}},
		template: {metadata: {labels: {app: web}}, spec: {containers: [{name: app, image: "web:1"}]}}, %s}}`, kind, strings.Join(spec, ", "))
	Eventually(s.pods).Should(ConsistOf("web:1 ready", "web:1 ready"))
	return web
}

func (s *scene) podList() []corev1.Pod {
	GinkgoHelper()
	var pods corev1.PodList
	Expect(admin.List(ctx, &pods, client.InNamespace(s.name))).To(Succeed())
	return pods.Items
}

// pods gives each Pod's image, and whether it is ready.
func (s *scene) pods() (lines []string) {
	GinkgoHelper()
	for _, pod := range s.podList() {
		line := pod.Spec.Containers[0].Image
		for _, condition := range pod.Status.Conditions {
			if condition.Type == corev1.PodReady && condition.Status == corev1.ConditionTrue {
				line += " ready"
			}
		}
		lines = append(lines, line)
	}
	return lines
}

// draft is a Proposal of one patch, whose fields other than its target are given as YAML.
func (s *scene) draft(target *unstructured.Unstructured, fields string) *v1alpha1.Proposal {
	GinkgoHelper()
	return decode[v1alpha1.Proposal](`{metadata: {namespace: %s, generateName: p-}, spec: {title: Change web,
		patches: [{namespace: %s, targetRef: {apiVersion: %s, kind: %s, name: %s}, %s}]}}`, s.home, s.name, target.GetAPIVersion(), target.GetKind(), target.GetName(), fields)
}

func submit(p *v1alpha1.Proposal, phase v1alpha1.Phase) *v1alpha1.Proposal {
	GinkgoHelper()
	Expect(agent.Create(ctx, p)).To(Succeed())
	awaitPhase(p, phase)
	return p
}

func (s *scene) propose(target *unstructured.Unstructured, fields string) *v1alpha1.Proposal {
	GinkgoHelper()
	return submit(s.draft(target, fields), v1alpha1.PhaseAwaitingApproval)
}

func apply(p *v1alpha1.Proposal) *v1alpha1.Proposal {
	GinkgoHelper()
	click(p, "approve")
	awaitPhase(p, v1alpha1.PhaseApplied)
	return p
}

func click(p *v1alpha1.Proposal, button string) string {
	GinkgoHelper()
	return must(box.Click(ctx, slack.Click{User: "approver1", Proposal: p.Ref().Key().String(), Action: button}))
}

func card(p *v1alpha1.Proposal) func() string {
	return func() string {
		message, _ := box.Slack.Card(p.Ref().Key().String())
		return message.Plain()
	}
}

func awaitPhase(p *v1alpha1.Proposal, phase v1alpha1.Phase) {
	GinkgoHelper()
	Eventually(func(g Gomega) { g.Expect(reread(p).Status.Phase).To(Equal(phase), "%v", p.Status.Conditions) }).Should(Succeed())
}

// said is what a Proposal says of its first change, as "state: message".
func said(p *v1alpha1.Proposal) func() string {
	return func() string {
		if changes := reread(p).Status.Changes; len(changes) > 0 {
			return changes[0].State + ": " + changes[0].Message
		}
		return ""
	}
}

func merge(format string, args ...any) client.Patch {
	GinkgoHelper()
	return client.RawPatch(types.MergePatchType, must(yaml.YAMLToJSON(fmt.Appendf(nil, format, args...))))
}

func reread[T client.Object](object T) T {
	GinkgoHelper()
	// Decoding leaves a field alone that the server no longer sends.
	key, kind := client.ObjectKeyFromObject(object), object.GetObjectKind().GroupVersionKind()
	reflect.ValueOf(object).Elem().SetZero()
	object.GetObjectKind().SetGroupVersionKind(kind)
	Expect(admin.Get(ctx, key, object)).To(Succeed())
	return object
}

// field reads a value of an object anew at each call.
func field(object *unstructured.Unstructured, path ...string) func() any {
	return func() any {
		value, _, _ := unstructured.NestedFieldNoCopy(reread(object).Object, path...)
		return value
	}
}
