package writeback

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/countersign/countersign/internal/fieldpath"
	"github.com/countersign/countersign/internal/writeback/render"
	"github.com/countersign/countersign/internal/writeback/yamledit"
)

// patchPlace is a strategic merge patch or a list of JSON Patch operations.
type patchPlace struct {
	place
	// own is set if the patch names the target, so that more may be added to it.
	own bool
	// entry is the kustomization's entry, if this patch is all of it.
	entry *place
}

// patchesOf returns the patches of a kustomization that may apply to the target, last first.
func (p *planner) patchesOf(settings place) (patches []patchPlace) {
	for _, key := range []string{"patchesStrategicMerge", "patches", "patchesJson6902"} {
		for _, entry := range settings.in(key).items() {
			file, inline := render.Text(entry.value, "path"), entry.in("patch")
			if text := render.Text(entry.value); strings.Contains(text, "\n") {
				inline = entry
			} else if text != "" {
				file = text
			}
			found := inline.embedded()
			if file != "" {
				found = documents(p.tree, p.beside(settings, file))
			}
			for _, document := range found {
				kind, name := render.Text(document.value, "kind"), render.Text(document.value, "metadata", "name")
				target := render.Map(entry.value, "target")
				if target != nil {
					kind, name = render.Text(target, "kind"), strings.ReplaceAll(render.Text(target, "name"), `\`, "")
				}
				broad := target != nil && (name == "" || strings.ContainsAny(name, "*|(["))
				if own := kind == p.target.Kind && p.mayName(name); own || broad && (kind == "" || strings.Contains(kind, p.target.Kind)) {
					patches = append(patches, patchPlace{place: document, own: own})
					if file == "" && len(found) == 1 {
						patches[len(patches)-1].entry = new(entry)
					}
				}
			}
		}
	}
	slices.Reverse(patches)
	return patches
}

// patchCandidates returns edits of the patches that set the field, and additions to the target's other patches.
func (p *planner) patchCandidates(patches []patchPlace, g goal, changes []yamledit.Change) (setting, adding []candidate) {
	for _, existing := range patches {
		if render.List(existing.value) != nil {
			if edits := p.intoOperations(render.List(existing.value), changes); edits != nil {
				setting = append(setting, existing.rewrite(edits)...)
			}
			if existing.own {
				var appended []yamledit.Change
				for _, operation := range p.operations(changes) {
					appended = append(appended, yamledit.Change{Path: []string{yamledit.End}, Value: operation, Comment: p.change.Comment})
				}
				adding = append(adding, existing.edit(appended...))
			}
			continue
		}
		if existing.has(g.path) {
			setting = append(setting, existing.rewrite(changes)...)
		}
		if merges := p.asMerge(changes); existing.own && merges != nil && (!existing.has(g.path) || g.value == nil) {
			adding = append(adding, existing.edit(merges...))
		}
	}
	return setting, adding
}

// rewrite edits a patch. If that leaves nothing for it to do, removing its entry is tried first.
func (p patchPlace) rewrite(changes []yamledit.Change) []candidate {
	edit := p.edit(changes...)
	if rest, err := applyAll(p.value, changes); err != nil || p.entry == nil || !idle(rest) {
		return []candidate{edit}
	}
	if list := p.entry.at[:len(p.entry.at)-1]; p.entry.alone {
		return []candidate{place{file: p.file, document: p.document, encrypted: p.encrypted, at: list}.set(nil), edit}
	}
	return []candidate{p.entry.set(nil), edit}
}

// idle reports whether a patch only names or tests its target.
func idle(body any) bool {
	if render.Map(body) == nil {
		return !slices.ContainsFunc(render.List(body), func(operation any) bool { return render.Text(operation, "op") != "test" })
	}
	for _, head := range [][]string{{"apiVersion"}, {"kind"}, {"metadata", "name"}, {"metadata", "namespace"}} {
		body, _ = yamledit.Change{Path: head, Remove: true}.On(body)
	}
	return hollow(body)
}

func hollow(value any) bool {
	members := render.Map(value)
	return members != nil && !slices.ContainsFunc(slices.Collect(maps.Values(members)), func(member any) bool { return !hollow(member) })
}

// asMerge restates changes for a strategic merge patch, or returns nil if they name an item by position.
func (p *planner) asMerge(changes []yamledit.Change) (merges []yamledit.Change) {
	for _, c := range changes {
		for i, segment := range c.Path {
			_, _, keyed := yamledit.Selector(segment)
			if render.List(p.object.Value, c.Path[:i]...) != nil && (!keyed || c.Remove && i == len(c.Path)-1) {
				return nil
			}
		}
		c.Remove = false // A null deletes.
		merges = append(merges, c)
	}
	return merges
}

// positions returns a path with an index in place of each key, as far as the target has it.
func (p *planner) positions(path []string) []string {
	out := slices.Clone(path)
	for i, segment := range path {
		if list := render.List(p.object.Value, path[:i]...); list != nil {
			if out[i] = yamledit.End; yamledit.Index(list, segment) >= 0 {
				out[i] = index(yamledit.Index(list, segment))
			}
		}
	}
	return out
}

// intoOperations restates changes as edits of the values of existing operations, or returns nil.
func (p *planner) intoOperations(operations []any, changes []yamledit.Change) (edits []yamledit.Change) {
	for n, c := range changes {
		positions := p.positions(c.Path)
		for i, operation := range slices.Backward(operations) {
			at := fieldpath.Split(render.Text(operation, "path"))
			value, hasValue := yamledit.Get(operation, "value")
			if !hasValue || render.Text(operation, "op") == "test" || len(at) == 0 || len(at) > len(positions) {
				continue
			}
			last := len(at) - 1
			item, _ := yamledit.Get(p.object.Value, c.Path[:len(at)]...)
			appends := at[last] == yamledit.End && (yamledit.Equal(value, item) || c.Path[last] != "0" && yamledit.Index([]any{value}, c.Path[last]) == 0)
			if !slices.Equal(at[:last], positions[:last]) || !appends && (at[last] != positions[last] || at[last] == yamledit.End) {
				continue
			}
			if c.Path = slices.Concat([]string{index(i), "value"}, c.Path[len(at):]); c.Remove && len(c.Path) == 2 {
				c.Path = c.Path[:1]
			}
			edits = append(edits, c)
			break
		}
		if len(edits) <= n {
			return nil
		}
	}
	return edits
}

// operations restates changes as a JSON Patch. Its tests stop the build if a list is ever reordered.
func (p *planner) operations(changes []yamledit.Change) (operations []any) {
	for _, c := range changes {
		positions, exists := p.positions(c.Path), 0
		for exists < len(c.Path) && p.declares(c.Path[:exists+1]) {
			if key, _, keyed := yamledit.Selector(c.Path[exists]); keyed && positions[exists] != c.Path[exists] {
				value, _ := yamledit.Get(p.object.Written, slices.Concat(positions[:exists+1], []string{key})...)
				test := map[string]any{"op": "test", "path": fieldpath.Join(positions[:exists+1]...) + fieldpath.Join(key), "value": value}
				if !slices.ContainsFunc(operations, func(other any) bool { return yamledit.Equal(other, test) }) {
					operations = append(operations, test)
				}
			}
			exists++
		}
		if parent := c.Path[:len(c.Path)-1]; exists == len(c.Path) && render.List(p.object.Value, parent...) != nil && slices.Equal(positions[len(parent):], c.Path[len(parent):]) {
			item, _ := yamledit.Get(p.object.Written, positions...)
			operations = append(operations, map[string]any{"op": "test", "path": fieldpath.Join(positions...), "value": item})
		}
		operation := map[string]any{"op": "replace", "path": fieldpath.Join(positions...), "value": c.Value}
		if c.Remove {
			operation = map[string]any{"op": "remove", "path": fieldpath.Join(positions...)}
		} else if exists < len(c.Path) {
			value, _ := yamledit.Change{Path: c.Path[exists+1:], Value: c.Value}.On(nil)
			operation = map[string]any{"op": "add", "path": fieldpath.Join(positions[:exists+1]...), "value": value}
		}
		operations = append(operations, operation)
	}
	return operations
}

func (p *planner) declares(path []string) bool {
	value, _ := yamledit.Get(p.object.Value, path...)
	return value != nil
}

// pastFirstItem reports whether a change is in a list's second or a later item, which a merge moves to the front.
func (p *planner) pastFirstItem(c yamledit.Change) bool {
	return !slices.EqualFunc(c.Path, p.positions(c.Path), func(segment, position string) bool { return position == segment || position == "0" })
}

// newPatches returns ways to add a patch for the target to a kustomization. A merge patch reads best,
// but Kustomize may reorder or replace the lists that it touches, and then operations do the job.
func (p *planner) newPatches(settings place, name string, changes []yamledit.Change) (candidates []candidate) {
	var bodies []any
	head := map[string]any{"apiVersion": p.object.Value["apiVersion"], "kind": p.target.Kind, "metadata": map[string]any{"name": name}}
	if merges := p.asMerge(changes); merges != nil {
		if body, err := applyAll(head, merges); err == nil {
			bodies = append(bodies, body)
		}
	}
	if bodies = append(bodies, p.operations(changes)); slices.ContainsFunc(changes, p.pastFirstItem) {
		slices.Reverse(bodies)
	}
	target := map[string]any{"kind": p.target.Kind, "name": regexp.QuoteMeta(name)}
	targets := []any{target}
	if namespace := render.Text(p.object.Value, "metadata", "namespace"); namespace != "" {
		targets = append(targets, map[string]any{"kind": target["kind"], "name": target["name"], "namespace": namespace})
	}
	for _, target := range targets {
		for _, body := range bodies {
			// Kustomize trims a patch, so one that ends in a line break could not be nested in another.
			entry := map[string]any{"target": target, "patch": strings.TrimSuffix(string(yamledit.Marshal(body)), "\n")}
			candidates = append(candidates, settings.edit(yamledit.Change{Path: []string{"patches", yamledit.End}, Value: entry, Comment: p.change.Comment}))
		}
	}
	return candidates
}
