package writeback

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/countersign/countersign/internal/writeback/render"
	"github.com/countersign/countersign/internal/writeback/sibling"
	"github.com/countersign/countersign/internal/writeback/yamledit"
)

// helmCandidates lists the edits for a chart: a post-renderer that sets the value, then the likeliest
// keys in each place where the owner keeps values, then a new patch in a post-renderer.
func (p *planner) helmCandidates(g goal, changes []yamledit.Change) (candidates []candidate) {
	release := p.object.Source.Release
	renderers := p.ownerPlace().in("spec", "postRenderers").items()
	var patches []patchPlace
	for _, renderer := range slices.Backward(renderers) {
		candidates = append(candidates, p.transformerCandidates(renderer.in("kustomize"), g)...)
		patches = append(patches, p.patchesOf(renderer.in("kustomize"))...)
	}
	setting, adding := p.patchCandidates(patches, g, changes)
	candidates = append(candidates, setting...)
	search := p.search(release, g, changes)
	candidates = append(candidates, p.valueCandidates(search, p.options())...)
	if !release.PostRendered {
		return slices.Concat(candidates, p.fileCandidates(search), p.templateCandidates(search), p.newKeyCandidates(search))
	}
	last := p.ownerPlace().in("spec", "postRenderers", yamledit.End)
	if len(renderers) > 0 {
		last = renderers[len(renderers)-1]
	}
	return slices.Concat(candidates, adding, p.newPatches(last.in("kustomize"), p.target.Name, changes))
}

// inflatedCandidates lists the edits of values for the kustomization's helmCharts entry that renders the target.
func (p *planner) inflatedCandidates(g goal, changes []yamledit.Change) []candidate {
	for _, chart := range p.object.Source.Inflated {
		if kustomization := documents(p.tree, chart.File); kustomization != nil && chart.Release.TemplateOf(p.target.Kind, p.mayName) != "" {
			return p.valueCandidates(p.search(chart.Release, g, changes), []place{kustomization[0].in("helmCharts", index(chart.Index))})
		}
	}
	return nil
}

// valueCandidates writes each of the likeliest keys into each place that keeps a release's values.
// The options are its settings, strongest first.
func (p *planner) valueCandidates(s *search, options []place) (candidates []candidate) {
	assigning := p.assigner(s, options)
	for i, assignment := range s.assignments {
		candidates = append(candidates, assigning(assignment, i+1, func(ctx context.Context) bool { return s.moves(ctx, i) })...)
	}
	return candidates
}

// assigner returns a function that lists the ways to write one assignment, as a group.
func (p *planner) assigner(s *search, options []place) func([]yamledit.Change, int, func(context.Context) bool) []candidate {
	layers, foreign := p.valueLayers(s.release, options)
	var defaults []place
	if s.release.Defaults != "" {
		defaults = firstDocument(documents(p.tree, s.release.Defaults))
	}
	return func(assignment []yamledit.Change, group int, promising func(context.Context) bool) (candidates []candidate) {
		// A list is assigned whole, and what Git does not hold may have come from a Secret.
		if c := assignment[0]; render.List(c.Value) != nil && slices.ContainsFunc(foreign, func(layer place) bool { return layer.has(c.Path) }) {
			return nil
		}
		assignment[0].Comment = p.change.Comment
		for _, c := range placeValues(options, layers, defaults, assignment) {
			c.group, c.promising = group, promising
			candidates = append(candidates, p.aroundAnchors(s, c)...)
		}
		return candidates
	}
}

