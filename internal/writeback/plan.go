package writeback

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	v1 "github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/writeback/checkout"
	"github.com/countersign/countersign/internal/writeback/hosts"
)

// Request asks for the edit that makes an owner apply a change.
type Request struct {
	// Dir is the root of a checkout.
	Dir string `json:"dir"`
	// RepoURL is where the checkout comes from. If it is empty, it is taken from the owner.
	RepoURL string `json:"repoURL,omitempty"`
	// Branch is the one that is checked out. If it is empty, it is taken from the owner.
	Branch string `json:"branch,omitempty"`
	// DefaultBranch is what HEAD means. If it is empty, both main and master are taken for it.
	DefaultBranch string `json:"defaultBranch,omitempty"`
	// Owner is an Application, Kustomization, HelmRelease, RootSync or RepoSync.
	Owner *unstructured.Unstructured `json:"owner"`
	// Related are the Flux sources and ConfigMaps that owners refer to, and the owner's own owner.
	Related []*unstructured.Unstructured `json:"related,omitempty"`
	// Siblings are other owners that read the repository. Those that it declares are found without being listed.
	Siblings []*unstructured.Unstructured `json:"siblings,omitempty"`
	// Changes all go into one edit. If one is refused, all are.
	Changes []Change `json:"changes"`
	// Autoscaled names, by path, the autoscaler that sets a field. Those that the owner renders are found without being listed.
	Autoscaled map[string]string `json:"autoscaled,omitempty"`
	// RemoveAutoscaled removes such fields from Git. Otherwise they are refused.
	RemoveAutoscaled bool `json:"removeAutoscaled,omitempty"`
	// AllowedHosts are the only hosts that charts, remote bases and remote files are downloaded from, as name or name:port.
	AllowedHosts []string `json:"allowedHosts,omitempty"`
	// Downloads holds the logins and the cache for those.
	Downloads hosts.Settings `json:"-"`
	// Tree and ChartTrees are checkouts that are not on disk, in place of Dir and ChartDirs.
	Tree       *checkout.Tree            `json:"-"`
	ChartTrees map[string]*checkout.Tree `json:"-"`
	// ChartDirs holds, by URL, checkouts of the other Git repositories that charts come from. They are only read.
	ChartDirs map[string]string `json:"chartDirs,omitempty"`
	// KubeVersion and APIVersions are what charts are told of the cluster. The APIs of what the owner has applied are added.
	KubeVersion string   `json:"kubeVersion,omitempty"`
	APIVersions []string `json:"apiVersions,omitempty"`
	// ClusterName is the name by which Config Sync knows the cluster. If it is empty, it is taken from the owner or a related object.
	ClusterName string `json:"clusterName,omitempty"`
	// Offline says that no cluster was asked: Siblings may lack some, and Owner may be a manifest of the repository.
	Offline bool `json:"offline,omitempty"`
	// OwnerFile is the file of the checkout that Owner was read from, if it was.
	OwnerFile string `json:"ownerFile,omitempty"`
	// OfOwner says that each target is the owner itself, or an ApplicationSet in Related. The edit goes to whatever declares it.
	OfOwner bool `json:"ofOwner,omitempty"`
	// Accepted is the Digest of the consequences that the edit may have, or AnyConsequences.
	Accepted string `json:"accepted,omitempty"`
}

// Change is one object's part of a request.
type Change struct {
	// Target is the object to change.
	Target v1.ObjectRef `json:"target"`
	// Fields are the approved changes. Of side effects, only removals are written. If there are none, they are worked out from Spec.
	Fields []v1.FieldChange `json:"fields,omitempty"`
	// Spec, if given, supplies the values as the proposer wrote them, without the API server's defaults.
	Spec *v1.PatchSpec `json:"spec,omitempty"`
	// Object is a manifest to add, in place of Target and Fields.
	Object *unstructured.Unstructured `json:"object,omitempty"`
	// Autoscaled is the request's, for this target alone.
	Autoscaled map[string]string `json:"autoscaled,omitempty"`
	// Comment is written above what the edit adds.
	Comment string `json:"comment,omitempty"`
}

func (c Change) target() v1.ObjectRef {
	if c.Object != nil {
		return refOf(c.Object)
	}
	return c.Target
}

func (r Request) open() (*checkout.Tree, error) {
	if r.Tree != nil {
		return r.Tree, nil
	}
	return checkout.Open(r.Dir)
}

// Result is a proven edit. Without Files, Git already declares the change.
type Result struct {
	Files []File `json:"files,omitempty"`
	// Diff is the edit as a unified diff.
	Diff string `json:"diff,omitempty"`
	// RenderedDiff shows the changes as the owner renders them.
	RenderedDiff string `json:"renderedDiff,omitempty"`
	// Checked names the other users of the edited files, each of which renders as before.
	Checked []string `json:"checked,omitempty"`
	// Consequences are all that the owner renders differently besides the change. The request has accepted them.
	Consequences []v1.Consequence `json:"consequences,omitempty"`
	// Causes has, for each consequence, the index of the first change that brings it.
	Causes []int `json:"-"`
	// Targets are the changed and created objects as the owner renders them after the edit. They may hold render.Unknown.
	Targets []*unstructured.Unstructured `json:"targets,omitempty"`
	// Originals are the changed objects as the owner rendered them before the edit.
	Originals []*unstructured.Unstructured `json:"originals,omitempty"`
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
	// Absent is set if the target is not among what the owner could be seen to render.
	Absent bool `json:"absent,omitempty"`
	// Change is the one that is refused, counted from 1. It is 0 if the refusal is about them all.
	Change int `json:"-"`
	// Consequences are set if Diff is a proven edit that only waits for them to be accepted.
	Consequences []v1.Consequence `json:"consequences,omitempty"`
}

