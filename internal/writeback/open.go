package writeback

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"path"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/countersign/countersign/internal/writeback/bases"
	"github.com/countersign/countersign/internal/writeback/charts"
	"github.com/countersign/countersign/internal/writeback/checkout"
	"github.com/countersign/countersign/internal/writeback/hosts"
	"github.com/countersign/countersign/internal/writeback/render"
)

// open reads the checkouts and finds out who uses them. The planner's repository must be closed.
func open(ctx context.Context, request Request) (*planner, error) {
	if request.Owner == nil || !render.IsOwner(request.Owner) {
		return nil, errors.New("the owner must be an Argo CD Application, a Flux Kustomization or HelmRelease, or a Config Sync RootSync or RepoSync")
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	tree, err := request.open()
	if err != nil {
		return nil, err
	}
	access := hosts.New(request.AllowedHosts, request.Downloads)
	renderer := &render.Renderer{
		RepoURL: cmp.Or(request.RepoURL, fluxAddress(tree, request)), Charts: charts.New(access), Bases: bases.New(access), ChartTrees: map[string]*checkout.Tree{},
		KubeVersion: request.KubeVersion, APIVersions: apiVersions(request), Branch: request.Branch, DefaultBranch: request.DefaultBranch,
		Cluster: clusterName(request),
	}
	repo := newRepository(tree, renderer, request)
	maps.Copy(renderer.ChartTrees, request.ChartTrees)
	for url, dir := range request.ChartDirs {
		other, err := checkout.Open(dir)
		if err != nil {
			repo.close()
			return nil, err
		}
		renderer.ChartTrees[url] = other
	}
	if repo.read(); request.Offline && !request.OfOwner {
		if err := repo.adoptApplied(ctx); err != nil {
			repo.close()
			return nil, err
		}
	}
	return &planner{request: request, repo: repo, tree: tree, owner: repo.given[0]}, nil
}

// fluxAddress returns the URL of the GitRepository through which Flux reads the checkout, if the request holds it:
// the owner's, or its parent's if the chart is elsewhere or the edit is of the owner itself.
func fluxAddress(tree *checkout.Tree, request Request) string {
	owners := request.Related
	if !request.OfOwner {
		owners = slices.Concat([]*unstructured.Unstructured{request.Owner}, owners)
	}
	for _, owner := range owners {
		ref, chart := render.Map(owner.Object, "spec", "sourceRef"), render.Map(owner.Object, "spec", "chart", "spec")
		if chart != nil && render.IsChart(tree, path.Clean(render.Text(chart, "chart"))) {
			ref = render.Map(chart, "sourceRef")
		}
		if ref == nil || !render.IsOwner(owner) {
			continue
		}
		for _, source := range named(request.Related, cmp.Or(render.Text(ref, "namespace"), owner.GetNamespace()), render.Text(ref, "name")) {
			if url := render.Text(source.Object, "spec", "url"); source.GetKind() == "GitRepository" && !strings.Contains(url, "${") {
				return url
			}
		}
		break // The next may read another repository.
	}
	return ""
}

// turnTo makes a change the one to plan. The edits so far stay.
func (p *planner) turnTo(change Change) {
	// A comment may land in a chart's template or in a string that Flux substitutes, where these would act.
	change.Comment = strings.NewReplacer("{", "(", "}", ")", "$", "").Replace(change.Comment)
	p.change, p.target, p.object = change, p.presentName(change.target()), render.Object{}
}

// apiVersions returns the APIs that the cluster is known to serve, since charts leave out what it does not.
func apiVersions(request Request) []string {
	versions := slices.Clone(request.APIVersions)
	add := func(version, kind string) { versions = append(versions, version, version+"/"+kind) }
	for _, change := range request.Changes {
		add(change.target().APIVersion, change.target().Kind)
	}
	for _, resource := range render.List(request.Owner.Object, "status", "resources") {
		add(path.Join(render.Text(resource, "group"), render.Text(resource, "version")), render.Text(resource, "kind"))
	}
	for _, entry := range render.List(request.Owner.Object, "status", "inventory", "entries") {
		if id := strings.Split(render.Text(entry, "id"), "_"); len(id) >= 4 { // namespace_name_group_Kind
			add(path.Join(id[len(id)-2], render.Text(entry, "v")), id[len(id)-1])
		}
	}
	slices.Sort(versions)
	return slices.Compact(versions)
}
