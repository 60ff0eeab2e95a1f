package writeback

import (
	"fmt"
	"slices"
	"strings"

	"github.com/countersign/countersign/internal/writeback/render"
	"github.com/countersign/countersign/internal/writeback/yamledit"
)

// maxProbes bounds the keys that are tried, which leaves attempts for a post-renderer.
const maxProbes = 25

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
	// With values that are not known, a key may feed templates that this render leaves out.
	if release.Unread == "" {
		layers := p.valueLayers()
		for i, assignment := range guessValues(release, p.target, g, g.in(p.object.Value), changes) {
			for _, c := range p.placeValues(layers, assignment) {
				c.group = i + 1
				candidates = append(candidates, c)
			}
		}
	}
	if !release.PostRendered {
		return candidates
	}
	last := p.ownerPlace().in("spec", "postRenderers", yamledit.End)
	if len(renderers) > 0 {
		last = renderers[len(renderers)-1]
	}
	return slices.Concat(candidates, adding, p.newPatches(last.in("kustomize"), p.target.Name, changes))
}

// valueLayers returns the editable places of the owner's values, strongest first.
func (p *planner) valueLayers() (places []place) {
	for _, layer := range slices.Backward(p.object.Source.Release.Layers) {
		if layer.File != "" && !layer.Frozen {
			places = append(places, firstDocument(documents(p.tree, layer.File))...)
		}
		if layer.Inline == "" {
			continue
		}
		options := p.options()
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
	return places
}

func firstDocument(places []place) []place { return places[:min(1, len(places))] }

// placeValues returns the ways to write an assignment: where the key is set now, then in the owner's
// files, in its inline values, and in the chart's own file.
func (p *planner) placeValues(layers []place, assignment []yamledit.Change) (candidates []candidate) {
	for _, options := range p.options() {
		for _, parameter := range options.in("parameters").items() {
			if c := assignment[0]; render.Text(parameter.value, "name") == strings.Join(c.Path, ".") {
				return parameterCandidates(parameter, assignment)
			}
		}
	}
	holds := func(layer place) bool {
		return slices.ContainsFunc(assignment, func(c yamledit.Change) bool { return layer.has(c.Path) })
	}
	var order []place
	if i := slices.IndexFunc(layers, holds); i >= 0 {
		order = slices.Clone(layers[:i+1]) // Weaker layers are masked.
		slices.Reverse(order)
	} else {
		var inline, unused []place
		for _, layer := range layers {
			switch {
			case layer.file != "":
				order = append(order, layer)
			case layer.value != nil:
				inline = append(inline, layer)
			default:
				unused = append(unused, layer)
			}
		}
		order = append(order, inline...)
		if defaults := p.object.Source.Release.Defaults; defaults != "" {
			order = append(order, firstDocument(documents(p.tree, defaults))...)
		}
		order = append(order, unused...)
	}
	for _, layer := range order {
		if !assignment[0].Remove || holds(layer) {
			candidates = append(candidates, layer.edit(assignment...))
		}
	}
	return candidates
}

func parameterCandidates(parameter place, assignment []yamledit.Change) []candidate {
	c := assignment[0]
	switch {
	case len(assignment) > 1, render.Map(c.Value) != nil, render.List(c.Value) != nil, strings.Contains(render.Text(parameter.value, "value"), "$"):
		return nil
	case c.Remove:
		return []candidate{parameter.set(nil)}
	case c.Value == nil:
		return []candidate{parameter.in("value").set("null")}
	}
	return []candidate{parameter.in("value").set(fmt.Sprint(c.Value))}
}
