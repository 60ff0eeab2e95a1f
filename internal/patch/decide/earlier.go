package decide

import (
	"encoding/json"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/patch"
	"github.com/countersign/countersign/internal/standing"
)

// An edit voids a patch's grant, and with it the right to write. A change that is temporary, or is being undone,
// therefore keeps its spec and grant in status.owed, and is undone under those.

// owesEarlier reports whether an undo is owed for a spec from before an edit.
func owesEarlier(l *look) bool {
	return l.status.Owed != nil && l.status.Owed.Grant.Generation != l.patch.GetGeneration()
}

func noteOwed(l *look) {
	s, due := l.status, standing.RevertAt(l.patch, l.grant)
	if s.UndoReason != "" {
		due = s.FirstAppliedTime.Time
	}
	if due.IsZero() || owesEarlier(l) {
		return
	}
	spec, _ := json.Marshal(l.spec) // It was decoded from JSON.
	s.Owed = &v1alpha1.OwedUndo{Spec: string(spec), Grant: *l.grant.DeepCopy(), Due: metav1.NewMicroTime(due)}
}

// undoEarlier has no step until that undo is due.
func undoEarlier(l *look) Step {
	if !owesEarlier(l) || !l.reached(l.status.Owed.Due.Time) {
		return nil
	}
	owed, as := l.status.Owed, l.patch.DeepCopyObject().(v1alpha1.Patch)
	*as.GetSpec(), *as.GetStatus() = v1alpha1.PatchSpec{}, v1alpha1.PatchStatus{Grant: owed.Grant.DeepCopy()}
	as.SetGeneration(owed.Grant.Generation)
	switch signed := l.facts.OwedSigned; {
	case json.Unmarshal([]byte(owed.Spec), as.GetSpec()) != nil, signed.Known && !signed.Value:
		l.status.Owed = nil
		return nil
	case !signed.Known:
		return ReadOwed{As: as}
	}
	l.grant = as.GetStatus().Grant
	return undo{why: "the approval from before the patch was edited has run out", earlier: true}.start(l)
}

// settleEarlier ends the pass. Storing the status brings the next, which is about the spec as it stands.
func settleEarlier(l *look, message string) Step {
	s := l.status
	s.Owed, s.EarlierUndo, s.Undone, s.UndoneInPart, s.PendingWrite = nil, nil, nil, nil, ""
	if standing.Applied(l.patch) {
		return because(v1alpha1.ReasonApplied, "%s", message)
	}
	s.Temporary = false
	return because(v1alpha1.ReasonAwaitingApproval, "%s", message)
}

// succeedEarlier runs when an edited spec is first applied. What that no longer sets of an owed change is undone at once.
func succeedEarlier(l *look) {
	s := l.status
	rest := patch.Record{Fields: s.EarlierUndo, Ceded: s.Ceded}.Cede(s.Undo, l.live.Object)
	if s.EarlierUndo, s.Ceded, s.Undone, s.UndoneInPart = nil, nil, nil, nil; !owesEarlier(l) || rest.Empty() {
		s.Owed = nil
		return
	}
	s.EarlierUndo, s.Owed.Due = rest.Fields, *l.moment()
}
