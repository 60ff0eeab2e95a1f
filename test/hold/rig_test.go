package hold

import (
	"context"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-logr/logr"
	. "github.com/onsi/gomega"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/clock"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	ctrlconfig "sigs.k8s.io/controller-runtime/pkg/config"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/webhook"
	"sigs.k8s.io/yaml"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/approvals"
	"github.com/countersign/countersign/config"
	"github.com/countersign/countersign/controllers/admission"
	"github.com/countersign/countersign/controllers/patch"
	"github.com/countersign/countersign/internal/audit"
	"github.com/countersign/countersign/internal/fieldpath"
	"github.com/countersign/countersign/internal/gitops"
	"github.com/countersign/countersign/internal/keys"
	"github.com/countersign/countersign/internal/target"
	"github.com/countersign/countersign/test/cluster"
	kinds "github.com/countersign/countersign/test/standins/gitops"
)

const (
	argo, flux = "argocd-controller", "kustomize-controller"
	memory     = "/spec/template/spec/containers/[name=app]/resources/limits/memory"
)

var ctx = context.Background()

type rig struct {
	Gomega
	admin client.Client
	gate  *approvals.Gate
	// calls counts the requests that reach the webhook. It answers none while it hangs.
	calls atomic.Int32
	hangs atomic.Bool
	// warning is the last that admin was given.
	warning atomic.Value
}

func (r *rig) HandleWarningHeaderWithContext(_ context.Context, _ int, _, text string) {
	r.warning.Store(text)
}

func start(t testing.TB) *rig {
	g := NewWithT(t)
	g.SetDefaultEventuallyTimeout(time.Minute)
	ctrl.SetLogger(logr.Discard())
	r := &rig{Gomega: g}
	api, err := cluster.Start()
	r.Expect(err).NotTo(HaveOccurred())
	t.Cleanup(func() { r.Expect(api.Stop()).To(Succeed()) })
	admin, server := api.As("admin", "system:masters"), api.As("system:serviceaccount:countersign:countersign", "system:masters")
	admin.QPS, server.QPS, admin.WarningHandlerWithContext = -1, -1, r
	r.admin, err = client.New(admin, client.Options{Scheme: api.Scheme})
	r.Expect(err).NotTo(HaveOccurred())
	direct, err := client.New(server, client.Options{Scheme: api.Scheme})
	r.Expect(err).NotTo(HaveOccurred())
	r.Expect(r.admin.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "countersign"}})).To(Succeed())
	r.Expect(r.admin.Create(ctx, &v1alpha1.ApprovalPolicy{ObjectMeta: metav1.ObjectMeta{Name: "all"}, Spec: v1alpha1.ApprovalPolicySpec{
		Proposers: []v1alpha1.Subject{{Kind: "User", Name: "author"}}, TrustedAuthors: []v1alpha1.Subject{{Kind: "User", Name: "author"}},
		Approvers: []v1alpha1.Subject{{Kind: "User", Name: "approver1"}}, Targets: []v1alpha1.PolicyTarget{{Group: "*", Kind: "*"}},
	}})).To(Succeed())
	ring, err := keys.Load(ctx, direct, "countersign")
	r.Expect(err).NotTo(HaveOccurred())
	r.gate = &approvals.Gate{Client: direct, Grants: approvals.Grants{Keys: ring}, Audit: audit.NewLog(direct, ring, "test"), Policies: approvals.Policies{Reader: direct}}

	mgr, err := ctrl.NewManager(server, ctrl.Options{
		Scheme: api.Scheme, Metrics: metricsserver.Options{BindAddress: "0"}, Controller: ctrlconfig.Controller{SkipNameValidation: new(true)},
	})
	r.Expect(err).NotTo(HaveOccurred())
	running, cancel := context.WithCancel(ctx)
	targets, err := target.NewWatcher(running, mgr)
	r.Expect(err).NotTo(HaveOccurred())
	r.Expect(target.IndexPatches(running, mgr.GetFieldIndexer())).To(Succeed())
	patches := &patch.Reconciler{Client: direct, Targets: targets, Grants: r.gate.Grants, Audit: r.gate.Audit, Policies: r.gate.Policies, Owners: noWindows{}, Clock: clock.RealClock{}}
	r.Expect(patches.Setup(running, mgr)).To(Succeed())
	ended := make(chan error)
	go func() { ended <- mgr.Start(running) }()
	t.Cleanup(func() {
		cancel()
		r.Expect(<-ended).To(Succeed())
	})
	r.serve(t, &webhook.Admission{Handler: admission.Holder{Cache: mgr.GetCache(), Grants: r.gate.Grants, Clock: clock.RealClock{}}})
	return r
}

