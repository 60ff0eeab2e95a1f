package writeback

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/countersign/countersign/internal/writeback/render"
)

// leaveToAutoscalers turns each goal for a field that an autoscaler sets into its removal, if that was asked for.
// Otherwise it refuses: Git and the autoscaler would fight over any value.
func (p *planner) leaveToAutoscalers(ctx context.Context, goals []goal) ([]goal, error) {
	goals = slices.Clone(goals)
	var refusal *Refusal
	var removals []goal
	for i, g := range goals {
		who := cmp.Or(p.change.Autoscaled[g.String()], p.request.Autoscaled[g.String()], p.renderedAutoscaler(g))
		if who == "" || g.value == nil {
			continue
		}
		goals[i].value, removals = nil, append(removals, goal{path: g.path})
		if g.in(p.object.Value) == nil {
			refusal = refuse("%s sets %s of %s, and Git rightly leaves it out. Change the autoscaler instead.", who, g, p.target)
		} else {
			refusal = refuse("%s sets %s of %s, so a value in Git would fight it. Change the autoscaler, or remove the field from Git.", who, g, p.target)
		}
	}
	if refusal == nil || p.request.RemoveAutoscaled {
		return goals, nil
	}
	trial := *p
	if err := trial.reach(ctx, removals); err == nil {
		refusal.Diff = trial.result("").Diff
	} else if _, refused := errors.AsType[*Refusal](err); !refused {
		return nil, err
	}
	refusal.Diff = cmp.Or(refusal.Diff, excerptDiff(p.target, removals, p.object.Written, nil))
	return nil, refusal
}

func (p *planner) renderedAutoscaler(g goal) string {
	if g.String() != "/spec/replicas" {
		return ""
	}
	for _, object := range p.output.Objects {
		ref, scales := refOfValue(object.Value), render.Map(object.Value, "spec", "scaleTargetRef")
		if (ref.Kind == "HorizontalPodAutoscaler" || ref.Kind == "ScaledObject") && compatible(ref.Namespace, p.target.Namespace) &&
			render.Text(scales, "name") == p.target.Name && cmp.Or(render.Text(scales, "kind"), "Deployment") == p.target.Kind {
			return ref.String()
		}
	}
	return ""
}
