package audit_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/audit"
	"github.com/countersign/countersign/internal/keys"
)

var _ = Describe("appending", func() {
	It("stamps the version, cluster and time, and keeps the rest", func(ctx context.Context) {
		record := audit.Record{
			ID: "a", Type: audit.TypeDecision, Stage: audit.Intent, Message: "<b>größer</b>\x00\u2028 \U0001F600", Links: []string{"https://example.com/1"},
			Actor:  audit.Person(v1alpha1.Identity{Issuer: "https://id", Subject: "1", Username: "u", Email: "u@example.com", Groups: []string{"sre"}}, v1alpha1.ChannelSlack),
			Fields: []v1alpha1.FieldChange{{Path: "/spec/n", Before: "9007199254740993", After: "null"}},
		}
		began := time.Now()
		Expect(log.Append(ctx, record)).To(Succeed())
		got := records(ctx)[0]
		Expect(got.Time).To(BeTemporally(">=", began))
		record.Version, record.Cluster, record.Time = 1, "prod", got.Time
		Expect(got).To(Equal(record))
	})

	It("keeps one gapless chain among replicas, and lets records that arrive together share a segment", func(ctx context.Context) {
		const replicas, writers, each = 3, 8, 4
		var group errgroup.Group
		for r := range replicas {
			log := replica(k8s)
			for w := range writers {
				group.Go(func() (err error) {
					for i := 0; err == nil && i < each; i++ {
						err = log.Append(ctx, audit.Record{ID: fmt.Sprint(r, "/", w, "/", i)})
					}
					return err
				})
			}
		}
		Expect(group.Wait()).To(Succeed())
		Expect(audit.Verify(ctx, k8s, ring)).To(BeNumerically("<", replicas*writers*each))
		Expect(strings.Fields(must(verify(ctx, export(ctx, audit.Selection{}))))).To(HaveLen(replicas * writers * each))
		Expect(records(ctx)).To(HaveLen(replicas * writers * each))
	})

	It("shows a retry as one event, also after a restart or a lost answer", func(ctx context.Context) {
		write(ctx, log, "a a", "a")
		Expect(audit.Verify(ctx, k8s, ring)).To(BeEquivalentTo(1))
		lose := true
		restarted := replica(interceptor.NewClient(k8s, interceptor.Funcs{Create: func(ctx context.Context, c client.WithWatch, o client.Object, _ ...client.CreateOption) error {
			if err := c.Create(ctx, o); err != nil || !lose {
				return err
			}
			lose = false
			return errors.New("connection reset")
		}}))
		Expect(restarted.Append(ctx, audit.Record{ID: "b"})).To(MatchError(ContainSubstring("connection reset")))
		write(ctx, restarted, "b", "a c")
		Expect(ids(records(ctx))).To(Equal("a b c"))
		Expect(verify(ctx, export(ctx, audit.Selection{}))).To(Equal("a b b a c"))
	})

	It("finds the records about one object, whatever UID a refused client made up", func(ctx context.Context) {
		proposal, patch := &v1alpha1.ProposalRef{UID: uuid.NewUUID()}, &v1alpha1.PatchRef{UID: uuid.NewUUID()}
		Expect(log.Append(ctx,
			audit.Record{ID: "a", Proposal: proposal}, audit.Record{ID: "b", Proposal: &v1alpha1.ProposalRef{UID: "not a/label!"}},
			audit.Record{ID: "c", Proposal: proposal, Patch: patch},
		)).To(Succeed())
		Expect(ids(must(audit.About(ctx, k8s, proposal.UID)))).To(Equal("a c"))
		Expect(ids(must(audit.About(ctx, k8s, patch.UID)))).To(Equal("c"))
		Expect(ids(records(ctx))).To(Equal("a b c"))
	})

	It("stays within etcd's limit with a huge record, and with thousands about different objects", func(ctx context.Context) {
		batch := []audit.Record{{ID: "huge", Message: "kept", Fields: []v1alpha1.FieldChange{{After: strings.Repeat("<", 200<<10)}}}}
		for i := range 4000 {
			batch = append(batch, audit.Record{ID: fmt.Sprint(i), Proposal: &v1alpha1.ProposalRef{UID: uuid.NewUUID()}, Patch: &v1alpha1.PatchRef{UID: uuid.NewUUID()}})
		}
		Expect(log.Append(ctx, batch...)).To(Succeed())
		all := records(ctx)
		Expect(all).To(HaveLen(len(batch)))
		Expect(all[0]).To(And(HaveField("Message", "kept"), HaveField("Fields", BeEmpty()), HaveField("Omitted", HaveLen(64))))
	})

	It("refuses a record without an id, or too large to keep", func(ctx context.Context) {
		Expect(log.Append(ctx, audit.Record{ID: "a"}, audit.Record{Type: audit.TypeLink})).To(MatchError("audit record of type link: it has no id"))
		Expect(log.Append(ctx, audit.Record{ID: "b", Message: strings.Repeat("x", 1<<20)})).To(MatchError(ContainSubstring("the limit is 1048576")))
		Expect(records(ctx)).To(BeEmpty())
	})

	It("does not build on a head that it cannot verify", func(ctx context.Context) {
		write(ctx, log, "a", "b")
		replace(ctx, 2, func(spec *v1alpha1.AuditSegmentSpec) { spec.Signature = segment(ctx, 1).Spec.Signature })
		Expect(replica(k8s).Append(ctx, audit.Record{ID: "c"})).To(MatchError(ContainSubstring("the head of the log cannot be trusted")))
	})
})

