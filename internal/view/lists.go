package view

import (
	"fmt"
	"path"
	"slices"
	"strings"

	v1 "github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/fieldpath"
	"github.com/countersign/countersign/internal/text/clip"
)

// listWarnings says what a patch does to lists that its author may not have meant, with the form that would not.
func listWarnings(spec *v1.PatchSpec, fields []v1.FieldChange) (sentences []string) {
	for _, field := range fields {
		removes := removals([]v1.FieldChange{field})
		switch dropped := droppedItems(field); {
		case field.SideEffect:
		case spec.StrategicMerge != nil && dropped != "":
			removes = []string{fmt.Sprintf("This replaces all of %s, and so removes %s. To keep the rest, use jsonPatch: name one item as in [name=app], or add at %[1]s/-.", field.Path, dropped)}
		case spec.Patch != nil && removes != nil && holdsContainers(field.Path):
			removes[0] += " Unlike kubectl patch, patch does not merge containers by name. To keep the rest, give the same text as strategicMerge."
		case field.Before == "" && field.After != "" && fieldpath.EndsInKey(field.Path) && holdsContainers(fieldpath.Parent(field.Path)):
			removes = []string{fmt.Sprintf("This adds a container, as the target has no %s.", field.Path)}
		case field.Before == "" && field.After == "" && fieldpath.EndsInKey(field.Path):
			removes = []string{fmt.Sprintf("The target has no %s, so nothing is removed there. Check the name.", field.Path)}
		}
		sentences = append(sentences, removes...)
	}
	return sentences
}

func holdsContainers(list string) bool {
	return path.Base(list) == "containers" || path.Base(list) == "initContainers"
}

// droppedItems spells the items of a list that its new value lacks.
func droppedItems(field v1.FieldChange) string {
	before, _ := fieldpath.Decode(field.Before).([]any)
	after, isList := fieldpath.Decode(field.After).([]any)
	kept := map[string]bool{}
	for _, item := range after {
		kept[fieldpath.Encode(item)] = true
	}
	var dropped []string
	for _, item := range before {
		names := fieldpath.Names(item)
		// An item that keeps its names is edited, and the diff shows how.
		edited := names != nil && slices.ContainsFunc(after, func(other any) bool { return slices.Equal(fieldpath.Names(other), names) }) &&
			len(fieldpath.Matches(after, names[0])) >= len(fieldpath.Matches(before, names[0]))
		if text := fieldpath.Encode(item); isList && !kept[text] && !edited {
			dropped = append(dropped, text)
		}
	}
	return clip.Text(strings.Join(dropped, ", "), 600)
}
