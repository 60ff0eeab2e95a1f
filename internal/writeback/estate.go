package writeback

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/countersign/countersign/internal/writeback/references"
	"github.com/countersign/countersign/internal/writeback/render"
	"github.com/countersign/countersign/internal/writeback/yamledit"
)

// maxGenerations bounds a chain of owners that apply owners.
const maxGenerations = 8

// estate holds the owners of every cluster and environment, as far as they can matter for the files that were asked about.
type estate struct {
	users []*user
	// parents are the users that were rendered for the owners below them.
	parents []*user
	// blind are the parents whose charts cannot be rendered, so that their children are not known.
	blind []failure
	// known holds the first user of each object, by cluster, kind and name.
	known map[[3]string][]*user
	// byInput lists the first so many users by their inputs.
	byInput map[string][]*user
	listed  int
	// supplies are by kind/name.
	supplies map[string][]*provision
	// leading is all that leads to a wanted file.
	leading references.Set

	// home stands in Git for the topmost of the request's owner and its given parents.
	home *user
	// origins are the rendered users that stand for those, by their keys. Several mean that it is unclear which does.
	origins map[string][]*user
	// replaced are the keys of the rendered users whose place the given ones take.
	replaced map[string]bool
}

type failure struct {
	*user
	err error
}

func newEstate() *estate {
	return &estate{known: map[[3]string][]*user{}, supplies: map[string][]*provision{}, leading: references.Set{}, byInput: map[string][]*user{}}
}

// holds returns a cluster's namesake of a user, or nil.
func (e *estate) holds(cluster string, u *user) *user {
	namesakes := e.known[[3]string{cluster, u.GetKind(), u.GetName()}]
	if i := slices.IndexFunc(namesakes, func(other *user) bool { return compatible(other.GetNamespace(), u.GetNamespace()) }); i >= 0 {
		return namesakes[i]
	}
	return nil
}

// add gives a user its key. A second one for an object is idle, unless it is of another mind about its spec.
func (e *estate) add(u *user) {
	e.users = append(e.users, u)
	if u.presumed {
		return
	}
	if first := e.holds(u.cluster, u); first != nil {
		u.key, u.idle = first.key, u.idle || resemblance(u, first) > unlike
		return
	}
	id := [3]string{u.cluster, u.GetKind(), u.GetName()}
	u.key, e.known[id] = u.cluster+" "+refOf(u.Unstructured).String(), append(e.known[id], u)
}

// addGiven adds a user that the request names, unless it does so twice. A namesake is another cluster's, as on a hub.
func (e *estate) addGiven(u *user) bool {
	if first := e.holds(u.cluster, u); first != nil {
		if first.GetUID() == u.GetUID() && (u.GetUID() != "" || yamledit.Equal(first.Object["spec"], u.Object["spec"])) {
			return false
		}
		u.cluster = fmt.Sprint("given ", len(e.users))
	}
	e.add(u)
	return true
}

// drop removes a root and all below it.
func (e *estate) drop(root *user) {
	below := func(u *user) bool { return u.root() == root }
	e.users, e.parents = slices.DeleteFunc(e.users, below), slices.DeleteFunc(e.parents, below)
	e.byInput, e.listed = map[string][]*user{}, 0
	e.blind = slices.DeleteFunc(e.blind, func(f failure) bool { return below(f.user) })
	for id, supplies := range e.supplies {
		e.supplies[id] = slices.DeleteFunc(supplies, func(s *provision) bool { return below(s.by) })
	}
}

// expandAll expands users. Those that take variables from a ConfigMap come last, since one of the others may apply it.
func (r *repository) expandAll(ctx context.Context, users []*user) error {
	for _, late := range []bool{false, true} {
		for _, u := range users {
			if (render.List(u.Object, "spec", "postBuild", "substituteFrom") != nil) != late {
				continue
			}
			if err := r.expand(ctx, u); err != nil {
				return err
			}
		}
	}
	return nil
}

// expand adds the owners that a user applies or generates, and those below them.
func (r *repository) expand(ctx context.Context, u *user) (err error) {
	var children []*user
	switch {
	case u.idle || generation(u) == maxGenerations:
	case isSet(u.Unstructured):
		children = r.applicationsOf(u)
	case r.appliesWanted(u):
		r.estate.parents = append(r.estate.parents, u)
		children, err = r.childrenOf(ctx, u)
	}
	if err != nil {
		return err
	}
	// A root that holds the owner which applies it is that owner's work, with that owner's patches and variables.
	if i := slices.IndexFunc(children, func(child *user) bool { return u.entry != "" && !child.idle && r.reads(child, u.entry) }); i >= 0 {
		children, u.idle = children[i:i+1], true
		for _, supplies := range r.estate.supplies {
			for _, s := range supplies {
				if s.by == u {
					s.by = children[0]
				}
			}
		}
	}
	return r.adopt(ctx, children)
}

func (r *repository) adopt(ctx context.Context, children []*user) error {
	for _, child := range children {
		r.estate.add(child)
		r.index.Amend(child.Object)
	}
	return r.expandAll(ctx, children)
}

