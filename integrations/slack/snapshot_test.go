package slack

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/countersign/countersign/internal/view"
	"github.com/countersign/countersign/test/states"
)

// outline gives each block a line, and each of its elements one with the words, addresses and values in it.
func outline(t *testing.T, m message) string {
	type element struct {
		Type, URL, Value, Fallback string
		Text                       json.RawMessage
		Elements                   []element
	}
	var blocks []element
	encoded, err := json.Marshal(m.Blocks)
	if err == nil {
		err = json.Unmarshal(encoded, &blocks)
	}
	if err != nil {
		t.Fatal(err)
	}
	words := func(e element) string {
		var text string
		var label struct{ Text string }
		if json.Unmarshal(e.Text, &text) != nil && json.Unmarshal(e.Text, &label) == nil {
			text = label.Text
		}
		if to := e.URL + e.Value; to != "" {
			return "[" + text + "](" + to + ")"
		}
		return text + e.Fallback
	}
	var out strings.Builder
	for _, block := range blocks {
		out.WriteString(strings.TrimSpace(block.Type+" "+words(block)) + "\n")
		for _, line := range block.Elements {
			text := words(line)
			for _, run := range line.Elements {
				text += words(run)
			}
			out.WriteString("  " + strings.ReplaceAll(text, "\n", "\n  ") + "\n")
		}
	}
	return out.String()
}

// The fingerprint and the events' ids are stored: if they change, an upgrade redraws cards and repeats replies.
func TestCardsAndThreads(t *testing.T) {
	states.Snapshot(t, "cards", func(s states.State) string {
		p := view.Of(s.Proposal, s.Patches...)
		card := testSite.card(p)
		text := fmt.Sprintf("%s %s\n%s", card.fingerprint(), card.Text, outline(t, card))
		for _, e := range events(p, states.Start.Add(23*time.Hour+time.Minute)) {
			text += fmt.Sprintf("thread %s %s\n", e.id, say(e.spans...).Text)
		}
		return text + fmt.Sprint("posted again if deleted: ", p.NeedsChoice())
	})
}
