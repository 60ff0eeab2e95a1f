package web

import (
	"bytes"
	"encoding/json"
	"strings"

	"github.com/aymanbagabas/go-udiff"

	"github.com/countersign/countersign/api/v1alpha1"
)

// fieldDiff is one field's old and new value, line by line and in full.
type fieldDiff struct {
	v1alpha1.FieldChange
	Lines []diffLine
}

type diffLine struct {
	// Kind is del, ins or same.
	Kind string
	Text string
}

func fieldDiffs(fields []v1alpha1.FieldChange) []fieldDiff {
	diffs := make([]fieldDiff, len(fields))
	for i, field := range fields {
		diffs[i] = fieldDiff{FieldChange: field, Lines: diffLines(spread(field.Before), spread(field.After))}
	}
	return diffs
}

// spread lays a JSON value out in lines that each end in a newline. No two values get the same
// layout: a string of several lines is marked as one, so that it cannot pass for an object.
func spread(value string) string {
	if value == "" {
		return ""
	}
	var text string
	if json.Unmarshal([]byte(value), &text) == nil && strings.Contains(text, "\n") {
		return `"""` + "\n" + text + `"""` + "\n"
	}
	var indented bytes.Buffer
	if json.Indent(&indented, []byte(value), "", "  ") != nil {
		return value + "\n"
	}
	return indented.String() + "\n"
}

func diffLines(before, after string) []diffLine {
	var lines []diffLine
	add := func(kind, text string) {
		for line := range strings.Lines(text) {
			lines = append(lines, diffLine{Kind: kind, Text: strings.TrimSuffix(line, "\n")})
		}
	}
	at := 0
	for _, edit := range udiff.Lines(before, after) {
		add("same", before[at:edit.Start])
		add("del", before[edit.Start:edit.End])
		add("ins", edit.New)
		at = edit.End
	}
	add("same", before[at:])
	return lines
}
