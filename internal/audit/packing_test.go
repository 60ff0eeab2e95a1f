package audit_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/audit"
	"github.com/countersign/countersign/internal/keys"
)

// packAll makes packs of two segments, until too few are left.
func packAll(ctx context.Context, log *audit.Log) error {
	for {
		if packed, err := log.Pack(ctx, 2, time.Now().Add(time.Hour)); err != nil || packed == 0 {
			return err
		}
	}
}

// objects lists what is stored, such as "1-2 3".
func objects(ctx context.Context) string {
	GinkgoHelper()
	var packs v1alpha1.AuditPackList
	var loose v1alpha1.AuditSegmentList
	Expect(errors.Join(k8s.List(ctx, &packs, client.Limit(100)), k8s.List(ctx, &loose, client.Limit(100)))).To(Succeed())
	var names []string
	for _, pack := range packs.Items {
		names = append(names, fmt.Sprint(pack.Spec.First, "-", pack.Spec.Last))
	}
	for _, segment := range loose.Items {
		names = append(names, fmt.Sprint(segment.Spec.Sequence))
	}
	return strings.Join(names, " ")
}

func storedPack(ctx context.Context, first int) *v1alpha1.AuditPack {
	GinkgoHelper()
	pack := &v1alpha1.AuditPack{}
	Expect(k8s.Get(ctx, client.ObjectKey{Name: fmt.Sprintf("%012d", first)}, pack)).To(Succeed())
	return pack
}

// body is an export without its header and checkpoint, which hold its time.
func body(export string) []string {
	lines := strings.Split(export, "\n")
	return lines[1 : len(lines)-2]
}

// reading calls a function before each read.
func reading(before func(kind string) error) client.Client {
	return interceptor.NewClient(k8s, interceptor.Funcs{
		Get: func(ctx context.Context, c client.WithWatch, key client.ObjectKey, o client.Object, _ ...client.GetOption) error {
			if err := before(fmt.Sprintf("%T", o)); err != nil {
				return err
			}
			return c.Get(ctx, key, o)
		},
		List: func(ctx context.Context, c client.WithWatch, list client.ObjectList, options ...client.ListOption) error {
			if err := before(fmt.Sprintf("%T", list)); err != nil {
				return err
			}
			return c.List(ctx, list, options...)
		},
	})
}

