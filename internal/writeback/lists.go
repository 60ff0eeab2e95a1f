package writeback

import (
	"maps"
	"slices"
	"strings"

	"github.com/countersign/countersign/internal/writeback/render"
	"github.com/countersign/countersign/internal/writeback/yamledit"
)

// A chart builds a list of named items, such as env, from items of its own and those of a key. So the key
// takes only the items that change, and the chart has the last word on where they stand.

// namesOf returns the names of a list's items, or nil unless each has one of its own.
func namesOf(list any) (names []string) {
	for _, item := range render.List(list) {
		name := render.Text(item, "name")
		if name == "" || slices.Contains(names, name) {
			return nil
		}
		names = append(names, name)
	}
	return names
}

func itemNamed(list any, name string) map[string]any { return render.Map(list, "[name="+name+"]") }

// reordered reports whether a value holds the items of a goal's list in another order.
func (g goal) reordered(value any) bool {
	wanted, got := namesOf(g.value), namesOf(value)
	return wanted != nil && len(got) == len(wanted) && !slices.Equal(got, wanted) &&
		!slices.ContainsFunc(wanted, func(name string) bool { return !alike(g.path, itemNamed(value, name), itemNamed(g.value, name), false) })
}

// misplaced is the refusal of an edit that is right but for the order of a list. That is not the approved change: a
// $(VAR) sees only earlier variables, and a patch retires only once the live list is the approved one, item by item.
type misplaced struct{ *Refusal }

func (m misplaced) Unwrap() error { return m.Refusal }

// refuseOrder names the order that an edit gives a list, if the edit would be proven for that order.
func (p *planner) refuseOrder(g goal, rendered any, after *render.Output, c candidate) error {
	trial, asRendered := *p, goal{g.path, rendered}
	trial.goals = append(slices.DeleteFunc(slices.Clone(p.goals), func(other goal) bool { return slices.Equal(other.path, g.path) }), asRendered)
	if _, err := trial.proveOwn(asRendered, after, c); err != nil {
		return err
	}
	return misplaced{refuse("Setting %s in %s gives the right items, but %s renders them in this order: %s. A list's order is part of the change, so propose the list in that order.",
		g, p.placeOf(c), p.owner.name, strings.Join(namesOf(rendered), ", "))}
}

// byItems guesses that a key holds some of the items of a list, as a list or as a map by name.
func (s *search) byItems(k key, score int) {
	g := goal{s.path, goal{path: s.path}.in(s.want)}
	if namesOf(g.value) == nil {
		return
	}
	own, current := k.value, g.in(s.now)
	var items []any
	var members []yamledit.Change
	for _, name := range namesOf(g.value) {
		item := itemNamed(g.value, name)
		changed := !alike(g.path, itemNamed(current, name), item, false)
		if changed {
			items, members = append(items, item), append(members, yamledit.Change{Path: []string{name}, Value: asMember(item)})
		} else if written := itemNamed(own, name); written != nil {
			items = append(items, written)
		}
	}
	for _, name := range namesOf(current) {
		if itemNamed(g.value, name) == nil {
			members = append(members, yamledit.Change{Path: []string{name}, Remove: true})
		}
	}
	// An item that is not rendered under its own name is not ours to drop.
	rendered := !slices.ContainsFunc(render.List(own), func(item any) bool { return itemNamed(current, render.Text(item, "name")) == nil })
	if render.Map(own) == nil && items != nil && rendered {
		s.add(k, score, yamledit.Change{Path: k.path, Value: items})
	}
	if render.List(own) == nil && members != nil {
		s.add(k, score, below(k.path, members...)...)
	}
	if len(render.Map(own)) > 0 { // A map comes out sorted. Some charts take a list too.
		s.add(k, score-2, yamledit.Change{Path: k.path, Value: asList(render.Map(own), current, g.value)})
	}
}

// asList returns the wanted items that are new or come from a map by name. A string that stays is kept as it is written.
func asList(members map[string]any, current, wanted any) (items []any) {
	for _, name := range namesOf(wanted) {
		item, stays := itemNamed(wanted, name), yamledit.Equal(itemNamed(current, name), itemNamed(wanted, name))
		if written, isText := members[name].(string); isText && stays {
			item = map[string]any{"name": name, "value": written}
		}
		if _, own := members[name]; own || !stays {
			items = append(items, item)
		}
	}
	return items
}

// asMember returns what a map by name holds for an item: its value if that is all, or else the rest of it.
func asMember(item map[string]any) any {
	if len(item) == 2 && item["value"] != nil {
		return item["value"]
	}
	rest := maps.Clone(item)
	delete(rest, "name")
	return rest
}
