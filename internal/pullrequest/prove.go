package pullrequest

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/version"
	"k8s.io/client-go/discovery"

	v1 "github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/fault"
	"github.com/countersign/countersign/internal/forge"
	"github.com/countersign/countersign/internal/gitops"
	"github.com/countersign/countersign/internal/writeback"
)

// Discovery tells what the cluster serves.
type Discovery interface {
	ServerVersion() (*version.Info, error)
	ServerGroupsAndResources() ([]*metav1.APIGroup, []*metav1.APIResourceList, error)
}

// Place is a source that a pull request can change.
type Place struct {
	gitops.Source
	// Repository is the host's name for it.
	Repository string
}

// Holds reports whether a pull request goes to this place. Without one, any place will do.
func (p Place) Holds(pull *v1.PullRequest) bool {
	return pull == nil || p.Repository == pull.Repository && (p.Branch == "" || p.Branch == pull.Base)
}

// Places returns an owner's branches on a host, which may be nil, the likeliest first, or why there is none.
// Only the path is taken from a source's URL, so no owner can send a clone or a token elsewhere.
func Places(host gitops.Host, owner *gitops.Found) ([]Place, error) {
	if host == nil {
		return nil, errNoHost
	}
	sources, err := owner.Editable(host)
	var places []Place
	for _, source := range sources {
		repository, _ := host.Repository(source.URL)
		if !slices.ContainsFunc(places, func(p Place) bool { return p.Repository == repository && p.Branch == source.Branch }) {
			places = append(places, Place{source, repository})
		}
	}
	return places, err
}

// Look proves a draft against the tip of a pull request's base or, without one, at the first place that renders the target.
// It writes nothing.
func (p Publisher) Look(ctx context.Context, draft *Draft, pull *v1.PullRequest) (forge.Proof, error) {
	return p.prove(ctx, draft, pull, nil)
}

// Declares reports whether the commit that the owner reports for a place holds a draft's changes.
func (p Publisher) Declares(ctx context.Context, draft *Draft, at Place) (bool, error) {
	job, err := p.job(ctx, draft, at)
	if err != nil {
		return false, err
	}
	job.At = at.Commit
	proof, err := p.Git.Run(ctx, job, nil)
	if fault.Refused(err) {
		return false, nil
	}
	return err == nil && len(proof.Files) == 0, err
}

// prove only looks, unless it is given mayPush.
func (p Publisher) prove(ctx context.Context, draft *Draft, pull *v1.PullRequest, mayPush func(forge.Proof) (bool, error)) (forge.Proof, error) {
	places, err := Places(p.Host, draft.Owner)
	if err != nil {
		return forge.Proof{}, err
	}
	var refusal error
	for _, at := range places {
		if !at.Holds(pull) {
			continue
		}
		job, err := p.job(ctx, draft, at)
		if err != nil {
			return forge.Proof{}, err
		}
		if pull != nil {
			job.Base = pull.Base
		}
		if mayPush == nil || draft.Vet != nil {
			job.Request.Accepted = writeback.AnyConsequences
		}
		if mayPush != nil {
			job.Commit = &forge.Commit{Branch: draft.Branch, Message: draft.Story.CommitMessage(), Time: draft.Time}
		}
		proof, err := p.Git.Run(ctx, job, mayPush)
		// An edit elsewhere would get round the refusal, unseen by the users that this repository declares.
		if !fault.Refused(err) || proof.Renders {
			return proof, err
		}
		refusal = cmp.Or(refusal, err)
	}
	return forge.Proof{}, cmp.Or(refusal, fault.Refuse("%s no longer reads the branch that the pull request is for.", gitops.Name(draft.Owner.Owner)))
}

// job gathers what rendering a draft's owner at one place takes.
func (p Publisher) job(ctx context.Context, draft *Draft, at Place) (job forge.Job, err error) {
	request := writeback.Request{RepoURL: at.URL, Owner: draft.Owner.Object, Changes: draft.Changes, Autoscaled: draft.Autoscaled, ClusterName: draft.ClusterName}
	if request.KubeVersion, request.APIVersions, err = p.capabilities(); err != nil {
		return job, fmt.Errorf("asking the API server what it serves: %w", err)
	}
	if request.Related, request.Siblings, err = p.Finder.Surroundings(ctx, draft.Owner, at.Source); err != nil {
		return job, err
	}
	return forge.Job{Repository: at.Repository, Base: at.Branch, Request: request, Exact: draft.Exact, Others: p.otherSources(draft.Owner, at)}, nil
}

// otherSources returns the owner's other repositories that may be read. A pinned one counts once the owner reports its commit.
func (p Publisher) otherSources(owner *gitops.Found, at Place) (others []forge.Source) {
	for _, source := range owner.Sources {
		repository, ours := p.Reads().Repository(source.URL)
		other := forge.Source{URL: source.URL, Repository: repository, Branch: source.Branch}
		if gitops.IsCommit(source.Commit) {
			other.Commit = source.Commit
		}
		if ours && repository != at.Repository && (other.Commit != "" || source.Refusal == "") && !slices.Contains(others, other) {
			others = append(others, other)
		}
	}
	return others
}

// capabilities returns what Argo CD and Flux tell a chart about the cluster.
func (p Publisher) capabilities() (kubeVersion string, apis []string, err error) {
	info, err := p.Discovery.ServerVersion()
	if err != nil {
		return "", nil, err
	}
	_, lists, err := p.Discovery.ServerGroupsAndResources()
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
