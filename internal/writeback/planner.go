package writeback

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	v1 "github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/writeback/checkout"
	"github.com/countersign/countersign/internal/writeback/render"
	"github.com/countersign/countersign/internal/writeback/yamledit"
)

// planner moves one target towards its goals, by one proven edit at a time.
type planner struct {
	request Request
	change  Change
	repo    *repository
	target  v1.ObjectRef
	below   []string // the keys of the owners whose manifests are being edited through this one
	depth   int      // how many owners lie between this one and the request's

	// The state after the edits so far.
	tree    *checkout.Tree
	owner   *user
	output  *render.Output
	object  render.Object
	checked []string
	// consequences are what the edits change in the owner's objects besides the goals.
	consequences []v1.Consequence
	originals    []*unstructured.Unstructured

	// parent applies or generates the owner, and grandparent the parent, once an edit has needed them.
	parent, grandparent *user
	parentOutput        *render.Output // of a HelmRelease's parent
	goals               []goal
	// unedited is the owner's output before any edit.
	unedited *render.Output
	// met are the approved fields of the changes before this one.
	met []fieldOf
}

// final is a refusal that no other edit should work around.
type final struct{ *Refusal }

func (f final) Unwrap() error { return f.Refusal }

// start renders the owner and finds the target.
func (p *planner) start(ctx context.Context) (err error) {
	if p.owner.GetKind() == "HelmRelease" && p.parentOutput == nil { // What it refers to is often generated beside it.
		if err := p.learnFromParent(ctx); err != nil {
			return err
		}
	}
	if render.List(p.owner.Object, "spec", "postBuild", "substituteFrom") != nil { // Git may hold its variables.
		if err := p.repo.survey(ctx); err != nil {
			return err
		}
	}
	if p.output, err = p.repo.render(ctx, p.tree, p.owner); err != nil {
		return err
	}
	return p.locate()
}

// locate finds the target in the owner's output.
func (p *planner) locate() error {
	found := find(p.output, p.target)
	switch {
	case len(found) == 0:
		refusal, _ := errors.AsType[*Refusal](p.unrendered(0))
		refusal = cmp.Or(refusal, refuse("%s does not render %s from this repository.%s", p.owner.name, p.target, p.ofSameKind()))
		refusal.Absent = p.depth == 0
		return refusal
	case p.output.Objects[found[0]].Clusters != nil:
		return p.refuseClusters(p.output.Objects[found[0]])
	case len(found) > 1:
		return refuse("%s renders %s %d times, so it is unclear which one applies.", p.owner.name, p.target, len(found))
	}
	p.object = p.output.Objects[found[0]]
	if p.object.Copied {
		return refuse("%s is copied into several namespaces from one manifest, so an edit would change them all.", p.target)
	}
	if p.object.Written["sops"] != nil {
		return final{refuse("%s is encrypted with SOPS. Edit it with the sops program.", p.target)}
	}
	// The last source that renders an object wins, and Argo CD reports it when that happens.
	if _, repeated := yamledit.Get(p.owner.Object, "status", "conditions", "[type=RepeatedResourceWarning]"); repeated || render.List(p.owner.Object, "status", "resources") == nil {
		return p.unrendered(slices.Index(p.output.Sources, p.object.Source))
	}
	return nil
}

// ofSameKind names a few objects that the target may have been meant to be.
func (p *planner) ofSameKind() string {
	var names []string
	for _, object := range p.output.Objects {
		if ref := refOfValue(object.Value); ref.Kind == p.target.Kind && len(names) < 5 {
			ref.Namespace = cmp.Or(ref.Namespace, object.Source.Namespace)
			names = append(names, ref.String())
		}
	}
	if names == nil {
		return ""
	}
	return " Among what it renders: " + strings.Join(names, ", ") + "."
}

// unrendered refuses if a source, from the given one on, could not be rendered.
func (p *planner) unrendered(from int) error {
	var reasons []string
	for _, source := range p.output.Sources[from:] {
		if source.Err != nil {
			reasons = append(reasons, source.Err.Error())
		}
	}
	if reasons == nil {
		return nil
	}
	return refuse("No edit can be proven for %s: %s.", p.owner.name, strings.TrimRight(strings.Join(reasons, "; "), ".\n"))
}

// find returns the positions of the objects that become the target when applied.
func find(output *render.Output, target v1.ObjectRef) (found []int) {
	for i, object := range output.Objects {
		ref := refOfValue(object.Value)
		namespace := cmp.Or(ref.Namespace, object.Source.Namespace, target.Namespace)
		// Kustomize gives a namespace even to cluster-scoped kinds, if it does not know them.
		inPlace := target.Namespace == "" || namespace == target.Namespace || object.Copied
		if ref.Name == target.Name && ref.GroupVersionKind().GroupKind() == target.GroupVersionKind().GroupKind() && inPlace && !object.Excluded {
			found = append(found, i)
		}
	}
	return found
}

// reach edits until every goal holds.
func (p *planner) reach(ctx context.Context, goals []goal) error {
	p.goals = goals
	for _, g := range goals {
		if g.holds(p.object.Value) {
			continue
		}
		if err := p.step(ctx, g); err != nil {
			return err
		}
	}
	if i := slices.IndexFunc(goals, func(g goal) bool { return !g.holds(p.object.Value) }); i >= 0 {
		return refuse("The edits for the other fields undo the one for %s.", goals[i])
	}
	return nil
}
