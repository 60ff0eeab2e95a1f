package golden

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"os"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	clocktesting "k8s.io/utils/clock/testing"
	"sigs.k8s.io/controller-runtime/pkg/client"
	logf "sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/approvals"
	"github.com/countersign/countersign/internal/audit"
	"github.com/countersign/countersign/internal/keys"
	"github.com/countersign/countersign/internal/links"
	"github.com/countersign/countersign/test/cluster"
)

const (
	namespace   = "countersign"
	clusterName = "sandbox"
)

var (
	k8s  client.Client
	ring *keys.Ring
	// written holds the UIDs that the restored objects had, which signatures and links name. An upgrade keeps them, and only this test's restore does not.
	written = map[types.UID]types.UID{}
)

func TestSlowGolden(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "What version 1 wrote")
}

func must[T any](value T, err error) T {
	GinkgoHelper()
	Expect(err).NotTo(HaveOccurred())
	return value
}

func file(name string) []byte { return must(os.ReadFile("testdata/v1/" + name)) }

// The objects pass through today's CRDs, which may refuse nothing, drop nothing and add nothing that is signed.
var _ = BeforeSuite(func(ctx context.Context) {
	logf.SetLogger(GinkgoLogr)
	api := must(cluster.Start())
	DeferCleanup(api.Stop)
	k8s = client.WithFieldValidation(api.Client, metav1.FieldValidationStrict)
	for line := range bytes.Lines(bytes.Join([][]byte{file("secrets.jsonl"), file("log.jsonl"), file("objects.jsonl")}, nil)) {
		golden := &unstructured.Unstructured{}
		Expect(golden.UnmarshalJSON(line)).To(Succeed())
		if golden.GetNamespace() != "" {
			Expect(client.IgnoreAlreadyExists(k8s.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: golden.GetNamespace()}}))).To(Succeed())
		}
		object := golden.DeepCopy()
		Expect(k8s.Create(ctx, object)).To(Succeed())
		if status, ok := golden.Object["status"]; ok {
			object.Object["status"] = status
			Expect(k8s.Status().Update(ctx, object)).To(Succeed())
		}
		written[object.GetUID()] = golden.GetUID()
	}
	ring = must(keys.Load(ctx, k8s, namespace))
})

var _ = Describe("an export", func() {
	verifier := func() *audit.Verifier { return &audit.Verifier{Keys: must(keys.ParsePEM(file("keys.pem")))} }

	It("verifies, and each of its records is read without loss", func(ctx context.Context) {
		v, kinds := verifier(), map[audit.Type]bool{}
		v.Each = func(record audit.Record) error {
			kinds[record.Type] = true
			Expect(string(file("export.jsonl"))).To(ContainSubstring(string(must(json.Marshal(record))) + "\n"))
			return nil
		}
		Expect(v.Read(ctx, bytes.NewReader(file("export.jsonl")))).To(Succeed())
		Expect(v.Exports).To(ConsistOf(And(HaveField("Records", BeEquivalentTo(43)), HaveField("Complete", true))))
		Expect(kinds).To(HaveLen(13))
	})

	It("verifies if it is filtered", func(ctx context.Context) {
		v := verifier()
		Expect(v.Read(ctx, bytes.NewReader(file("filtered.jsonl")))).To(Succeed())
		Expect(v.Exports).To(ConsistOf(And(HaveField("Records", BeEquivalentTo(3)), HaveField("Complete", false), HaveField("Selection.Actor", "outsider@example.com"))))
	})

	It("is continued by today's export of the stored log, which was pruned and is extended", func(ctx context.Context) {
		Expect(audit.NewLog(k8s, ring, clusterName).Append(ctx, audit.Record{ID: "today"})).To(Succeed())
		var today strings.Builder
		Expect(audit.Export(ctx, &today, k8s, ring, audit.Selection{})).To(And(HaveField("Pruned", BeEquivalentTo(34)), HaveField("Last", BeEquivalentTo(41))))
		v := verifier()
		Expect(v.Read(ctx, strings.NewReader(string(file("export.jsonl"))+today.String()))).To(Succeed())

		By("packing the stored segments, which changes no byte of them")
		Expect(audit.NewLog(k8s, ring, clusterName).Pack(ctx, 6, time.Now().Add(time.Hour))).To(BeEquivalentTo(6))
		var packed strings.Builder
		must(audit.Export(ctx, &packed, k8s, ring, audit.Selection{}))
		Expect(v.Read(ctx, strings.NewReader(packed.String()))).To(Succeed())
		before, after := strings.Split(today.String(), "\n"), strings.Split(packed.String(), "\n")
		Expect(after[1 : len(after)-2]).To(Equal(before[1 : len(before)-2]))
	})
})

