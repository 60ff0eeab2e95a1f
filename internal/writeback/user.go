package writeback

import (
	"cmp"
	"maps"
	"path"
	"strings"

	"github.com/gobwas/glob"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/countersign/countersign/internal/writeback/render"
)

// user is an owner or an ApplicationSet as one cluster holds it, or something that is rendered as an owner.
type user struct {
	*unstructured.Unstructured
	name string
	// key is the same for all that stand for one object in one cluster.
	key string
	// cluster holds the object. It is empty for the one that the request's objects are from.
	cluster string
	// parent applies or generates it. What the request names has none, and neither has a root.
	parent *user
	// written is its manifest before the parent substitutes variables.
	written map[string]any
	// entry is the folder or file that a root is rendered from.
	entry string

	// related marks one that the request names as related to its owner, and so may be above it.
	related bool
	// presumed marks a folder, chart or file that no known owner applies.
	presumed bool
	// bare marks a chart with nothing but its defaults, and all that comes of it. That may be no environment at all.
	bare bool
	// unsure marks an owner whose parent, and so whose variables, are not known.
	unsure bool
	// idle marks one that need not be checked: another stands for it, or it is nonsense.
	idle bool

	// configMaps take the place of the ones with these names, after an edit.
	configMaps map[string]map[string]any
	inputs     []string
	inputsFor  *unstructured.Unstructured
}

func newUser(owner *unstructured.Unstructured) *user {
	name := refOf(owner).String()
	return &user{Unstructured: owner, name: name, key: " " + name}
}

func usesFiles(object *unstructured.Unstructured) bool {
	return render.IsOwner(object) || isSet(object)
}

func isSet(object *unstructured.Unstructured) bool {
	return object.GetKind() == "ApplicationSet" && strings.HasPrefix(object.GetAPIVersion(), "argoproj.io/")
}

// setOf names the ApplicationSet that generates an Application, or returns "".
func setOf(app *user) string {
	if app.parent != nil && isSet(app.parent.Unstructured) {
		return app.parent.GetName()
	}
	return render.Text(app.Object, "metadata", "ownerReferences", "[kind=ApplicationSet]", "name")
}

// many reports whether it stands for any number of Applications, one for each cluster, say.
func (u *user) many() bool { return strings.Contains(u.GetName(), render.Unknown) }

// root returns the user at the top of its chain of parents.
func (u *user) root() *user {
	for u.parent != nil {
		u = u.parent
	}
	return u
}

// with returns the user with another manifest.
func (u *user) with(object map[string]any) *user {
	changed := *u
	changed.Unstructured = &unstructured.Unstructured{Object: object}
	return &changed
}

// reading returns the user as it is once a ConfigMap that it refers to has changed.
func (u *user) reading(name string, configMap map[string]any) *user {
	changed := *u
	changed.configMaps = map[string]map[string]any{}
	maps.Copy(changed.configMaps, u.configMaps)
	changed.configMaps[name] = configMap
	return &changed
}

// destination names the cluster that a user applies its objects to, or is "" for its own.
func (u *user) destination() string {
	spec := render.Map(u.Object, "spec")
	where := cmp.Or(render.Text(spec, "destination", "server"), render.Text(spec, "destination", "name"),
		render.Text(spec, "kubeConfig", "secretRef", "name"), render.Text(spec, "kubeConfig", "configMapRef", "name"))
	if where == "in-cluster" || strings.HasPrefix(where, "https://kubernetes.default.svc") {
		return ""
	}
	return where
}

// folder returns a root that renders a folder as Argo CD would.
func (r *repository) folder(what, dir string) *user {
	source := map[string]any{"repoURL": cmp.Or(r.renderer.RepoURL, "checkout"), "targetRevision": r.renderer.Branch, "path": dir}
	app := map[string]any{"apiVersion": "argoproj.io/v1alpha1", "kind": "Application", "metadata": map[string]any{"name": "release"}, "spec": map[string]any{"source": source}}
	name := "the " + what + " in " + dir
	return &user{Unstructured: &unstructured.Unstructured{Object: app}, name: name, key: name, cluster: name, entry: dir, presumed: true}
}

// file returns a root that applies one file.
func (r *repository) file(name string) *user {
	u := r.folder("", path.Dir(name))
	render.Map(u.Object, "spec", "source")["directory"] = map[string]any{"include": glob.QuoteMeta(path.Base(name))}
	u.name, u.key, u.cluster, u.entry = name, name, name, name
	return u
}