var _ = Describe("packing", func() {
	const all = "a b c d e f g"
	one := &v1alpha1.ProposalRef{Namespace: "agents", Name: "one", UID: "1111"}
	// The log has a segment for each id, and a, e and g are about one Proposal.
	BeforeEach(func(ctx context.Context) {
		for id := range strings.FieldsSeq(all) {
			record := audit.Record{ID: id, Type: audit.TypeWrite}
			if strings.ContainsAny(id, "aeg") {
				record.Proposal = one
			}
			Expect(log.Append(ctx, record)).To(Succeed())
		}
	})
	expectWhole := func(ctx context.Context, want string) {
		GinkgoHelper()
		Expect(verify(ctx, export(ctx, audit.Selection{}))).To(Equal(want))
		Expect(ids(records(ctx))).To(Equal(want))
		Expect(ids(must(audit.About(ctx, k8s, one.UID)))).To(Equal("a e g"))
	}

	It("changes no byte of any export, across a new key, and leaves the head and what is young", func(ctx context.Context) {
		must(audit.RotateKey(ctx, k8s, keys.Open(k8s, ring.Namespace()), nil))
		stored := records(ctx)
		selections := []audit.Selection{{}, {Proposal: "agents/one"}, {Proposal: "none"}, {Since: stored[3].Time}, {Until: stored[2].Time}, {Since: stored[1].Time, Proposal: "1111"}}
		var before []string
		for _, selection := range selections {
			before = append(before, export(ctx, selection))
		}
		Expect(log.Pack(ctx, 2, time.Now().Add(-time.Hour))).To(BeZero())
		Expect(packAll(ctx, log)).To(Succeed())
		Expect(objects(ctx)).To(Equal("1-2 3-4 5-6 7-8 9"))
		for i, selection := range selections {
			after := export(ctx, selection)
			Expect(body(after)).To(Equal(body(before[i])), selection.String())
			must(verify(ctx, before[i], after))
		}
		Expect(records(ctx)).To(Equal(stored))
		Expect(log.Backlog(ctx)).To(And(HaveField("Segments", BeEquivalentTo(9)), HaveField("Bytes", BeNumerically("~", 7500, 1000))))
	})

	DescribeTable("can be killed at any write", func(ctx context.Context, after int) {
		Expect(packAll(ctx, replica(dying(after)))).To(MatchError(ContainSubstring("killed")))
		write(ctx, replica(k8s), "h")
		expectWhole(ctx, all+" h")
		Expect(packAll(ctx, replica(k8s))).To(Succeed())
		Expect(objects(ctx)).To(Equal("1-2 3-4 5-6 7 8"))
		expectWhole(ctx, all+" h")
	}, Entry("before the pack", 0), Entry("before the ledger", 1), Entry("before deleting", 2), Entry("while deleting", 3), Entry("before the next pack's ledger", 5))

	DescribeTable("shows no gap to a reader that it overtakes", func(ctx context.Context, read int) {
		overtaken := func() client.Client {
			reads := 0
			return reading(func(string) error {
				if reads++; reads == read {
					return packAll(ctx, log)
				}
				return nil
			})
		}
		must(log.Pack(ctx, 2, time.Now().Add(time.Hour)))
		var out strings.Builder
		must(audit.Export(ctx, &out, overtaken(), ring, audit.Selection{Proposal: "one"}))
		Expect(verify(ctx, out.String())).To(Equal("a e g"))
		write(ctx, log, "h", "i")
		Expect(audit.Verify(ctx, overtaken(), ring)).To(BeEquivalentTo(9))
		Expect(log.Append(ctx, audit.Record{ID: "j", Proposal: one})).To(Succeed())
		write(ctx, log, "k")
		Expect(ids(must(audit.About(ctx, overtaken(), one.UID)))).To(Equal("a e g j"))
	}, Entry("before its second read", 2), Entry("before its third", 3), Entry("before its fourth", 4))

	It("takes a slow reader on through the packs, and says so if pruning has been faster", func(ctx context.Context) {
		public := must(ring.Public(ctx))
		paged := interceptor.NewClient(k8s, interceptor.Funcs{List: func(ctx context.Context, c client.WithWatch, list client.ObjectList, options ...client.ListOption) error {
			return c.List(ctx, list, append(options, client.Limit(1))...)
		}})
		var read []audit.Record
		must(audit.Read(ctx, paged, ring.Namespace(), public, audit.Selection{}, func(r audit.Record) error {
			if read = append(read, r); r.ID == "a" {
				return packAll(ctx, log)
			}
			return nil
		}))
		Expect(ids(read)).To(Equal(all))
		Expect(audit.Read(ctx, paged, ring.Namespace(), public, audit.Selection{}, func(r audit.Record) (err error) {
			if r.ID == "a" {
				must(log.Archive(ctx, shelf{}))
				_, err = log.Prune(ctx, time.Now())
			}
			return err
		})).Error().To(MatchError(ContainSubstring("pruned up to segment 6 while it was being read")))
	})

	It("brings a replica that slept to the real head, and hides the stray segment that it leaves", func(ctx context.Context) {
		sleeper := replica(interceptor.NewClient(k8s, interceptor.Funcs{Delete: func(context.Context, client.WithWatch, client.Object, ...client.DeleteOption) error {
			return errors.New("forbidden")
		}}))
		write(ctx, sleeper, "h")
		write(ctx, log, "i", "j", "k")
		Expect(packAll(ctx, log)).To(Succeed())
		write(ctx, sleeper, "l")
		Expect(objects(ctx)).To(HaveSuffix("9-10 9 11 12"))
		expectWhole(ctx, all+" h i j k l")
		Expect(packAll(ctx, log)).To(Succeed())
		Expect(objects(ctx)).To(HaveSuffix("9-10 11 12"))
	})

	It("does not repeat a segment that is packed before its writer has looked at the ledger", func(ctx context.Context) {
		slow := replica(interceptor.NewClient(k8s, interceptor.Funcs{Create: func(ctx context.Context, c client.WithWatch, o client.Object, _ ...client.CreateOption) error {
			return errors.Join(c.Create(ctx, o), log.Append(ctx, audit.Record{ID: "i"}), packAll(ctx, log))
		}}))
		write(ctx, slow, "h")
		expectWhole(ctx, all+" h i")
	})

	It("is archived and pruned, a whole pack at a time", func(ctx context.Context) {
		store := shelf{}
		Expect(packAll(ctx, log)).To(Succeed())
		must(log.Archive(ctx, store))
		Expect(log.Prune(ctx, records(ctx)[3].Time)).To(Equal(2))
		Expect(objects(ctx)).To(Equal("3-4 5-6 7 8"))
		Expect(verify(ctx, export(ctx, audit.Selection{}))).To(Equal("d e f g prune"))

		By("packing beyond the export, where an older release must not look for the head")
		write(ctx, log, "h")
		Expect(packAll(ctx, log)).To(Succeed())
		var older struct{ Exported audit.Mark }
		Expect(json.Unmarshal([]byte(ledger(ctx).Data["v1.json"]), &older)).To(Succeed())
		Expect(older.Exported).To(BeZero())
		Expect(log.Backlog(ctx)).To(HaveField("Segments", BeEquivalentTo(2)))
		must(log.Archive(ctx, store))
		Expect(verify(ctx, store.files()...)).To(Equal(all + " prune h"))

		By("losing the ledger")
		Expect(k8s.Delete(ctx, ledger(ctx))).To(Succeed())
		Expect(replica(k8s).Mend(ctx)).To(Succeed())
		Expect(verify(ctx, export(ctx, audit.Selection{}))).To(Equal("d e f g prune h"))
		must(log.Archive(ctx, store))
		must(log.Prune(ctx, time.Now()))
		Expect(objects(ctx)).To(Equal("7-8 9 10"))
	})

	It("goes on from a ledger that is older than the packs", func(ctx context.Context) {
		must(log.Pack(ctx, 2, time.Now().Add(time.Hour)))
		saved := ledger(ctx)
		Expect(packAll(ctx, log)).To(Succeed())
		saved.ResourceVersion = ""
		Expect(k8s.Update(ctx, saved)).To(Succeed())
		write(ctx, replica(k8s), "h")
		Expect(replica(k8s).Mend(ctx)).To(Succeed())
		expectWhole(ctx, all+" h")
	})

	It("shows a deleted pack to every export that claims to be complete, and reads no pack that a filter rules out", func(ctx context.Context) {
		stored := records(ctx)
		Expect(packAll(ctx, log)).To(Succeed())
		pack := storedPack(ctx, 3)
		Expect(k8s.Delete(ctx, pack)).To(Succeed())
		for _, selection := range []audit.Selection{{}, {Since: stored[2].Time}, {Since: stored[4].Time}, {Until: stored[3].Time}} {
			// The API server's cache may have the pack a little longer.
			Eventually(func() error {
				_, err := audit.Export(ctx, io.Discard, k8s, ring, selection)
				return err
			}).Should(MatchError(ContainSubstring("to 4, which no signed floor covers")), selection.String())
		}
		Expect(verify(ctx, export(ctx, audit.Selection{Since: stored[5].Time}))).To(Equal("f g"))

		pack.ResourceVersion, pack.Spec.Data = "", []byte("spoiled")
		Expect(k8s.Create(ctx, pack)).To(Succeed())
		Expect(audit.Verify(ctx, k8s, ring)).Error().To(MatchError(keys.ErrInvalid))
		Expect(verify(ctx, export(ctx, audit.Selection{Proposal: "one"}))).To(Equal("a e g"))
		Expect(ids(must(audit.About(ctx, k8s, one.UID)))).To(Equal("a e g"))
	})

	It("misses no pack that the API server's cache lacks", func(ctx context.Context) {
		Expect(packAll(ctx, log)).To(Succeed())
		stale := interceptor.NewClient(k8s, interceptor.Funcs{List: func(ctx context.Context, c client.WithWatch, list client.ObjectList, options ...client.ListOption) error {
			err := c.List(ctx, list, options...)
			if packs, ok := list.(*v1alpha1.AuditPackList); ok && new(client.ListOptions).ApplyOptions(options).AsListOptions().ResourceVersion != "" {
				packs.Items = slices.DeleteFunc(packs.Items, func(p v1alpha1.AuditPack) bool { return p.Spec.First == 5 })
			}
			return err
		}})
		Expect(ids(must(audit.About(ctx, stale, one.UID)))).To(Equal("a e g"))
		Expect(audit.Export(ctx, io.Discard, stale, ring, audit.Selection{Proposal: "one"})).To(HaveField("Records", BeEquivalentTo(3)))
	})

	It("asks for no right to packs until there are some", func(ctx context.Context) {
		auditor := reading(func(kind string) error {
			if strings.Contains(kind, "AuditPack") {
				return apierrors.NewForbidden(schema.GroupResource{Resource: "auditpacks"}, "", errors.New("no rule allows it"))
			}
			return nil
		})
		Expect(audit.Verify(ctx, auditor, ring)).To(BeEquivalentTo(7))
		Expect(ids(must(audit.About(ctx, auditor, one.UID)))).To(Equal("a e g"))
		Expect(packAll(ctx, log)).To(Succeed())
		recent, err := audit.About(ctx, auditor, one.UID)
		Expect(ids(recent)).To(Equal("g"))
		Expect(err).To(MatchError(apierrors.IsForbidden, "forbidden"))
	})
})
