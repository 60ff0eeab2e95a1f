package remedy

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"k8s.io/client-go/discovery"

	"github.com/countersign/countersign/internal/forge"
	"github.com/countersign/countersign/internal/gitops"
)

// job gathers what rendering a draft's owner at one place takes.
func (r *Reconciler) job(ctx context.Context, d *draft, at place) (job forge.Job, err error) {
	job = forge.Job{Repository: at.repository, Base: at.Branch, Request: d.request, Exact: d.exact, Others: r.otherSources(d.through, at)}
	request := &job.Request
	request.RepoURL, request.Owner = at.URL, d.through.Object
	if request.KubeVersion, request.APIVersions, err = r.capabilities(); err != nil {
		return job, fmt.Errorf("asking the API server what it serves: %w", err)
	}
	request.Related, request.Siblings, err = r.Finder.Surroundings(ctx, d.through, at.Source)
	return job, err
}

// otherSources returns the owner's other repositories on the host. A pinned one counts once the owner reports its commit.
func (r *Reconciler) otherSources(owner *gitops.Found, at place) (others []forge.Source) {
	for _, source := range owner.Sources {
		repository, ours := r.Forge.Repository(source.URL)
		other := forge.Source{URL: source.URL, Repository: repository, Branch: source.Branch}
		if gitops.IsCommit(source.Commit) {
			other.Commit = source.Commit
		}
		if ours && repository != at.repository && (other.Commit != "" || source.Refusal == "") && !slices.Contains(others, other) {
			others = append(others, other)
		}
	}
	return others
}

// capabilities returns what Argo CD and Flux tell a chart about the cluster.
func (r *Reconciler) capabilities() (version string, apis []string, err error) {
	info, err := r.discovery.ServerVersion()
	if err != nil {
		return "", nil, err
	}
	_, lists, err := r.discovery.ServerGroupsAndResources()
	if err != nil && !discovery.IsGroupDiscoveryFailedError(err) {
		return "", nil, err
	}
	for _, list := range lists {
		apis = append(apis, list.GroupVersion)
		for _, resource := range list.APIResources {
			if !strings.Contains(resource.Name, "/") {
				apis = append(apis, list.GroupVersion+"/"+resource.Kind)
			}
		}
	}
	return info.GitVersion, apis, nil
}
