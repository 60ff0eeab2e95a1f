package writeback

import (
	"context"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/countersign/countersign/internal/writeback/render"
	"github.com/countersign/countersign/internal/writeback/sibling"
	"github.com/countersign/countersign/internal/writeback/yamledit"
)

// Not every environment leaves a trace in Git. But an owner that lays settings of its own over a file shows that the
// file is meant for others too, so that file is not edited, whether or not one of those is known.

// common refuses a candidate whose place is by its nature not the owner's alone, or returns nil.
func (p *planner) common(ctx context.Context, c candidate) error {
	if c.file == "" || c.configMap != nil {
		return nil
	}
	if other := p.otherName(c.file); other != "" {
		return refuse("%s is also known as %s, by a symbolic link, so another environment may use it.", c.file, other)
	}
	if p.object.Source.Release == nil {
		return nil
	}
	own, err := p.laidOver(ctx, c)
	if own != "" {
		return refuse("%s is for more than this environment, as %s lays %s over it.", c.file, p.owner.name, own)
	}
	return err
}

// otherName returns a name that links give a file, and that is not merely where the owner's is stored.
func (p *planner) otherName(file string) string {
	var inputs []string
	for _, source := range p.output.Sources {
		inputs = append(inputs, source.Inputs()...)
	}
	for _, given := range pathsOf(p.owner.Object) {
		if given.text != "" {
			inputs = append(inputs, path.Clean(given.text))
		}
	}
	for _, link := range p.repo.index.Links(file) {
		target, _ := p.tree.Resolve(link)
		within := func(input string) bool { return strings.HasPrefix(input, link+"/") }
		ours := p.repo.index.Reaches(inputs, link) || slices.ContainsFunc(inputs, within)
		if !ours || sibling.Parallel(target, link) {
			return link
		}
	}
	return ""
}

// laidOver names what a Helm owner has of its own above a candidate's file, or returns "".
func (p *planner) laidOver(ctx context.Context, c candidate) (string, error) {
	release := p.object.Source.Release
	var files []string
	for _, layer := range release.Layers {
		if name := resolved(p.tree, []string{layer.File})[0]; layer.File != "" && !layer.Frozen && name != release.Defaults {
			files = append(files, name)
		}
	}
	i := slices.Index(files, c.file)
	if i < 0 {
		return p.laidOverChart(c, files), nil
	}
	for _, stronger := range files[i+1:] {
		if p.repo.siblings.Peers(c.file, stronger) {
			continue
		}
		if shared, err := p.shared(ctx, stronger); err != nil {
			return "", err
		} else if !shared {
			return stronger, nil
		}
	}
	return "", nil
}

// laidOverChart is laidOver for a file of the chart. Its other files, and its keys, may be named for one environment.
func (p *planner) laidOverChart(c candidate, files []string) string {
	names, setting := p.environmentNames()
	where := c.file
	for _, change := range c.changes {
		where += "/" + strings.Join(change.Path, "/")
	}
	named := slices.ContainsFunc(strings.Split(where, "/"), func(part string) bool { return slices.Contains(names, part) })
	switch isTemplate := c.content != nil; {
	case !isTemplate && (named || !sibling.General(c.file)):
		return ""
	case files != nil:
		return files[len(files)-1]
	}
	return setting
}

var environmentKey = regexp.MustCompile(`(?i)(^|\.)(env|environment|stage|cluster|region)(name)?$`)

// environmentNames returns what the owner's inline values and parameters call its environment, and one such setting.
func (p *planner) environmentNames() (names []string, setting string) {
	var visit func(key string, value any)
	visit = func(key string, value any) {
		if text := render.Text(value); text != "" && environmentKey.MatchString(key) {
			names, setting = append(names, text), fmt.Sprintf("%s: %s", key, text)
		}
		for inner, member := range render.Map(value) {
			if key == "" || key == "global" {
				visit(inner, member)
			}
		}
	}
	for _, options := range p.options() {
		embedded, _ := yamledit.Documents([]byte(render.Text(options.value, "values")))
		visit("", render.Map(embedded, "0"))
		visit("", render.Map(options.value, "values"))
		visit("", render.Map(options.value, "valuesObject"))
		for _, parameter := range render.List(options.value, "parameters") {
			visit(render.Text(parameter, "name"), render.Text(parameter, "value"))
		}
	}
	return names, setting
}
