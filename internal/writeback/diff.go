package writeback

import (
	"github.com/aymanbagabas/go-udiff"
	kjson "k8s.io/apimachinery/pkg/util/json"

	v1 "github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/fieldpath"
	"github.com/countersign/countersign/internal/patch"
	"github.com/countersign/countersign/internal/writeback/yamledit"
)

func (f File) diff() string {
	from := "a/" + f.Path
	if f.Before == nil {
		from = "/dev/null"
	}
	return udiff.Unified(from, "b/"+f.Path, string(f.Before), string(f.After))
}

func objectDiff(target v1.ObjectRef, before, after any) string {
	text := func(value any) string {
		if value == nil {
			return ""
		}
		return string(yamledit.Marshal(value))
	}
	from, to := text(before), text(after)
	// The context is the way to the field, so all of it is shown.
	diff, _ := udiff.ToUnified(target.String(), target.String(), from, udiff.Lines(from, to), len(from))
	return diff
}

// excerptDiff shows the goals' fields before and after. The rest of the object is left out, since
// it may hold values that Flux took from a Secret.
func excerptDiff(target v1.ObjectRef, goals []goal, before, after any) string {
	var from, to []goal
	for _, g := range goals {
		from, to = append(from, goal{g.path, g.in(before)}), append(to, goal{g.path, g.in(after)})
	}
	return objectDiff(target, excerpt(from), excerpt(to))
}

func excerpt(fields []goal) (object any) {
	for _, f := range fields {
		if f.value == nil {
			object = withHolder(object, f.path)
			continue
		}
		grown, err := yamledit.Change{Path: f.path, Value: f.value}.On(object)
		if err != nil {
			grown, _ = yamledit.Change{Path: []string{f.String()}, Value: f.value}.On(object)
		}
		object = grown
	}
	return object
}

// withHolder adds the item that would hold an absent item, which would otherwise seem to come or go with it.
func withHolder(object any, path []string) any {
	for n := len(path) - 2; n >= 0 && fieldpath.EndsInKey(fieldpath.Join(path...)); n-- {
		if key, value, keyed := yamledit.Selector(path[n]); keyed {
			if grown, err := (yamledit.Change{Path: append(path[:n+1:n+1], key), Value: value}).On(object); err == nil {
				return grown
			}
		}
	}
	return object
}

// byHand shows what the owner has to render, for a person to work out the edit.
func (p *planner) byHand() string {
	if p.change.Object != nil {
		return objectDiff(p.target, nil, manifestOf(p.change.Object.Object))
	}
	fields := p.change.Fields
	if len(fields) == 0 {
		var err error
		if fields, err = patch.Predict(p.change.Spec, p.object.Written); err != nil {
			fields, _ = patch.Predict(p.change.Spec, nil)
		}
	}
	var from, to []goal
	for _, f := range fields {
		if f.SideEffect || f.Path == "" {
			continue
		}
		before, after := goal{path: fieldpath.Split(f.Path)}, goal{path: fieldpath.Split(f.Path)}
		_ = kjson.Unmarshal([]byte(f.Before), &before.value) // An empty value stays absent.
		_ = kjson.Unmarshal([]byte(f.After), &after.value)
		if p.object.Written != nil {
			before.value = before.in(p.object.Written)
		}
		from, to = append(from, before), append(to, after)
	}
	return objectDiff(p.target, excerpt(from), excerpt(to))
}
