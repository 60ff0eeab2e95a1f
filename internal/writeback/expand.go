package writeback

import (
	"context"
	"path"
	"slices"

	"github.com/countersign/countersign/internal/writeback/render"
)

// expand adds the owners that no file spells out: those that charts and ApplicationSets make, and those
// whose sources a parent's patches or variables decide. Each round finds the children of the one before.
func (r *repository) expand(ctx context.Context) error {
	for _, chart := range slices.Compact(r.templated) {
		if err := r.expandChart(ctx, chart); err != nil {
			return err
		}
	}
	for range maxDepth {
		var found []*user
		for _, u := range r.declared {
			if u.superseded || u.manifest != nil || u.set != "" || !decidesInputs(u) {
				continue
			}
			forms, err := r.formsAnywhere(ctx, u)
			if err != nil {
				return err
			}
			found = append(found, r.standIns(u, forms)...)
		}
		if found == nil {
			break
		}
		r.declared, r.forms = append(r.declared, found...), map[*user][]form{}
	}
	return nil
}

// expandChart declares what a chart renders for each Application that installs it, or else with its defaults.
func (r *repository) expandChart(ctx context.Context, chart string) error {
	installers := slices.DeleteFunc(slices.Clone(r.declared), func(u *user) bool {
		return u.GetKind() != "Application" || !slices.Contains(r.foldersOf(u), chart)
	})
	if len(installers) == 0 {
		installers = []*user{r.folder("chart", chart, nil)}
	}
	for _, installer := range installers {
		output, err := r.renderOther(ctx, r.tree, installer)
		if err != nil {
			return err
		}
		for _, object := range output.Objects {
			r.declare(object.Value, path.Join(chart, "Chart.yaml")).installer = installer
		}
	}
	return nil
}

// decidesInputs reports whether an object says which files of a repository are read.
func decidesInputs(u *user) bool {
	if u.GetKind() == "HelmRelease" {
		return render.Text(u.Object, "spec", "chart", "spec", "sourceRef", "kind") == "GitRepository"
	}
	return u.GetKind() == "ApplicationSet" || render.IsOwner(u.Unstructured)
}

// standIns returns the users that take a manifest's place, if it does not tell by itself what is read.
func (r *repository) standIns(u *user, forms []form) (users []*user) {
	if u.GetKind() == "ApplicationSet" {
		if u.superseded = true; len(forms) < max(1, len(r.above(u))) { // Some parent could not be rendered.
			forms = append(forms, form{user: u})
		}
		for _, f := range forms {
			for _, app := range generated(r.tree, f.user) {
				app.installer, app.several = f.installer, len(forms) > 1
				users = append(users, app)
			}
		}
		return users
	}
	if !slices.ContainsFunc(forms, func(f form) bool { return !slices.Equal(r.inputsOf(f.user), r.inputsOf(u)) }) {
		return nil
	}
	for _, f := range forms {
		users = append(users, f.user)
	}
	if u.superseded = true; len(forms) < len(r.above(u)) {
		raw := *u
		raw.superseded, raw.manifest = false, u
		users = append(users, &raw)
	}
	return users
}
