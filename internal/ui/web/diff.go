package web

import (
	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/view"
)

// fieldDiff is one field's old and new value, line by line and in full.
type fieldDiff struct {
	v1alpha1.FieldChange
	Lines []view.Line
}

func fieldDiffs(fields []v1alpha1.FieldChange) []fieldDiff {
	diffs := make([]fieldDiff, len(fields))
	for i, field := range fields {
		diffs[i] = fieldDiff{FieldChange: field, Lines: view.Diff(field)}
	}
	return diffs
}
