package proposals

import (
	"strings"
	"testing"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/countersign/countersign/internal/ui/cli"
	"github.com/countersign/countersign/internal/view"
	"github.com/countersign/countersign/test/states"
)

func TestShow(t *testing.T) {
	states.Snapshot(t, "show", func(s states.State) string {
		var out strings.Builder
		text := cli.NewText(&out)
		timeline := func(object client.Object) {
			for _, e := range remembered(object) {
				text.Row(cli.Plain, stamp(e.time), e.what, e.text)
			}
		}
		describeProposal(text, nameOf(s.Proposal), view.Of(s.Proposal), true)
		describeOutcome(text, s.Proposal)
		timeline(s.Proposal)
		for _, p := range s.Patches {
			text.Row(cli.Plain)
			describePatch(text, view.OfPatch(p), false)
			timeline(p)
		}
		if err := text.Flush(); err != nil {
			t.Fatal(err)
		}
		return out.String()
	})
}

func TestList(t *testing.T) {
	states.Snapshot(t, "list", func(s states.State) (text string) {
		entries := []entry{proposalEntry(s.Proposal, false)}
		for _, p := range s.Patches {
			entries = append(entries, patchEntry(p))
		}
		for _, e := range entries {
			text += strings.TrimSpace(strings.Replace(strings.Join(append(e.cells, e.wide...), " | "), age(e.object), "AGE", 1)) + "\n"
		}
		return text
	})
}
