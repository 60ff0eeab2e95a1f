package writeback

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/countersign/countersign/internal/writeback/render"
	"github.com/countersign/countersign/internal/writeback/yamledit"
)

// maxAttempts bounds the renders that one field may cost.
const maxAttempts = 60

// errNoEffect marks an edit that did not bring the field to its goal.
var errNoEffect = errors.New("the edit does not set the field")

// step adopts the first candidate for a goal that is proven: an exact one, and failing that, the one with the fewest consequences.
func (p *planner) step(ctx context.Context, g goal) error {
	changes := g.changes(p.object.Value)
	if slices.ContainsFunc(changes, func(c yamledit.Change) bool { return p.substituted(c.Path) }) {
		return p.setVariable(ctx, g, changes)
	}
	for i, c := range changes {
		if p.maySubstitute() && render.Mentions(c.Value, "${") {
			return final{refuse("The new %s of %s holds ${, and what applies it is not known, so Flux may take that for a variable.", g, p.target)}
		}
		changes[i].Comment = p.change.Comment
	}
	t := &trial{planner: p, goal: g, ruledOut: map[int]bool{}, sharing: map[string]bool{}}
	candidates := p.candidates(g, changes)
	next, err := t.first(ctx, candidates, false)
	slices.SortStableFunc(t.offers, func(a, b offer) int { return cmp.Compare(a.weight, b.weight) })
	for _, o := range t.offers {
		// An edit that cuts off image automation is not exact, and worse than one that only changes a label.
		if err != nil || next != nil && (o.weight > 0 || p.cutOff(g, next) == nil) {
			break
		}
		var offered *planner
		offered, err = t.withConsequences(ctx, o, candidates)
		next = cmp.Or(offered, next)
	}
	if next == nil || err != nil {
		return cmp.Or(err, t.obstacles.refusal(), p.noWay(g))
	}
	next.incur(p.cutOff(g, next)...)
	*p = *next
	return nil
}

func (p *planner) candidates(g goal, changes []yamledit.Change) []candidate {
	if p.object.Source.Type == render.Helm {
		return p.helmCandidates(g, changes)
	}
	return p.manifestCandidates(g, changes)
}

// trial is the search among the candidates for one goal.
type trial struct {
	*planner
	goal      goal
	attempts  int
	ruledOut  map[int]bool
	sharing   map[string]bool
	obstacles obstacles
	offers    []offer
}

// offer is a candidate that sets the field, with consequences.
type offer struct {
	candidate
	weight int
}

// withConsequences returns the state after an offer, in the first of its places where it is proven, or nil.
func (t *trial) withConsequences(ctx context.Context, o offer, candidates []candidate) (*planner, error) {
	places := []candidate{o.candidate}
	if o.group != 0 {
		places = slices.DeleteFunc(slices.Clone(candidates), func(c candidate) bool { return c.group != o.group })
	}
	t.ruledOut[o.group], t.attempts = false, maxAttempts/2
	return t.first(ctx, places, true)
}

// first returns the state after the first candidate that is proven, or nil. It puts off the edits of files that
// others use: even where they mask the field today, it is their default too.
func (t *trial) first(ctx context.Context, candidates []candidate, withConsequences bool) (*planner, error) {
	queue := make([]int, len(candidates))
	for i := range queue {
		queue[i] = i
	}
	for i := 0; i < len(queue) && t.attempts < maxAttempts; i++ {
		c := candidates[queue[i]]
		if t.ruledOut[c.group] || c.promising != nil && !c.promising(ctx) {
			continue
		}
		if i < len(candidates) {
			shared, err := t.isShared(ctx, c)
			if err != nil {
				return nil, err
			}
			if shared {
				queue = append(queue, queue[i])
				continue
			}
		}
		t.attempts++
		next, err := t.attempt(ctx, t.goal, c, withConsequences)
		if err == nil || !t.survives(c, err) {
			return next, err
		}
		t.obstacles.note(err, queue[i])
	}
	return nil, nil
}

func (t *trial) isShared(ctx context.Context, c candidate) (shared bool, err error) {
	shared, known := t.sharing[c.file]
	if err := t.common(ctx, c); err != nil {
		if _, refused := errors.AsType[*Refusal](err); refused { // Trying it tells why.
			return true, nil
		}
		return false, err
	}
	if !known && c.file != "" && c.configMap == nil {
		shared, err = t.shared(ctx, c.file)
		t.sharing[c.file] = shared
	}
	return shared, err
}

// survives reports whether others may be tried after a candidate has failed, and rules out those that would fail alike.
func (t *trial) survives(c candidate, err error) bool {
	_, isFinal := errors.AsType[final](err)
	_, isRefusal := errors.AsType[*Refusal](err)
	_, outOfOrder := errors.AsType[misplaced](err)
	miss, misses := errors.AsType[sideEffect](err)
	switch {
	case misses && miss.consequences != nil:
		t.offers, t.ruledOut[c.group] = append(t.offers, offer{c, weight(miss.consequences)}), c.group != 0
	case misses || outOfOrder || errors.Is(err, errNoEffect):
		t.ruledOut[c.group] = c.group != 0
	case isFinal || !isRefusal:
		return false
	}
	return true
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

// attempt makes a candidate's edit, and returns the state after it if it is proven.
func (p *planner) attempt(ctx context.Context, g goal, c candidate, withConsequences bool) (next *planner, err error) {
	// Each edit of an owner is tried in every way that its parent has, so renders that cannot lead anywhere multiply.
	if err := p.outOfReach(p.owner); err != nil && c.file == "" && c.configMap == nil {
		return nil, err
	}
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
	if err := next.proveOwnRender(ctx, p, g, c, withConsequences); err != nil {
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
		if err = next.proveOthers(ctx, p.tree); err == nil { // A known user is the better reason.
			err = p.common(ctx, c)
		}
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", g, err)
	}
	return next, nil
}
