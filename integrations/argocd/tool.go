package argocd

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	v1 "github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/gitops"
)

// DefaultNamespace is where Argo CD is usually installed.
const DefaultNamespace = "argocd"

var (
	api          = schema.GroupVersion{Group: "argoproj.io", Version: "v1alpha1"}
	applications = &gitops.Kind{
		Tool: v1.ToolArgoCD, Name: "Application", Resource: api.WithResource("applications"), Manages: inventory,
		Status: []string{"/status/sync", "/status/resources", "/status/sourceHydrator/lastSuccessfulOperation", runningSyncPath},
	}
	projects        = &gitops.Kind{Tool: v1.ToolArgoCD, Name: "AppProject", Resource: api.WithResource("appprojects")}
	applicationSets = &gitops.Kind{Tool: v1.ToolArgoCD, Name: "ApplicationSet", Resource: api.WithResource("applicationsets")}
)

// Watched returns the kinds to cache.
func Watched() []*gitops.Kind { return []*gitops.Kind{applications, projects, applicationSets} }

// Tool is the gitops.Tool for Argo CD.
type Tool struct {
	// Cluster is the cluster that holds the targets.
	Cluster gitops.Cluster
	// Hub is another cluster whose Argo CD manages this one, if any.
	Hub gitops.Cluster
	// Namespace is Argo CD's own namespace. The default is DefaultNamespace.
	Namespace string
	// Destinations are the names and server URLs under which this cluster is registered with Argo CD.
	Destinations []string
}

// site is a cluster that may hold Applications.
type site struct {
	gitops.Cluster
	hub bool
}

func (t *Tool) sites() []site {
	if t.Hub == nil {
		return []site{{Cluster: t.Cluster}}
	}
	return []site{{Cluster: t.Cluster}, {Cluster: t.Hub, hub: true}}
}

func (t *Tool) namespace() string { return cmp.Or(t.Namespace, DefaultNamespace) }

// Load implements gitops.Tool.
func (t *Tool) Load(ctx context.Context, ref v1.GitOpsOwner) (*gitops.Found, error) {
	if ref.Kind != applications.Name {
		return nil, nil
	}
	for _, at := range t.sites() {
		obj, err := at.Get(ctx, applications, ref.Namespace, ref.Name)
		if err != nil {
			return nil, err
		}
		// With a hub, a namesake may deploy elsewhere.
		if obj != nil && (t.Hub == nil || t.deploysHere(obj, at)) {
			return t.load(ctx, at, obj)
		}
	}
	return nil, nil
}

// LoadFormer implements gitops.Generating.
func (t *Tool) LoadFormer(ctx context.Context, ref v1.GitOpsOwner, generator string) (*gitops.Found, error) {
	former := &unstructured.Unstructured{}
	former.SetGroupVersionKind(api.WithKind(applications.Name))
	former.SetNamespace(ref.Namespace)
	former.SetName(ref.Name)
	former.SetOwnerReferences([]metav1.OwnerReference{{Kind: applicationSets.Name, Name: generator, Controller: new(true)}})
	for _, at := range t.sites() {
		set, err := at.Get(ctx, applicationSets, ref.Namespace, generator)
		if err != nil {
			return nil, err
		}
		if set != nil {
			return t.load(ctx, at, former)
		}
	}
	return nil, nil
}

// HubFinder implements gitops.Spoke.
func (t *Tool) HubFinder() *gitops.Finder {
	if t.Hub == nil {
		return nil
	}
	return &gitops.Finder{Tools: []gitops.Tool{&Tool{Cluster: t.Hub, Namespace: t.Namespace}}}
}

// Users implements gitops.Tool. Applications for other clusters count: they read the same files.
func (t *Tool) Users(ctx context.Context, repoURL string) (owners, _ []*unstructured.Unstructured, err error) {
	for _, at := range t.sites() {
		all, err := at.List(ctx, applications)
		if err != nil {
			return nil, nil, err
		}
		for _, obj := range all {
			if slices.ContainsFunc(sourcesOf(obj), func(s gitops.Source) bool { return gitops.SameRepository(s.URL, repoURL) }) {
				owners = append(owners, obj)
			}
		}
	}
	return owners, nil, nil
}

// load reads what surrounds an Application.
func (t *Tool) load(ctx context.Context, at site, obj *unstructured.Unstructured) (*gitops.Found, error) {
	home := cmp.Or(gitops.Read[string](obj, "/status/controllerNamespace"), t.namespace())
	settings, err := readSettings(ctx, at, home)
	if err != nil {
		return nil, err
	}
	app := &application{obj: obj, settings: settings}
	found := gitops.NewFound(v1.ToolArgoCD, obj, app, sourcesOf(obj)...)
	found.InlineValues, found.Settled = onlyCharts(obj), comparedAsSpecified(obj)
	found.Overtaken = overtaken(obj)
	if at.hub {
		found.Hub = t.HubFinder()
	}

	app.windows, err = readWindows(ctx, at, home, obj, settings)
	if at.outOfReach(err) {
		found.Windows = []string{"Unknown: the AppProject cannot be read."}
	} else if err != nil {
		return nil, err
	}
	for _, w := range app.windows {
		found.Windows = append(found.Windows, w.String())
	}

	if controller := metav1.GetControllerOf(obj); controller != nil && controller.Kind == applicationSets.Name {
		app.set, err = at.Get(ctx, applicationSets, obj.GetNamespace(), controller.Name)
		if err != nil && !at.outOfReach(err) {
			return nil, err
		}
		if found.Generator = app.set; app.set == nil {
			found.ParentDoubt = fmt.Sprintf("ApplicationSet %s generates the Application and cannot be read.", controller.Name)
		}
		// The count serves only a message, so a failure counts as none.
		children, _ := at.Managing(ctx, applications, generatedBy(obj.GetNamespace(), controller.Name))
		app.children = len(children)
	}
	return found, nil
}

// generatedBy is the index key that an ApplicationSet's children share. No object has such a key.
func generatedBy(namespace, set string) string { return "generated by " + namespace + "/" + set }

// outOfReach reports whether an error belongs in the verdict. A hub that is down must not stop work on this cluster.
func (s site) outOfReach(err error) bool {
	return err != nil && (s.hub || gitops.Unreadable(err))
}
