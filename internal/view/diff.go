package view

import (
	"bytes"
	"encoding/json"
	"strings"

	"github.com/aymanbagabas/go-udiff"

	"github.com/countersign/countersign/api/v1alpha1"
)

// The kinds of line. The review page uses them as class names.
const (
	Same     = "same"
	Deleted  = "del"
	Inserted = "ins"
)

// Line is one line of a diff.
type Line struct {
	Kind string
	Text string
}

// Diff compares a field's old and new value, line by line and in full.
func Diff(field v1alpha1.FieldChange) []Line {
	return diffLines(spread(field.Before), spread(field.After))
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

func diffLines(before, after string) []Line {
	var lines []Line
	add := func(kind, text string) {
		for line := range strings.Lines(text) {
			lines = append(lines, Line{Kind: kind, Text: strings.TrimSuffix(line, "\n")})
		}
	}
	at := 0
	for _, edit := range udiff.Lines(before, after) {
		add(Same, before[at:edit.Start])
		add(Deleted, before[edit.Start:edit.End])
		add(Inserted, edit.New)
		at = edit.End
	}
	add(Same, before[at:])
	return lines
}
