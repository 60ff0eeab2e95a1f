package hold

import (
	"fmt"
	"slices"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/approvals"
	"github.com/countersign/countersign/internal/audit"
	"github.com/countersign/countersign/internal/fieldpath"
	"github.com/countersign/countersign/internal/hold"
	kinds "github.com/countersign/countersign/test/standins/gitops"
)

func setMemory(value string) string {
	return fmt.Sprintf(`{"spec":{"template":{"spec":{"containers":[{"name":"app","resources":{"limits":{"memory":%q}}}]}}}}`, value)
}

func TestSlowHold(t *testing.T) {
	r := start(t)
	for _, story := range []struct {
		name string
		tell func(*rig)
	}{
		{"keeps a value against each way of applying", keepsAValue},
		{"lets a person's value and a newer one pass", letsOthersPass},
		{"keeps a change whose side effect Git declares", keepsASideEffect},
		{"takes the label off with the last hold", takesTheLabelOff},
		{"is extended by an approver, once reminded", isExtended},
		{"stays out of the way while it does not answer", staysOutOfTheWay},
	} {
		t.Run(story.name, func(t *testing.T) {
			g := NewWithT(t)
			g.SetDefaultEventuallyTimeout(time.Minute)
			outer := r.Gomega
			defer func() { r.Gomega = outer }()
			r.Gomega = g
			story.tell(r)
		})
	}
}

func keepsAValue(r *rig) {
	web := deployment("kept", app+","+proxy)
	r.apply(argo, web)
	r.moreMemory(web, "Application")

	r.Expect(fieldpath.Lookup(r.apply(argo, web, client.DryRunAll).Object, memory)).To(Equal(`"2Gi"`))
	r.apply(argo, web)
	r.Expect(r.warning.Load()).To(Equal(hold.Lift))
	r.merge(argo, web.DeepCopy(), setMemory("1Gi"))
	r.Expect(r.admin.Update(ctx, web.DeepCopy(), client.FieldOwner(argo))).To(Succeed())
	r.Expect(r.value(web, memory)()).To(Equal(`"2Gi"`))
	r.Expect(r.value(web, v1alpha1.PathHeld)()).To(Equal(`"true"`))
	r.Expect(r.value(web, "/metadata/generation")()).To(Equal("2"))

	r.apply(argo, deployment("kept", proxy+","+app))
	r.Expect(r.value(web, "/spec/template/spec/containers/0/resources/limits/memory")()).To(Equal(`"1Gi"`))
	r.Expect(r.value(web, "/spec/template/spec/containers/1/resources/limits/memory")()).To(Equal(`"2Gi"`))

	r.merge("kubectl-annotate", web.DeepCopy(), fmt.Sprintf(`{"metadata":{"annotations":{%q:"2999-01-01"}}}`, v1alpha1.AnnotationPauseUntil))
	r.Expect(fieldpath.Lookup(r.apply(argo, web).Object, memory)).To(Equal(`"1Gi"`))
}

func letsOthersPass(r *rig) {
	web := deployment("passed", app)
	r.apply(flux, web)
	p := r.moreMemory(web, "Kustomization")
	newer := r.apply(flux, deployment("passed", "{name: app, image: app, resources: {limits: {memory: 3Gi}}}"), client.DryRunAll)
	r.Expect(fieldpath.Lookup(newer.Object, memory)).To(Equal(`"3Gi"`))

	r.merge("kubectl-patch", web.DeepCopy(), setMemory("4Gi"))
	r.Expect(r.value(web, memory)()).To(Equal(`"4Gi"`))
	r.apply(flux, web)
	r.Eventually(r.status(p)).Should(HaveField("Reason", And(ContainSubstring(flux), ContainSubstring("so this stays"))))
	r.Expect(r.value(web, memory)()).To(Equal(`"1Gi"`))
}

func keepsASideEffect(r *rig) {
	service := kinds.Object("{apiVersion: v1, kind: Service, metadata: {namespace: default, name: web}, spec: {type: NodePort, ports: [{port: 80, nodePort: 30082}]}}")
	r.apply(flux, service)
	r.keep(service, "Kustomization", r.parse("{patch: {spec: {type: ClusterIP}}}"))
	r.Expect(fieldpath.Lookup(r.apply(flux, service).Object, "/spec")).To(And(ContainSubstring(`"type":"ClusterIP"`), Not(ContainSubstring("30082"))))
}