var _ = Describe("the stored chain", func() {
	BeforeEach(func(ctx context.Context) { write(ctx, log, "a", "b", "c") })

	It("cannot be updated", func(ctx context.Context) {
		stored := segment(ctx, 2)
		stored.Spec.Records = []string{"{}"}
		Expect(k8s.Update(ctx, stored)).To(MatchError(ContainSubstring("an audit segment cannot be changed")))
	})

	It("shows an edit, and is exported only up to it, without a checkpoint", func(ctx context.Context) {
		replace(ctx, 2, func(spec *v1alpha1.AuditSegmentSpec) {
			spec.Records[0] = strings.Replace(spec.Records[0], "message b", "message x", 1)
		})
		Expect(audit.Verify(ctx, k8s, ring)).Error().To(MatchError("AuditSegment 000000000002 does not match its hash"))
		var out strings.Builder
		Expect(audit.Export(ctx, &out, k8s, ring, audit.Selection{})).Error().To(HaveOccurred())
		Expect(verify(ctx, out.String())).Error().To(MatchError(ContainSubstring(`ends without a checkpoint, after record 1 (id "a"`)))
	})

	DescribeTable("shows a deletion", func(ctx context.Context, sequence int) {
		Expect(k8s.Delete(ctx, segment(ctx, sequence))).To(Succeed())
		Expect(audit.Verify(ctx, k8s, ring)).Error().To(MatchError(ContainSubstring("lacks segment %d,", sequence)))
	}, Entry("at its beginning", 1), Entry("in its middle", 2))

	It("is read to its end by a reader so slow that the list's snapshot expires", func(ctx context.Context) {
		expired := map[string]bool{}
		slow := interceptor.NewClient(k8s, interceptor.Funcs{List: func(ctx context.Context, c client.WithWatch, list client.ObjectList, options ...client.ListOption) error {
			if token := new(client.ListOptions).ApplyOptions(options).Continue; token != "" && !expired[token] {
				expired[token] = true
				gone := apierrors.NewResourceExpired("the continue token is too old")
				gone.ErrStatus.Continue = token
				return gone
			}
			return c.List(ctx, list, append(options, client.Limit(1))...)
		}})
		Expect(audit.Verify(ctx, slow, ring)).To(BeEquivalentTo(3))
		Expect(expired).To(HaveLen(2))
	})
})

var _ = Describe("the signing key", func() {
	admin := &audit.Actor{Username: "admin"}

	It("rotates between two records, and leaves one log that old and new replicas extend", func(ctx context.Context) {
		write(ctx, log, "a")
		before, old := export(ctx, audit.Selection{}), must(ring.Public(ctx))
		id := must(audit.RotateKey(ctx, k8s, keys.Open(k8s, ring.Namespace()), admin))
		write(ctx, log, "b")
		Expect(old).To(HaveKey(segment(ctx, 2).Spec.Signature.KeyID))
		Expect([]string{segment(ctx, 3).Spec.Signature.KeyID, segment(ctx, 4).Spec.Signature.KeyID}).To(HaveEach(id))
		Expect(records(ctx)[1:3]).To(And(
			HaveExactElements(HaveField("Stage", audit.Intent), HaveField("Stage", audit.Outcome)),
			HaveEach(And(HaveField("Type", audit.TypeKey), HaveField("Cluster", "prod"), HaveField("Actor", admin), HaveField("Message", ContainSubstring(id)))),
		))
		after := export(ctx, audit.Selection{})
		Expect(verify(ctx, before, after)).To(HaveSuffix(" b"))
		Expect((&audit.Verifier{Keys: old}).Read(ctx, strings.NewReader(after))).To(MatchError(ContainSubstring("key %q, which is not among the keys given", id)))
	})

	It("does not rotate if that cannot be recorded", func(ctx context.Context) {
		refusing := interceptor.NewClient(k8s, interceptor.Funcs{Create: func(context.Context, client.WithWatch, client.Object, ...client.CreateOption) error {
			return errors.New("the webhook is down")
		}})
		Expect(audit.RotateKey(ctx, refusing, ring, admin)).Error().To(MatchError(ContainSubstring("the key is unchanged")))
		Expect(ring.Public(ctx)).To(HaveLen(1))
	})

	It("stops the log when it is lost, until the right public keys recover it", func(ctx context.Context) {
		write(ctx, log, "a")
		saved := must(ring.Public(ctx))
		Expect(k8s.Delete(ctx, &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: ring.Namespace(), Name: keys.SecretName}})).To(Succeed())
		restarted := audit.NewLog(k8s, must(keys.Load(ctx, k8s, ring.Namespace())), "prod")
		Expect(restarted.Append(ctx, audit.Record{ID: "b"})).To(MatchError(keys.ErrMissing))

		Expect(audit.RecoverKey(ctx, k8s, ring, keys.Public{}, admin)).Error().To(MatchError(ContainSubstring("the saved keys do not verify the log")))
		Expect(ring.Public(ctx)).Error().To(MatchError(keys.ErrMissing))

		must(audit.RecoverKey(ctx, k8s, ring, saved, admin))
		write(ctx, restarted, "b")
		Expect(audit.Verify(ctx, k8s, ring)).To(BeEquivalentTo(3))
		Expect(records(ctx)[1]).To(And(HaveField("Result", "Recovered"), HaveField("Cluster", "prod")))
	})
})
