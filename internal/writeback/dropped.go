package writeback

import (
	"slices"
	"strconv"

	v1 "github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/fieldpath"
	"github.com/countersign/countersign/internal/writeback/render"
	"github.com/countersign/countersign/internal/writeback/yamledit"
)

// dropped returns the removal of each field that Git declares and the API server drops with the change, such as the
// node port of a Service that becomes ClusterIP. Left in Git, it would be rejected or fought over at each sync.
func dropped(fields []v1.FieldChange, goals []goal, object map[string]any) (removals []goal) {
	var rest any = object
	for _, f := range fields {
		g := goal{path: fieldpath.Split(f.Path)}
		if !f.SideEffect || f.After != "" || len(g.path) == 0 || g.in(rest) == nil {
			continue
		}
		// An index may name another item in Git than in the cluster.
		if before, _ := decoded(f.Path, f.Before); slices.ContainsFunc(g.path, isIndex) && !covers(g.path, before, g.in(rest)) {
			continue
		}
		// A side effect names leaves, and the map that held only those has gone with them.
		for len(g.path) > 2 && emptiedBy(g, goals, rest) {
			g.path = g.path[:len(g.path)-1]
		}
		rest, _ = yamledit.Change{Path: g.path, Remove: true}.On(rest)
		removals = append(slices.DeleteFunc(removals, func(inner goal) bool { return fieldpath.Within(inner.String(), g.String()) }), g)
	}
	return removals
}

// emptiedBy reports whether a removal leaves nothing in the map that holds its field, which is no item of a list.
func emptiedBy(removal goal, goals []goal, object any) bool {
	parent := goal{path: removal.path[:len(removal.path)-1]}
	return len(render.Map(object, parent.path...)) == 1 && render.Map(object, parent.path[:len(parent.path)-1]...) != nil &&
		!slices.ContainsFunc(goals, func(g goal) bool { return fieldpath.Within(g.String(), parent.String()) })
}

func isIndex(segment string) bool {
	_, err := strconv.Atoi(segment)
	return err == nil
}
