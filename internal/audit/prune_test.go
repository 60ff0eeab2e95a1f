package audit_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	"github.com/countersign/countersign/internal/audit"
)

// lossy acknowledges a file and keeps half of it.
type lossy struct{ shelf }

func (l lossy) Open(_ context.Context, name string) (io.ReadCloser, error) {
	return io.NopCloser(strings.NewReader(l.shelf[name][:len(l.shelf[name])/2])), nil
}

// dying fails every write from the given one on, as if its process had been killed there.
func dying(after int) client.Client {
	alive := func(write func() error) error {
		if after--; after < 0 {
			return errors.New("killed")
		}
		return write()
	}
	return interceptor.NewClient(k8s, interceptor.Funcs{
		Create: func(ctx context.Context, c client.WithWatch, o client.Object, _ ...client.CreateOption) error {
			return alive(func() error { return c.Create(ctx, o) })
		},
		Update: func(ctx context.Context, c client.WithWatch, o client.Object, _ ...client.UpdateOption) error {
			return alive(func() error { return c.Update(ctx, o) })
		},
		Delete: func(ctx context.Context, c client.WithWatch, o client.Object, _ ...client.DeleteOption) error {
			return alive(func() error { return c.Delete(ctx, o) })
		},
	})
}

func ledger(ctx context.Context) *corev1.ConfigMap {
	GinkgoHelper()
	object := &corev1.ConfigMap{}
	Expect(k8s.Get(ctx, client.ObjectKey{Namespace: ring.Namespace(), Name: audit.LedgerName}, object)).To(Succeed())
	return object
}