// valueLayers returns the editable places of a release's values, strongest first, and the values that are not in Git.
func (p *planner) valueLayers(release *render.Release, options []place) (places, foreign []place) {
	for _, layer := range slices.Backward(release.Layers) {
		switch {
		case layer.File != "" && !layer.Frozen && layer.Optional && !p.tree.Taken(layer.File):
			if name, err := p.tree.Place(layer.File); err == nil && !strings.Contains(name, render.Unknown) {
				places = append(places, place{file: name, missing: true})
			}
		case layer.File != "" && !layer.Frozen:
			places = append(places, firstDocument(documents(p.tree, layer.File))...)
		case layer.File != "":
			foreign = append(foreign, firstDocument(documents(p.tree, layer.File))...)
		case layer.ConfigMap != nil:
			written := p.configMapPlaces(layer)
			if places = append(places, written...); written == nil {
				foreign = append(foreign, place{value: layer.Text}.embedded()...)
			}
		case layer.Inline != "":
			holder := options[len(options)-1].in(layer.Inline)
			if i := slices.IndexFunc(options, func(o place) bool { return o.has([]string{layer.Inline}) }); i >= 0 {
				holder = options[i].in(layer.Inline)
			}
			if layer.Embedded {
				places = append(places, firstDocument(holder.embedded())...)
			} else {
				places = append(places, holder)
			}
		}
	}
	return places, foreign
}

func firstDocument(places []place) []place { return places[:min(1, len(places))] }

// specificity orders the places for a value, most specific first.
func specificity(layer place, holds, isDefaults bool) int {
	isFile := layer.file != "" && (len(layer.at) == 0 || layer.value != nil)
	general := isFile && layer.configMap == nil && sibling.General(layer.file)
	switch {
	case holds && !general:
		return 0
	case layer.missing:
		return 2
	case isFile && !general:
		return 1
	case isFile && !isDefaults:
		return 3
	case isDefaults:
		return 5
	case layer.value != nil:
		return 4
	}
	return 6
}

// depthIn counts how much of the way to a key a layer has already.
func depthIn(layer place, key []string) (n int) {
	for n < len(key) && layer.has(key[:n+1]) {
		n++
	}
	return n
}

// placeValues returns the ways to write an assignment: where the owner's own values set the key now, then in its
// own files, in those for every environment, in its inline values, and in the chart's own file.
func placeValues(options, layers, defaults []place, assignment []yamledit.Change) (candidates []candidate) {
	for _, settings := range options {
		for _, parameter := range settings.in("parameters").items() {
			if c := assignment[0]; render.Text(parameter.value, "name") == strings.Join(c.Path, ".") {
				return parameterCandidates(parameter, assignment)
			}
		}
	}
	holds := func(layer place) bool {
		return slices.ContainsFunc(assignment, func(c yamledit.Change) bool { return layer.has(c.Path) })
	}
	order := slices.Concat(layers, defaults)
	if i := slices.IndexFunc(layers, holds); i >= 0 {
		order = order[:i+1] // Weaker layers are masked.
	}
	rank := func(layer place) []int {
		isDefaults := len(defaults) > 0 && layer.file == defaults[0].file
		return []int{specificity(layer, holds(layer), isDefaults), -depthIn(layer, assignment[0].Path)}
	}
	slices.SortStableFunc(order, func(a, b place) int { return slices.Compare(rank(a), rank(b)) })
	for _, layer := range order {
		if !assignment[0].Remove || holds(layer) {
			candidates = append(candidates, layer.edit(assignment...))
		}
	}
	return candidates
}

func parameterCandidates(parameter place, assignment []yamledit.Change) []candidate {
	c := assignment[0]
	// Argo CD expands $variables in a parameter, and reads $$ as $.
	hasVariable := strings.Contains(strings.ReplaceAll(render.Text(parameter.value, "value"), "$$", ""), "$")
	switch {
	case len(assignment) > 1, render.Map(c.Value) != nil, render.List(c.Value) != nil, hasVariable:
		return nil
	case c.Remove:
		return []candidate{parameter.set(nil)}
	case c.Value == nil:
		return []candidate{parameter.in("value").set("null")}
	}
	return []candidate{parameter.in("value").set(strings.ReplaceAll(fmt.Sprint(c.Value), "$", "$$"))}
}