func takesTheLabelOff(r *rig) {
	settings := kinds.Object("{apiVersion: v1, kind: ConfigMap, metadata: {namespace: default, name: settings}, data: {size: small, colour: red}}")
	r.apply(argo, settings)
	first, second := r.keep(settings, "Application", r.parse("{patch: {data: {size: large}}}")), r.keep(settings, "Application", r.parse("{patch: {data: {colour: null}}}"))
	r.Expect(fieldpath.Lookup(r.apply(argo, settings).Object, "/data")).To(Equal(`{"size":"large"}`))

	r.Expect(r.admin.Delete(ctx, first)).To(Succeed())
	r.Eventually(func() error { return r.admin.Get(ctx, first.Ref().Key(), &v1alpha1.ObjectPatch{}) }).Should(MatchError(apierrors.IsNotFound, "IsNotFound"))
	r.Expect(audit.About(ctx, r.admin, first.UID)).To(ContainElement(And(HaveField("Type", audit.TypeHold), HaveField("Message", ContainSubstring("was deleted")))))
	r.Expect(fieldpath.Lookup(r.apply(argo, settings).Object, "/data")).To(Equal(`{"size":"small"}`))

	policy := &v1alpha1.ApprovalPolicy{}
	r.Expect(r.admin.Get(ctx, client.ObjectKey{Name: "all"}, policy)).To(Succeed())
	policy.ObjectMeta, policy.Spec.Remedies = metav1.ObjectMeta{Name: "no-remedies"}, []v1alpha1.RemedyType{}
	policy.Spec.Targets[0].Names = []string{"settings"}
	r.Expect(r.admin.Create(ctx, policy)).To(Succeed())
	r.Eventually(r.value(settings, v1alpha1.PathHeld)).Should(BeEmpty())
	r.Eventually(func() []string { r.status(second)(); return second.Finalizers }).Should(BeEmpty())
	r.Expect(second.Status.Hold.Message).To(ContainSubstring("do not list Hold"))
}

func isExtended(r *rig) {
	web := deployment("extended", app)
	r.apply(argo, web)
	p := r.moreMemory(web, "Application")
	extend := func(name string) error {
		_, err := r.gate.Decide(ctx, approvals.Request{
			Patch: new(p.Ref()), Channel: v1alpha1.ChannelWeb, Who: v1alpha1.Identity{Issuer: "https://example.com", Subject: name, Username: name},
			Action: v1alpha1.ActionExtendHold, Verdict: v1alpha1.VerdictApprove, Digest: approvals.ActionDigest(p, v1alpha1.ActionExtendHold),
		})
		return err
	}
	r.Expect(extend("approver1")).To(HaveField("Reason", approvals.ReasonNotOffered))
	soon := time.Now().Add(time.Hour).Truncate(time.Second)
	r.Eventually(func() error {
		r.status(p)().Hold.Until.Time = soon
		return r.admin.Status().Update(ctx, p)
	}).Should(Succeed())
	r.Eventually(r.status(p)).Should(HaveField("Hold.Expiring", true))
	r.Expect(extend("author")).NotTo(Succeed())
	r.Expect(extend("approver1")).To(Succeed())
	r.Eventually(r.status(p)).Should(HaveField("Hold.Expiring", false))
	r.Expect(p.Status.Hold.Until.Time).To(BeTemporally("==", soon.Add(hold.DefaultMax)))
}

// staysOutOfTheWay counts calls and takes no time: an update that is never sent to the webhook cannot wait for it.
func staysOutOfTheWay(r *rig) {
	web := deployment("slipped", app)
	r.apply(argo, web)
	p := r.moreMemory(web, "Application")
	r.hangs.Store(true)
	defer r.hangs.Store(false)
	before := r.calls.Load()
	for _, object := range []client.Object{
		&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "unlabelled"}},
		&corev1.Secret{ObjectMeta: labelled("default", "secret")},
		&corev1.ConfigMap{ObjectMeta: labelled("countersign", "ours")},
	} {
		r.Expect(r.admin.Create(ctx, object)).To(Succeed())
		r.merge(argo, object, `{"metadata":{"annotations":{"a":"b"}}}`)
	}
	r.Expect(r.calls.Load()).To(Equal(before))

	r.Expect(fieldpath.Lookup(r.apply(argo, web).Object, memory)).To(Equal(`"1Gi"`))
	r.Eventually(r.value(web, memory)).Should(Equal(`"2Gi"`))
	r.Expect(r.status(p)().DriftRetryCount).To(BeEquivalentTo(1))
	r.Expect(r.calls.Load()).To(Equal(before+1), "the repair does not wait for the webhook either")
}

// BenchmarkHold applies two equal Deployments in turn, of which one is held. Each apply changes an image, and so is stored.
func BenchmarkHold(b *testing.B) {
	r := start(b)
	r.apply(argo, deployment("plain", app+","+proxy))
	r.moreMemory(r.apply(argo, deployment("held", app+","+proxy)), "Application")
	took := map[string][]time.Duration{}
	for n := 0; b.Loop(); n++ {
		for _, name := range []string{"plain", "held"} {
			manifest, began := deployment(name, fmt.Sprintf("%s, {name: proxy, image: proxy-%d}", app, n)), time.Now()
			stored := r.apply(argo, manifest)
			took[name] = append(took[name], time.Since(began))
			kept := fieldpath.Lookup(stored.Object, memory) == `"2Gi"`
			r.Expect(kept).To(Equal(name == "held"))
			// The controller looks at each change of the held one, which must not count against the next apply.
			time.Sleep(50 * time.Millisecond)
		}
	}
	for name, times := range took {
		slices.Sort(times)
		b.ReportMetric(times[len(times)/2].Seconds()*1000, name+"-median-ms")
		b.ReportMetric(times[len(times)/10].Seconds()*1000, name+"-p10-ms")
		b.ReportMetric(times[0].Seconds()*1000, name+"-min-ms")
	}
}