var _ = Describe("archiving and pruning", func() {
	var store shelf
	archiveAndPrune := func(ctx context.Context, log *audit.Log) error {
		_, err := log.Archive(ctx, store)
		if err == nil {
			_, err = log.Prune(ctx, time.Now())
		}
		return err
	}
	BeforeEach(func(ctx context.Context) {
		store = shelf{}
		write(ctx, log, "a", "b", "c")
	})

	It("exports each segment once, in files that verify as one log", func(ctx context.Context) {
		Expect(log.Backlog(ctx)).To(And(HaveField("Segments", BeEquivalentTo(3)), HaveField("Bytes", BeNumerically("~", 3000, 500))))
		Expect(log.Archive(ctx, store)).To(ConsistOf("prod/000000000001-000000000003-" + segment(ctx, 3).Spec.Hash[:8] + ".jsonl"))
		Expect(log.Backlog(ctx)).To(Equal(audit.Backlog{StoredBytes: segment(ctx, 3).Spec.LogBytes}))
		Expect(log.Archive(ctx, store)).To(BeEmpty())
		for _, id := range []string{"d", "e"} {
			write(ctx, replica(k8s), id)
			Expect(log.Archive(ctx, store)).To(HaveLen(1))
		}
		files := store.files()
		Expect(verify(ctx, files...)).To(Equal("a b c d e"))
		Expect(verify(ctx, files[1])).To(Equal("d"))
		Expect(verify(ctx, files[0], files[2])).Error().To(MatchError(ContainSubstring("no export holds segment 4,")))
	})

	It("prunes only what is exported and old, and never the head", func(ctx context.Context) {
		Expect(log.Prune(ctx, time.Now())).To(BeZero())
		Expect(log.Archive(ctx, lossy{store})).Error().To(MatchError(ContainSubstring("the tail is missing")))
		Expect(log.Prune(ctx, time.Now())).To(BeZero())

		must(log.Archive(ctx, store))
		Expect(log.Prune(ctx, records(ctx)[0].Time)).To(BeZero())
		Expect(log.Prune(ctx, time.Now())).To(Equal(2))
		write(ctx, log, "d", "e")
		Expect(log.Prune(ctx, time.Now())).To(Equal(1))
		Expect(ids(records(ctx))).To(Equal("prune d e prune"))
		Expect(records(ctx)[0]).To(And(HaveField("Floor.Sequence", BeEquivalentTo(2)), HaveField("Message", HavePrefix("Pruning segments 1 to 2:"))))
		Expect(audit.Verify(ctx, k8s, ring)).To(BeEquivalentTo(7))

		rest := export(ctx, audit.Selection{})
		Expect(rest).To(ContainSubstring(`"pruned":3`))
		Expect(verify(ctx, append(store.files(), rest)...)).To(Equal("a b c prune d e prune"))
		Expect(export(ctx, audit.Selection{Since: records(ctx)[1].Time})).NotTo(ContainSubstring(`"pruned"`))
	})

	It("comes to rest in an idle cluster", func(ctx context.Context) {
		for range 5 {
			Expect(archiveAndPrune(ctx, log)).To(Succeed())
		}
		Expect(audit.Verify(ctx, k8s, ring)).To(BeEquivalentTo(5))
		Expect(log.Backlog(ctx)).To(HaveField("Segments", BeZero()))
	})

	DescribeTable("brings a replica that slept through a prune to the real head", func(ctx context.Context, mayDelete bool) {
		sleeper := replica(interceptor.NewClient(k8s, interceptor.Funcs{Delete: func(ctx context.Context, c client.WithWatch, o client.Object, _ ...client.DeleteOption) error {
			if !mayDelete {
				return errors.New("forbidden")
			}
			return c.Delete(ctx, o)
		}}))
		write(ctx, sleeper, "d")
		write(ctx, log, "e", "f", "g")
		Expect(archiveAndPrune(ctx, log)).To(Succeed())
		write(ctx, sleeper, "h")
		write(ctx, replica(k8s), "i")
		Expect(verify(ctx, export(ctx, audit.Selection{}))).To(Equal("g prune h i"))
		must(log.Prune(ctx, time.Time{}))
		Expect(ids(records(ctx))).To(Equal("g prune h i"))
	}, Entry("and removes its stray segment", true), Entry("or leaves its stray segment to the next prune", false))

	It("loses no record while replicas append", func(ctx context.Context) {
		var writers errgroup.Group
		want := []string{"a", "b", "c"}
		for r := range 3 {
			own, log := []string{}, replica(k8s)
			for i := range 15 {
				own = append(own, fmt.Sprint(r, "/", i))
			}
			want = append(want, own...)
			writers.Go(func() (err error) {
				for i := 0; err == nil && i < len(own); i++ {
					err = log.Append(ctx, audit.Record{ID: own[i]})
				}
				return err
			})
		}
		done := make(chan error, 1)
		go func() { done <- writers.Wait() }()
		for len(done) == 0 {
			Expect(archiveAndPrune(ctx, log)).To(Succeed())
		}
		Expect(<-done).To(Succeed())
		must(log.Archive(ctx, store))
		Expect(strings.Fields(must(verify(ctx, append(store.files(), export(ctx, audit.Selection{}))...)))).To(ContainElements(want))
	})

	DescribeTable("can be killed at any write", func(ctx context.Context, after int) {
		Expect(archiveAndPrune(ctx, replica(dying(after)))).To(MatchError(ContainSubstring("killed")))
		must(audit.Verify(ctx, k8s, ring))
		write(ctx, log, "d")
		Expect(archiveAndPrune(ctx, replica(k8s))).To(Succeed())
		Expect(ids(records(ctx))).To(HaveSuffix("d prune"))
		Expect(records(ctx)).NotTo(ContainElement(HaveField("ID", BeElementOf("a", "b", "c"))))
		Expect(verify(ctx, append(store.files(), export(ctx, audit.Selection{}))...)).To(MatchRegexp(`^(a b c )+(prune )?d .*prune$`))
	}, Entry("before the export is noted", 0), Entry("before the record", 1), Entry("before the floor", 2), Entry("before deleting", 3), Entry("while deleting", 4))

	It("keeps an exported tail that was cut off as a gap", func(ctx context.Context) {
		must(log.Archive(ctx, store))
		Expect(k8s.Delete(ctx, segment(ctx, 3))).To(Succeed())
		Expect(audit.Verify(ctx, k8s, ring)).Error().To(MatchError(ContainSubstring("lacks segment 3,")))
		write(ctx, replica(k8s), "d")
		must(log.Archive(ctx, store))
		Expect(verify(ctx, store.files()...)).To(Equal("a b c d"))
	})

	It("refuses a floor that is not signed, and rebuilds a lost one from the log", func(ctx context.Context) {
		Expect(archiveAndPrune(ctx, log)).To(Succeed())
		forged := ledger(ctx)
		forged.Data["v1.json"] = strings.Replace(forged.Data["v1.json"], `"floor":{"sequence":2`, `"floor":{"sequence":3`, 1)
		Expect(k8s.Update(ctx, forged)).To(Succeed())
		untrusted := MatchError(ContainSubstring("floor in ConfigMap %s/countersign-audit cannot be trusted", ring.Namespace()))
		Expect(replica(k8s).Append(ctx, audit.Record{ID: "x"})).To(untrusted)
		Expect(log.Prune(ctx, time.Now())).Error().To(untrusted)

		Expect(k8s.Delete(ctx, forged)).To(Succeed())
		write(ctx, replica(k8s), "d")
		Expect(audit.Verify(ctx, k8s, ring)).Error().To(MatchError(ContainSubstring("lacks segments 1 to 2, which no signed floor covers")))
		must(replica(k8s).Archive(ctx, store))
		Expect(audit.Verify(ctx, k8s, ring)).To(BeEquivalentTo(5))
		Expect(verify(ctx, store.files()...)).To(Equal("a b c c prune d"))
	})
})
