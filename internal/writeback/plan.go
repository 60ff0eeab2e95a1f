package writeback

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	v1 "github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/writeback/charts"
	"github.com/countersign/countersign/internal/writeback/checkout"
	"github.com/countersign/countersign/internal/writeback/render"
)

// Request asks for the edit that makes an owner apply a change.
type Request struct {
	// Dir is the root of a checkout.
	Dir string `json:"dir"`
	// RepoURL is where the checkout comes from. If it is empty, it is taken from the owner.
	RepoURL string `json:"repoURL,omitempty"`
	// Owner is an Application, Kustomization, HelmRelease, RootSync or RepoSync.
	Owner *unstructured.Unstructured `json:"owner"`
	// Related are the Flux sources and ConfigMaps that owners refer to, and the owner's own owner.
	Related []*unstructured.Unstructured `json:"related,omitempty"`
	// Siblings are other owners that read the repository. Those that it declares are found without being listed.
	Siblings []*unstructured.Unstructured `json:"siblings,omitempty"`
	// Target is the object to change.
	Target v1.ObjectRef `json:"target"`
	// Fields are the approved changes. Side effects are not written. If there are none, they are worked out from Spec.
	Fields []v1.FieldChange `json:"fields,omitempty"`
	// Spec, if given, supplies the values as the proposer wrote them, without the API server's defaults.
	Spec *v1.PatchSpec `json:"spec,omitempty"`
	// Object is a manifest to add, in place of Target and Fields.
	Object *unstructured.Unstructured `json:"object,omitempty"`
	// Comment is written above what the edit adds.
	Comment string `json:"comment,omitempty"`
	// Autoscaled names, by path, the autoscaler that sets a field. Those that the owner renders are found without being listed.
	Autoscaled map[string]string `json:"autoscaled,omitempty"`
	// RemoveAutoscaled removes such fields from Git. Otherwise they are refused.
	RemoveAutoscaled bool `json:"removeAutoscaled,omitempty"`
	// AllowedHosts are the only hosts that charts are downloaded from, as name or name:port.
	AllowedHosts []string `json:"allowedHosts,omitempty"`
}

// Result is a proven edit. Without Files, Git already declares the change.
type Result struct {
	Files []File `json:"files,omitempty"`
	// Diff is the edit as a unified diff.
	Diff string `json:"diff,omitempty"`
	// RenderedDiff shows everything that the owner renders differently.
	RenderedDiff string `json:"renderedDiff,omitempty"`
	// Checked names the other users of the edited files, each of which renders as before.
	Checked []string `json:"checked,omitempty"`
}

// File is one edited file.
type File struct {
	// Path is slash-separated, relative to the checkout, and free of symbolic links.
	Path string `json:"path"`
	// Before is nil for a new file.
	Before []byte `json:"before"`
	After  []byte `json:"after"`
}

// Refusal is the error for a change that no edit can be proven to make.
type Refusal struct {
	// Reason says why, for a person.
	Reason string `json:"reason"`
	// Diff is the change to make by hand.
	Diff string `json:"diff,omitempty"`
}

func (r *Refusal) Error() string { return r.Reason }

func refuse(format string, arguments ...any) *Refusal {
	return &Refusal{Reason: fmt.Sprintf(format, arguments...)}
}

// Plan returns an edit after which the owner renders the change and nothing else new, and every other
// user of the edited files renders as before. It never changes the checkout. An error that is
// not a *Refusal is a bad request, or may pass.
func Plan(ctx context.Context, request Request) (*Result, error) {
	if request.Object != nil {
		request.Target = refOf(request.Object)
	} else if len(request.Fields) == 0 && request.Spec == nil {
		return nil, errors.New("the request holds no change")
	}
	p, err := open(ctx, request)
	if err != nil {
		return nil, err
	}
	defer p.tree.Close()
	result, err := p.plan(ctx)
	if refusal, ok := errors.AsType[*Refusal](err); ok {
		refusal.Diff = cmp.Or(refusal.Diff, p.byHand())
		return nil, refusal
	}
	return result, err
}

// Rendered returns the target as the owner renders it, or a *Refusal.
func Rendered(ctx context.Context, request Request) (*unstructured.Unstructured, error) {
	p, err := open(ctx, request)
	if err != nil {
		return nil, err
	}
	defer p.tree.Close()
	if err := p.start(ctx); err != nil {
		return nil, err
	}
	return &unstructured.Unstructured{Object: p.object.Value}, nil
}

func open(ctx context.Context, request Request) (*planner, error) {
	if request.Owner == nil || !render.IsOwner(request.Owner) {
		return nil, errors.New("the owner must be an Argo CD Application, a Flux Kustomization or HelmRelease, or a Config Sync RootSync or RepoSync")
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	tree, err := checkout.Open(request.Dir)
	if err != nil {
		return nil, err
	}
	renderer := &render.Renderer{
		RepoURL: request.RepoURL, Charts: charts.New(request.AllowedHosts),
		APIVersions: []string{request.Target.APIVersion, request.Target.APIVersion + "/" + request.Target.Kind},
	}
	repo := newRepository(tree, renderer, request.Related, request.Siblings)
	if renderer.RepoURL == "" {
		renderer.RepoURL = repo.address(request.Owner)
	}
	repo.expand(ctx)
	return &planner{request: request, repo: repo, tree: tree, owner: newUser(request.Owner), target: request.Target}, nil
}

func (p *planner) plan(ctx context.Context) (*Result, error) {
	if p.request.Object != nil {
		return p.create(ctx)
	}
	if err := p.start(ctx); err != nil {
		return nil, err
	}
	before := p.object.Value
	goals, err := p.approvedGoals()
	if err != nil {
		return nil, err
	}
	if goals, err = p.leaveToAutoscalers(ctx, goals); err != nil {
		return nil, err
	}
	if err := p.reach(ctx, goals); err != nil {
		return nil, err
	}
	return p.result(excerptDiff(p.target, goals, before, p.object.Value)), nil
}

func (p *planner) result(renderedDiff string) *Result {
	result, original := &Result{}, p.tree.Original()
	for _, name := range p.tree.Changed(original) {
		before, _ := original.Read(name)
		after, _ := p.tree.Read(name)
		file := File{Path: name, Before: before, After: after}
		result.Files, result.Diff = append(result.Files, file), result.Diff+file.diff()
	}
	if len(result.Files) > 0 {
		slices.Sort(p.checked)
		result.RenderedDiff, result.Checked = renderedDiff, slices.Compact(p.checked)
	}
	return result
}

func refOf(obj *unstructured.Unstructured) v1.ObjectRef {
	return v1.ObjectRef{APIVersion: obj.GetAPIVersion(), Kind: obj.GetKind(), Namespace: obj.GetNamespace(), Name: obj.GetName()}
}

func refOfValue(value map[string]any) v1.ObjectRef {
	return refOf(&unstructured.Unstructured{Object: value})
}
