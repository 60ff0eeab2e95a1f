package remedy

import (
	"cmp"
	"context"
	"crypto/sha1"
	"fmt"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/version"

	v1 "github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/fieldpath"
	"github.com/countersign/countersign/internal/forge"
)

const repoURL = "https://git.example.com/org/apps.git"

// memoryHost is a repository and its pull requests. A commit is the value of each field that it declares.
type memoryHost struct {
	// request is called before and after each request, and may fail it.
	request func() error
	// beforePush sees each commit that is about to reach a branch.
	beforePush func(branch string, proof forge.Proof)
	// consequences are what an edit of the target brings.
	consequences []v1.Consequence

	// renders counts the jobs that only read.
	renders int

	main     string
	commits  map[string]map[string]string
	branches map[string]string
	pulls    []*memoryPull
}

type memoryPull struct {
	forge.PullRequest
	branch string
}

func (h *memoryHost) commit(parent, note string, fields ...v1.FieldChange) string {
	id, tree := fmt.Sprintf("%x", sha1.Sum(fmt.Append(nil, parent, note, fields))), map[string]string{}
	maps.Copy(tree, h.commits[parent])
	for _, field := range fields {
		tree[field.Path] = field.After
	}
	h.commits[id] = tree
	return id
}

func (h *memoryHost) merge(pull *memoryPull) {
	var edit []v1.FieldChange
	for path, value := range h.commits[h.branches[pull.branch]] {
		if value != h.commits[pull.BaseSHA][path] {
			edit = append(edit, v1.FieldChange{Path: path, After: value})
		}
	}
	h.main = h.commit(h.main, "merge", edit...)
	pull.Open, pull.Merged, pull.MergeSHA = false, true, h.main
}

func (h *memoryHost) open() []*memoryPull {
	return slices.DeleteFunc(slices.Clone(h.pulls), func(pull *memoryPull) bool { return !pull.Open })
}

// write makes a change whose request, or whose answer, may be lost.
func (h *memoryHost) write(change func()) error {
	if err := h.request(); err != nil {
		return err
	}
	change()
	return h.request()
}

func (h *memoryHost) Run(_ context.Context, job forge.Job, mayPush func(forge.Proof) (bool, error)) (forge.Proof, error) {
	if err := h.request(); err != nil {
		return forge.Proof{}, err
	}
	change := job.Request.Changes[0]
	field, proof := change.Fields[0], forge.Proof{Repository: job.Repository, Base: "main", BaseSHA: cmp.Or(job.At, h.main), Renders: true}
	proof.Original = &unstructured.Unstructured{Object: map[string]any{"apiVersion": change.Target.APIVersion}}
	for path, value := range h.commits[proof.BaseSHA] {
		if err := fieldpath.Set(proof.Original.Object, path, value); err != nil {
			return proof, err
		}
	}
	switch declared := h.commits[proof.BaseSHA][field.Path]; {
	case job.RenderOnly && h.commits[proof.BaseSHA] == nil:
		return proof, &forge.Failure{Message: "no such commit", Refused: true}
	case job.RenderOnly:
		h.renders++
		return proof, nil
	case declared == field.After:
		return proof, nil
	case job.Exact && declared != field.Before:
		return proof, &forge.Failure{Message: "the owner must be synced first"}
	case !job.Exact:
		proof.Consequences = h.consequences
	}
	proof.Files, proof.Edit, proof.Target = []string{"shop.yaml"}, fmt.Sprint(field), &unstructured.Unstructured{}
	proof.Target.SetName(change.Target.Name)
	if job.Commit == nil {
		return proof, nil
	}
	branch := job.Commit.Branch
	proof.Commit, proof.BranchSHA = h.commit(proof.BaseSHA, job.Commit.Message, field), h.branches[branch]
	if push, err := mayPush(proof); err != nil || !push {
		return proof, err
	}
	return proof, h.write(func() {
		h.beforePush(branch, proof)
		h.branches[branch] = proof.Commit
	})
}

func (*memoryHost) Repository(url string) (string, bool) { return "org/apps", url == repoURL }

func (h *memoryHost) BranchTip(_ context.Context, _, branch string) (string, error) {
	if branch == "main" {
		return h.main, h.request()
	}
	return h.branches[branch], h.request()
}

func (h *memoryHost) DeleteBranch(_ context.Context, _, branch string) error {
	return h.write(func() { delete(h.branches, branch) })
}

func (h *memoryHost) find(branch string) *memoryPull {
	if i := slices.IndexFunc(h.pulls, func(pull *memoryPull) bool { return pull.branch == branch }); i >= 0 {
		return h.pulls[i]
	}
	return nil
}

func (h *memoryHost) show(pull *memoryPull) forge.PullRequest {
	pull.HeadSHA = cmp.Or(h.branches[pull.branch], pull.HeadSHA)
	return pull.PullRequest
}

func (h *memoryHost) EnsurePullRequest(_ context.Context, spec forge.PullRequestSpec) (current forge.PullRequest, err error) {
	err = h.write(func() {
		if h.find(spec.Head) == nil {
			number := len(h.pulls) + 1
			h.pulls = append(h.pulls, &memoryPull{forge.PullRequest{Number: number, URL: fmt.Sprint("pull/", number), BaseSHA: h.main, Open: true}, spec.Head})
		}
		current = h.show(h.find(spec.Head))
	})
	return current, err
}

func (h *memoryHost) FindPullRequest(_ context.Context, _, branch string) (*forge.PullRequest, error) {
	if err := h.request(); err != nil || h.find(branch) == nil {
		return nil, err
	}
	return new(h.show(h.find(branch))), nil
}

func (h *memoryHost) PullRequest(_ context.Context, _ string, number int) (forge.PullRequest, error) {
	return h.show(h.pulls[number-1]), h.request()
}

func (h *memoryHost) ClosePullRequest(_ context.Context, _ string, number int, _ string) error {
	return h.write(func() { h.pulls[number-1].Open = false })
}

func (*memoryHost) ServerVersion() (*version.Info, error) { return &version.Info{}, nil }

func (*memoryHost) ServerGroupsAndResources() ([]*metav1.APIGroup, []*metav1.APIResourceList, error) {
	return nil, nil, nil
}
