package writeback

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/countersign/countersign/internal/writeback/render"
	"github.com/countersign/countersign/internal/writeback/yamledit"
)

// An owner's manifest is not always what the cluster gets: the build that applies it may add a
// namespace, patches or variables. This file works out the forms that a declared owner takes.

// form is an owner as one parent applies it.
type form struct {
	*user
	parent *user
}

// formsOf returns a declared owner as each of the declared owners above it applies it. There is none for a root.
func (r *repository) formsOf(ctx context.Context, u *user) (forms []form, err error) {
	forms, known := r.forms[u]
	if known || u.file == "" || u.set != "" || u.manifest != nil {
		return forms, nil
	}
	r.forms[u] = nil // An owner may apply itself, or its own parent.
	for _, declared := range r.above(u) {
		parents, err := r.formsOf(ctx, declared)
		if err != nil {
			return nil, err
		}
		if parents == nil {
			parents = []form{{user: declared}}
		}
		for _, parent := range parents {
			if forms, err = r.addForm(ctx, forms, u, parent.user); err != nil {
				return nil, err
			}
		}
	}
	r.forms[u] = forms
	return forms, nil
}

// formsAnywhere is formsOf, except that where no declared owner applies a manifest, the kustomizations that include it count.
func (r *repository) formsAnywhere(ctx context.Context, u *user) (forms []form, err error) {
	if u.installer != nil || len(r.above(u)) > 0 {
		return r.formsOf(ctx, u)
	}
	for _, folder := range r.outermost([]string{u.file}) {
		if forms, err = r.addForm(ctx, forms, u, folder); err != nil {
			return nil, err
		}
	}
	return forms, nil
}

// above returns the other declared owners that read an owner's manifest. Twins count as one.
func (r *repository) above(u *user) (parents []*user) {
	for _, other := range r.declared {
		if other != u && !other.superseded && (u.installer == nil || other == u.installer) && r.reads(other, u.file) &&
			!slices.ContainsFunc(parents, func(parent *user) bool { return r.twins(parent, other) }) {
			parents = append(parents, other)
		}
	}
	return parents
}

func (r *repository) addForm(ctx context.Context, forms []form, u, parent *user) ([]form, error) {
	output, err := r.renderOther(ctx, r.tree, parent)
	if err != nil {
		return nil, err
	}
	ref := refOf(u.Unstructured)
	found := find(output, ref)
	if ref.Namespace = ""; len(found) == 0 { // The build may move it.
		found = find(output, ref)
	}
	for _, i := range found {
		applied := *u
		applied.manifest, applied.installer, applied.superseded = u, parent, false
		applied.Unstructured = &unstructured.Unstructured{Object: output.Objects[i].Value}
		if len(found) == 1 || slices.Equal(r.inputsOf(u), r.inputsOf(&applied)) {
			forms = append(forms, form{&applied, parent})
		}
	}
	return forms, nil
}

// adoptApplied takes an owner that was given as one of the repository's manifests for what is applied from it.
func (p *planner) adoptApplied(ctx context.Context) error {
	i := slices.IndexFunc(p.repo.declared, func(d *user) bool { return yamledit.Equal(d.Object, p.owner.Object) })
	if i < 0 {
		return nil
	}
	manifest := p.repo.declared[i]
	forms, err := p.repo.formsAnywhere(ctx, manifest)
	if len(forms) == 1 {
		p.owner, p.parent = forms[0].user, forms[0].parent
		p.owner.name = refOf(p.owner.Unstructured).String()
	} else {
		p.owner.unsure = p.owner.GetKind() == "Kustomization" && len(p.repo.above(manifest)) > 0
	}
	return err
}

// match is how a possible parent renders an owner.
type match struct {
	user                  *user
	renders, same, within bool
	// obstacle is why a source that might render it does not.
	obstacle error
}

// match renders a possible parent as its manifest has it. It costs more to render it as it is applied,
// so that is done only where it can matter.
func (p *planner) match(ctx context.Context, parent *user, owners ...*user) (match, error) {
	m, object, err := p.matchAs(ctx, parent, owners)
	if err != nil || m.within && !render.Mentions(object.Written, "${") {
		return m, err
	}
	forms, err := p.repo.formsOf(ctx, parent)
	var best match
	for _, f := range forms {
		applied, _, err := p.matchAs(ctx, f.user, owners)
		if err != nil || applied.same {
			return applied, err
		}
		if applied.within && !best.within {
			best = applied
		}
	}
	if best.within {
		return best, nil
	}
	return m, err
}

func (p *planner) matchAs(ctx context.Context, parent *user, owners []*user) (m match, object render.Object, err error) {
	output, err := p.repo.render(ctx, p.tree, parent)
	if err != nil {
		return m, object, err
	}
	found := find(output, refOf(owners[0].Unstructured))
	if i := slices.IndexFunc(output.Sources, func(s *render.Source) bool { return s.Err != nil }); i >= 0 && len(found) == 0 {
		m.obstacle = output.Sources[i].Err
	}
	if m.user, m.renders = parent, len(found) == 1; m.renders {
		object = output.Objects[found[0]]
		m.same, m.within = resembles(object, owners...)
	}
	return m, object, nil
}
