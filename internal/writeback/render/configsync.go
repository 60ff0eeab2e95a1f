package render

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/countersign/countersign/internal/writeback/checkout"
)

func (r *Renderer) configSync(tree *checkout.Tree, owner *unstructured.Unstructured) []*Source {
	spec := Map(owner.Object, "spec")
	s := &Source{tree: tree, Namespace: "default"}
	if owner.GetKind() == "RepoSync" {
		s.Namespace = owner.GetNamespace()
	}
	if kind := cmp.Or(Text(spec, "sourceType"), "git"); kind != "git" {
		s.fail(fmt.Errorf("its source type is %s, not a Git repository", kind))
		return []*Source{s}
	}
	if url := Text(spec, "git", "repo"); !r.isCheckout(url) {
		s.fail(fmt.Errorf("its source is another repository, %s", normalURL(url)))
		return []*Source{s}
	}
	if revision := Text(spec, "git", "revision"); pinnedRevision.MatchString(revision) {
		s.fail(detach("it is pinned to %s, which a merge does not move", revision))
	}
	s.fail(r.checkBranch(syncBranch(Map(spec, "git"))))
	switch s.locate(Text(spec, "git", "dir")); {
	case s.Dir == "":
	case KustomizationFile(tree, s.Dir) != "":
		s.Type = Kustomize
	default:
		s.manifests = slices.DeleteFunc(tree.Files(s.Dir, nil), func(name string) bool {
			return !slices.Contains([]string{".yaml", ".yml", ".json"}, path.Ext(name))
		})
	}
	hierarchy := owner.GetKind() == "RootSync" && Text(spec, "sourceFormat") != "unstructured"
	s.finish = func(object *Object) error { return r.place(s, object, hierarchy) }
	s.sift = func(objects []Object) ([]Object, error) {
		return selectClusters(slices.DeleteFunc(objects, isLocalConfig), r.Cluster)
	}
	return []*Source{s}
}

// isLocalConfig reports whether an object is only there for tools, so that Config Sync drops it.
func isLocalConfig(object Object) bool {
	value, marked := Map(object.Value, "metadata", "annotations")["config.kubernetes.io/local-config"]
	return marked && value != "false"
}

// place gives an object the namespace of its folder in a hierarchical repository, and marks one that goes to several namespaces.
func (r *Renderer) place(s *Source, object *Object, hierarchy bool) (err error) {
	object.Copied = Text(object.Value, "metadata", "annotations", "configmanagement.gke.io/namespace-selector") != ""
	dir := path.Dir(object.File)
	if !hierarchy || !strings.HasPrefix(dir+"/", path.Join(s.Dir, "namespaces")+"/") || Text(object.Value, "kind") == "Namespace" {
		return nil
	}
	for _, name := range s.tree.List(dir) {
		content, _ := s.tree.Read(name)
		objects, _ := r.Parse(content)
		if slices.ContainsFunc(objects, func(o map[string]any) bool { return o["kind"] == "Namespace" }) {
			object.Value, err = with(object.Value, path.Base(dir), "metadata", "namespace")
			return err
		}
	}
	object.Copied = true
	return nil
}
