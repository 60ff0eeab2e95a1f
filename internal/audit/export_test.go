package audit_test

import (
	"context"
	"errors"
	"math/rand/v2"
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
		Expect(lines[number-1]).To(ContainSubstring(old))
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

		It("names the first thing that was done to it", func(ctx context.Context) {
			for want, change := range map[string]func([]string) string{
				`line 4: record 2 (id "b", type "write") of segment 1 was edited`:                                                     edit(4, "message b", "message x"),
				`line 4: record 2 (after the one with id "a", type "write") of segment 1 was edited`:                                  edit(4, "{", ""),
				`line 3: record 1 was removed from segment 1`:                                                                         pick(1, 2, 4, 5, 6, 7, 8, 9, 10),
				`line 6: record 3 (after the one with id "b", type "write") was removed from segment 2`:                               pick(1, 2, 3, 4, 5, 7, 8, 9, 10),
				`line 9: record 5 (after the one with id "d", type "write") was removed from segment 3`:                               pick(1, 2, 3, 4, 5, 6, 7, 8, 10),
				`line 2: record 1 was removed, with the rest of segment 1`:                                                            pick(1, 5, 6, 7, 8, 9, 10),
				`line 5: record 3 (after the one with id "b", type "write") was removed, with the rest of segment 2`:                  pick(1, 2, 3, 4, 7, 8, 9, 10),
				`line 3: record 1 (id "a", type "write") of segment 1 was reordered: it stands at line 4`:                             pick(1, 2, 4, 3, 5, 6, 7, 8, 9, 10),
				`line 4: record 2 (id "b", type "write") of segment 1 was reordered: it stands at line 8`:                             pick(1, 2, 3, 8, 5, 6, 7, 4, 9, 10),
				`line 5: record 3 (after the one with id "b", type "write") was reordered: its segment stands at line 8`:              pick(1, 2, 3, 4, 7, 8, 9, 5, 6, 10),
				`line 4: a line (id "a", type "write") was inserted or reordered before record 2 (id "b", type "write")`:              pick(1, 2, 3, 3, 4, 5, 6, 7, 8, 9, 10),
				`line 5: record 3 (id "c", type "write") is in no segment`:                                                            pick(1, 2, 3, 4, 6, 7, 8, 9, 10),
				`line 7: segment 2 was repeated or reordered`:                                                                         pick(1, 2, 3, 4, 5, 6, 5, 6, 7, 8, 9, 10),
				`line 9: the tail is missing: the export ends without a checkpoint, after record 5 (id "e", type "write")`:            pick(1, 2, 3, 4, 5, 6, 7, 8, 9),
				`line 7: the tail is missing: record 4 (after the one with id "c", type "write") was removed, with all that followed`: pick(1, 2, 3, 4, 5, 6, 10),
				`line 1: an export's header is missing`:                                                                               pick(2, 3, 4, 5, 6, 7, 8, 9, 10),
				`line 11: an export's header is missing`:                                                                              pick(1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 9),
				`line 1: the file is empty`:                                                                                           pick(),
				`line 1: the header was edited`:                                                                                       edit(1, `"first":1`, `"first":2`),
				`line 1: the format is "countersign.dev/audit-export/v2"`:                                                             edit(1, "/v1", "/v2"),
				`line 5: segment 2 was edited: its signature`:                                                                         edit(5, `"records":["`, `"records":["0`),
				`line 2: segment 1 was edited: it leaves records out`:                                                                 edit(2, `]}`, `],"unselected":[0]}`),
				`line 10: the checkpoint was edited: its signature`:                                                                   edit(10, `"records":5`, `"records":4`),
				`line 10: the checkpoint was edited`:                                                                                  edit(10, `,"signature"`, `,"type":"decision","signature"`),
				`line 3: it is longer than 4 MiB`:                                                                                     edit(3, "message", strings.Repeat("x", 4<<20)),
			} {
				Expect(verify(ctx, change(split(whole)))).Error().To(MatchError(HavePrefix(want)))
			}
		})

		It("fails after any change of a byte, and says so of any cut", func(ctx context.Context) {
			public, random := must(ring.Public(ctx)), rand.New(rand.NewPCG(1, 2))
			fault := func(text string) *audit.Fault {
				found, _ := errors.AsType[*audit.Fault]((&audit.Verifier{Keys: public}).Read(ctx, strings.NewReader(text)))
				Expect(found).To(HaveOccurred(), text)
				return found
			}
			for at := 0; at < len(whole)-1; at += 1 + random.IntN(4) {
				changed := []byte(whole)
				changed[at] ^= 1 << random.IntN(7)
				Expect(fault(string(changed)).Line).To(BeNumerically(">", 0))
				if at > len(`{"header":`) {
					Expect(fault(whole[:at]).Problem).To(HavePrefix("the tail is missing"), whole[:at])
				}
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
