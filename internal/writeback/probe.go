package writeback

import (
	"context"
	"slices"

	"github.com/countersign/countersign/internal/writeback/render"
	"github.com/countersign/countersign/internal/writeback/yamledit"
)

const (
	// maxProbes bounds the assignments of values that are tried on the target's template.
	maxProbes = 80
	// maxHits bounds those that go on to a whole render, which leaves attempts for a post-renderer.
	maxHits     = 8
	maxReorders = 2
)

// prober tries assignments on the target's template alone.
type prober struct {
	release  *render.Release
	template string
	goal     goal
	current  any
	before   []any
	verdicts map[int]bool
	hits     int
	reorders int
}

// moves reports whether an assignment, known by its number, may change the field.
func (p *prober) moves(ctx context.Context, number int, assignment []yamledit.Change) bool {
	if verdict, known := p.verdicts[number]; known || p.hits == maxHits {
		return verdict
	}
	// The likeliest is usually right. Defaults and globals are settled before a template runs, so a probe misses them.
	verdict := number == 0 || assignment[0].Remove || assignment[0].Path[0] == "global"
	if !verdict && p.before == nil {
		p.before = p.fields(ctx, nil)
	}
	if !verdict {
		after := p.fields(ctx, assignment)
		verdict = p.before == nil || after != nil && !yamledit.Equal(p.before, after)
		if among(p.before, goal{p.goal.path, p.current}) { // Nothing after the template changes the field.
			verdict = among(after, p.goal)
			// One or two that get only the order wrong go on too, so that the refusal can say so.
			if !verdict && p.reorders < maxReorders && slices.ContainsFunc(after, p.goal.reordered) {
				verdict, p.reorders = true, p.reorders+1
			}
		}
	}
	if p.verdicts[number] = verdict; verdict {
		p.hits++
	}
	return verdict
}

func among(fields []any, g goal) bool {
	return slices.ContainsFunc(fields, func(value any) bool { return alike(g.path, value, g.value, false) })
}

// fields returns the field of each object that the template renders, or nil if it does not render.
func (p *prober) fields(ctx context.Context, assignment []yamledit.Change) (fields []any) {
	values, _ := applyAll(p.release.Values, assignment)
	objects, _ := p.release.Probe(ctx, p.template, render.Map(values))
	for _, object := range objects {
		fields = append(fields, p.goal.in(object))
	}
	return fields
}
