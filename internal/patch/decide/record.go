package decide

import (
	"encoding/json"
	"slices"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/patch"
	"github.com/countersign/countersign/internal/standing"
)

// maxStored is the most that a patch may take as JSON. etcd takes 1.5 MiB, and the status grows after the write.
const maxStored = 1 << 20

// holder names fields at the first write as the approvers saw them.
func holder(l *look) patch.Holder {
	h := patch.Holder{Spec: l.spec, Record: ownRecord(l)}
	if reviewed(l) {
		h.Whole = l.grant.Fields
	}
	return h
}

// ownRecord is the record of the spec as it stands. Until that has been applied, what was ceded concerns the one before.
func ownRecord(l *look) patch.Record {
	if l.status.FirstAppliedTime == nil {
		return patch.Record{}
	}
	return patch.RecordOf(l.status)
}

// prepareUndo stores the way back from a write. It has a step if that is too large to keep.
func prepareUndo(l *look, trial Trial) Step {
	s := l.status
	before := s.Undo
	if s.FirstAppliedTime == nil {
		s.Undo = patch.Pin(inherit(l, patch.Renew(slices.Concat(s.EarlierUndo, s.Undo), trial.Fields, trial.On), trial.On), trial.On)
	} else {
		s.Undo = patch.Remember(s.Undo, trial.Fields, patch.Written(trial.On, trial.Fields))
	}
	stored, _ := json.Marshal(l.patch) // It was decoded from JSON.
	if size := len(stored); size > maxStored {
		s.Undo = before
		return because(v1alpha1.ReasonInvalidPatch, "The old and new values of %s are too large to keep for an undo: the patch would take %d KiB, and may take %d. Nothing was written.",
			some(named(trial.Fields)), size>>10, maxStored>>10)
	}
	s.UndoParents = union(s.UndoParents, patch.MissingParents(patch.Pin(trial.Fields, trial.On), trial.On))
	return nil
}

// inherit runs before a spec's first write. Where that replaces values which were approved only for a time, its
// undo must go back to what was there before them, or extending a temporary change would make it permanent.
func inherit(l *look, fields []v1alpha1.FieldChange, live map[string]any) []v1alpha1.FieldChange {
	s := l.status
	if s.Temporary {
		fields = patch.Inherit(fields, patch.Record{Fields: s.EarlierUndo, Ceded: s.Ceded}, live)
	}
	for _, other := range l.facts.Others.Value {
		if theirs := other.GetStatus(); theirs.Temporary && !standing.Retired(other) || theirs.Temporary && replacedUnapplied(l, other) {
			fields = patch.Inherit(fields, patch.Record{Fields: slices.Concat(theirs.Undo, theirs.EarlierUndo), Ceded: theirs.Ceded}, live)
			s.UndoParents = union(s.UndoParents, theirs.UndoParents)
		}
	}
	return patch.InheritManagers(fields, l.facts.Others.Value, live)
}

func replacedUnapplied(l *look, other v1alpha1.Patch) bool {
	return standing.Reason(other) == v1alpha1.ReasonSuperseded && other.GetStatus().Grant != nil && supersedes(l.patch, other)
}

// anchor pins the fields of a record in format v1 to their items, before anything is decided by it.
func anchor(l *look) Step {
	if l.status.FirstAppliedTime == nil || !slices.ContainsFunc(l.status.Undo, patch.Unpinned) {
		return nil
	}
	switch {
	case !l.facts.Target.Known:
		return needTarget(l)
	case l.live == nil:
		return nil
	case !l.facts.Run.Known:
		return RunSpec{Of: holder(l)}
	}
	l.status.Undo = patch.Anchor(l.status.Undo, l.facts.Run.Value.Change, l.live.Object)
	return nil
}
