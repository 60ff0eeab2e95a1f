package view

import (
	"testing"

	v1 "github.com/countersign/countersign/api/v1alpha1"
)

func TestTheSizeOfAChange(t *testing.T) {
	for values, want := range map[[2]string]Size{
		{`"500m"`, `"64"`}:      {"×128", true},
		{`"500m"`, `"250m"`}:    {"−50%", true},
		{`"1Gi"`, `"1280Mi"`}:   {"+25%", false},
		{`2`, `4`}:              {"+100%", true},
		{`3`, `0`}:              {"−100%", true},
		{`0`, `3`}:              {"from zero", true},
		{`"512Mi"`, `"512m"`}:   {"−99%", true},
		{`1000`, `1001`}:        {"under 1%", false},
		{`"1"`, `"1000m"`}:      {},
		{``, `"1"`}:             {},
		{`"web:1"`, `"web:2"`}:  {},
		{`"1"`, `"1e99999999"`}: {},
	} {
		if got := (FieldDiff{FieldChange: v1.FieldChange{Before: values[0], After: values[1]}}).Size(); got != want {
			t.Errorf("%s: got %v, want %v", values, got, want)
		}
	}
}
