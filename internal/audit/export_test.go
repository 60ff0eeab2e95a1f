package audit_test

import (
	"context"
	"slices"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/audit"
)

func split(text string) []string { return slices.Collect(strings.Lines(text)) }

func join(lines ...[]string) string { return strings.Join(slices.Concat(lines...), "") }

// pick returns lines by their numbers, from 1.
func pick(numbers ...int) func([]string) string {
	return func(lines []string) (text string) {
		for _, n := range numbers {
			text += lines[n-1]
		}
		return text
	}
}

func edit(number int, old, replacement string) func([]string) string {
	return func(lines []string) string {
		return join(lines[:number-1], []string{strings.Replace(lines[number-1], old, replacement, 1)}, lines[number:])
	}
}

var _ = Describe("an export", func() {
	It("of an empty log verifies", func(ctx context.Context) {
		Expect(verify(ctx, export(ctx, audit.Selection{}))).To(BeEmpty())
	})

	Context("of three segments", func() {
		// Its lines: 1 header, 2 segment, 3 a, 4 b, 5 segment, 6 c, 7 segment, 8 d, 9 e, 10 checkpoint.
		var whole string
		BeforeEach(func(ctx context.Context) {
			write(ctx, log, "a b", "c", "d e")
			whole = export(ctx, audit.Selection{})
		})

		It("holds the records as they are stored, and verifies however it was saved", func(ctx context.Context) {
			Expect(split(whole)[5]).To(Equal(segment(ctx, 2).Spec.Records[0] + "\n"))
			for _, saved := range []string{whole, "\ufeff" + strings.ReplaceAll(whole, "\n", "\r\n"), whole + "\n\n", strings.TrimSpace(whole)} {
				Expect(verify(ctx, saved)).To(Equal("a b c d e"))
			}
		})

		It("of a time range verifies on its own, also where the range splits a segment", func(ctx context.Context) {
			all := records(ctx)
			text := export(ctx, audit.Selection{Since: all[1].Time, Until: all[4].Time})
			Expect(verify(ctx, text)).To(Equal("b c d"))
			Expect(text).To(And(ContainSubstring(`"complete":true`), Not(ContainSubstring("message a")), Not(ContainSubstring("message e"))))
			Expect(verify(ctx, export(ctx, audit.Selection{Until: all[2].Time}), export(ctx, audit.Selection{Since: all[2].Time}))).To(Equal("a b c d e"))
			Expect(verify(ctx, whole, export(ctx, audit.Selection{Since: time.Now()}))).To(Equal("a b c d e"))

			By("not letting a record pass as unselected")
			hidden := split(edit(4, "]}", `],"unselected":[0]}`)(split(text)))
			Expect(verify(ctx, join(hidden[:4], hidden[5:]))).Error().To(MatchError(ContainSubstring("it counts 3 records and they hold 2")))
		})

		It("of a later time passes over old damage, but not over a segment that was made to look old", func(ctx context.Context) {
			since := audit.Selection{Since: records(ctx)[3].Time}
			Expect(k8s.Delete(ctx, segment(ctx, 1))).To(Succeed())
			Expect(verify(ctx, export(ctx, since))).To(Equal("d e"))
			replace(ctx, 3, func(spec *v1alpha1.AuditSegmentSpec) { spec.Records = segment(ctx, 2).Spec.Records })
			Expect(audit.Export(ctx, GinkgoWriter, k8s, ring, since)).Error().To(MatchError(ContainSubstring("000000000003 does not match its hash")))
		})

		It("shows that the cluster's tail was cut off since, whether or not the log went on", func(ctx context.Context) {
			Expect(k8s.Delete(ctx, segment(ctx, 3))).To(Succeed())
			Expect(verify(ctx, whole, export(ctx, audit.Selection{}))).Error().To(MatchError(ContainSubstring("the log ends at segment 2, and an earlier export reached 3")))
			write(ctx, replica(k8s), "x", "y")
			Expect(verify(ctx, whole+export(ctx, audit.Selection{}))).Error().To(MatchError(ContainSubstring("segment 3 is not the one in an earlier export's checkpoint")))
		})
	})

	It("that is filtered verifies, and says that it is not complete", func(ctx context.Context) {
		web := &v1alpha1.ObjectRef{Kind: "Deployment", Namespace: "shop", Name: "web"}
		for _, record := range []audit.Record{
			{ID: "a", Proposal: &v1alpha1.ProposalRef{Namespace: "agents", Name: "one", UID: "uid-1"}, Target: web},
			{ID: "b", Proposal: &v1alpha1.ProposalRef{Namespace: "other", Name: "one"}, Actor: &audit.Actor{Username: "user", Subject: "sub", Email: "User@example.com"}},
			{ID: "c", Target: &v1alpha1.ObjectRef{Kind: "NodePool", Name: "web"}},
			{ID: "d", Target: web, Actor: &audit.Actor{Username: "user"}},
			{ID: "e"},
		} {
			Expect(log.Append(ctx, record)).To(Succeed())
		}
		for selection, want := range map[audit.Selection]string{
			{Proposal: "one"}: "a b", {Proposal: "agents/one"}: "a", {Proposal: "uid-1"}: "a", {Proposal: "none"}: "",
			{Target: "deployment/shop/web"}: "a d", {Target: "Deployment/web"}: "a d", {Target: "NodePool/web"}: "c", {Target: "Deployment/other/web"}: "",
			{Actor: "user"}: "b d", {Actor: "sub"}: "b", {Actor: "user@example.com"}: "b", {Actor: "user", Target: "Deployment/web"}: "d",
		} {
			text := export(ctx, selection)
			Expect(verify(ctx, text)).To(Equal(want), selection.String())
			Expect(split(text)[0]).To(ContainSubstring(`"complete":false`))
			Expect(selection.String()).To(HavePrefix("not complete"))
		}
		lines := split(export(ctx, audit.Selection{Target: "Deployment/web"}))
		Expect(verify(ctx, pick(1, 4, 5, 6)(lines))).Error().To(MatchError(ContainSubstring("record 1 was removed")))
		Expect(verify(ctx, pick(1, 2, 3, 6)(lines))).Error().To(MatchError(ContainSubstring("the tail is missing")))
	})
})
