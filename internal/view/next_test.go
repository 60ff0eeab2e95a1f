package view

import (
	"testing"

	"github.com/countersign/countersign/internal/headline"
)

func TestEverySituationHasANextStep(t *testing.T) {
	for _, situation := range headline.Situations() {
		step := steps[situation]
		if step.words == "" {
			t.Errorf("%s has no next step", situation)
		}
		for _, action := range step.actions {
			if step.offered == "" && choosing[action] == "" {
				t.Errorf("%s has no words for %s", situation, action)
			}
		}
	}
}
