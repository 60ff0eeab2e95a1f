package writeback

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/countersign/countersign/internal/writeback/render"
	"github.com/countersign/countersign/internal/writeback/yamledit"
)

// A field that Flux fills in from a ${variable} is changed by changing the variable. Its placeholder is never overwritten.

// substituted reports whether Flux fills in a field of the target.
func (p *planner) substituted(path []string) bool {
	written, _ := yamledit.Get(p.object.Written, path...)
	value, _ := yamledit.Get(p.object.Value, path...)
	return p.maySubstitute() && render.Mentions(written, "${") || render.Mentions(written, "$") && !yamledit.Equal(written, value)
}

// maySubstitute reports whether, for want of the real parent, there is no telling if Flux substitutes variables in the target.
func (p *planner) maySubstitute() bool {
	return p.owner.unsure && p.owner.GetKind() == "Kustomization" && p.owner.parent == nil || p.owner.presumed && strings.Contains(p.target.APIVersion, "fluxcd.io")
}

// fluxValue is a variable of a Kustomization, with the ConfigMap that decides it, if one is known to.
type fluxValue struct {
	name, value string
	configMap   *unstructured.Unstructured
}

// setVariable adopts the first change of a variable that is proven to bring a field to its goal.
func (p *planner) setVariable(ctx context.Context, g goal, changes []yamledit.Change) error {
	refusal := refuse("%s of %s is a ${variable} that Flux substitutes, and Git is not known to define it. Change the variable where it is defined.", g, p.target)
	if len(changes) != 1 || changes[0].Remove || p.maySubstitute() {
		return final{refusal}
	}
	if err := p.repo.survey(ctx); err != nil {
		return err
	}
	at := goal{path: changes[0].Path}
	var obstacle error
	for _, match := range fluxVariable.FindAllStringSubmatch(render.Text(at.in(p.object.Written)), -1) {
		v, known := p.variable(match[1], match[2])
		if !known {
			continue
		}
		for _, value := range replacements(v.value, fmt.Sprint(at.in(p.object.Value)), fmt.Sprint(changes[0].Value)) {
			next, err := p.tryVariable(ctx, g, v, fmt.Sprint(value))
			if err == nil {
				*p = *next
				return nil
			}
			if _, refused := errors.AsType[*Refusal](err); refused {
				obstacle = cmp.Or(obstacle, error(final{refuse("%s of %s is Flux's ${variable} %s. %v", g, p.target, v.name, err)}))
			} else if !errors.Is(err, errNoEffect) {
				return err
			}
		}
	}
	return cmp.Or(obstacle, error(final{refusal}))
}

// variable finds the value of one of the owner's variables, which may be its default, unless it may come from a Secret alone.
func (p *planner) variable(name, byDefault string) (v fluxValue, known bool) {
	postBuild := render.Map(p.owner.Object, "spec", "postBuild")
	if value, inline := render.Map(postBuild, "substitute")[name]; inline {
		return fluxValue{name: name, value: fmt.Sprint(value)}, true
	}
	v, decides := fluxValue{name: name, value: byDefault}, true
	for _, ref := range slices.Backward(render.List(postBuild, "substituteFrom")) {
		configMap := (&catalog{repository: p.repo, user: p.owner}).find(render.Text(ref, "kind"), p.owner.GetNamespace(), render.Text(ref, "name"))
		if configMap == nil || configMap.GetKind() != "ConfigMap" {
			decides = false // It may define the variable too.
			continue
		}
		value, defines := render.Map(configMap.Object, "data")[name]
		if defines {
			v = fluxValue{name: name, value: fmt.Sprint(value)}
		}
		if decides && v.configMap == nil && p.repo.estate.supplyFor(p.owner, "ConfigMap", p.owner.GetNamespace(), configMap.GetName()) != nil {
			v.configMap = configMap
		}
		if defines {
			return v, p.repo.estate.supplies["ConfigMap/"+configMap.GetName()] != nil
		}
	}
	return v, decides && byDefault != ""
}

// tryVariable sets a variable in its ConfigMap or, if that concerns others, in the owner, which outranks every ConfigMap.
func (p *planner) tryVariable(ctx context.Context, g goal, v fluxValue, value string) (*planner, error) {
	var obstacle error
	if v.configMap != nil {
		next, err := p.editVariables(ctx, g, v, value)
		_, isFinal := errors.AsType[final](err)
		if _, refused := errors.AsType[*Refusal](err); !refused || isFinal {
			return next, err
		}
		obstacle = err
	}
	next, err := p.attempt(ctx, g, p.ownerPlace().in("spec", "postBuild", "substitute", v.name).set(value), true)
	if _, refused := errors.AsType[*Refusal](err); refused {
		return nil, cmp.Or(obstacle, err)
	}
	return next, err
}

// editVariables is the same task for whatever applies the ConfigMap, after which only the owner may render differently.
func (p *planner) editVariables(ctx context.Context, g goal, v fluxValue, value string) (*planner, error) {
	supplied := p.repo.estate.supplyFor(p.owner, "ConfigMap", p.owner.GetNamespace(), v.configMap.GetName())
	key := goal{[]string{"data", v.name}, value}
	up := p.above(supplied.by, refOf(supplied.Unstructured))
	if err := up.start(ctx); err != nil {
		return nil, err
	}
	if declared := key.in(up.object.Value); declared != key.in(v.configMap.Object) && declared != value {
		return nil, stale(key, newUser(v.configMap))
	}
	if err := up.reach(ctx, []goal{key}); err != nil {
		return nil, err
	}
	edited, err := yamledit.Change{Path: key.path, Value: value}.On(v.configMap.Object)
	if err != nil {
		return nil, err
	}
	next := new(*p)
	next.tree, next.checked, next.owner = up.tree, up.checked, p.owner.reading(v.configMap.GetName(), render.Map(edited))
	if err := next.proveOwnRender(ctx, p, g, candidate{place: place{file: up.target.String()}}, true); err != nil {
		return nil, err
	}
	return next, next.proveReaders(ctx, supplied, v, render.Map(edited))
}

// proveReaders checks that the others who take variables or values from a ConfigMap render as before.
func (p *planner) proveReaders(ctx context.Context, supplied *provision, v fluxValue, edited map[string]any) error {
	r, name := p.repo, supplied.GetName()
	for _, d := range r.index.Naming(name) {
		r.want(d.File)
	}
	if err := r.survey(ctx); err != nil {
		return err
	}
	for _, u := range r.estate.users {
		if u.idle || u.key == p.owner.key || r.standsForGiven(u) || !names(u.Object["spec"], name) {
			continue
		}
		if theirs := r.estate.supplyFor(u, "ConfigMap", u.GetNamespace(), name); theirs != nil && theirs.by.key != supplied.by.key && !r.standsForGiven(theirs.by) {
			continue
		}
		before, err := r.renderOther(ctx, p.tree, u.reading(name, v.configMap.Object))
		if err != nil {
			return err
		}
		after, err := r.renderOther(ctx, p.tree, u.reading(name, edited))
		if err != nil {
			return err
		}
		if i := slices.IndexFunc(after.Sources, func(s *render.Source) bool { return s.Err != nil }); i >= 0 {
			return refuse("ConfigMap %s is also read by %s, which cannot be checked: %v.", name, u.name, after.Sources[i].Err)
		}
		if what := difference(before.Objects, after.Objects); what != "" {
			return refuse("ConfigMap %s is also read by %s, where the edit would change %s.", name, u.name, what)
		}
		p.checked = append(slices.Clip(p.checked), u.name)
	}
	return nil
}