func (r *rig) serve(t testing.TB, hook http.Handler) {
	stopped := make(chan struct{})
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if r.calls.Add(1); r.hangs.Load() {
			<-stopped
			return
		}
		hook.ServeHTTP(w, request)
	}))
	t.Cleanup(server.Close)
	t.Cleanup(func() { close(stopped) })
	shipped, err := config.Read[admissionv1.MutatingWebhookConfiguration]("webhook/mutating.yaml")
	r.Expect(err).NotTo(HaveOccurred())
	only := shipped[0]
	only.Webhooks = only.Webhooks[1:]
	only.Webhooks[0].ClientConfig = admissionv1.WebhookClientConfig{URL: &server.URL, CABundle: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})}
	r.Expect(r.admin.Create(ctx, only)).To(Succeed())
	probe := &corev1.ConfigMap{ObjectMeta: labelled("default", "probe")}
	r.Expect(r.admin.Create(ctx, probe)).To(Succeed())
	r.Eventually(func() (int32, error) { return r.calls.Load(), r.admin.Update(ctx, probe) }).ShouldNot(BeZero())
}

func labelled(namespace, name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: namespace, Name: name, Labels: map[string]string{v1alpha1.LabelHeld: "true"}}
}

type noWindows struct{}

func (noWindows) Hold(context.Context, *unstructured.Unstructured, time.Time) (time.Time, string, error) {
	return time.Time{}, "", nil
}

const (
	app   = "{name: app, image: app, resources: {limits: {memory: 1024Mi}}}"
	proxy = "{name: proxy, image: proxy, resources: {limits: {memory: 1Gi}}}"
)

func deployment(name, containers string) *unstructured.Unstructured {
	return kinds.Object(fmt.Sprintf(`{apiVersion: apps/v1, kind: Deployment, metadata: {namespace: default, name: %s},
  spec: {selector: {matchLabels: {app: web}}, template: {metadata: {labels: {app: web}}, spec: {containers: [%s]}}}}`, name, containers))
}

// apply is a GitOps tool's server-side apply. It returns what the API server made of it.
func (r *rig) apply(manager string, manifest *unstructured.Unstructured, options ...client.ApplyOption) *unstructured.Unstructured {
	result := manifest.DeepCopy()
	r.Expect(r.admin.Apply(ctx, client.ApplyConfigurationFromUnstructured(result), append(options, client.FieldOwner(manager), client.ForceOwnership)...)).To(Succeed())
	return result
}

func (r *rig) merge(manager string, object client.Object, body string) {
	r.Expect(r.admin.Patch(ctx, object, client.RawPatch(types.StrategicMergePatchType, []byte(body)), client.FieldOwner(manager))).To(Succeed())
}

func (r *rig) value(object *unstructured.Unstructured, path string) func() string {
	return func() string {
		live := object.DeepCopy()
		r.Expect(r.admin.Get(ctx, client.ObjectKeyFromObject(live), live)).To(Succeed())
		return fieldpath.Lookup(live.Object, path)
	}
}

func (r *rig) status(p *v1alpha1.ObjectPatch) func() v1alpha1.PatchStatus {
	return func() v1alpha1.PatchStatus {
		var fresh v1alpha1.ObjectPatch
		r.Expect(r.admin.Get(ctx, p.Ref().Key(), &fresh)).To(Succeed())
		*p = fresh
		return p.Status
	}
}

// keep grants a patch with a hold against the kind of owner, and waits until that is active.
func (r *rig) keep(object *unstructured.Unstructured, owner string, spec v1alpha1.PatchSpec, git ...v1alpha1.GitValue) *v1alpha1.ObjectPatch {
	ref := gitops.RefOf(object)
	spec.TargetRef.APIVersion, spec.TargetRef.Kind, spec.TargetRef.Name = ref.APIVersion, ref.Kind, ref.Name
	p := &v1alpha1.ObjectPatch{ObjectMeta: metav1.ObjectMeta{Namespace: "default", GenerateName: "patch-"}, Spec: spec}
	r.Expect(r.admin.Create(ctx, p)).To(Succeed())
	grant := &v1alpha1.Grant{
		Action: v1alpha1.ActionKeep, Digest: approvals.TrustedDigest(p), Proposer: v1alpha1.Proposer{Username: "author"}, ApprovedBy: "author", Trusted: true, IssuedAt: metav1.NowMicro(),
		Kept: []v1alpha1.KeptChange{{Change: 1, Owner: v1alpha1.GitOpsOwner{Tool: v1alpha1.ToolArgoCD, Kind: owner}, Label: v1alpha1.LabelHeld, Git: git}},
	}
	r.Expect(r.gate.Grants.Sign(ctx, p, grant)).To(Succeed())
	r.Eventually(func() error {
		r.status(p)()
		p.Status.Grant = grant
		return r.admin.Status().Update(ctx, p)
	}).Should(Succeed())
	r.Eventually(r.status(p)).Should(HaveField("Hold", And(Not(BeNil()), HaveField("State", v1alpha1.HoldActive))))
	return p
}

// moreMemory holds 2Gi, where Git spells its 1Gi otherwise than the API server does.
func (r *rig) moreMemory(object *unstructured.Unstructured, owner string) *v1alpha1.ObjectPatch {
	spec := r.parse(`{jsonPatch: [{op: replace, path: /spec/template/spec/containers/@/resources/limits/memory, selector: 'item.name == "app"', value: 2Gi}]}`)
	return r.keep(object, owner, spec, v1alpha1.GitValue{Path: memory, Value: `"1024Mi"`})
}

func (r *rig) parse(text string) (spec v1alpha1.PatchSpec) {
	r.Expect(yaml.UnmarshalStrict([]byte(text), &spec)).To(Succeed())
	return spec
}
