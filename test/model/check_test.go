package model

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/countersign/countersign/api/v1alpha1"
)

// check compares the product with the model after a step.
func (r *run) check(before, now *model) error {
	faults := []error{r.checkObject(now)}
	for _, w := range r.writes {
		if w.step == r.step {
			faults = append(faults, r.checkWrite(w, now.patch(w.by)))
		}
	}
	for _, p := range now.patches {
		if p.stage == deleted {
			continue
		}
		stored, err := r.patch(p.name)
		if err != nil {
			return err
		}
		if was := before.patch(p.name).stage; p.stage != inForce && was != p.stage && was != owingUndo {
			r.undoBegan[p.name] = r.step
		}
		faults = append(faults, checkState(now, p, stored), r.checkWords(p, stored))
	}
	return errors.Join(faults...)
}

// checkObject holds, among the rest, that every temporary value ends: the model keeps none past its time without owing an undo.
func (r *run) checkObject(now *model) error {
	want := flatten(now.manifest())
	maps.Copy(want, r.defaults)
	var faults []error
	for _, path := range want.differences(r.live) {
		if l, isOrder := listAt(path); !isOrder || !now.loose[l.name] {
			faults = append(faults, fmt.Errorf("wrong value: %s is %q, not %q", path, r.live[path], want[path]))
		}
	}
	return errors.Join(faults...)
}

// checkWrite holds that no field is written that its grant does not name, as the model reads the change and as the grant is stored.
func (r *run) checkWrite(w write, p *patch) error {
	stored, err := r.patch(w.by)
	if err != nil || stored.Status.Grant == nil {
		return fmt.Errorf("unnamed write: %s wrote %v without a grant", w.by, w.before.differences(w.after))
	}
	var faults []error
	for _, path := range w.before.differences(w.after) {
		if _, isOrder := listAt(path); isOrder {
			continue
		}
		r.seen["a written field"]++
		named, everywhere := false, false
		for l := range p.named {
			if path == l.path() || l.member == "" && strings.HasPrefix(path, l.path()) && w.before.has(l) != w.after.has(l) {
				named = true
				everywhere = everywhere || slices.ContainsFunc(p.sets, func(s set) bool { return s.leaf == leaf{l.list, everyItem, l.member} })
			}
		}
		granted := slices.ContainsFunc(stored.Status.Grant.Fields, func(f v1alpha1.FieldChange) bool {
			return covers(f.Path, path) || coversItem(f.Path, path) && w.before.hasItemOf(path) != w.after.hasItemOf(path)
		})
		if !named || !granted && !everywhere {
			faults = append(faults, fmt.Errorf("unnamed write: %s changed %s from %q to %q", w.by, path, w.before[path], w.after[path]))
		}
	}
	return errors.Join(faults...)
}

func (f flat) has(item leaf) bool { return f.hasItemOf(item.path()) }

func (f flat) hasItemOf(path string) bool {
	item, _, _ := strings.Cut(path, ">")
	return slices.ContainsFunc(slices.Collect(maps.Keys(f)), func(other string) bool { return strings.HasPrefix(other, item+">") })
}

// coversItem reports whether a path of the product's lies in the same list item as a flattened one.
func coversItem(product, path string) bool {
	item, _, inList := strings.Cut(path, ">")
	segments := strings.Split(product, "/")
	return inList && covers(strings.Join(segments[:min(len(segments), strings.Count(item, "/")+1)], "/"), item+">")
}

func stateOf(stored *v1alpha1.ObjectPatch) string {
	if ready := meta.FindStatusCondition(stored.Status.Conditions, v1alpha1.ConditionReady); ready != nil {
		return string(stored.Status.State) + "/" + ready.Reason
	}
	return "without a state"
}

func checkState(m *model, p *patch, stored *v1alpha1.ObjectPatch) error {
	const applied, drifted, reverted, incomplete = "Applied/Applied", "NeedsUpdate/Drifted", "Retired/Reverted", "Error/UndoIncomplete"
	want := map[stage][]string{shelved: {"Pending/Paused"}, inForce: {applied}, owingUndo: {incomplete}, undone: {reverted}, superseded: {"Retired/Superseded"}}[p.stage]
	switch {
	case p.doubtful:
		want = append(want, reverted)
	case p.stage != inForce:
	case m.hasDrifted(p):
		want = []string{drifted}
	case p.troubled:
		want = append(want, drifted)
	}
	if p.stage == inForce && p.troubled {
		want = append(want, "Error/DriftRetryLimitExceeded", "Error/InvalidPatch")
	}
	if m.paused() {
		want = append(want, "Pending/Paused")
	}
	if state := stateOf(stored); !slices.Contains(want, state) {
		return fmt.Errorf("wrong state: %s is %s, not %s: %s", p.name, state, strings.Join(want, " or "), stored.Status.Reason)
	}
	return nil
}

var (
	restored = regexp.MustCompile(`Restored:(.*?)(?:\. |\.?$)`)
	paths    = regexp.MustCompile(`/(?:spec|metadata)(?:\[[^\]]*\]|[^\s,;\[])*`)
)

func pathsIn(text string) []string {
	found := paths.FindAllString(text, -1)
	for i := range found {
		found[i] = strings.TrimRight(found[i], ".:")
	}
	return found
}

// checkWords holds that "Restored" is said only of a write, and that an undo names what it left.
func (r *run) checkWords(p *patch, stored *v1alpha1.ObjectPatch) error {
	var written []string
	for _, w := range r.writes {
		if began, begun := r.undoBegan[p.name]; begun && w.by == p.name && w.step >= began {
			written = append(written, w.before.differences(w.after)...)
		}
	}
	message := stored.Status.Reason
	claimed := pathsIn(restored.FindString(message))
	if len(claimed) == 0 && strings.Contains(message, "Restored") {
		return fmt.Errorf("untrue: %s says Restored, and not of what: %s", p.name, message)
	}
	for _, said := range claimed {
		if !slices.ContainsFunc(written, func(path string) bool { return covers(said, path) }) {
			return fmt.Errorf("untrue: %s did not write %s, and says: %s", p.name, said, message)
		}
	}
	if len(claimed) > 0 {
		r.seen[`a message with "Restored"`]++
	} else if p.stage == undone && len(written) == 0 {
		r.seen["a message of an undo that wrote nothing"]++
	}
	others := pathsIn(restored.ReplaceAllString(message, ""))
	for _, l := range p.left {
		if _, ceded := p.ceded[l]; p.stage == undone && !ceded && !slices.ContainsFunc(others, func(said string) bool { return covers(said, l.path()) }) {
			return fmt.Errorf("unsaid: %s left %s, and says: %s", p.name, l, message)
		}
	}
	return nil
}