func (r *Refusal) Error() string { return r.Reason }

func refuse(format string, arguments ...any) *Refusal {
	return &Refusal{Reason: fmt.Sprintf(format, arguments...)}
}

// Plan returns an edit after which the owner renders the changes and only such consequences as are accepted, and
// every other user of the edited files renders as before. It never changes the checkout. An error that is
// not a *Refusal is a bad request, or may pass.
func Plan(ctx context.Context, request Request) (*Result, error) {
	if len(request.Changes) == 0 || slices.ContainsFunc(request.Changes, func(c Change) bool { return len(c.Fields) == 0 && c.Spec == nil && c.Object == nil }) {
		return nil, errors.New("the request holds no change")
	}
	p, err := open(ctx, request)
	if err != nil {
		return nil, err
	}
	defer p.repo.close()
	var renderedDiff string
	var targets []*unstructured.Unstructured
	causes := causes{}
	for i, change := range request.Changes {
		p.turnTo(change)
		diff, err := p.plan(ctx)
		if refusal, ok := errors.AsType[*Refusal](err); ok {
			refusal.Diff, refusal.Change = cmp.Or(refusal.Diff, p.byHand()), i+1
			return nil, refusal
		} else if err != nil {
			return nil, err
		}
		renderedDiff, targets = renderedDiff+diff, append(targets, &unstructured.Unstructured{Object: p.object.Value})
		causes.note(p.consequences, i)
	}
	p.refresh(targets)
	result := p.result(renderedDiff)
	if err := unconfirmed(result, request.Accepted); err != nil {
		return nil, err
	}
	result.Targets, result.Originals, result.Causes = targets, p.originals, causes.of(result.Consequences)
	return result, nil
}

// Rendered returns an object as the request's owner renders it, or a *Refusal.
func Rendered(ctx context.Context, request Request, target v1.ObjectRef) (*unstructured.Unstructured, error) {
	request.Changes = []Change{{Target: target}}
	objects, err := RenderedAll(ctx, request)
	if err != nil {
		return nil, err
	}
	return objects[0], nil
}

// RenderedAll is Rendered for the target of each of the request's changes.
func RenderedAll(ctx context.Context, request Request) (objects []*unstructured.Unstructured, err error) {
	changes := request.Changes
	request.Changes = nil
	for _, change := range changes {
		request.Changes = append(request.Changes, Change{Target: change.Target})
	}
	p, err := open(ctx, request)
	if err != nil {
		return nil, err
	}
	defer p.repo.close()
	for _, change := range request.Changes {
		p.turnTo(change)
		if err := p.start(ctx); err != nil {
			return nil, err
		}
		objects = append(objects, &unstructured.Unstructured{Object: p.object.Value})
	}
	return objects, nil
}

// plan makes the request's change, and returns what renders differently.
func (p *planner) plan(ctx context.Context) (string, error) {
	if p.request.OfOwner {
		if err := p.climb(ctx); err != nil {
			return "", err
		}
	}
	if p.change.Object != nil {
		return p.create(ctx)
	}
	p.foresee(ctx)
	if err := p.start(ctx); err != nil {
		return "", err
	}
	before := p.object.Value
	if p.unedited == nil {
		p.unedited = p.output
	} else if found := find(p.unedited, p.firstName(p.target)); len(found) == 1 && !slices.ContainsFunc(p.met, fieldOf{object: p.target}.contains) {
		before = p.unedited.Objects[found[0]].Value // The edit for another object may have made this change too.
	}
	p.originals = append(p.originals, &unstructured.Unstructured{Object: before})
	goals, err := p.approvedGoals()
	if err != nil {
		return "", err
	}
	if err := cmp.Or(p.checkTypes(goals), p.contradicts(goals)); err != nil {
		return "", err
	}
	if goals, err = p.leaveToAutoscalers(ctx, goals); err != nil {
		return "", err
	}
	if err := p.reach(ctx, goals); err != nil {
		return "", err
	}
	for _, g := range p.settle() {
		shown := slices.ContainsFunc(goals, func(other goal) bool { return slices.Equal(other.path, g.path) })
		if !shown && !alike(g.path, g.in(before), g.in(p.object.Value), false) {
			goals = append(goals, g)
		}
	}
	return excerptDiff(p.firstName(p.target), goals, before, p.object.Value), nil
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
		result.Consequences = append(result.Consequences, p.consequences...)
	}
	return result
}

func refOf(obj *unstructured.Unstructured) v1.ObjectRef {
	return v1.ObjectRef{APIVersion: obj.GetAPIVersion(), Kind: obj.GetKind(), Namespace: obj.GetNamespace(), Name: obj.GetName()}
}

func refOfValue(value map[string]any) v1.ObjectRef {
	return refOf(&unstructured.Unstructured{Object: value})
}