// provider vouches for whoever holds the stored refresh token.
type provider struct{}

func (provider) Refresh(_ context.Context, last links.Login) (links.Login, error) {
	if last.RefreshToken != "golden-refresh-token" {
		return links.Login{}, links.ErrRevoked
	}
	return last, nil
}

var _ = Describe("stored objects", func() {
	It("hold the keys from before and after a rotation", func(ctx context.Context) {
		Expect(must(ring.Public(ctx)).PEM()).To(Equal(file("keys.pem")))
	})

	It("hold Proposals whose digests and grants still hold", func(ctx context.Context) {
		var proposals v1alpha1.ProposalList
		Expect(k8s.List(ctx, &proposals)).To(Succeed())
		Expect(proposals.Items).To(HaveLen(2))
		for _, p := range proposals.Items {
			p.UID = written[p.UID]
			Expect(approvals.Digest(clusterName, &p, p.Status.PreviewCount, p.Status.Preview)).To(Equal(p.Status.Digest))
			Expect(approvals.Grants{Keys: ring}.VerifyPlan(ctx, &p)).To(HaveField("ApprovedBy", "approver1"))
		}
	})

	It("hold patches whose grants and orders still hold, and only under their own UIDs", func(ctx context.Context) {
		var patches v1alpha1.ObjectPatchList
		Expect(k8s.List(ctx, &patches)).To(Succeed())
		Expect(patches.Items).To(HaveLen(2))
		grants := approvals.Grants{Keys: ring}
		for _, p := range patches.Items {
			Expect(grants.Verify(ctx, &p)).Error().To(MatchError(approvals.ErrNoGrant))
			p.UID = written[p.UID]
			Expect(grants.Verify(ctx, &p)).To(HaveField("Fields", ConsistOf(HaveField("After", `"large"`))))
			Expect(grants.VerifyOrder(ctx, &p, cmp.Or(p.Status.RemedyOrder, p.Status.RevertOrder))).To(Succeed())
		}
	})

	It("hold a link that still names its person", func(ctx context.Context) {
		var secrets corev1.SecretList
		Expect(k8s.List(ctx, &secrets, client.InNamespace(namespace), client.MatchingLabels{"countersign.dev/identity": "link"})).To(Succeed())
		link := &secrets.Items[0]
		for uid, old := range written {
			link.Data["v1.json"] = bytes.ReplaceAll(link.Data["v1.json"], []byte(old), []byte(uid))
		}
		Expect(k8s.Update(ctx, link)).To(Succeed())
		store := &links.Store{Client: k8s, Namespace: namespace, Refresher: provider{}, Clock: clocktesting.NewFakeClock(time.Date(2026, time.December, 27, 0, 0, 0, 0, time.UTC))}
		Expect(store.Identity(ctx, links.Account{Channel: v1alpha1.ChannelSlack, Realm: "T0STANDIN", ID: "U0APPROVER1"})).To(And(
			HaveField("Subject", "approver1"), HaveField("Email", "approver1@example.com"), HaveField("Groups", ConsistOf("sre")),
		))
	})
})
