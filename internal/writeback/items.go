package writeback

import (
	"slices"
	"strings"

	v1 "github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/fieldpath"
	"github.com/countersign/countersign/internal/writeback/render"
	"github.com/countersign/countersign/internal/writeback/yamledit"
)

// A goal may add or remove one item of a list. A new item goes last, as it does in the cluster.

// list returns the goal's parent.
func (g goal) list() goal { return goal{path: g.path[:len(g.path)-1]} }

// addsTo reports whether a goal is a list item that an object lacks.
func (g goal) addsTo(object map[string]any) bool {
	return g.value != nil && fieldpath.Vacant(object, g.String())
}

// asListChange restates the addition or removal of an item for a chart's values, which hold lists and not their items.
func (g goal) asListChange(object map[string]any, changes []yamledit.Change) []yamledit.Change {
	if !fieldpath.EndsInKey(g.String()) || g.value != nil && !g.addsTo(object) {
		return changes
	}
	after, err := applyAll(object, changes)
	if err != nil {
		return changes
	}
	list := g.list()
	if items := render.List(list.in(after)); len(items) > 0 {
		list.value = items
	}
	restated := list.changes(object)
	for i := range restated {
		restated[i].Comment = changes[0].Comment
	}
	return restated
}

// asPlaced moves a new item from the end of its list to where a chart renders it, unless that changes what the list means.
func (g goal) asPlaced(expected any, rendered map[string]any) any {
	list, name := g.list(), g.path[len(g.path)-1]
	items, at := slices.Clone(render.List(list.in(expected))), yamledit.Index(render.List(list.in(rendered)), name)
	if at < 0 || at >= len(items) || yamledit.Index(items, name) != len(items)-1 {
		return expected
	}
	// In other lists the order counts: the first container is the default one, and the last envFrom wins.
	if !slices.Contains([]string{"env", "ports", "tolerations", "volumes", "imagePullSecrets"}, list.path[len(list.path)-1]) {
		return expected
	}
	// A $(VAR) sees only the variables before it.
	uses := func(item, other any) bool {
		return strings.Contains(render.Text(item, "value"), "$("+render.Text(other, "name")+")")
	}
	if slices.ContainsFunc(items[at:len(items)-1], func(later any) bool { return uses(g.value, later) || uses(later, g.value) }) {
		return expected
	}
	placed, _ := yamledit.Change{Path: list.path, Value: slices.Insert(items[:len(items)-1], at, g.value)}.On(expected) // The list is there.
	return placed
}

// inPlace turns the goals in a list into one for all of it, if an item that was removed is to return ahead of others.
func inPlace(goals []goal, fields []v1.FieldChange, object map[string]any) []goal {
	precedes := func(g goal) []string {
		if i := slices.IndexFunc(fields, func(f v1.FieldChange) bool { return f.Path == g.String() }); i >= 0 {
			return fields[i].Precedes
		}
		return nil
	}
	for {
		i := slices.IndexFunc(goals, func(g goal) bool {
			items := render.List(g.list().in(object))
			return g.addsTo(object) && fieldpath.Place(items, precedes(g)) < len(items)
		})
		if i < 0 {
			return goals
		}
		list, after := goals[i].list(), fieldpath.Clone(object)
		goals = slices.DeleteFunc(goals, func(g goal) bool {
			switch {
			case !fieldpath.Within(g.String(), list.String()):
				return false
			case g.addsTo(after):
				return fieldpath.Insert(after, g.String(), g.value, precedes(g)) == nil
			}
			return fieldpath.Set(after, g.String(), jsonOf(g.value)) == nil
		})
		goals = append(goals, goal{list.path, list.in(after)})
	}
}
