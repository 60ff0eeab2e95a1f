package model

import (
	"maps"
	"slices"
	"strings"
)

// cell is a leaf's value, which is empty where the leaf is absent, and the patch that it came from.
type cell struct{ text, from string }

// object is the Deployment as the model knows it.
type object struct {
	cells map[leaf]cell
	order map[string][]string
}

func newObject() object {
	o := object{cells: map[leaf]cell{}, order: map[string][]string{}}
	for _, field := range plainFields {
		if !field.optional {
			o.put(at(field.name), cell{text: field.values[0]})
		}
	}
	o.put(at("tier"), cell{text: "a"})
	for _, l := range lists {
		for _, item := range l.items {
			o.insert(leaf{l.name, item, ""}, len(o.order[l.name]))
		}
	}
	return o
}

func (o object) clone() object {
	// No slice of order is ever changed in place.
	return object{maps.Clone(o.cells), maps.Clone(o.order)}
}

func (o object) text(l leaf) string { return o.cells[l].text }

// reaches reports whether the leaf has a place in the object, with or without a value.
func (o object) reaches(l leaf) bool { return l.list == "" || o.text(l.presence()) != "" }

// put stores one cell. A new item comes last, and one that goes takes its members along.
func (o object) put(l leaf, c cell) {
	if l.member == "" && c.text == "" {
		o.order[l.list] = slices.DeleteFunc(slices.Clone(o.order[l.list]), func(item string) bool { return item == l.item })
		maps.DeleteFunc(o.cells, func(other leaf, _ cell) bool { return other.presence() == l })
	} else if l.member == "" && !o.reaches(l) {
		o.place(l, len(o.order[l.list]))
	}
	o.cells[l] = c
}

func (o object) place(item leaf, index int) {
	others := slices.DeleteFunc(slices.Clone(o.order[item.list]), func(other string) bool { return other == item.item })
	o.order[item.list] = slices.Insert(others, min(index, len(others)), item.item)
}

func (o object) insert(item leaf, index int) {
	o.put(item, cell{text: present})
	o.place(item, index)
	for _, m := range listNamed(item.list).members {
		if !m.optional {
			o.put(leaf{item.list, item.item, m.name}, cell{text: m.values[0]})
		}
	}
}

func (o object) twinned(l leaf) bool {
	return strings.HasSuffix(l.item, twinMark) || o.text(leaf{l.list, l.item + twinMark, ""}) != ""
}

func (o object) hasTwins(list string) bool {
	return slices.ContainsFunc(o.order[list], func(item string) bool { return strings.HasSuffix(item, twinMark) })
}

// otherText is the text in an unkeyed item, besides its handle and this leaf, by which the item is known.
func (o object) otherText(l leaf) string {
	if l.list == "tolerations" && l.member != "value" {
		return o.text(leaf{l.list, l.item, "value"})
	}
	return ""
}

// with returns the object after a change, and the leaves that the change sets, whether or not they had that value.
func (o object) with(c change, from string) (object, map[leaf]string) {
	after, sets := o.clone(), map[leaf]string{}
	for _, s := range c.sets {
		items := []string{s.item}
		if s.item == everyItem {
			items = o.order[s.list]
		}
		for _, item := range items {
			l := leaf{s.list, item, s.member}
			if sets[l] = s.text; l.member == "" && s.text != "" {
				after.insert(l, len(after.order[l.list]))
			}
			after.put(l, cell{s.text, from})
		}
	}
	for _, name := range spelledWith(c.whole) {
		for _, item := range slices.Concat(o.order[name], after.order[name]) {
			for _, m := range append([]member{{}}, listNamed(name).members...) {
				sets[leaf{name, item, m.name}] = after.text(leaf{name, item, m.name})
			}
		}
	}
	for l, text := range sets {
		after.cells[l] = cell{text, from}
	}
	return after, sets
}
