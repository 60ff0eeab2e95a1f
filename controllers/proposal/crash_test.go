package proposal

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-logr/logr"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/events"
	"k8s.io/utils/clock"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/approvals"
	"github.com/countersign/countersign/internal/audit"
	"github.com/countersign/countersign/internal/gitops"
	"github.com/countersign/countersign/internal/keys"
	"github.com/countersign/countersign/internal/standing"
	"github.com/countersign/countersign/internal/target"
	"github.com/countersign/countersign/test/cluster"
)

// The controller is killed just before and just after each of its writes in turn, and one that remembers nothing takes over.
func TestSlowCrashAtEveryWrite(t *testing.T) {
	w := newWorld(t)
	for _, creates := range []bool{false, true} {
		t.Run(fmt.Sprintf("creates an object: %t", creates), func(t *testing.T) {
			intact := &fuse{}
			_, want := w.play(t, creates, intact)
			NewWithT(t).Expect(want).To(ContainElements("preview Drawn", "grant Apply", "proposal Applied"))
			for write := range intact.writes.Load() {
				for _, sent := range []bool{false, true} {
					t.Run(fmt.Sprintf("write %d, sent: %t", write+1, sent), func(t *testing.T) {
						f := &fuse{at: write + 1, sent: sent}
						g := NewWithT(t)
						_, got := w.play(t, creates, f)
						g.Expect(got).To(ConsistOf(want), "the events in the audit log")
						g.Expect(f.blown()).To(BeTrue())
					})
				}
			}
		})
	}
	t.Run("fails all or nothing", w.crashWhileFailing)
	t.Run("evicts a Pod", w.crashWhileEvicting)
	t.Run("cannot evict a namesake", w.evictANamesake)
	t.Run("deletes an object", w.crashWhileDeleting)
	t.Run("refuses an order for another UID", w.swapUnderAnOrder)
}

// fuse counts a controller's writes, and cuts it off for good at one of them.
type fuse struct {
	// at is 0 for never.
	at int32
	// sent says whether that write still reaches the API server.
	sent   bool
	writes atomic.Int32
	next   http.RoundTripper
}

func (f *fuse) blown() bool { return f.at > 0 && f.writes.Load() >= f.at }

func (f *fuse) RoundTrip(r *http.Request) (*http.Response, error) {
	gone := errors.New("the process is gone")
	if f.blown() {
		return nil, gone
	}
	asks := r.Method == http.MethodGet || r.URL.Query().Has("dryRun") || strings.HasSuffix(r.URL.Path, "/subjectaccessreviews")
	if asks || f.writes.Add(1) != f.at {
		return f.next.RoundTrip(r)
	}
	if f.sent {
		if response, err := f.next.RoundTrip(r); err == nil {
			_ = response.Body.Close()
		}
	}
	return nil, gone
}

// world is an API server on which the test plays the approver and the patch controller.
type world struct {
	api   *cluster.Cluster
	cache cache.Cache
	ring  *keys.Ring
	gate  *approvals.Gate
}

