package patch

import (
	"slices"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/fieldpath"
)

// Unseen returns the paths at which a dry run on live departs from what the approvers saw.
func Unseen(seen, planned []v1alpha1.FieldChange, live map[string]any) []string {
	var paths []string
	for _, f := range planned {
		// A webhook may stamp a new value at each write, so of a side effect only the path was promised.
		if i := find(seen, live, fieldpath.Position(live, f.Path)); i < 0 || !f.SideEffect && (seen[i].Before != f.Before || seen[i].After != f.After) {
			paths = append(paths, f.Path)
		}
	}
	for _, f := range seen {
		if !f.SideEffect && find(planned, live, fieldpath.Position(live, f.Path)) < 0 {
			paths = append(paths, f.Path)
		}
	}
	return paths
}

// Unforeseen is Unseen for a preview of a target that did not exist. It returns the fields whose
// present value would be overwritten although the approvers were not shown it.
func Unforeseen(seen, planned []v1alpha1.FieldChange, live map[string]any) []string {
	var paths []string
	for _, f := range planned {
		i := find(seen, live, fieldpath.Position(live, f.Path))
		shown := i >= 0 && seen[i].Before != "" && Expresses(f.Before, seen[i].Before)
		if !f.SideEffect && f.Before != "" && f.Before != f.After && !shown {
			paths = append(paths, f.Path)
		}
	}
	return paths
}

// Suspects returns the fields that hold neither what the spec says nor what the API server made of
// that at the last write. Only they need a dry run to tell drift from another spelling.
func (c *Change) Suspects(written []v1alpha1.FieldChange) []v1alpha1.FieldChange {
	return slices.DeleteFunc(slices.Clone(c.Fields), func(f v1alpha1.FieldChange) bool {
		return f.Before == f.After || AsWritten(written, f.Path, c.Before)
	})
}

// AsWritten reports whether a field of live holds what the last write left there.
func AsWritten(written []v1alpha1.FieldChange, path string, live map[string]any) bool {
	i := find(written, live, fieldpath.Position(live, path))
	return i >= 0 && written[i].After == fieldpath.Lookup(live, path)
}
