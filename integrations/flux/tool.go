package flux

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	v1 "github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/gitops"
)

// Tool is the gitops.Tool for Flux.
type Tool struct {
	// Cluster is the cluster that holds the targets.
	Cluster gitops.Cluster
}

var ownerKinds = []*gitops.Kind{kustomizations, helmReleases}

// Claims implements gitops.Tool. Flux labels all that it applies, so an object without labels costs no reading.
func (t *Tool) Claims(ctx context.Context, live *unstructured.Unstructured) ([]gitops.Claim, error) {
	var claims []gitops.Claim
	for _, kind := range ownerKinds {
		labels, prefix := live.GetLabels(), kind.Resource.Group
		named := v1.GitOpsOwner{Tool: v1.ToolFlux, Kind: kind.Name, Namespace: labels[prefix+"/namespace"], Name: labels[prefix+"/name"]}
		if named.Name == "" || named.Namespace == "" {
			continue
		}
		owners, doubt, err := t.owners(ctx, kind, named, live)
		if err != nil {
			return nil, err
		}
		for _, obj := range owners {
			found, err := t.load(ctx, obj)
			if err != nil {
				return nil, err
			}
			claims = append(claims, gitops.Claim{Found: found})
		}
		if doubt != "" {
			claims = append(claims, gitops.Claim{Named: named, Doubt: fmt.Sprintf("The object is labelled for %s, but %s.", gitops.Name(named), doubt)})
		}
	}
	return claims, nil
}

// owners returns the owners of a kind that have the object in their inventory, and why the named one may, though it cannot be seen to.
func (t *Tool) owners(ctx context.Context, kind *gitops.Kind, named v1.GitOpsOwner, live *unstructured.Unstructured) (owners []*unstructured.Unstructured, doubt string, err error) {
	owners, err = t.Cluster.Managing(ctx, kind, gitops.KeyOf(live))
	if err != nil && !gitops.Unreadable(err) {
		return nil, "", err
	}
	owners = slices.DeleteFunc(owners, func(obj *unstructured.Unstructured) bool {
		return obj.GetNamespace() == named.Namespace && obj.GetName() == named.Name
	})
	obj, err := t.Cluster.Get(ctx, kind, named.Namespace, named.Name)
	switch {
	case gitops.Unreadable(err):
		doubt = "it may not be read. Allow get, list and watch on " + kind.Resource.GroupResource().String()
	case err != nil:
		return nil, "", err
	case obj == nil:
		doubt = "that is not on this cluster: it was deleted, or applies from another one"
	case isRemote(obj):
		doubt = "the one of that name applies to another cluster"
	case slices.Contains(inventory(obj), gitops.KeyOf(live)):
		return slices.Insert(owners, 0, obj), "", nil
	case gitops.Read[any](obj, "/status/inventory") != nil:
		// The labels were copied from another object.
	case kind == helmReleases && inRelease(obj, live):
		return slices.Insert(owners, 0, obj), "", nil
	default:
		doubt = "that has reported no inventory yet"
	}
	if metav1.GetControllerOf(live) != nil {
		doubt = "" // A controller made this object, and hands its parent's labels down.
	}
	return owners, doubt, nil
}

// inRelease confirms an object by Helm's own marks, for a helm-controller that keeps no inventory.
func inRelease(release, live *unstructured.Unstructured) bool {
	name := release.GetName()
	if namespace := gitops.Read[string](release, "/spec/targetNamespace"); namespace != "" {
		name = namespace + "-" + name
	}
	name = cmp.Or(gitops.Read[string](release, "/status/history/0/name"), gitops.Read[string](release, "/spec/releaseName"), name)
	return live.GetAnnotations()["meta.helm.sh/release-name"] == name && metav1.GetControllerOf(live) == nil
}

// Load implements gitops.Tool.
func (t *Tool) Load(ctx context.Context, ref v1.GitOpsOwner) (*gitops.Found, error) {
	i := slices.IndexFunc(ownerKinds, func(kind *gitops.Kind) bool { return kind.Name == ref.Kind })
	if i < 0 {
		return nil, nil
	}
	obj, err := t.Cluster.Get(ctx, ownerKinds[i], ref.Namespace, ref.Name)
	if err != nil || obj == nil {
		return nil, err
	}
	return t.load(ctx, obj)
}

func (t *Tool) load(ctx context.Context, obj *unstructured.Unstructured) (*gitops.Found, error) {
	r := &resolver{cluster: t.Cluster}
	source := r.source(ctx, obj)
	r.configMaps(ctx, obj)
	behaviour := &owner{obj: obj, helm: obj.GetKind() == helmReleases.Name}
	if !behaviour.helm {
		behaviour.support = r.ignoreSupport(ctx)
	}
	found := gitops.NewFound(v1.ToolFlux, obj, behaviour, source)
	found.Related, found.InlineValues, found.Settled = r.related, behaviour.helm, observed(obj)
	return found, r.err
}

// Users implements gitops.Tool. Owners that apply to other clusters count: they read the same files.
func (t *Tool) Users(ctx context.Context, repoURL string) (owners, sources []*unstructured.Unstructured, err error) {
	repositories, err := t.Cluster.List(ctx, gitRepositories)
	if err != nil {
		return nil, nil, err
	}
	for _, kind := range ownerKinds {
		all, err := t.Cluster.List(ctx, kind)
		if err != nil {
			return nil, nil, err
		}
		for _, obj := range all {
			r := &resolver{cluster: listed{t.Cluster, repositories}}
			r.source(ctx, obj)
			if slices.ContainsFunc(r.related, func(source *unstructured.Unstructured) bool {
				return source.GetKind() == gitRepositories.Name && gitops.SameRepository(gitops.Read[string](source, "/spec/url"), repoURL)
			}) {
				r.configMaps(ctx, obj)
				owners, sources = append(owners, obj), append(sources, r.related...)
			}
			if r.err != nil {
				return nil, nil, r.err
			}
		}
	}
	return owners, sources, nil
}

// listed finds Git repositories in a list, instead of asking once for each owner.
type listed struct {
	gitops.Cluster
	repositories gitops.Fixed
}

func (l listed) Get(ctx context.Context, kind *gitops.Kind, namespace, name string) (*unstructured.Unstructured, error) {
	if kind == gitRepositories {
		return l.repositories.Get(ctx, kind, namespace, name)
	}
	return l.Cluster.Get(ctx, kind, namespace, name)
}

// observed reports whether the owner's controller has acted on its present spec.
func observed(obj *unstructured.Unstructured) bool {
	return gitops.Read[int64](obj, "/status/observedGeneration") >= obj.GetGeneration()
}