func newWorld(t *testing.T) *world {
	g, ctx := NewWithT(t), t.Context()
	ctrl.SetLogger(logr.Discard())
	api, err := cluster.Start()
	g.Expect(err).NotTo(HaveOccurred())
	t.Cleanup(func() { g.Expect(api.Stop()).To(Succeed()) })
	g.Expect(api.Client.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "countersign"}})).To(Succeed())
	g.Expect(api.Client.Create(ctx, &v1alpha1.ApprovalPolicy{ObjectMeta: metav1.ObjectMeta{Name: "all"}, Spec: v1alpha1.ApprovalPolicySpec{
		Proposers: []v1alpha1.Subject{{Kind: "User", Name: "agent"}}, Approvers: []v1alpha1.Subject{{Kind: "User", Name: "approver1"}},
		Targets: []v1alpha1.PolicyTarget{{Group: "*", Kind: "*", Verbs: []v1alpha1.Verb{v1alpha1.VerbPatch, v1alpha1.VerbCreate, v1alpha1.VerbEvict, v1alpha1.VerbDelete}}},
	}})).To(Succeed())
	w := &world{api: api}
	w.ring, err = keys.Load(ctx, api.Client, "countersign")
	g.Expect(err).NotTo(HaveOccurred())
	w.gate = &approvals.Gate{
		Client: api.Client, Grants: approvals.Grants{Keys: w.ring}, Audit: audit.NewLog(api.Client, w.ring, "test"), Cluster: "test",
		Policies: approvals.Policies{Reader: api.Client, Protected: approvals.Protected{Namespace: "countersign"}},
	}
	w.cache, err = cache.New(api.Config, cache.Options{Scheme: api.Scheme})
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(errors.Join(target.IndexPatches(ctx, w.cache), indexProposals(ctx, w.cache))).To(Succeed())
	go func() { _ = w.cache.Start(ctx) }()
	g.Expect(w.cache.WaitForCacheSync(ctx)).To(BeTrue())
	return w
}

type unmanaged struct{}

func (unmanaged) Examine(context.Context, *unstructured.Unstructured, []v1alpha1.FieldChange) (v1alpha1.Ownership, *gitops.Found, error) {
	return v1alpha1.Ownership{Conflict: metav1.ConditionFalse, Reason: gitops.ReasonNotManaged}, nil, nil
}

func (w *world) controller(g Gomega, f *fuse) *Reconciler {
	config := rest.CopyConfig(w.api.Config)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		f.next = next
		return f
	})
	c, err := client.New(config, client.Options{Scheme: w.api.Scheme, Mapper: w.api.Client.RESTMapper()})
	g.Expect(err).NotTo(HaveOccurred())
	return &Reconciler{
		Settings: Settings{Cluster: "test", Namespace: "countersign"},
		Client:   c, Policies: w.gate.Policies, Grants: w.gate.Grants, Audit: audit.NewLog(c, w.ring, "test"), Owners: unmanaged{}, Clock: clock.RealClock{},
		cache: w.cache, events: &events.FakeRecorder{},
	}
}

// play takes a new Proposal to its end, checks that each change was made, and returns it with the distinct events of its audit trail.
func (w *world) play(t *testing.T, creates bool, f *fuse) (*v1alpha1.Proposal, []string) {
	g, ctx, admin := NewWithT(t), t.Context(), w.api.Client
	p, settings := w.propose(ctx, g, creates)
	key := client.ObjectKeyFromObject(p)
	reconcile := w.passes(t, key, f)
	for pass := 0; p.Status.FinishedAt == nil; pass++ {
		g.Expect(pass).To(BeNumerically("<", 10), "it is stuck in %+v", p.Status)
		g.Expect(reconcile()).To(Succeed())
		p = &v1alpha1.Proposal{}
		g.Expect(admin.Get(ctx, key, p)).To(Succeed())
		w.answer(ctx, g, p, settings)
	}

	g.Expect(p.Status.Phase).To(Equal(v1alpha1.PhaseApplied), standing.Ready(p.Status.Conditions).Message)
	g.Expect(p.Status.PreviewCount).To(BeEquivalentTo(1), "the approval stood")
	g.Expect(p.Status.Created).To(HaveLen(len(p.Spec.Objects)))
	g.Expect(p.Status.Patches).To(HaveLen(1))
	g.Expect(settings.Data).To(HaveKeyWithValue("size", "large"))
	for _, ref := range p.Status.Created {
		g.Expect(admin.Get(ctx, client.ObjectKey{Namespace: ref.Namespace, Name: ref.Name}, &corev1.ConfigMap{})).To(Succeed())
	}
	return p, w.history(ctx, g, p)
}

