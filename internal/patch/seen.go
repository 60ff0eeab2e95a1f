package patch

import (
	"slices"

	"github.com/countersign/countersign/api/v1alpha1"
)

// Unseen returns the paths at which a dry run departs from what the approvers saw.
func Unseen(seen, planned []v1alpha1.FieldChange) []string {
	var paths []string
	for _, f := range planned {
		// A webhook may stamp a new value at each write, so of a side effect only the path was promised.
		if i := indexOf(seen, f.Path); i < 0 || !f.SideEffect && (seen[i].Before != f.Before || seen[i].After != f.After) {
			paths = append(paths, f.Path)
		}
	}
	for _, f := range seen {
		if !f.SideEffect && indexOf(planned, f.Path) < 0 {
			paths = append(paths, f.Path)
		}
	}
	return paths
}

// Unforeseen is Unseen for a preview of a target that did not exist. It returns the fields whose
// present value would be overwritten although the approvers were not shown it.
func Unforeseen(seen, planned []v1alpha1.FieldChange) []string {
	var paths []string
	for _, f := range planned {
		shown := func(s v1alpha1.FieldChange) bool {
			return s.Path == f.Path && s.Before != "" && Expresses(f.Before, s.Before)
		}
		if !f.SideEffect && f.Before != "" && f.Before != f.After && !slices.ContainsFunc(seen, shown) {
			paths = append(paths, f.Path)
		}
	}
	return paths
}

// Suspects returns the fields that hold neither what the spec says nor what the API server made of
// that at the last write. Only they need a dry run to tell drift from another spelling.
func (c *Change) Suspects(written []v1alpha1.FieldChange) []v1alpha1.FieldChange {
	return slices.DeleteFunc(slices.Clone(c.Fields), func(f v1alpha1.FieldChange) bool {
		i := indexOf(written, f.Path)
		return f.Before == f.After || i >= 0 && written[i].After == f.Before
	})
}
