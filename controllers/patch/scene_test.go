package patch_test

import (
	"fmt"
	"reflect"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/approvals"
	"github.com/countersign/countersign/internal/audit"
	"github.com/countersign/countersign/internal/fieldpath"
)

// namespace is the running spec's own.
var namespace string

var _ = BeforeEach(func() {
	own := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "spec-"}}
	create(own)
	namespace = own.Name
	DeferCleanup(func() {
		Expect(admin.DeleteAllOf(ctx, &v1alpha1.ObjectPatch{}, client.InNamespace(own.Name))).To(Succeed())
		Expect(admin.DeleteAllOf(ctx, &v1alpha1.ClusterObjectPatch{})).To(Succeed())
	})
})

func create(objects ...client.Object) {
	GinkgoHelper()
	for _, object := range objects {
		Expect(admin.Create(ctx, object, client.FieldOwner("creator"))).To(Succeed())
	}
}

// draft returns an object that is named "it" in the spec's namespace, unless the YAML says otherwise.
func draft(apiVersion, kind, body string) *unstructured.Unstructured {
	GinkgoHelper()
	text, err := yaml.YAMLToJSON(fmt.Appendf(nil, "{apiVersion: %s, kind: %s, %s}", apiVersion, kind, body))
	Expect(err).NotTo(HaveOccurred())
	object := &unstructured.Unstructured{}
	Expect(object.UnmarshalJSON(text)).To(Succeed())
	if object.GetName() == "" {
		object.SetNamespace(namespace)
		object.SetName("it")
	}
	return object
}

func existing(apiVersion, kind, body string) *unstructured.Unstructured {
	GinkgoHelper()
	object := draft(apiVersion, kind, body)
	create(object)
	return object
}

func settings() *unstructured.Unstructured {
	return existing("v1", "ConfigMap", "data: {size: small, colour: red}")
}

func deployment() *unstructured.Unstructured {
	return existing("apps/v1", "Deployment", `spec: {replicas: 1, selector: {matchLabels: {app: web}}, template: {metadata: {labels: {app: web}},
		spec: {containers: [{name: app, image: app, resources: {requests: {cpu: 100m}}}, {name: proxy, image: proxy}]}}}`)
}

const (
	large       = "patch: {data: {size: large}}"
	quickRepair = ", drift: {retryInterval: 1ms}"
	size        = "/data/size"
)

// written creates a patch of the target, with no grant.
func written(target *unstructured.Unstructured, spec string) v1alpha1.Patch {
	GinkgoHelper()
	p := v1alpha1.NewPatch(target.GetNamespace())
	p.SetNamespace(target.GetNamespace())
	p.SetGenerateName("patch-")
	Expect(yaml.UnmarshalStrict([]byte("{"+spec+"}"), p.GetSpec())).To(Succeed())
	ref := &p.GetSpec().TargetRef
	ref.APIVersion, ref.Kind, ref.Name = target.GetAPIVersion(), target.GetKind(), target.GetName()
	create(p)
	return p
}

// granted creates a patch with a trusted author's grant.
func granted(target *unstructured.Unstructured, spec string, edits ...func(*v1alpha1.Grant)) v1alpha1.Patch {
	GinkgoHelper()
	return grant(written(target, spec), edits...)
}

func grant(p v1alpha1.Patch, edits ...func(*v1alpha1.Grant)) v1alpha1.Patch {
	GinkgoHelper()
	g := &v1alpha1.Grant{
		Action: v1alpha1.ActionApply, Digest: approvals.TrustedDigest(reread(p)), Proposer: v1alpha1.Proposer{Username: "author"},
		ApprovedBy: "author", Trusted: true, IssuedAt: metav1.NowMicro(),
	}
	for _, edit := range edits {
		edit(g)
	}
	Expect(grants.Sign(ctx, p, g)).To(Succeed())
	setStatus(p, func(status *v1alpha1.PatchStatus) { status.Grant = g })
	return p
}

var approver = v1alpha1.Identity{Issuer: "https://example.com", Subject: "1", Username: "approver1"}

// saw makes the grant one that an approver gave for these values.
func saw(fields ...v1alpha1.FieldChange) func(*v1alpha1.Grant) {
	return func(g *v1alpha1.Grant) {
		g.Trusted, g.Approvers, g.Fields, g.Deadline = false, []v1alpha1.Identity{approver}, fields, new(metav1.NewTime(time.Now().Add(time.Hour)))
	}
}

func replacing(older v1alpha1.Patch) func(*v1alpha1.Grant) {
	return func(g *v1alpha1.Grant) { g.Supersedes = []v1alpha1.PatchRef{older.Ref()} }
}

var smallToLarge = v1alpha1.FieldChange{Path: size, Before: `"small"`, After: `"large"`}