func (w *world) history(ctx context.Context, g Gomega, p *v1alpha1.Proposal) []string {
	records, err := audit.About(ctx, w.api.Client, p.UID)
	g.Expect(err).NotTo(HaveOccurred())
	var history []string
	seen := map[string]bool{}
	for _, record := range records {
		if !seen[record.ID] {
			history = append(history, fmt.Sprint(record.Type, " ", record.Result))
		}
		seen[record.ID] = true
	}
	return history
}

func (w *world) propose(ctx context.Context, g Gomega, creates bool, edits ...func(*v1alpha1.ProposalSpec)) (*v1alpha1.Proposal, *corev1.ConfigMap) {
	settings := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "default", GenerateName: "settings-"}, Data: map[string]string{"size": "small"}}
	g.Expect(w.api.Client.Create(ctx, settings)).To(Succeed())
	p := &v1alpha1.Proposal{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: settings.Name}, Spec: v1alpha1.ProposalSpec{
		Title: "Grow", Proposer: v1alpha1.Proposer{Username: "agent", Groups: []string{"system:masters"}},
		Patches: []v1alpha1.ProposedPatch{{Namespace: "default", PatchSpec: v1alpha1.PatchSpec{
			TargetRef: v1alpha1.TargetRef{APIVersion: "v1", Kind: "ConfigMap", Name: settings.Name},
			Patch:     &runtime.RawExtension{Raw: []byte(`{"data":{"size":"large"}}`)},
		}}},
	}}
	if creates {
		manifest := fmt.Appendf(nil, `{"apiVersion":"v1","kind":"ConfigMap","metadata":{"namespace":"default","name":"%s-extra"}}`, settings.Name)
		p.Spec.Objects = []runtime.RawExtension{{Raw: manifest}}
	}
	for _, edit := range edits {
		edit(&p.Spec)
	}
	g.Expect(w.api.Client.Create(ctx, p)).To(Succeed())
	g.Eventually(w.cache.Get, time.Minute, time.Millisecond).WithArguments(ctx, client.ObjectKeyFromObject(p), &v1alpha1.Proposal{}).Should(Succeed())
	return p, settings
}

func (w *world) approve(ctx context.Context, g Gomega, p *v1alpha1.Proposal) {
	g.Expect(w.gate.Decide(ctx, approvals.Request{
		Who: v1alpha1.Identity{Issuer: "https://id.example.com", Subject: "1", Username: "approver1"}, Channel: v1alpha1.ChannelSlack,
		Action: v1alpha1.ActionApply, Verdict: v1alpha1.VerdictApprove, Proposal: new(p.Ref()), Digest: p.Status.Digest,
	})).To(HaveField("Quorum", true))
}

// answer approves a Proposal that waits, and applies its patch once that is granted. Both go on while the controller is down.
func (w *world) answer(ctx context.Context, g Gomega, p *v1alpha1.Proposal, settings *corev1.ConfigMap) {
	if standing.Open(p) {
		w.approve(ctx, g, p)
	}
	admin, object := w.api.Client, &v1alpha1.ObjectPatch{}
	g.Expect(client.IgnoreNotFound(admin.Get(ctx, patchRef(p, 0).Key(), object))).To(Succeed())
	if !standing.Granted(object) || standing.Applied(object) {
		return
	}
	g.Expect(w.gate.Grants.Verify(ctx, object)).To(HaveField("Digest", p.Status.Digest))
	settings.Data["size"], object.Status.AppliedGeneration = "large", object.Generation
	g.Expect(admin.Update(ctx, settings)).To(Succeed())
	g.Expect(admin.Status().Update(ctx, object)).To(Succeed())
}

// passes returns the way to reconcile a Proposal once. A controller that is cut off is replaced, and its error dropped.
func (w *world) passes(t *testing.T, key client.ObjectKey, f *fuse) func() error {
	r := w.controller(NewWithT(t), f)
	return func() error {
		if _, err := r.Reconcile(t.Context(), ctrl.Request{NamespacedName: key}); !f.blown() {
			return err
		}
		f = &fuse{}
		r = w.controller(NewWithT(t), f)
		return nil
	}
}
