package gitops

import (
	"context"
	"path"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	v1 "github.com/countersign/countersign/api/v1alpha1"
)

// Tool reads the objects of one GitOps tool. A tool that is not installed claims nothing.
type Tool interface {
	// Claims returns each owner of this tool that claims the object.
	Claims(ctx context.Context, live *unstructured.Unstructured) ([]Claim, error)
	// Load reads an owner. It returns nil if the owner is gone or is another tool's.
	Load(ctx context.Context, ref v1.GitOpsOwner) (*Found, error)
	// Users returns the tool's owners that read a repository, and the objects through which they name it.
	Users(ctx context.Context, repoURL string) (owners, sources []*unstructured.Unstructured, err error)
}

// Claim is one owner's claim on an object: confirmed, or in doubt.
type Claim struct {
	// Found is the owner, if it could be read and confirms the claim.
	Found *Found
	// Doubt says in a sentence why the claim cannot be confirmed.
	Doubt string
	// Named is the owner that the object's marks name, as far as they do.
	Named v1.GitOpsOwner
	// Denied is set if the named owner was read and does not bear the marks out.
	Denied bool
}

// Found is an owner and what was read with it. Its objects may be shared with a cache: copy before changing.
type Found struct {
	// Behaviour is the tool's part.
	Behaviour Behaviour
	// Owner is fit for a status: it holds no credentials.
	Owner v1.GitOpsOwner
	// Object is the Application, Kustomization, HelmRelease, RootSync or RepoSync.
	Object *unstructured.Unstructured
	// Sources are the places where an edit may belong, the likeliest first. There is at least one.
	Sources []Source
	// Related are the other objects that rendering needs: Flux's sources, ConfigMaps of values and
	// variables, and the parent's object. They never include a Secret.
	Related []*unstructured.Unstructured
	// Generator is the ApplicationSet that generates Object, if any.
	Generator *unstructured.Unstructured
	// Parent manages Generator or, without one, Object. It is nil if nothing does, or if ParentDoubt is set.
	Parent *Found
	// ParentDoubt says why it cannot be told what manages the owner.
	ParentDoubt string
	// Remote is set for an owner on a hub cluster, which is only ever read.
	Remote bool
	// Hub finds owners on the hub cluster. A tool sets it where it crosses over from this cluster.
	Hub *Finder
	// InlineValues is set if the owner installs a chart with values from its own manifest.
	InlineValues bool
	// Settled is set, with InlineValues, once the owner's controller has acted on its present spec.
	Settled bool
	// Windows describes the owner's sync windows.
	Windows []string
}

// Behaviour is how one owner treats the objects it manages. Its methods read no cluster.
type Behaviour interface {
	// Judge says whether the owner will put a field back. The object may be from before or after the write.
	Judge(live *unstructured.Unstructured, field v1.FieldChange) v1.FieldVerdict
	// Hold returns why writes must wait at this time, or "", and when to ask again.
	Hold(now time.Time) (until time.Time, why string)
	// Ignore plans a rule over fields that are all in conflict.
	Ignore(live *unstructured.Unstructured, fields []v1.FieldChange, ours []Rule) (*Ignore, error)
	// Unignore plans the removal of a rule, and of those that go along with it.
	Unignore(rule Rule, ours []Rule, along ...Rule) (*Edit, error)
	// Lacks names a setting without which the owner's rules do not keep a value, or returns "".
	Lacks() string
	// PickedUp reports whether the owner holds the rule and its controller has seen it.
	PickedUp(rule Rule) bool
}

// Source is a folder that an owner renders.
type Source struct {
	// URL is the repository, without credentials.
	URL string
	// Branch is empty for the repository's default branch. Argo CD does not tell a branch from a
	// tag, so a repository without this branch means that the owner is pinned.
	Branch string
	// Path is the folder in the repository.
	Path string
	// Commit is the commit that the owner last reported, if any.
	Commit string
	// Refusal says why no pull request can change this source: it is pinned, not Git, or unreadable.
	Refusal string
	// Inherited marks the parent's source, which holds the owner's own manifest and so its inline values.
	Inherited bool
}

// Refusal is an error that says, to a person, why something is not on offer.
type Refusal struct {
	// Reason is the cause in one word.
	Reason string
	// Message is the cause in a sentence or two.
	Message string
}

func (r *Refusal) Error() string { return r.Message }

// The reasons of an Ownership and of a Refusal.
const (
	ReasonNotManaged      = "NotManaged"
	ReasonWillRevert      = "WillRevert"
	ReasonNoConflict      = "NoConflict"
	ReasonUndetermined    = "Undetermined"
	ReasonOwnerUnreadable = "OwnerUnreadable"
	ReasonUnconfirmed     = "OwnerUnconfirmed"
	ReasonSeveralOwners   = "SeveralOwners"
	ReasonUnsafeRule      = "UnsafeRule"
	ReasonUnsupported     = "Unsupported"
	ReasonFanOut          = "FanOut"
)

// Name returns an owner as people know it, such as "Argo CD Application argocd/shop".
func Name(owner v1.GitOpsOwner) string {
	tool := map[v1.Tool]string{v1.ToolArgoCD: "Argo CD", v1.ToolFlux: "Flux", v1.ToolConfigSync: "Config Sync"}[owner.Tool]
	if owner.Name == "" {
		return tool
	}
	return tool + " " + owner.Kind + " " + path.Join(owner.Namespace, owner.Name)
}

// RefOf names an object.
func RefOf(obj *unstructured.Unstructured) v1.ObjectRef {
	return v1.ObjectRef{APIVersion: obj.GetAPIVersion(), Kind: obj.GetKind(), Namespace: obj.GetNamespace(), Name: obj.GetName()}
}

// NewFound describes an owner by its object and its sources, of which there is at least one.
func NewFound(tool v1.Tool, obj *unstructured.Unstructured, behaviour Behaviour, sources ...Source) *Found {
	return &Found{
		Behaviour: behaviour, Object: obj, Sources: sources,
		Owner: v1.GitOpsOwner{
			Tool: tool, Kind: obj.GetKind(), Namespace: obj.GetNamespace(), Name: obj.GetName(),
			RepoURL: sources[0].URL, Path: sources[0].Path, Revision: sources[0].Commit,
		},
	}
}

// Chain names the objects that manage the owner in turn, nearest first.
func (f *Found) Chain() []string {
	var chain []string
	for at := f; at != nil; at = at.Parent {
		if at != f {
			chain = append(chain, Name(at.Owner))
		}
		if at.Generator != nil {
			chain = append(chain, "Argo CD "+RefOf(at.Generator).String())
		}
		if at.ParentDoubt != "" {
			chain = append(chain, "unknown: "+at.ParentDoubt)
		}
	}
	return chain
}
