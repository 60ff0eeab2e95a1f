package render

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"github.com/gobwas/glob"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/countersign/countersign/internal/writeback/checkout"
)

// pinnedRevision matches commits, tags that look like versions, and version ranges.
var pinnedRevision = regexp.MustCompile(`^([0-9a-f]{7,64}|v?\d+\.\d+\.\d+([-+].*)?|refs/tags/.*|.*[*<>^~].*)$`)

// SourcePaths returns where an Application lists its sources.
func SourcePaths(app map[string]any) [][]string {
	if Map(app, "spec", "sourceHydrator") != nil {
		return [][]string{{"spec", "sourceHydrator", "drySource"}}
	}
	var paths [][]string
	for i := range List(app, "spec", "sources") {
		paths = append(paths, []string{"spec", "sources", strconv.Itoa(i)})
	}
	if paths == nil {
		return [][]string{{"spec", "source"}}
	}
	return paths
}

// PullsChart reports whether an Application's source names a packaged chart. The root of an OCI artifact
// counts unless the settings are another tool's: only the download can tell.
func PullsChart(source map[string]any) bool {
	if !strings.HasPrefix(Text(source, "repoURL"), "oci://") {
		return Text(source, "chart") != ""
	}
	return path.Clean(Text(source, "path")) == "." && source["kustomize"] == nil && source["directory"] == nil
}

func (r *Renderer) application(tree *checkout.Tree, app *unstructured.Unstructured) []*Source {
	var sources []*Source
	for i, at := range SourcePaths(app.Object) {
		spec := Map(app.Object, at...)
		if Text(spec, "ref") != "" && Text(spec, "path") == "" && Text(spec, "chart") == "" {
			continue
		}
		s := &Source{tree: tree, Namespace: Text(app.Object, "spec", "destination", "namespace")}
		if !PullsChart(spec) && r.chartElsewhere(spec) == nil {
			s.fail(r.checkGit(spec))
			if r.isCheckout(Text(spec, "repoURL")) {
				s.locate(Text(spec, "path"))
			} else {
				s.mayMirror(Text(spec, "path"))
			}
			spec = s.overridden(app, spec)
		}
		reported := cmp.Or(Text(app.Object, "status", "sourceTypes", strconv.Itoa(i)), Text(app.Object, "status", "sourceType"))
		if spec["plugin"] != nil || reported == "Plugin" {
			s.fail(errors.New("it is rendered by a config management plugin, and Countersign runs no programs"))
		}
		r.applicationTool(app, s, spec, at)
		sources = append(sources, s)
	}
	return sources
}

func (r *Renderer) applicationTool(app *unstructured.Unstructured, s *Source, spec map[string]any, at []string) {
	explicit := spec["helm"] != nil || spec["kustomize"] != nil || spec["directory"] != nil
	switch {
	case PullsChart(spec), r.chartElsewhere(spec) != nil, spec["helm"] != nil, !explicit && s.Dir != "" && IsChart(s.tree, s.Dir):
		s.Type, s.Options = Helm, slices.Concat(at, []string{"helm"})
		r.applicationRelease(app, s, spec)
	case s.Dir == "":
	case spec["kustomize"] != nil, !explicit && KustomizationFile(s.tree, s.Dir) != "":
		s.Type, s.Options = Kustomize, slices.Concat(at, []string{"kustomize"})
		s.fail(s.applicationOverrides(Map(spec, "kustomize"), buildEnvironment(app, spec)))
	default:
		s.fail(s.applicationFiles(Map(spec, "directory")))
	}
}

// chartElsewhere returns the other checkout in which a source's path is a chart, or nil.
func (r *Renderer) chartElsewhere(spec map[string]any) *checkout.Tree {
	if tree := r.ChartTree(Text(spec, "repoURL")); tree != nil && IsChart(tree, Text(spec, "path")) {
		return tree
	}
	return nil
}

// checkGit says why a merge into the checkout's branch would not reach a source.
func (r *Renderer) checkGit(spec map[string]any) error {
	url, revision := Text(spec, "repoURL"), Text(spec, "targetRevision")
	switch {
	case url == "":
		return errors.New("it names no repository")
	case strings.HasPrefix(url, "oci://"):
		return detach("its source is an OCI artifact, not a Git repository")
	case !r.isCheckout(url):
		return detach("its source is another repository, %s", normalURL(url))
	case pinnedRevision.MatchString(revision):
		return detach("it is pinned to %s, which a merge does not move", revision)
	}
	return r.checkBranch(cmp.Or(revision, head))
}

// overridden merges the .argocd-source files of a source's folder over its settings.
func (s *Source) overridden(app *unstructured.Unstructured, spec map[string]any) map[string]any {
	for _, suffix := range []string{"", "-" + app.GetName(), "-" + app.GetNamespace() + "_" + app.GetName()} {
		name, err := s.tree.Resolve(path.Join(s.Dir, ".argocd-source"+suffix+".yaml"))
		if s.Dir == "" || err != nil {
			continue
		}
		s.OptionFiles = append(s.OptionFiles, name)
		merged, err := mergeFile(s.tree, name, spec)
		if err != nil {
			s.fail(fmt.Errorf("%s: %w", name, err))
			break
		}
		delete(merged, "chart")
		spec = merged
	}
	return spec
}

func mergeFile(tree *checkout.Tree, name string, spec map[string]any) (merged map[string]any, err error) {
	content, err := tree.Read(name)
	if err != nil {
		return nil, err
	}
	base, err := yaml.Marshal(spec)
	for _, text := range []*[]byte{&base, &content} {
		if err == nil {
			*text, err = yaml.YAMLToJSON(*text)
		}
	}
	if err == nil && string(content) != "null" {
		base, err = jsonpatch.MergePatch(base, content)
	}
	if err != nil {
		return nil, err
	}
	return merged, yaml.Unmarshal(base, &merged)
}

// applicationFiles lists the manifests of a plain directory.
func (s *Source) applicationFiles(options map[string]any) error {
	include, errInclude := glob.Compile(cmp.Or(Text(options, "include"), "*"))
	exclude, errExclude := glob.Compile(Text(options, "exclude"))
	if err := errors.Join(errInclude, errExclude); err != nil {
		return fmt.Errorf("directory.include or directory.exclude: %w", err)
	}
	for _, name := range s.tree.Files(s.Dir, func(string) bool { return field[bool](options, "recurse") }) {
		relative := strings.TrimPrefix(name, s.Dir+"/")
		if !include.Match(relative) || exclude.Match(relative) || slices.Contains(s.OptionFiles, name) {
			continue
		}
		switch path.Ext(name) {
		case ".jsonnet":
			return fmt.Errorf("%s is Jsonnet, which Countersign does not evaluate", name)
		case ".yaml", ".yml", ".json":
			if content, _ := s.tree.Read(name); !bytes.Contains(content, []byte("+argocd:skip-file-rendering")) {
				s.manifests = append(s.manifests, name)
			}
		}
	}
	return nil
}

func (r *Renderer) isCheckout(url string) bool {
	return !strings.HasPrefix(url, "oci://") && (r.RepoURL == "" || normalURL(url) == normalURL(r.RepoURL))
}

var urlParts = regexp.MustCompile(`^(?:[a-z+]+://)?(?:[^/]*@)?([^/:]*)(?::\d+/|:?/*)(.*?)(?:\.git)?/*$`)

// normalURL reduces the https, ssh and scp forms of a repository's address to host/path.
func normalURL(url string) string {
	return urlParts.ReplaceAllString(strings.ToLower(strings.TrimSpace(url)), "$1/$2")
}
