package writeback

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	v1 "github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/writeback/render"
	"github.com/countersign/countersign/internal/writeback/yamledit"
)

// A HelmRelease often takes its values from a ConfigMap that its parent renders, from a manifest or
// from a file. An edit there changes that ConfigMap, and perhaps its name, which must concern nobody else.

// configMapPlaces returns where Git holds the text of a layer, if the parent renders it as the owner reads it.
func (p *planner) configMapPlaces(layer render.Layer) (places []place) {
	if i := p.configMapIn(p.parentOutput, *layer.ConfigMap); i < 0 || render.Text(p.parentOutput.Objects[i].Value, "data", layer.ConfigMap.Key) != layer.Text {
		return nil
	} else if layer.Text = render.Text(p.parentOutput.Objects[i].Written, "data", layer.ConfigMap.Key); layer.Text == "" {
		return nil
	}
	for _, name := range p.parentOutput.Read {
		if content, _ := p.tree.Read(name); string(content) == layer.Text {
			places = append(places, firstDocument(documents(p.tree, name))...)
			continue
		}
		for _, document := range documents(p.tree, name) {
			if text := document.in("data", layer.ConfigMap.Key); text.value == layer.Text {
				places = append(places, firstDocument(text.embedded())...)
			}
		}
	}
	for i := range places {
		places[i].configMap = layer.ConfigMap
	}
	return places
}

// releaseIn returns the position of the owner in its parent's output, or -1.
func (p *planner) releaseIn(output *render.Output) int {
	if output == nil {
		return -1
	}
	if found := find(output, refOf(p.owner.Unstructured)); len(found) == 1 {
		return found[0]
	}
	return -1
}

// configMapIn returns the position of the ConfigMap that an entry of valuesFrom names in the parent's output, or -1.
func (p *planner) configMapIn(output *render.Output, ref render.ValuesRef) int {
	i := p.releaseIn(output)
	if i < 0 {
		return -1
	}
	configMap := refOf(p.owner.Unstructured)
	configMap.APIVersion, configMap.Kind = "v1", "ConfigMap"
	configMap.Name = render.Text(output.Objects[i].Value, "spec", "valuesFrom", index(ref.Index), "name")
	if found := find(output, configMap); len(found) == 1 {
		return found[0]
	}
	return -1
}

// reloadValues renders the parent after an edit, and gives the owner the ConfigMap that results.
func (p *planner) reloadValues(ctx context.Context, c candidate) (err error) {
	if p.parentOutput, err = p.repo.render(ctx, p.tree, p.parent); err != nil {
		return err
	}
	i := p.configMapIn(p.parentOutput, *c.configMap)
	if i < 0 {
		return errNoEffect
	}
	p.owner = p.owner.reading(c.configMap.Name, p.parentOutput.Objects[i].Value)
	return nil
}

// proveValues checks that an edit changes nothing but the owner's ConfigMap, and that nothing else reads that.
func (p *planner) proveValues(ctx context.Context, before *planner, c candidate) error {
	expected, actual := slices.Clone(before.parentOutput.Objects), slices.Clone(p.parentOutput.Objects)
	was, is := before.configMapIn(before.parentOutput, *c.configMap), p.configMapIn(p.parentOutput, *c.configMap)
	if from, to := expected[was], actual[is]; variablesIn(from) != variablesIn(to) {
		return final{refuse("The value in %s is a ${variable} that Flux substitutes. Change the variable where it is defined.", c.file)}
	}
	name, release := render.Text(expected[was].Value, "metadata", "name"), p.releaseIn(p.parentOutput)
	configMap, errConfigMap := applyAll(actual[is].Value, []yamledit.Change{
		{Path: []string{"metadata", "name"}, Value: name},
		{Path: []string{"data", c.configMap.Key}, Value: render.Text(expected[was].Value, "data", c.configMap.Key)},
	})
	owner, errOwner := yamledit.Change{Path: []string{"spec", "valuesFrom", index(c.configMap.Index), "name"}, Value: name}.On(actual[release].Value)
	actual[is].Value, actual[release].Value = render.Map(configMap), render.Map(owner)
	if what := difference(expected, actual); what != "" || cmp.Or(errConfigMap, errOwner) != nil {
		return refuse("Editing the values in %s would also change %s.", c.file, what)
	}
	if other := p.otherReader(name, actual); other != "" {
		return refuse("The values in %s are also read by %s.", c.file, other)
	}
	up := p.above(p.parent, v1.ObjectRef{})
	up.output = p.parentOutput
	err := up.proveOthers(ctx, before.tree)
	p.checked = up.checked
	return err
}

func variablesIn(object render.Object) (count int) {
	for key, text := range render.Map(object.Written, "data") {
		if text != render.Text(object.Value, "data", key) {
			count += strings.Count(render.Text(text), "${")
		}
	}
	return count
}

// otherReader names an object besides the owner whose spec refers to a ConfigMap, or returns "".
func (p *planner) otherReader(configMap string, beside []render.Object) string {
	var objects []map[string]any
	for _, object := range beside {
		objects = append(objects, object.Value)
	}
	for _, u := range p.repo.given {
		objects = append(objects, u.Object)
	}
	for _, d := range p.repo.index.Declarations {
		objects = append(objects, d.Object)
	}
	owner := refOf(p.owner.Unstructured)
	for _, object := range objects {
		ref := refOfValue(object)
		if (ref.Kind != owner.Kind || ref.Name != owner.Name) && compatible(ref.Namespace, owner.Namespace) && names(object["spec"], configMap) {
			return ref.String()
		}
	}
	return ""
}

// names reports whether anything in a value has the given name.
func names(value any, name string) bool {
	inner := append(slices.Collect(maps.Values(render.Map(value))), render.List(value)...)
	return render.Text(value, "name") == name || slices.ContainsFunc(inner, func(member any) bool { return names(member, name) })
}
