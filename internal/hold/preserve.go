package hold

import (
	"cmp"
	"slices"
	"strconv"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/fieldpath"
	"github.com/countersign/countersign/internal/patch"
)

// Update is a write that the API server is about to store.
type Update struct {
	Manager  string
	Old, New *unstructured.Unstructured
}

// Concerns reports whether an update is the owner's, and to the very object on which a patch has a hold in force.
func (u Update) Concerns(p v1alpha1.Patch, now time.Time) bool {
	h := p.GetStatus().Hold
	return h != nil && u.Manager != "" && u.Manager == Manager(h) && u.Old.GetUID() == h.TargetUID && Over(p, now) == ""
}

// Preserve takes out of u.New what would put Git's values back over those of a patch that it Concerns, and returns
// the paths of those fields. Every value that it writes is u.Old's own.
func (u Update) Preserve(p v1alpha1.Patch, now time.Time) (kept []string) {
	if Labelled(u.Old) && !Labelled(u.New) {
		u.New.Object = WithLabel(u.New.Object, true)
	}
	old, next, status := u.Old.Object, u.New.Object, p.GetStatus()
	if patch.PauseOf(p, old, now).Why != "" || patch.Paused(nil, next, now).Why != "" {
		return nil
	}
	var fields []Field
	for _, f := range Fields(p) {
		if f.Granted(old) && !f.Granted(next) && f.Reverted(next) && mayMakeParents(f.Exact(), old, next, status.UndoParents) {
			fields, kept = append(fields, f), append(kept, f.Path)
		}
	}
	if kept == nil {
		return nil
	}
	// What the API server dropped or filled in with the change may be invalid without it, as a node port is on a ClusterIP.
	for _, change := range changes(p) {
		f := Field{FieldChange: change, git: []string{change.Before}}
		if f.SideEffect && f.Granted(old) && f.Reverted(next) && mayMakeParents(f.Exact(), old, next, status.UndoParents) {
			fields = append(fields, f)
		}
	}
	restore(fields, old, next)
	return kept
}

// mayMakeParents is false where the update drops an object that was there before the patch: Git has moved on.
func mayMakeParents(path string, old, next map[string]any, made []string) bool {
	at := fieldpath.Parent(path)
	if _, isItem := indexIn(old, path); isItem {
		at = fieldpath.Parent(at)
	}
	for ; at != "" && fieldpath.Lookup(next, at) == ""; at = fieldpath.Parent(at) {
		if !slices.ContainsFunc(made, func(parent string) bool { return fieldpath.Position(old, parent) == fieldpath.Position(old, at) }) {
			return false
		}
	}
	return true
}

// indexIn returns the index of the list item that a path names.
func indexIn(obj map[string]any, path string) (index int, isItem bool) {
	segments := fieldpath.Split(fieldpath.Position(obj, path))
	_, inList := fieldpath.Descend(obj, segments[:len(segments)-1]).([]any)
	index, err := strconv.Atoi(segments[len(segments)-1])
	return index, inList && err == nil
}

// restore gives the fields their old values. Items come and go last, as that moves the others.
func restore(fields []Field, old, next map[string]any) {
	asked := fieldpath.Clone(next)
	var gone, added []Field
	for _, f := range fields {
		value := fieldpath.Lookup(old, f.Exact())
		switch position, found := fieldpath.Locate(asked, f.Exact()); {
		case value == "":
			gone = append(gone, f)
		case !found:
			added = append(added, f)
		default:
			_ = fieldpath.Set(next, position, value) // It was found there.
			copyLeaves(f.cededIn(old), asked, next)
		}
	}
	for _, f := range gone {
		_ = fieldpath.Set(next, f.Exact(), "")
		for at := fieldpath.Parent(f.Exact()); fieldpath.Lookup(old, at) == "" && slices.Contains([]string{"{}", "[]"}, fieldpath.Lookup(next, at)); at = fieldpath.Parent(at) {
			_ = fieldpath.Set(next, at, "")
		}
	}
	// An item returns to its old place, or a Pod template would differ by the order alone.
	place := func(f Field) int {
		index, _ := indexIn(old, f.Exact())
		return index
	}
	slices.SortFunc(added, func(a, b Field) int { return cmp.Compare(place(a), place(b)) })
	for _, f := range added {
		parent := fieldpath.Split(fieldpath.Parent(f.Exact()))
		list, _ := fieldpath.Descend(next, parent).([]any)
		item := fieldpath.Clone(fieldpath.Descend(old, fieldpath.Split(f.Exact())))
		_, _ = fieldpath.Put(next, parent, slices.Insert(list, min(place(f), len(list)), item))
	}
}
