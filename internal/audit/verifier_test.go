package audit_test

import (
	"errors"
	"math/rand/v2"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/countersign/countersign/internal/audit"
)

// threeSegments returns an export, and a function that finds the fault in a version of it.
// Its lines: 1 header, 2 segment, 3 a, 4 b, 5 segment, 6 c, 7 segment, 8 d, 9 e, 10 checkpoint.
func threeSegments(t *testing.T) (string, func(text string) *audit.Fault) {
	g := NewWithT(t)
	whole, public := audit.ExportOf(t, "a b", "c", "d e")
	read := func(text string) error {
		return (&audit.Verifier{Keys: public}).Read(t.Context(), strings.NewReader(text))
	}
	g.Expect(read(whole)).To(Succeed())
	return whole, func(text string) *audit.Fault {
		found, _ := errors.AsType[*audit.Fault](read(text))
		g.Expect(found).To(HaveOccurred(), "%.5000s", text)
		return found
	}
}

func TestTheFirstThingDoneToAnExportIsNamed(t *testing.T) {
	whole, fault := threeSegments(t)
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
		NewWithT(t).Expect(fault(change(split(whole)))).To(MatchError(HavePrefix(want)))
	}
}

func TestAnyChangeOfAByteFailsAndAnyCutIsCalledOne(t *testing.T) {
	g, random := NewWithT(t), rand.New(rand.NewPCG(1, 2))
	whole, fault := threeSegments(t)
	for at := 0; at < len(whole)-1; at += 1 + random.IntN(4) {
		changed := []byte(whole)
		changed[at] ^= 1 << random.IntN(7)
		g.Expect(fault(string(changed)).Line).To(BeNumerically(">", 0))
		if at > len(`{"header":`) {
			g.Expect(fault(whole[:at]).Problem).To(HavePrefix("the tail is missing"), whole[:at])
		}
	}
}
