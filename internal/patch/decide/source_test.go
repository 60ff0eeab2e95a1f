package decide_test

import (
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/gitops"
	"github.com/countersign/countersign/internal/standing"
)

// inGit is what the remedy controller stores. The patch was approved at the revision "first", where Git says "medium".
func inGit(change func(*world, *v1alpha1.ObjectPatch, *v1alpha1.GitOpsStatus)) event {
	return func(w *world, p *v1alpha1.ObjectPatch) {
		if digest := p.Status.Grant.Digest; p.Status.GitOps == nil {
			p.Status.GitOps = &v1alpha1.GitOpsStatus{
				Contested: true, Watch: &v1alpha1.SourceWatch{Grant: digest, Readable: true, Basis: "first", Revision: "first"},
				Source: &v1alpha1.SourceRecord{Grant: digest, Values: []v1alpha1.GitValue{{Path: "/data/size", Value: `"medium"`}}},
			}
		}
		change(w, p, p.Status.GitOps)
	}
}

func TestSource(t *testing.T) {
	type patch = v1alpha1.ObjectPatch
	type state = v1alpha1.GitOpsStatus
	synced := func(value string) event {
		return given(func(w *world) { w.put("kustomize-controller", "size", value) })
	}
	changed := func(stopped bool) event {
		return inGit(func(_ *world, _ *patch, s *state) {
			s.Source.Change = &v1alpha1.SourceChange{Values: []v1alpha1.GitValue{{Path: "/data/size"}}, Stopped: stopped, Message: "Git has changed."}
		})
	}
	var (
		managed  = together(approve, given((*world).settle), inGit(func(*world, *patch, *state) {}))
		reported = inGit(func(w *world, _ *patch, s *state) { s.Watch.Revision, s.Watch.Since = "second", metav1.NewTime(w.now) })
		examined = inGit(func(_ *world, _ *patch, s *state) { s.Source.Examined = s.Watch.Revision })
		noticed  = inGit(func(w *world, p *patch, s *state) {
			s.Watch.Overwritten, s.Watch.Since = gitops.Overwritten(p.Status.Undo, standing.SourceOf(p), w.live()), metav1.NewTime(w.now)
		})
		explained  = inGit(func(_ *world, _ *patch, s *state) { s.Source.Explained = s.Watch.Overwritten })
		unreadable = inGit(func(_ *world, _ *patch, s *state) { s.Watch.Readable = false })
		ignored    = inGit(func(_ *world, _ *patch, s *state) {
			s.Fields = []v1alpha1.FieldVerdict{{Path: "/data/size", Ignored: true}}
		})
		stopped = changed(true)
	)
	const waits, checked, isStopped = "NeedsUpdate Drifted", "until Git has been checked", "Error SourceChanged"
	tell(t, []story{
		{"self-heal is repaired at once", large + repairs, after(managed, synced("small")), isApplied, "", "large red", 2, ""},
		{"and so is Git's recorded value", large + repairs, after(managed, synced("medium")), isApplied, "", "large red", 2, ""},
		{"and a person's write", large + repairs, after(managed, drift), isApplied, "", "large red", 2, ""},
		{"a new revision holds a repair", large + repairs, after(managed, reported, synced("small"), wait(4*time.Minute)), waits, checked, "small red", 1, ""},
		{"until it is examined", large + repairs, after(managed, reported, synced("small"), examined), isApplied, "", "large red", 2, ""},
		{"or Git is taken to be unreadable", large + repairs, after(managed, reported, synced("small"), wait(5*time.Minute)), isApplied, "", "large red", 2, ""},
		{"the owner's new value holds it", large + repairs, after(managed, synced("huge"), noticed, wait(4*time.Minute)), waits, checked, "huge red", 1, ""},
		{"and so does a removal", large + repairs, after(managed, synced("")), waits, checked, "red", 1, ""},
		{"and holds a new cycle", large, after(managed, synced("huge"), startOver), waits, checked, "huge red", 1, ""},
		{"until it is explained", large + repairs, after(managed, synced("huge"), noticed, explained), isApplied, "", "large red", 2, ""},
		{"or for five minutes", large + repairs, after(managed, synced("huge"), noticed, wait(5*time.Minute)), isApplied, "", "large red", 2, ""},
		{"but not where Git is never read", large + repairs, after(managed, unreadable, synced("huge")), isApplied, "", "large red", 2, ""},
		{"nor under a rule", large + repairs, after(managed, ignored, reported, changed(false), synced("huge")), isApplied, "", "large red", 2, ""},
		{"unless that is lost", large + repairs, after(managed, changed(false), synced("small"), wait(time.Hour)), waits, checked, "small red", 1, ""},
		{"a change stops the patch", large + repairs, after(managed, synced("huge"), stopped, startOver, wait(time.Hour)), isStopped, "Git has changed.", "huge red", 1, ""},
		{"until it is approved anew", large + repairs, after(managed, stopped, edit(huge), approve), isApplied, "", "huge red", 2, ""},
		{"a timed undo still runs", large + anHour, after(managed, stopped, wait(time.Hour)), "Retired Reverted", "", "small red", 2, ""},
		{"and an ordered one", large, after(managed, stopped, orderUndo), "Retired Reverted", "", "small red", 2, ""},
	})
}
