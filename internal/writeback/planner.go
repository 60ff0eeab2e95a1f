package writeback

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	v1 "github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/writeback/checkout"
	"github.com/countersign/countersign/internal/writeback/render"
	"github.com/countersign/countersign/internal/writeback/yamledit"
)

// maxAttempts bounds the renders that one field may cost.
const maxAttempts = 60

// planner moves one target towards its goals, by one proven edit at a time.
type planner struct {
	request Request
	repo    *repository
	target  v1.ObjectRef
	depth   int // how many owners lie between this one and the request's

	// The state after the edits so far.
	tree    *checkout.Tree
	owner   *user
	output  *render.Output
	object  render.Object
	checked []string
	// consequences are what the edits change in the owner's objects besides the goals.
	consequences []v1.Consequence
	originals    []*unstructured.Unstructured

	parent       *user
	parentOutput *render.Output // of a HelmRelease's parent
	set          *user          // the ApplicationSet that generates the owner
	goals        []goal
}

// final is a refusal that no other edit should work around.
type final struct{ *Refusal }

func (f final) Unwrap() error { return f.Refusal }

// errNoEffect marks an edit that did not bring the field to its goal.
var errNoEffect = errors.New("the edit does not set the field")

// start renders the owner and finds the target.
func (p *planner) start(ctx context.Context) (err error) {
	if p.owner.GetKind() == "HelmRelease" && p.parentOutput == nil { // What it refers to is often generated beside it.
		if err := p.learnFromParent(ctx); err != nil {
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

// changesFor returns what an edit has to do to the target for a goal.
func (p *planner) changesFor(g goal) ([]yamledit.Change, error) {
	changes := g.changes(p.object.Value)
	for i, c := range changes {
		if p.substituted(c.Path) {
			return nil, final{refuse("%s of %s is a ${variable} that Flux substitutes. Change the variable where it is defined.", g, p.target)}
		}
		if p.maySubstitute() && render.Mentions(c.Value, "${") {
			return nil, final{refuse("The new %s of %s holds ${, and what applies it is not known, so Flux may take that for a variable.", g, p.target)}
		}
		changes[i].Comment = p.request.Comment
	}
	return changes, nil
}

// step adopts the first candidate for a goal that can be proven.
func (p *planner) step(ctx context.Context, g goal) error {
	changes, err := p.changesFor(g)
	if err != nil {
		return err
	}
	var obstacles obstacles
	ruledOut, attempts := map[int]bool{}, 0
	for _, c := range p.candidates(g, changes) {
		if ruledOut[c.group] || c.promising != nil && !c.promising(ctx) {
			continue
		}
		if attempts++; attempts > maxAttempts {
			break
		}
		next, err := p.attempt(ctx, g, c)
		_, isFinal := errors.AsType[final](err)
		_, isRefusal := errors.AsType[*Refusal](err)
		_, misses := errors.AsType[sideEffect](err)
		_, outOfOrder := errors.AsType[misplaced](err)
		switch {
		case err == nil:
			*p = *next
			return nil
		case misses || outOfOrder || errors.Is(err, errNoEffect):
			ruledOut[c.group] = c.group != 0
		case isFinal || !isRefusal:
			return err
		}
		obstacles.note(err)
	}
	return cmp.Or(obstacles.refusal(), p.noWay(g))
}

// obstacles are why candidates failed. What stops an edit that would have worked says more than the side effect of a guess.
type obstacles struct{ first, last, misplaced, sideEffect *Refusal }

func (o *obstacles) note(err error) {
	if miss, ok := errors.AsType[sideEffect](err); ok {
		o.sideEffect = cmp.Or(o.sideEffect, miss.Refusal)
	} else if miss, ok := errors.AsType[misplaced](err); ok {
		o.misplaced = cmp.Or(o.misplaced, miss.Refusal)
	} else if refusal, ok := errors.AsType[*Refusal](err); ok {
		o.first, o.last = cmp.Or(o.first, refusal), refusal
	}
}

// refusal gives the reasons against the likeliest edit and against the last resort, or is nil if there are none.
func (o *obstacles) refusal() error {
	switch last := cmp.Or(o.misplaced, o.last); {
	case o.first != nil && o.first.Reason != last.Reason:
		return refuse("%s %s", o.first.Reason, last.Reason)
	case o.first != nil:
		return o.first
	case o.misplaced != nil:
		return o.misplaced
	case o.sideEffect != nil:
		return o.sideEffect
	}
	return nil
}

// substituted reports whether Flux fills in a field of the target.
func (p *planner) substituted(path []string) bool {
	written, _ := yamledit.Get(p.object.Written, path...)
	value, _ := yamledit.Get(p.object.Value, path...)
	return p.maySubstitute() && render.Mentions(written, "${") || render.Mentions(written, "$") && !yamledit.Equal(written, value)
}

// maySubstitute reports whether, for want of the real parent, there is no telling if Flux substitutes variables in the target.
func (p *planner) maySubstitute() bool {
	return p.owner.unsure || p.owner.presumed && strings.Contains(p.target.APIVersion, "fluxcd.io")
}

func (p *planner) noWay(g goal) error {
	switch release := p.object.Source.Release; {
	case release == nil:
		return refuse("No edit of this repository makes %s render the new %s of %s: something later in the build sets it.", p.owner.name, g, p.target)
	case strings.HasPrefix(release.Unread, "ConfigMap "):
		return refuse("%s takes values from %s, which could not be read, and no post-renderer sets %s. The server needs `get` on that ConfigMap, and `plan` needs it in the owner's file.", p.owner.name, release.Unread, g)
	case release.Unread != "":
		return refuse("%s takes values from %s, which Countersign does not read, and no post-renderer sets %s.", p.owner.name, release.Unread, g)
	default:
		return refuse("No value of chart %s was found that sets %s of %s. The chart's template needs changing.", release.Chart.Name(), g, p.target)
	}
}

func (p *planner) candidates(g goal, changes []yamledit.Change) []candidate {
	if p.object.Source.Type == render.Helm {
		return p.helmCandidates(g, changes)
	}
	return p.sharedLast(p.manifestCandidates(g, changes))
}

// sharedLast puts off the edits of files that others use. Even where they mask the field today, it is their default too.
func (p *planner) sharedLast(candidates []candidate) []candidate {
	var own, later []candidate
	shared := map[string]bool{"": false}
	for _, c := range candidates {
		if _, known := shared[c.file]; !known {
			shared[c.file] = len(p.repo.othersUsing(p.tree, c.file, p.owner, p.output.Read)) > 0
		}
		if shared[c.file] {
			later = append(later, c)
		} else {
			own = append(own, c)
		}
	}
	return append(own, later...)
}

// attempt makes a candidate's edit, and returns the state after it if it is proven.
func (p *planner) attempt(ctx context.Context, g goal, c candidate) (next *planner, err error) {
	next = new(*p)
	if next.tree, next.owner, err = c.apply(p.tree, p.owner); err != nil {
		refusal := refuse("%s cannot be edited: %v.", p.placeOf(c), err)
		if errors.Is(err, yamledit.ErrShared) && p.object.Source.Type == render.Directory {
			return nil, final{refusal}
		}
		return nil, refusal
	}
	if content, _ := next.tree.Read(c.file); bytes.Contains(content, []byte(render.Unknown)) {
		return nil, refuse("Setting %s in %s would mean copying a ${variable} whose value is not known.", g, c.file)
	}
	if c.configMap != nil {
		if err := next.reloadValues(ctx, c); err != nil {
			return nil, err
		}
	}
	if next.output, err = p.repo.render(ctx, next.tree, next.owner); err != nil {
		return nil, err
	}
	if next.object, err = p.proveOwn(g, next.output, c); err != nil {
		return nil, err
	}
	switch {
	case next.object.Clusters != nil: // The change is to its selector.
		return nil, final{p.refuseClusters(next.object)}
	case c.encrypted:
		return nil, final{refuse("%s is encrypted with SOPS. Edit it with the sops program.", c.file)}
	case c.configMap != nil:
		err = next.proveValues(ctx, p, c)
	case c.file == "":
		if err = next.proveOthers(ctx, p.tree); err == nil { // A template may be edited too.
			err = next.editOwner(ctx, p.owner, c.outer())
		}
	default:
		err = next.proveOthers(ctx, p.tree)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", g, err)
	}
	return next, nil
}
