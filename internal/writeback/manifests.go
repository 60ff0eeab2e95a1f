package writeback

import (
	"cmp"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/countersign/countersign/internal/writeback/render"
	"github.com/countersign/countersign/internal/writeback/yamledit"
)

func index(i int) string { return strconv.Itoa(i) }

// manifestCandidates lists the edits for a directory or a kustomization: where the value is set,
// then the manifest, then a patch that exists, then a new one.
func (p *planner) manifestCandidates(g goal, changes []yamledit.Change) []candidate {
	settings := p.settings()
	var patches []patchPlace
	var candidates []candidate
	for _, s := range settings {
		candidates = append(candidates, p.transformerCandidates(s, g)...)
		patches = append(patches, p.patchesOf(s)...)
	}
	setting, adding := p.patchCandidates(patches, g, changes)
	candidates = append(candidates, setting...)
	candidates = append(candidates, p.inflatedCandidates(g, changes)...)
	manifests := p.manifests(patches)
	for _, manifest := range manifests {
		candidates = append(candidates, manifest.edit(tidy(manifest, changes)...))
	}
	candidates = append(candidates, adding...)
	source := p.object.Source
	name, prefix, suffix := p.target.Name, source.Prefix, source.Suffix
	if root := p.overlay(manifests); len(root) > 0 {
		prefix, suffix = cmp.Or(prefix, render.Text(root[0].value, "namePrefix")), cmp.Or(suffix, render.Text(root[0].value, "nameSuffix"))
		name = strings.TrimSuffix(strings.TrimPrefix(name, prefix), suffix) // Patches run before the same file's prefix is added.
		candidates = slices.Concat(candidates, p.newTransformers(root[0], name, g), p.newPatches(root[0], name, changes))
	} else {
		name = strings.TrimSuffix(strings.TrimPrefix(name, prefix), suffix)
	}
	if source.Options != nil {
		candidates = append(candidates, p.newPatches(p.ownerPlace().in(source.Options...), name, changes)...)
	}
	return candidates
}

// overlay returns the kustomization that takes new patches: the source's own or, where Flux generates that, the
// outermost one around the target's manifest.
func (p *planner) overlay(manifests []place) []place {
	if source := p.object.Source; source.Type == render.Kustomize {
		return documents(p.tree, render.KustomizationFile(p.tree, source.Dir))
	}
	for _, name := range p.output.Read {
		if render.IsKustomization(name) && len(manifests) > 0 && p.repo.index.Reaches([]string{path.Dir(name)}, manifests[0].file) {
			return documents(p.tree, name)
		}
	}
	return nil
}

// tidy widens the removal of an inert map's last member to that map.
func tidy(manifest place, changes []yamledit.Change) []yamledit.Change {
	if len(changes) != 1 || !changes[0].Remove || !manifest.has(changes[0].Path) {
		return changes
	}
	path := changes[0].Path
	for n := len(path) - 1; n > 0 && slices.Contains(inert, path[n-1]) && len(render.Map(manifest.value, path[:n]...)) == 1; n-- {
		path = path[:n]
	}
	return []yamledit.Change{{Path: path, Remove: true}}
}

func (p *planner) ownerPlace() place { return place{value: p.owner.Object} }

// options returns the places of the owner's settings for its source, strongest first.
func (p *planner) options() (places []place) {
	source := p.object.Source
	if source.Options == nil {
		return nil
	}
	for _, name := range slices.Backward(source.OptionFiles) {
		for _, document := range documents(p.tree, name) {
			places = append(places, document.in(source.Options[len(source.Options)-1]))
		}
	}
	return append(places, p.ownerPlace().in(source.Options...))
}

// settings returns everything with the shape of a kustomization that takes part in the build, outermost first.
func (p *planner) settings() []place {
	places := p.options()
	for _, name := range p.output.Read {
		if render.IsKustomization(name) {
			places = append(places, documents(p.tree, name)...)
		}
	}
	return places
}

// beside resolves a name that a kustomization, or the owner's settings, give.
func (p *planner) beside(settings place, name string) string {
	if settings.file == "" {
		return path.Join(p.object.Source.Dir, name)
	}
	return path.Join(path.Dir(settings.file), name)
}

// manifests returns the documents that may be the target, best first. A build may have put more around their names.
func (p *planner) manifests(patches []patchPlace) (found []place) {
	files := p.output.Read
	if p.object.File != "" {
		files = []string{p.object.File}
	}
	var visit func(document place)
	visit = func(document place) {
		kind, name := render.Text(document.value, "kind"), render.Text(document.value, "metadata", "name")
		if kind == p.target.Kind && p.mayName(name) {
			found = append(found, document)
		} else if strings.HasSuffix(kind, "List") {
			for _, item := range document.in("items").items() {
				visit(item)
			}
		}
	}
	for _, name := range files {
		content, _ := p.tree.Read(name)
		if p.object.File == "" && !render.MayDeclare(content, p.target.Kind, render.Text(p.object.Written, "metadata", "name")) ||
			slices.ContainsFunc(patches, func(other patchPlace) bool { return other.file == name && other.embedding == nil }) {
			continue
		}
		parsed := documents(p.tree, name)
		if parsed == nil && p.object.File != "" { // Editing it says what is wrong with it.
			found = append(found, place{file: name})
		}
		for _, document := range parsed {
			visit(document)
		}
	}
	slices.SortStableFunc(found, func(a, b place) int { return cmp.Compare(p.resemblance(b), p.resemblance(a)) })
	return found
}

func (p *planner) resemblance(manifest place) int {
	score := 2 * len(render.Text(manifest.value, "metadata", "name"))
	if render.Text(manifest.value, "metadata", "namespace") == p.target.Namespace {
		score++
	}
	return score
}

func (p *planner) mayName(name string) bool {
	written := render.Text(p.object.Written, "metadata", "name")
	return name != "" && strings.Contains(written, name) && (p.object.File == "" || name == written)
}