// applied creates a granted patch and waits until it is applied.
func applied(target *unstructured.Unstructured, spec string) v1alpha1.Patch {
	GinkgoHelper()
	p := granted(target, spec)
	await(p, "Applied Applied Success")
	return p
}

// setStatus writes as another of the status's writers would.
func setStatus(p v1alpha1.Patch, edit func(*v1alpha1.PatchStatus)) {
	GinkgoHelper()
	Eventually(func() error {
		edit(reread(p).GetStatus())
		return admin.Status().Update(ctx, p)
	}).Should(Succeed())
}

func reread[T client.Object](object T) T {
	GinkgoHelper()
	key := client.ObjectKeyFromObject(object)
	if _, schemaless := client.Object(object).(*unstructured.Unstructured); !schemaless {
		// Decoding leaves a field alone that the server no longer sends.
		reflect.ValueOf(object).Elem().SetZero()
	}
	Expect(admin.Get(ctx, key, object)).To(Succeed())
	return object
}

// await waits for a row of the status table, as "state reason outcome", and returns the status.
func await(p v1alpha1.Patch, row string) *v1alpha1.PatchStatus {
	GinkgoHelper()
	Eventually(func(g Gomega) {
		status := reread(p).GetStatus()
		ready := meta.FindStatusCondition(status.Conditions, v1alpha1.ConditionReady)
		g.Expect(ready).NotTo(BeNil())
		g.Expect(strings.TrimSpace(fmt.Sprint(status.State, " ", ready.Reason, " ", status.Outcome))).To(Equal(row), status.Reason)
		isReady := ready.Status == metav1.ConditionTrue
		g.Expect(isReady).To(Equal(status.Outcome == v1alpha1.OutcomeSuccess))
		g.Expect([]int64{status.ObservedGeneration, ready.ObservedGeneration}).To(HaveEach(p.GetGeneration()))
	}).Should(Succeed())
	return p.GetStatus()
}

func statusOf(p v1alpha1.Patch) func() *v1alpha1.PatchStatus {
	return func() *v1alpha1.PatchStatus { return reread(p).GetStatus() }
}

func drifted(status *v1alpha1.PatchStatus) *metav1.Condition {
	return meta.FindStatusCondition(status.Conditions, v1alpha1.ConditionDrifted)
}

// change merges YAML into an object, as the field manager "intruder".
func change(object client.Object, format string, args ...any) {
	GinkgoHelper()
	body, err := yaml.YAMLToJSON([]byte("{" + fmt.Sprintf(format, args...) + "}"))
	Expect(err).NotTo(HaveOccurred())
	Expect(admin.Patch(ctx, object, client.RawPatch(types.MergePatchType, body), client.FieldOwner("intruder"))).To(Succeed())
}

func annotate(object client.Object, key, value string) {
	GinkgoHelper()
	change(object, "metadata: {annotations: {%q: %q}}", key, value)
}

// value returns a field's value as JSON, less the quotes of a string.
func value(target *unstructured.Unstructured, path string) func() string {
	return func() string { return strings.Trim(fieldpath.Lookup(reread(target).Object, path), `"`) }
}

func isWrite(request string) bool {
	return strings.HasPrefix(request, "PATCH ") && strings.Contains(request, "/"+namespace+"/") && strings.Contains(request, "fieldManager=") && !strings.Contains(request, "dryRun")
}

// writes counts what the controller has written to the targets in the spec's namespace.
func writes() int { return len(wire.sent(isWrite)) }

func records(p v1alpha1.Patch) []audit.Record {
	GinkgoHelper()
	all, err := audit.About(ctx, admin, p.GetUID())
	Expect(err).NotTo(HaveOccurred())
	return all
}

func history(p v1alpha1.Patch) (lines []string) {
	for _, record := range records(p) {
		lines = append(lines, strings.Join(strings.Fields(fmt.Sprint(record.Type, " ", record.Stage, " ", record.Result)), " "))
	}
	return lines
}

// closeWindow denies writes in the spec's namespace until the policy is deleted.
func closeWindow() *v1alpha1.ApprovalPolicy {
	all := reread(&v1alpha1.ApprovalPolicy{ObjectMeta: metav1.ObjectMeta{Name: "all"}})
	policy := &v1alpha1.ApprovalPolicy{ObjectMeta: metav1.ObjectMeta{Name: namespace}, Spec: all.Spec}
	policy.Spec.Targets[0].Namespaces, policy.Spec.Windows = []string{namespace}, []v1alpha1.Window{{Kind: "deny", Schedule: "0 * * * *", Duration: "2h"}}
	create(policy)
	return policy
}

func remove(object client.Object) {
	GinkgoHelper()
	Expect(admin.Delete(ctx, object)).To(Succeed())
}
