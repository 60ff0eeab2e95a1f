package remedy

import (
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	v1 "github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/fieldpath"
	"github.com/countersign/countersign/internal/standing"
	"github.com/countersign/countersign/internal/writeback"
)

func TestWhatAnUndoDoesInGit(t *testing.T) {
	ordered := func(digest string) func(*facts) {
		return func(f *facts) {
			f.undo = &v1.Order{Action: v1.ActionRevert, Digest: digest}
			f.patch.GetStatus().RevertOrder = f.undo
		}
	}
	undoing := func(state v1.RemedyState) func(*facts) {
		return func(f *facts) {
			change(state)(f)
			f.state.Remedy.Order, f.state.Remedy.Reverts = "undo", &v1.MergedChange{}
		}
	}
	gitOnly := func(f *facts) { f.patch.GetStatus().Grant.Action = v1.ActionApproveAsPullRequest }
	inGit, undo := change(v1.RemedyMerged), ordered("undo")
	for name, c := range map[string]struct {
		f    facts
		want orderStep
	}{
		"handed over":                {given(inGit, handedOver, retired, undo), takeUp},
		"undone live":                {given(inGit, undone, retired, undo), takeUp},
		"still being undone live":    {given(inGit, undone, undo), rest},
		"approved as a pull request": {given(inGit, gitOnly, undo), takeUp},
		"open":                       {given(undoing(v1.RemedyOpen), retired, undo), publish},
		"open, and deleted":          {given(undoing(v1.RemedyOpen), deleted), drop},
		"closed":                     {given(undoing(v1.RemedyClosed), retired, undo), rest},
		"closed, and chosen again":   {given(undoing(v1.RemedyClosed), retired, ordered("again")), takeUp},
		"merged":                     {given(undoing(v1.RemedyMerged), retired, ordered("again")), rest},
	} {
		step, _ := decideRevert(c.f)
		own, _ := decideOrder(c.f)
		NewWithT(t).Expect([]orderStep{step, own}).To(HaveExactElements(c.want, rest), name)
	}
}

func TestAnUndoRestoresWhatGitHadAndNothingNewer(t *testing.T) {
	g := NewWithT(t)
	made := writeback.Change{Fields: []v1.FieldChange{{Path: "/spec/replicas", Before: "7", After: "20"}}}
	for recorded, want := range map[v1.GitValue]string{
		{Path: "/spec/replicas", Value: "10"}: "10", {Path: "/spec/replicas"}: "", {Path: "/spec/replicas", Value: "20"}: "7", {Path: "/spec/replicas", Digest: "long"}: "7", {}: "7",
	} {
		source := standing.Source{Record: v1.SourceRecord{Values: []v1.GitValue{recorded}}}
		g.Expect(reversed(made, source).Fields).To(HaveExactElements(v1.FieldChange{Path: "/spec/replicas", Before: "20", After: want}), "%v", recorded)
	}
	for inGit, allowed := range map[string]bool{"20": true, "7": true, "30": false, "": false} {
		rendered := &unstructured.Unstructured{Object: map[string]any{"spec": map[string]any{}}}
		g.Expect(fieldpath.Set(rendered.Object, "/spec/replicas", inGit)).To(Succeed())
		g.Expect(checkRevertible(made, reversed(made, standing.Source{}), rendered) == nil).To(Equal(allowed), inGit)
	}
}

func TestAnUndoOnlyTakesConfirmedConsequencesBack(t *testing.T) {
	of := func(kind v1.ConsequenceKind, name, before, after string) v1.Consequence {
		return v1.Consequence{Kind: kind, Object: v1.ObjectRef{Name: name}, Path: "/p", Before: before, After: after}
	}
	confirmed := []v1.Consequence{of(v1.ConsequenceField, "web", "1", "2"), of(v1.ConsequenceHashedName, "a", `"a"`, `"b"`), of(v1.ConsequenceAutomation, "web", "", "")}
	for c, allowed := range map[v1.Consequence]bool{
		of(v1.ConsequenceField, "web", "2", "1"):        true,
		of(v1.ConsequenceField, "web", "3", "1"):        false,
		of(v1.ConsequenceField, "api", "2", "1"):        false,
		of(v1.ConsequenceHashedName, "b", `"b"`, `"c"`): true,
		of(v1.ConsequenceChecksum, "web", "2", "1"):     false,
		of(v1.ConsequenceAutomation, "web", "", ""):     false,
	} {
		NewWithT(t).Expect(checkTakesBack([]v1.Consequence{c}, confirmed) == nil).To(Equal(allowed), "%v", c)
	}
}
