package writeback

import (
	"cmp"
	"slices"
	"strconv"

	"k8s.io/apimachinery/pkg/runtime"
	kjson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/client-go/kubernetes/scheme"

	v1 "github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/fieldpath"
	"github.com/countersign/countersign/internal/patch"
	"github.com/countersign/countersign/internal/writeback/render"
	"github.com/countersign/countersign/internal/writeback/yamledit"
)

// goal is the value that a field must render to. A nil value is a field that must be absent.
type goal struct {
	path  []string
	value any
}

func (g goal) String() string { return fieldpath.Join(g.path...) }

func (g goal) in(object any) any {
	value, _ := yamledit.Get(object, g.path...)
	return value
}

func (g goal) holds(object any) bool { return alike(g.path, g.in(object), g.value, false) }

// changes returns the smallest changes that bring an object to the goal.
func (g goal) changes(object any) []yamledit.Change { return refine(g.path, g.in(object), g.value) }

// approvedGoals turns the request's fields into goals for the target as Git declares it. If there are any, what the
// API server drops with them is to be removed too, and is noted as a consequence.
func (p *planner) approvedGoals() ([]goal, error) {
	fields, proposed := p.change.Fields, proposal{}
	if spec := p.change.Spec; spec != nil {
		var err error
		if proposed.inGit, err = patch.PredictAs(spec, p.object.Value, fields); len(fields) == 0 {
			if fields = proposed.inGit; err != nil {
				return nil, refuse("The patch does not fit %s as Git declares it: %v.", p.target, err)
			}
		}
		proposed.written = patch.Values(spec)
	}
	var goals []goal
	for _, f := range fields {
		if f.SideEffect {
			continue
		}
		g, needed, err := p.goalFor(f, proposed)
		if err != nil {
			return nil, err
		}
		if needed {
			goals = append(goals, g)
		}
	}
	if len(goals) == 0 {
		return nil, nil
	}
	removals := dropped(fields, goals, p.object.Value)
	for _, g := range removals {
		p.consequences = append(slices.Clip(p.consequences),
			v1.Consequence{Kind: v1.ConsequenceField, Object: p.target, Path: g.String(), Before: jsonOf(g.in(p.object.Value))})
	}
	return append(inPlace(goals, fields, p.object.Value), removals...), nil
}

// goalFor returns the goal for an approved field. It is not needed if Git has the value, as proposed or as stored.
func (p *planner) goalFor(f v1.FieldChange, proposed proposal) (g goal, needed bool, err error) {
	written, named, known := proposed.valueOf(f)
	before, errBefore := decoded(f.Path, f.Before)
	stored, errStored := decoded(f.Path, f.After)
	value, errValue := decoded(f.Path, written)
	if err := cmp.Or(errBefore, errStored, errValue); err != nil {
		return g, false, err
	}
	g = goal{fieldpath.Split(f.Path), value}
	if g.holds(p.object.Value) || (goal{g.path, stored}).holds(p.object.Value) {
		return g, false, nil
	}
	if !known {
		return g, false, refuse("The cluster has rewritten %s of %s, and the patch's selectors do not tell which of its values Git should get.", g, p.target)
	}
	before = asWritten(before, stored, value, g.in(p.object.Value))
	return g.from(before, p.object.Value), true, p.fits(g, f, before, named)
}

// from restates a goal for an object whose variables are not known: what the change leaves alone stays as rendered.
func (g goal) from(before, object any) goal {
	declared := g.in(object)
	if !render.Mentions(declared, render.Unknown) {
		return g
	}
	if !alike(g.path, declared, before, true) {
		if alike(g.path, declared, g.value, true) {
			return goal{g.path, declared}
		}
		return g
	}
	for _, c := range refine(g.path, before, g.value) {
		changed, err := c.On(object)
		if err != nil {
			return g
		}
		object = changed
	}
	return goal{g.path, g.in(object)}
}

// fits refuses a field that means something else in Git than it did in the cluster.
func (p *planner) fits(g goal, f v1.FieldChange, before any, selectedInGit bool) error {
	if len(g.path) == 0 || slices.Contains(g.path, fieldpath.Selected) {
		return refuse("%q does not name one field of %s.", f.Path, p.target)
	}
	declared := g.in(p.object.Value)
	asSeen := declared != nil && covers(g.path, before, declared)
	if version := render.Text(p.object.Value, "apiVersion"); version != p.target.APIVersion && g.path[0] != "metadata" && !asSeen {
		return refuse("Git declares %s as %s, in which %s of %s may mean something else.", p.target, version, g, p.target.APIVersion)
	}
	for i, segment := range g.path {
		parent, _ := yamledit.Get(p.object.Value, g.path[:i]...)
		list, inList := parent.([]any)
		_, _, keyed := yamledit.Selector(segment)
		_, notIndex := strconv.Atoi(segment)
		newItem := i == len(g.path)-1 && before == nil
		switch {
		case keyed && (inList || parent == nil) && yamledit.Index(list, segment) < 0 && !newItem:
			return refuse("Git does not declare %s of %s; something in the cluster adds it.", fieldpath.Join(g.path[:i+1]...), p.target)
		case notIndex == nil && (inList || parent == nil && before != nil) && !selectedInGit && !asSeen:
			return refuse("Git's %s of %s differs from the cluster's, so item %s may be another one.", fieldpath.Join(g.path[:i]...), p.target, segment)
		}
	}
	if unseen(g, before, declared) {
		return refuse("Git's %s of %s holds entries that were not in the cluster when the change was approved, and the edit would drop them.", g, p.target)
	}
	return nil
}

// unseen reports whether a list or map in Git holds something that is in neither the old nor the new value.
func unseen(g goal, before, declared any) bool {
	if render.Map(declared) != nil {
		return len(render.Map(declared)) > 0 && !covers(g.path, before, declared) && !covers(g.path, g.value, declared)
	}
	seen := slices.Concat(render.List(before), render.List(g.value))
	return slices.ContainsFunc(render.List(declared), func(item any) bool {
		return !slices.ContainsFunc(seen, func(other any) bool { return covers(g.path, other, item) })
	})
}

// covers reports whether a live value could be the stored form of a declared one.
func covers(path []string, live, declared any) bool {
	return alike(path, declared, live, true) || live != nil && patch.Expresses(jsonOf(live), jsonOf(declared))
}

// checkTypes refuses a value that a built-in kind cannot hold. Without a cluster, no dry run has caught that.
func (p *planner) checkTypes(goals []goal) error {
	for _, g := range goals {
		after, _ := applyAll(p.object.Value, g.changes(p.object.Value))
		if err := misfit(render.Map(after)); err != nil && misfit(p.object.Value) == nil {
			return refuse("The API server would reject the new %s of %s: %v.", g, p.target, err)
		}
	}
	return nil
}

func misfit(object map[string]any) error {
	typed, err := scheme.Scheme.New(refOfValue(object).GroupVersionKind())
	if runtime.IsNotRegisteredError(err) {
		return nil
	}
	text, errText := kjson.Marshal(object)
	return cmp.Or(err, errText, kjson.Unmarshal(text, typed))
}
