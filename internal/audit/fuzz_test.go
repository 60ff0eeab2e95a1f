package audit_test

import (
	"errors"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/countersign/countersign/internal/audit"
)

// FuzzVerifier writes a text over a part of a signed export. The result verifies only if its lines are still
// those that were signed. Otherwise a short fault names a line, and no record is handed on that was not signed.
func FuzzVerifier(f *testing.F) {
	for line := range uint8(10) {
		f.Add(line, uint16(0), uint16(0), "\r\n\ufeff")
		f.Add(line, uint16(11), uint16(5), "null")
		f.Add(line, uint16(0), uint16(9999), `{"segment":null,"signature":{"keyID":"","value":""}}`)
	}
	f.Add(uint8(1), uint16(12), uint16(0), `"skipped":-9223372036854775808,"unselected":[-1],`)
	f.Add(uint8(0), uint16(21), uint16(0), strings.Repeat("x", 5000))
	f.Add(uint8(0), uint16(0), uint16(9999), `{"header":{"format":"countersign.dev/audit-export/v1"},"signature":{"keyID":"`+strings.Repeat("x", 5000)+`","value":""}}`)
	f.Fuzz(func(t *testing.T, line uint8, column, length uint16, text string) {
		g := NewWithT(t)
		whole, public := audit.ExportOf(t, "a b", "c", "d e")
		signed := strings.Split(strings.TrimSuffix(whole, "\n"), "\n")
		lines, n := slices.Clone(signed), int(line)%len(signed)
		from := min(int(column), len(lines[n]))
		lines[n] = lines[n][:from] + text + lines[n][min(from+int(length), len(lines[n])):]
		edited := strings.Join(lines, "\n")

		ids := ""
		verifier := &audit.Verifier{Keys: public, Each: func(r audit.Record) error { ids += r.ID; return nil }}
		err := verifier.Read(t.Context(), strings.NewReader(edited))
		g.Expect(ids).To(BeElementOf("", "a", "ab", "abc", "abcd", "abcde"))
		var kept []string
		for line := range strings.SplitSeq(edited, "\n") {
			if line = strings.TrimPrefix(strings.TrimSuffix(line, "\r"), "\ufeff"); strings.TrimSpace(line) != "" {
				kept = append(kept, line)
			}
		}
		g.Expect(err == nil).To(Equal(slices.Equal(kept, signed)), "%v for %q", err, lines[n])
		if err != nil {
			fault, isFault := errors.AsType[*audit.Fault](err)
			g.Expect(isFault).To(BeTrue(), err.Error())
			g.Expect(fault.Line).To(BeNumerically(">", 0))
			g.Expect(len(fault.Problem)).To(BeNumerically("<", 2000))
		}
	})
}

func TestALineBreakCannotRideAlongInASignature(t *testing.T) {
	whole, fault := threeSegments(t)
	NewWithT(t).Expect(fault(edit(10, `"value":"`, `"value":"\n`)(split(whole)))).To(MatchError(HavePrefix("line 10: the checkpoint was edited")))
}
