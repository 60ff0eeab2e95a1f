package references

import (
	"bytes"
	"path"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/countersign/countersign/internal/writeback/render"
	"github.com/countersign/countersign/internal/writeback/yamledit"
)

var (
	toolGroups    = []string{"argoproj.io/v1", "toolkit.fluxcd.io/v", "extensions.fluxcd.io/v", "configsync.gke.io/v"}
	configMapKind = regexp.MustCompile(`kind"?: *["']?ConfigMap\b`)
)

// Declaration is a GitOps object as a file spells it out. A build may make something else of it, or use it as a patch.
// One without a kind is a file of values that describes Applications.
type Declaration struct {
	*unstructured.Unstructured
	File string

	// settings are what it and the amendments before the one at seen say, and patterns the paths among those.
	settings settings
	patterns []pattern
	seen     int
}

func mentionsTool(text []byte) bool {
	return slices.ContainsFunc(toolGroups, func(group string) bool { return bytes.Contains(text, []byte(group)) })
}

// scan notes the GitOps objects that a file declares. It parses only the documents that may be one.
func (x *Index) scan(name string) {
	chart, _, templated := strings.Cut("/"+name, "/templates/")
	templated = templated && x.charts[path.Clean("."+chart)]
	if !templated && !isYAML(name) && path.Ext(name) != ".json" {
		return
	}
	content, _ := x.tree.Read(name)
	if len(content) > 0 && content[0] >= 0xef { // Argo CD reads UTF-16 too.
		content, _, _ = transform.Bytes(unicode.BOMOverride(transform.Nop), content)
	}
	if templated {
		if mentionsTool(content) && ownerKind.Match(content) && !bytes.Contains(content, []byte("kind: CustomResourceDefinition")) {
			x.Templates = append(x.Templates, name)
		}
		return
	}
	if strings.HasPrefix(path.Base(name), ".argocd-source") {
		overrides, _ := yamledit.Documents(content)
		x.amend(target{kind: "Application|ApplicationSet"}, overrides)
	}
	for document := range bytes.SplitSeq(content, []byte("\n---")) {
		if bytes.Contains(document, []byte("\nkind: CustomResourceDefinition")) {
			continue
		}
		if bytes.Contains(document, []byte("ConfigMap")) && configMapKind.Match(document) && !slices.Contains(x.configMaps[max(0, len(x.configMaps)-1):], name) {
			x.configMaps = append(x.configMaps, name)
		}
		if mentionsTool(document) || bytes.Contains(document, []byte("repoURL")) {
			x.declare(name, document)
		}
	}
}

func (x *Index) declare(file string, document []byte) {
	objects, _ := render.Parse(document)
	if objects == nil {
		values, _ := yamledit.Documents(document)
		if object := render.Map(values, "0"); object != nil && object["kind"] == nil {
			objects = append(objects, object)
		}
	}
	for _, object := range objects {
		d := &Declaration{Unstructured: &unstructured.Unstructured{Object: object}, File: file}
		if d.GetKind() == "" || mentionsTool([]byte(d.GetAPIVersion())) {
			x.Declarations = append(x.Declarations, d)
			x.Amend(object)
		}
	}
}

// Whole reports whether it has what its kind requires. A patch for such an object often does not.
func (d *Declaration) Whole() bool {
	spec := render.Map(d.Object, "spec")
	switch d.GetKind() {
	case "":
		return false
	case "HelmRelease":
		return spec["chartRef"] != nil || render.Text(spec, "chart", "spec", "chart") != "" && render.Map(spec, "chart", "spec", "sourceRef") != nil
	case "Kustomization":
		return spec["sourceRef"] != nil
	case "GitRepository", "HelmRepository", "OCIRepository":
		return spec["url"] != nil
	}
	return true
}

// MayBecome reports whether a build may make an object of this kind and name from it.
func (d *Declaration) MayBecome(kind, name string) bool {
	if d.GetKind() == "" {
		return render.Mentions(d.Object, name) || strings.Contains(string(yamledit.Marshal(d.Object)), name+":")
	}
	own, _, variable := strings.Cut(d.GetName(), "${")
	return d.GetKind() == kind && (own != "" || variable) && strings.Contains(name, own)
}
