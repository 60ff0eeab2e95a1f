package writeback

import (
	"cmp"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/countersign/countersign/internal/writeback/render"
	"github.com/countersign/countersign/internal/writeback/yamledit"
)

// transformerCandidates returns edits of the entries of a kustomization that set the field without being a patch.
func (p *planner) transformerCandidates(settings place, g goal) (candidates []candidate) {
	last := g.path[len(g.path)-1]
	switch {
	case last == "image" && render.Text(g.value) != "":
		for _, entry := range settings.in("images").items() {
			candidates = append(candidates, imageCandidates(entry, render.Text(g.in(p.object.Value)), render.Text(g.value))...)
		}
	case g.String() == "/spec/replicas":
		for _, entry := range settings.in("replicas").items() {
			if !p.mayName(render.Text(entry.value, "name")) {
				continue
			}
			if g.value != nil {
				entry = entry.in("count")
			}
			candidates = append(candidates, entry.set(g.value))
		}
	case p.target.Kind == "ConfigMap" && len(g.path) == 2 && g.path[0] == "data":
		for _, generator := range settings.in("configMapGenerator").items() {
			if p.mayName(render.Text(generator.value, "name")) {
				candidates = append(candidates, p.generatorCandidates(generator, last, g.value)...)
			}
		}
	case slices.Contains(g.path, "metadata"):
		holders := []place{settings.in("commonLabels"), settings.in("commonAnnotations"), settings.in("commonMetadata", "labels"), settings.in("commonMetadata", "annotations")}
		for _, entry := range settings.in("labels").items() {
			holders = append(holders, entry.in("pairs"))
		}
		for _, holder := range holders {
			if holder.has([]string{last}) {
				candidates = append(candidates, holder.in(last).set(g.value))
			}
		}
	}
	return candidates
}

// newTransformers adds an entry to images or replicas, which is how overlays usually set those.
func (p *planner) newTransformers(settings place, name string, g goal) []candidate {
	add := func(list string, entry map[string]any) []candidate {
		return []candidate{settings.edit(yamledit.Change{Path: []string{list, yamledit.End}, Value: entry, Comment: p.change.Comment})}
	}
	from, to := render.SplitImage(render.Text(g.in(p.object.Value))), render.SplitImage(render.Text(g.value))
	switch {
	case g.String() == "/spec/replicas" && g.value != nil:
		return add("replicas", map[string]any{"name": name, "count": g.value})
	case g.path[len(g.path)-1] == "image" && from.Name == to.Name && to.NewTag != "" && to.Digest == "":
		return add("images", map[string]any{"name": to.Name, "newTag": to.NewTag})
	case p.target.Kind == "ConfigMap" && len(g.path) == 2 && g.path[0] == "data" && g.value != nil && hashedName.MatchString(name):
		entry := map[string]any{"name": hashedName.FindStringSubmatch(name)[1], "behavior": "merge", "literals": []any{g.path[1] + "=" + render.Text(g.value)}}
		return slices.Concat(add("configMapGenerator", entry), add("configMapGenerator", merged(entry, map[string]any{"namespace": p.target.Namespace})))
	}
	return nil
}

// imageCandidates edits an entry of images, if it is the one that produces the current image.
func imageCandidates(entry place, current, wanted string) []candidate {
	from, to := render.SplitImage(current), render.SplitImage(wanted)
	if text := render.Text(entry.value); text != "" { // Argo CD's form: [old=]name[:tag]
		original, replacement, renamed := strings.Cut(text, "=")
		if !renamed {
			original, replacement = from.Name, text
		}
		if render.SplitImage(replacement).Name != from.Name {
			return nil
		}
		if renamed || to.Name != from.Name {
			wanted = original + "=" + wanted
		}
		return []candidate{entry.set(wanted)}
	}
	if cmp.Or(render.Text(entry.value, "newName"), render.Text(entry.value, "name")) != from.Name {
		return nil
	}
	var changes []yamledit.Change
	if to.Name != from.Name {
		changes = append(changes, yamledit.Change{Path: []string{"newName"}, Value: to.Name})
	}
	if to.NewTag != from.NewTag || to.Digest != from.Digest {
		changes = append(changes,
			yamledit.Change{Path: []string{"newTag"}, Value: to.NewTag, Remove: to.NewTag == ""},
			yamledit.Change{Path: []string{"digest"}, Value: to.Digest, Remove: to.Digest == ""})
	}
	return []candidate{entry.edit(changes...)}
}

// generatorCandidates edits the literal, env file or file that gives a generated ConfigMap a key, or adds a literal.
func (p *planner) generatorCandidates(generator place, key string, value any) (candidates []candidate) {
	var literal any
	if value != nil {
		literal = key + "=" + render.Text(value)
	}
	for _, entry := range generator.in("literals").items() {
		if strings.HasPrefix(render.Text(entry.value), key+"=") {
			candidates = append(candidates, entry.set(literal))
		}
	}
	line := regexp.MustCompile(`(?m)^(\x{feff}?[ \t]*` + regexp.QuoteMeta(key) + `=)[^\r\n]*(\r?\n|\z)`)
	for _, entry := range append(generator.in("envs").items(), generator.in("env")) {
		name, _ := p.tree.Resolve(p.beside(generator, render.Text(entry.value)))
		if content, err := p.tree.Read(name); err == nil && line.Match(content) {
			replacement := ""
			if value != nil {
				replacement = "${1}" + strings.ReplaceAll(render.Text(value), "$", "$$") + "${2}"
			}
			candidates = append(candidates, wholeFile(name, content, line.ReplaceAllString(string(content), replacement)))
		}
	}
	for _, entry := range generator.in("files").items() {
		own, file, renamed := strings.Cut(render.Text(entry.value), "=")
		if !renamed {
			own, file = path.Base(own), own
		}
		name, _ := p.tree.Resolve(p.beside(generator, file))
		if content, err := p.tree.Read(name); own == key && value == nil {
			candidates = append(candidates, entry.set(nil))
		} else if own == key && err == nil {
			candidates = append(candidates, wholeFile(name, content, render.Text(value)))
		}
	}
	if candidates == nil && value != nil {
		candidates = []candidate{generator.in("literals", yamledit.End).set(literal)}
	}
	return candidates
}

func wholeFile(name string, before []byte, after string) candidate {
	return candidate{place: place{file: name, encrypted: strings.Contains(string(before), "ENC[AES256_GCM,")}, content: append([]byte{}, after...)}
}
