package remedy

import (
	"testing"

	. "github.com/onsi/gomega"

	v1 "github.com/countersign/countersign/api/v1alpha1"
)

func TestAHeldPatchStaysAtItsRevisionDuringTheSyncOfAnOlderCommit(t *testing.T) {
	g, w := NewWithT(t), newWorld(t, 1, map[string]bool{})
	w.cluster.patch.Status.Hold = &v1.Hold{State: v1.HoldActive}
	w.settle()
	older := w.host.main
	w.push(v1.FieldChange{Path: replicas.Path, After: "5"})
	w.cluster.overtaken = true
	w.settle()
	g.Expect(w.state().Watch.Revision).To(Equal(older))
	w.cluster.overtaken = false
	w.settle()
	g.Expect(w.state().Watch.Revision).To(Equal(w.host.main))
}

func TestAHandOverWaitsForTheSyncOfAnOlderCommit(t *testing.T) {
	for name, declare := range map[string]func(*world){
		"by hand": func(w *world) { w.push(replicas) },
		"by a merge": func(w *world) {
			w.order(v1.ActionPullRequest)
			w.settle()
			mergeAll(w)
		},
	} {
		g, w := NewWithT(t), newWorld(t, 1, map[string]bool{})
		declare(w)
		w.cluster.overtaken = true
		w.settle()
		g.Expect(w.state().HandedOverAt).To(BeEmpty(), name)
		w.cluster.overtaken = false
		w.settle()
		g.Expect(w.state().HandedOverAt).To(Equal(w.host.main), name)
	}
}
