package writeback

import (
	"fmt"
	"regexp"
	"slices"

	"github.com/countersign/countersign/internal/fieldpath"
	"github.com/countersign/countersign/internal/writeback/render"
	"github.com/countersign/countersign/internal/writeback/yamledit"
)

// delta is one thing in which two sets of objects differ.
type delta struct {
	fieldOf
	before, after any
	// flaw describes a difference that is not one of a field's value.
	flaw string
	// foreign is set if the object is another cluster's too, and namespace is the one that its owner gives it.
	foreign   bool
	namespace string
}

func (d delta) String() string {
	if d.flaw != "" {
		return d.flaw
	}
	return fmt.Sprintf("%s of %s", fieldpath.Join(d.path...), d.object)
}

func (d delta) renames() bool { return slices.Equal(d.path, []string{"metadata", "name"}) }

// hashedName matches the name that Kustomize gives what it generates.
var hashedName = regexp.MustCompile(`^(.+)-[a-z0-9]{10}$`)

// successor reports whether one generated ConfigMap is another under a new hash.
func successor(before, after render.Object) bool {
	a, b := refOfValue(before.Value), refOfValue(after.Value)
	x, y := hashedName.FindStringSubmatch(a.Name), hashedName.FindStringSubmatch(b.Name)
	return a.Kind == "ConfigMap" && b.Kind == a.Kind && a.Namespace == b.Namespace && x != nil && y != nil && x[1] == y[1]
}

// deltas lists all in which two sets of objects differ.
func deltas(before, after []render.Object) (all []delta) {
	unmatched := map[string][]int{}
	for i, object := range before {
		name := refOfValue(object.Value).String()
		unmatched[name] = append(unmatched[name], i)
	}
	matched := make([]bool, len(before))
	var added []render.Object
	for _, object := range after {
		name := refOfValue(object.Value).String()
		if len(unmatched[name]) == 0 {
			added = append(added, object)
			continue
		}
		i := unmatched[name][0]
		all, matched[i], unmatched[name] = append(all, objectDeltas(before[i], object)...), true, unmatched[name][1:]
	}
	var removed []delta
	for i, object := range before {
		if matched[i] {
			continue
		}
		if j := slices.IndexFunc(added, func(other render.Object) bool { return successor(object, other) }); j >= 0 {
			all, added = append(all, objectDeltas(object, added[j])...), slices.Delete(added, j, j+1)
		} else {
			removed = append(removed, delta{flaw: "the set of objects, by removing " + refOfValue(object.Value).String()})
		}
	}
	for _, object := range added {
		all = append(all, delta{flaw: "the set of objects, by adding " + refOfValue(object.Value).String()})
	}
	return append(all, removed...)
}

func objectDeltas(before, after render.Object) (all []delta) {
	ref := refOfValue(before.Value)
	had := slices.Clone(before.Duplicates)
	for _, key := range after.Duplicates {
		if i := slices.Index(had, key); i >= 0 {
			had = slices.Delete(had, i, i+1)
		} else {
			all = append(all, delta{flaw: fmt.Sprintf("%s to hold the key %s twice", ref, key)})
		}
	}
	from, to := asStored(before.Value), asStored(after.Value)
	for _, c := range refine(nil, from, to) {
		d := delta{fieldOf: fieldOf{ref, c.Path}, after: c.Value, foreign: after.Excluded || after.Clusters != nil}
		if n := len(c.Path) - 1; n >= 0 && c.Path[n] == yamledit.End {
			list := render.List(to, c.Path[:n]...)
			d.path = append(slices.Clone(c.Path[:n]), itemSegment(list, slices.IndexFunc(list, func(item any) bool { return yamledit.Equal(item, c.Value) })))
		} else {
			d.before, _ = yamledit.Get(from, c.Path...)
		}
		if after.Source != nil {
			d.namespace = after.Source.Namespace
		}
		all = append(all, d)
	}
	return all
}

// difference names the first thing in which two sets of objects differ, or returns "".
func difference(before, after []render.Object) string {
	if all := deltas(before, after); all != nil {
		return all[0].String()
	}
	return ""
}

// asStored drops empty annotations, as the API server does. Kustomize does too, so a first post-renderer would seem to change them.
func asStored(object any) any { return withoutEmpty(object, []string{"metadata", "annotations", ""}) }
