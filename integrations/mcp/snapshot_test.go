package mcp

import (
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/countersign/countersign/internal/view"
	"github.com/countersign/countersign/test/states"
)

func TestAnswers(t *testing.T) {
	states.Snapshot(t, "answers", func(s states.State) string {
		answer, err := yaml.Marshal(describe(view.Of(s.Proposal)))
		if err != nil {
			t.Fatal(err)
		}
		return string(answer)
	})
}
