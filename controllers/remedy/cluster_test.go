package remedy

import (
	"testing"

	v1 "github.com/countersign/countersign/api/v1alpha1"
)

func TestARefusalNamesEveryFieldThatNeedsAPolicy(t *testing.T) {
	job := v1.ObjectRef{APIVersion: "batch/v1", Kind: "Job", Namespace: "shop", Name: "migrate"}
	got := toCover([]v1.Consequence{
		{Kind: v1.ConsequenceField, Object: job, Path: "/a"}, {Kind: v1.ConsequenceChecksum, Object: job, Path: "/b"}, {Kind: v1.ConsequenceAutomation, Object: job, Path: "/c"},
	})
	if want := " The edit also changes these, and a policy must cover each: /a of Job shop/migrate; /c of Job shop/migrate."; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
