package writeback

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/countersign/countersign/internal/writeback/render"
	"github.com/countersign/countersign/internal/writeback/yamledit"
)

// catalog finds the sources and ConfigMaps that one user refers to, as its own cluster has them.
type catalog struct {
	*repository
	user *user
	// consulted is the content of each answer.
	consulted []any
}

// provision is a source or a ConfigMap, as a user renders it.
type provision struct {
	*unstructured.Unstructured
	by      *user
	cluster string
}

// lookUpFor makes the renderer answer references as a user's cluster would, and returns what it is then told.
func (r *repository) lookUpFor(u *user) *[]any {
	c := &catalog{repository: r, user: u}
	r.renderer.Catalog = c
	return &c.consulted
}

// give makes an object of the owner's cluster known.
func (r *repository) give(object *unstructured.Unstructured) {
	r.live[object.GetKind()] = append(r.live[object.GetKind()], object)
}

// All implements render.Catalog.
func (c *catalog) All(kind string) []*unstructured.Unstructured {
	return slices.Concat(c.live[kind], c.declared[kind])
}

// Find implements render.Catalog.
func (c *catalog) Find(kind, namespace, name string) *unstructured.Unstructured {
	found := c.find(kind, namespace, name)
	if found == nil {
		c.consulted = append(c.consulted, nil)
	} else {
		c.consulted = append(c.consulted, found.Object["spec"], found.Object["data"])
	}
	return found
}

func (c *catalog) find(kind, namespace, name string) *unstructured.Unstructured {
	if edited := c.user.configMaps[name]; edited != nil && kind == "ConfigMap" {
		return &unstructured.Unstructured{Object: edited}
	}
	live := named(c.live[kind], namespace, name)
	if live != nil && c.user.cluster == "" {
		return live[0]
	}
	if supplied := c.estate.supplyFor(c.user, kind, namespace, name); supplied != nil {
		return supplied.Unstructured
	}
	if kind == "ConfigMap" { // Another cluster's has other values, and a declared one may be patched before it is applied.
		return nil
	}
	found := named(c.declared[kind], namespace, name)
	if live != nil && found == nil {
		return live[0]
	}
	if found == nil || slices.ContainsFunc(found, func(other *unstructured.Unstructured) bool { return !sameOrigin(found[0], other) }) {
		return nil
	}
	return found[0]
}

func named(objects []*unstructured.Unstructured, namespace, name string) (found []*unstructured.Unstructured) {
	for _, object := range objects {
		if object.GetName() == name && compatible(object.GetNamespace(), namespace) {
			found = append(found, object)
		}
	}
	return found
}

// supplyFor returns an object that a user refers to: its own cluster's, or else the one whose root lies nearest to the
// user's. Where Git does not declare what applies them, the files of one cluster are separate roots, side by side.
func (e *estate) supplyFor(u *user, kind, namespace, name string) (found *provision) {
	clusters, entry := []string{u.cluster}, u.root().entry
	if u.cluster == "" && e.home != nil {
		clusters, entry = append(clusters, e.home.cluster), e.home.root().entry
	}
	nearest, tied := 0, false
	for _, s := range e.supplies[kind+"/"+name] {
		if !compatible(s.GetNamespace(), namespace) {
			continue
		}
		if slices.Contains(clusters, s.cluster) {
			return s
		}
		if s.by.root().entry == "" || e.holds(s.cluster, u) != nil { // That is known to be another cluster.
			continue
		}
		switch closeness := 1 + sharedFolders(entry, s.by.root().entry); {
		case closeness > nearest:
			found, nearest, tied = s, closeness, false
		case closeness == nearest && s.by.key != found.by.key:
			tied = true
		}
	}
	if tied {
		return nil
	}
	return found
}

func sharedFolders(a, b string) (n int) {
	x, y := strings.Split(a, "/"), strings.Split(b, "/")
	for n < min(len(x), len(y)) && x[n] == y[n] {
		n++
	}
	return n
}

func sameOrigin(a, b *unstructured.Unstructured) bool {
	x, y := render.Map(a.Object, "spec"), render.Map(b.Object, "spec")
	return yamledit.Equal([]any{x["url"], x["ref"], x["chart"], x["version"]}, []any{y["url"], y["ref"], y["chart"], y["version"]})
}

// compatible reports whether two namespaces may be one. A manifest often gets its namespace from a build.
func compatible(a, b string) bool { return a == "" || b == "" || a == b }