func generation(u *user) (n int) {
	for ; u.parent != nil; u = u.parent {
		n++
	}
	return n
}

// appliesWanted reports whether a user may render a wanted manifest, may be above the request's owner,
// or gives a chart values that describe Applications.
func (r *repository) appliesWanted(u *user) bool {
	if u.related || slices.ContainsFunc(r.inputsOf(u), func(input string) bool { return r.estate.leading[input] }) {
		return true
	}
	return slices.ContainsFunc(render.SourcePaths(u.Object), func(at []string) bool {
		source := render.Map(u.Object, at...)
		return source["chart"] != nil && strings.Contains(string(yamledit.Marshal(source["helm"])), "repoURL:")
	})
}

// childrenOf renders the excerpt of a user that holds the wanted manifests, and returns the owners in it.
func (r *repository) childrenOf(ctx context.Context, u *user) (children []*user, err error) {
	files := slices.DeleteFunc(slices.Sorted(maps.Keys(r.wanted)), func(file string) bool { return !r.reads(u, file) })
	keep := func(name string) bool { return r.estate.leading[name] }
	output, err := r.renderAs(ctx, r.tree, u, rendering{attached: true, excerpt: fmt.Sprint(files)}, keep)
	if err != nil {
		return nil, err
	}
	cluster := u.cluster
	if where := u.destination(); where != "" { // Below one root a name means one cluster, which may be the hub itself.
		cluster, _, _ = strings.Cut(cluster, " to ")
		cluster += " to " + where
	}
	for _, object := range output.Objects {
		rendered := &unstructured.Unstructured{Object: object.Value}
		if id := rendered.GetKind() + "/" + rendered.GetName(); usesFiles(rendered) {
			children = append(children, r.child(u, cluster, object)...)
		} else if render.Supplies(rendered.GetKind()) {
			r.estate.supplies[id] = append(r.estate.supplies[id], &provision{rendered, u, cluster})
		}
	}
	// What a failing build would make of its manifests is not known, so they count as they are written.
	for _, source := range output.Sources {
		if source.Err != nil && source.Type == render.Helm && !u.bare {
			r.estate.blind = append(r.estate.blind, failure{u, source.Err})
		}
		for _, d := range r.index.Declarations {
			if source.Err != nil && r.wanted[d.File] > 0 && d.Whole() && usesFiles(d.Unstructured) && !r.index.IsPatch(d.File) && r.index.Reaches(source.Inputs(), d.File) {
				children = append(children, r.child(u, cluster, render.Object{Value: d.Object, File: d.File})...)
			}
		}
	}
	return children, nil
}

// child returns the users for an owner that a parent renders: one, or one for each folder that an unknown variable may name.
func (r *repository) child(parent *user, cluster string, object render.Object) (users []*user) {
	u := newUser(&unstructured.Unstructured{Object: object.Value})
	u.parent, u.cluster, u.written, u.bare, u.unsure = parent, cluster, object.Written, parent.bare, parent.presumed || object.Written == nil
	switch root := parent.root(); {
	case parent.entry != "" && object.File != "":
		u.name += " in " + object.File
	case parent.presumed || root == parent:
		u.name += " from " + parent.name
	default:
		u.name += " below " + cmp.Or(root.entry, root.name)
	}
	if isSet(u.Unstructured) {
		return []*user{u}
	}
	for _, b := range r.bind(u.Object, u.unsure) {
		bound := u.with(b.object)
		bound.cluster += b.choices
		bound.idle = u.bare && r.lacksValues(bound)
		users = append(users, bound)
	}
	return users
}

// lacksValues reports whether a user needs a value file that does not exist.
func (r *repository) lacksValues(u *user) bool {
	return slices.ContainsFunc(r.sources(r.tree, u), func(s *render.Source) bool {
		return s.Release != nil && slices.ContainsFunc(s.Release.Layers, func(l render.Layer) bool { return l.File != "" && !l.Optional && !r.tree.Taken(l.File) })
	})
}

// applicationsOf returns the Applications of an ApplicationSet. The server is given those of its own cluster.
func (r *repository) applicationsOf(set *user) (users []*user) {
	for _, app := range generate(r.tree, set.Object) {
		for _, b := range r.bind(app.object, false) {
			u := newUser(&unstructured.Unstructured{Object: b.object})
			u.name = fmt.Sprintf("Application %s of %s", unknown.ReplaceAllString(u.GetName(), "*"), set.name)
			u.parent, u.cluster, u.bare, u.unsure = set, set.cluster, set.bare, set.unsure
			// Each Argo CD that holds the set would make this one. A cluster with a folder of its own is one cluster.
			namesIt := func(input string) bool { return strings.Contains(input, app.cluster) }
			if app.cluster != "" && app.cluster != "in-cluster" && slices.ContainsFunc(r.inputsOf(u), namesIt) {
				u.cluster = fmt.Sprint("for ", app.cluster, r.inputsOf(u))
			}
			users = append(users, u)
		}
	}
	return users
}
