package view

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff"

	"github.com/countersign/countersign/api/v1alpha1"
)

// The kinds of line. The review page uses them as class names.
const (
	Same     = "same"
	Deleted  = "del"
	Inserted = "ins"
	Folded   = "fold"
)

// contextLines is how many unchanged lines stay on each side of a changed one.
const contextLines = 3

// Line is one line of a diff.
type Line struct {
	Kind string
	Text string
	// Hidden are the unchanged lines that a Folded one stands for.
	Hidden []Line
}

// Marked returns the line as a plain-text diff has it.
func (l Line) Marked() string { return marks[l.Kind] + l.Text }

var marks = map[string]string{Same: "  ", Deleted: "- ", Inserted: "+ ", Folded: "… "}

// Fold puts one line in the place of each run of unchanged lines that is far from any change.
func Fold(lines []Line) (folded []Line) {
	near := func(i int) bool {
		return slices.ContainsFunc(lines[max(0, i-contextLines):min(len(lines), i+contextLines+1)], func(line Line) bool { return line.Kind != Same })
	}
	for i := 0; i < len(lines); {
		end := i
		for end < len(lines) && !near(end) {
			end++
		}
		if end-i < 2 {
			folded, i = append(folded, lines[i]), i+1
			continue
		}
		folded, i = append(folded, Line{Kind: Folded, Text: fmt.Sprintf("%d unchanged lines", end-i), Hidden: lines[i:end]}), end
	}
	return folded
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
