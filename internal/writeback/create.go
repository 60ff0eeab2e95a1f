package writeback

import (
	"context"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/countersign/countersign/internal/writeback/render"
	"github.com/countersign/countersign/internal/writeback/yamledit"
)

var unsafeInFileName = regexp.MustCompile(`[^a-z0-9.-]+`)

// create adds the request's object to the owner's first source that is made of manifests.
func (p *planner) create(ctx context.Context) (string, error) {
	var err error
	if p.output, err = p.repo.render(ctx, p.tree, p.owner); err != nil {
		return "", err
	}
	if err := p.unrendered(0); err != nil {
		return "", err
	}
	object := manifestOf(p.change.Object.Object)
	if found := find(p.output, p.target); len(found) > 0 {
		if contained(object, p.output.Objects[found[0]].Value) {
			p.object = p.output.Objects[found[0]]
			return "", nil
		}
		return "", refuse("%s already declares a different %s.", p.owner.name, p.target)
	}
	i := slices.IndexFunc(p.output.Sources, func(s *render.Source) bool { return s.Type != render.Helm })
	if i < 0 {
		return "", refuse("%s installs a Helm chart, which has no place for another manifest.", p.owner.name)
	}
	next := *p
	if err := next.addManifest(p.output.Sources[i], object); err != nil {
		return "", err
	}
	if next.output, err = p.repo.render(ctx, next.tree, p.owner); err != nil {
		return "", err
	}
	if err := next.unrendered(0); err != nil {
		return "", err
	}
	if what := difference(append(slices.Clip(p.output.Objects), render.Object{Value: object}), next.output.Objects); what != "" {
		return "", refuse("%s would not apply the new manifest as approved: its build changes %s.", p.owner.name, what)
	}
	for _, i := range find(next.output, p.target) {
		if created := next.output.Objects[i]; created.Clusters != nil {
			return "", p.refuseClusters(created)
		}
	}
	if err := next.proveOthers(ctx, p.tree); err != nil {
		return "", err
	}
	*p = next
	p.object.Value = object
	return objectDiff(p.target, nil, object), nil
}

func (p *planner) addManifest(source *render.Source, object map[string]any) error {
	base := unsafeInFileName.ReplaceAllString(strings.ToLower(p.target.Kind+"-"+p.target.Name), "-") + ".yaml"
	name := path.Join(source.Dir, base)
	if p.tree.Taken(name) {
		return refuse("The manifest would go into %s, which exists.", name)
	}
	content, err := yamledit.Apply(nil, 0, yamledit.Change{Value: object, Comment: p.change.Comment})
	if err != nil {
		return refuse("%s cannot be written as YAML: %v.", p.target, err)
	}
	p.tree = p.tree.With(name, content)
	if source.Type != render.Kustomize {
		return nil
	}
	for _, root := range firstDocument(documents(p.tree, render.KustomizationFile(p.tree, source.Dir))) {
		if p.tree, _, err = root.in("resources", yamledit.End).set(base).apply(p.tree, p.owner); err != nil {
			return refuse("%s cannot be edited: %v.", root.file, err)
		}
	}
	return nil
}

// manifestOf returns an object without what the API server keeps in it.
func manifestOf(object map[string]any) map[string]any {
	manifest, metadata := maps.Clone(object), maps.Clone(render.Map(object, "metadata"))
	for _, key := range []string{"uid", "resourceVersion", "generation", "creationTimestamp", "managedFields"} {
		delete(metadata, key)
	}
	delete(manifest, "status")
	manifest["metadata"] = metadata
	return manifest
}
