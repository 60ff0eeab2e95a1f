package audit_test

import (
	"context"
	"fmt"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/audit"
)

var _ = Describe("An object's records", func() {
	about := func(ctx context.Context, name string, ids ...string) {
		for _, id := range ids {
			Expect(log.Append(ctx, audit.Record{ID: id}.About(v1alpha1.ObjectRef{Kind: "Deployment", Namespace: "shop", Name: name}))).To(Succeed())
		}
	}
	// read also counts the segments and packs that the API server has listed.
	read := func(ctx context.Context) (found string, pruned bool, listed int) {
		counting := interceptor.NewClient(k8s, interceptor.Funcs{List: func(ctx context.Context, c client.WithWatch, list client.ObjectList, options ...client.ListOption) error {
			err := c.List(ctx, list, options...)
			switch list := list.(type) {
			case *v1alpha1.AuditSegmentList:
				listed += len(list.Items)
			case *v1alpha1.AuditPackList:
				listed += len(list.Items)
			}
			return err
		}})
		var records []audit.Record
		pruned = must(audit.OfTarget(ctx, counting, "deployment/shop/web", func(r audit.Record) { records = append(records, r) }))
		return ids(records), pruned, listed
	}

	It("come in order from packs and from new and older segments, whatever else the log holds", func(ctx context.Context) {
		about(ctx, "web", "a", "b", "c")
		Expect(packAll(ctx, log)).To(Succeed())
		about(ctx, "web", "d", "e")
		older := segment(ctx, 4)
		older.Labels = nil
		Expect(k8s.Update(ctx, older)).To(Succeed())
		found, pruned, listed := read(ctx)
		Expect([]any{objects(ctx), found, pruned}).To(Equal([]any{"1-2 3 4 5", "a b c d e", false}))

		for i := range 20 {
			about(ctx, "api", fmt.Sprint(i))
		}
		found, _, listedNow := read(ctx)
		Expect([]any{found, listedNow}).To(Equal([]any{"a b c d e", listed}))
		Expect(packAll(ctx, log)).To(Succeed())
		found, _, listedNow = read(ctx)
		Expect(found).To(Equal("a b c d e"))
		Expect(listedNow).To(BeNumerically("<=", listed))
	})

	It("say that older ones are pruned", func(ctx context.Context) {
		about(ctx, "web", "a", "b")
		Expect(k8s.Delete(ctx, segment(ctx, 1))).To(Succeed())
		found, pruned, _ := read(ctx)
		Expect([]any{found, pruned}).To(Equal([]any{"b", true}))
	})
})

var _ = Describe("The copy of the log", func() {
	It("gets each stored line once, and none that was not stored", func(ctx context.Context) {
		var out strings.Builder
		log.Copy = &out
		write(ctx, log, "a b", "a")
		refusing := replica(interceptor.NewClient(k8s, interceptor.Funcs{Create: func(context.Context, client.WithWatch, client.Object, ...client.CreateOption) error {
			return context.DeadlineExceeded
		}}))
		refusing.Copy = &out
		Expect(refusing.Append(ctx, audit.Record{ID: "c"})).NotTo(Succeed())
		Expect(out.String()).To(Equal(strings.Join(segment(ctx, 1).Spec.Records, "\n") + "\n"))
	})
})

var _ = Describe("An export without the private key", func() {
	It("proves its records, and passes only where that is accepted", func(ctx context.Context) {
		write(ctx, log, "a b", "c")
		var out strings.Builder
		public := must(ring.Public(ctx))
		Expect(audit.ExportUnsealed(ctx, &out, k8s, ring.Namespace(), public, audit.Selection{})).To(HaveField("Sealed()", false))
		Expect(body(out.String())).To(Equal(body(export(ctx, audit.Selection{}))))
		Expect(verify(ctx, out.String())).Error().To(MatchError(ContainSubstring("it is unsealed")))

		check := func(old, new string) error {
			return (&audit.Verifier{Keys: public, Unsealed: true}).Read(ctx, strings.NewReader(strings.Replace(out.String(), old, new, 1)))
		}
		Expect(check("", "")).To(Succeed())
		Expect(check("message b", "message x")).To(MatchError(ContainSubstring("was edited")))
		Expect(check(`"last":2,`, `"last":9,"skipped":7,`)).To(MatchError(ContainSubstring("the checkpoint was edited")))
		Expect(check("audit-export-unsealed", "audit-export")).To(MatchError(ContainSubstring("not among the keys")))
	})
})
