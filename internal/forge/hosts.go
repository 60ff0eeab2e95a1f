package forge

import (
	"context"
	"fmt"
	"slices"
)

// Access is how Git reaches one repository.
type Access struct {
	// URL holds no credentials. They go to its scheme, host and port alone.
	URL string
	// Password is empty for a repository that is read without a login.
	Username, Password string
	// New is set while the password is so new that the host may still refuse it.
	New bool
	// Signer, if set, makes the repository's commits.
	Signer Signer `json:"-"`
}

// Remote is a host whose repositories may be read. One that is also a Host takes pull requests.
type Remote interface {
	// Repository returns the name of the repository at a URL, if that is on this host. No other host has the same name.
	Repository(repoURL string) (string, bool)
	// Holds reports whether a name is one that Repository gives.
	Holds(repository string) bool
	Access(ctx context.Context, repository string) (Access, error)
}

// Hosts are all the hosts that the operator allows.
type Hosts []Remote

// Repository names the repository at a URL. An SSH URL has no port of the host's pages, so it may fit two hosts, and then names none.
func (h Hosts) Repository(repoURL string) (string, bool) {
	var names []string
	for _, host := range h {
		if name, ok := host.Repository(repoURL); ok {
			names = append(names, name)
		}
	}
	if len(names) != 1 {
		return "", false
	}
	return names[0], true
}

// Access returns the address of a repository, with the login of its own host.
func (h Hosts) Access(ctx context.Context, repository string) (Access, error) {
	host := h.holder(repository)
	if host == nil {
		return Access{}, &Failure{Message: fmt.Sprintf("Countersign is not configured for the host of %s.", repository), Lasting: true}
	}
	return host.Access(ctx, repository)
}

func (h Hosts) holder(repository string) Remote {
	if i := slices.IndexFunc(h, func(host Remote) bool { return host.Holds(repository) }); i >= 0 {
		return h[i]
	}
	return nil
}

// Writable returns those that take pull requests as one Host, or nil if there are none.
func (h Hosts) Writable() Host {
	if !slices.ContainsFunc(h, func(remote Remote) bool { _, ok := remote.(Host); return ok }) {
		return nil
	}
	return router{h}
}

// router passes each call to the host of its repository.
type router struct{ all Hosts }

func (r router) host(repository string) (Host, error) {
	host, ok := r.all.holder(repository).(Host)
	if !ok {
		return nil, &Failure{Message: fmt.Sprintf("Countersign is not configured for pull requests on the host of %s.", repository), Lasting: true}
	}
	return host, nil
}

func (r router) Repository(repoURL string) (string, bool) {
	name, known := r.all.Repository(repoURL)
	if _, err := r.host(name); !known || err != nil {
		return "", false
	}
	return name, true
}

func (r router) BranchTip(ctx context.Context, repository, branch string) (string, error) {
	host, err := r.host(repository)
	if err != nil {
		return "", err
	}
	return host.BranchTip(ctx, repository, branch)
}

func (r router) DeleteBranch(ctx context.Context, repository, branch string) error {
	host, err := r.host(repository)
	if err != nil {
		return err
	}
	return host.DeleteBranch(ctx, repository, branch)
}

func (r router) EnsurePullRequest(ctx context.Context, spec PullRequestSpec) (PullRequest, error) {
	host, err := r.host(spec.Repository)
	if err != nil {
		return PullRequest{}, err
	}
	return host.EnsurePullRequest(ctx, spec)
}

func (r router) FindPullRequest(ctx context.Context, repository, head string) (*PullRequest, error) {
	host, err := r.host(repository)
	if err != nil {
		return nil, err
	}
	return host.FindPullRequest(ctx, repository, head)
}

func (r router) PullRequest(ctx context.Context, repository string, number int) (PullRequest, error) {
	host, err := r.host(repository)
	if err != nil {
		return PullRequest{}, err
	}
	return host.PullRequest(ctx, repository, number)
}

func (r router) ClosePullRequest(ctx context.Context, repository string, number int, comment string) error {
	host, err := r.host(repository)
	if err != nil {
		return err
	}
	return host.ClosePullRequest(ctx, repository, number, comment)
}
