package writeback

import (
	"bytes"
	"regexp"
	"slices"
	"strings"

	v1 "github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/writeback/checkout"
	"github.com/countersign/countersign/internal/writeback/render"
)

// automated matches a value that Flux's image automation keeps up to date.
var automated = regexp.MustCompile(`(?m)^.*?[:-] +["']?([^\s"'#]+)["']? *#.*"\$imagepolicy"`)

// cutOff returns the consequence of an edit that overrides an automated image instead of changing it. The automation
// then goes on updating a line that no longer decides.
func (p *planner) cutOff(g goal, next *planner) []v1.Consequence {
	current, wanted := render.Text(g.in(p.object.Value)), render.Text(g.value)
	if p.depth > 0 || current == "" || !strings.Contains(strings.ToLower(g.path[len(g.path)-1]), "image") {
		return nil
	}
	files := p.output.Read
	if p.parentOutput != nil {
		files = slices.Concat(files, p.parentOutput.Read)
	}
	parts := render.SplitImage(current)
	outdated := func(value string) bool {
		ours := slices.Contains([]string{current, parts.Name, parts.NewTag, parts.Digest, strings.TrimPrefix(current, parts.Name+":")}, value) || strings.HasSuffix(current, "/"+value)
		to := render.SplitImage(wanted)
		return ours && !slices.Contains([]string{wanted, to.Name, to.NewTag, to.Digest}, value)
	}
	before := p.markers(p.tree, files, outdated)
	if before == 0 || p.markers(next.tree, files, outdated) < before {
		return nil
	}
	return []v1.Consequence{{Kind: v1.ConsequenceAutomation, Object: p.target, Path: g.String(), Before: jsonOf(current), After: jsonOf(wanted)}}
}

// markers counts the automated values that match, outside the manifests of other workloads and releases.
func (p *planner) markers(tree *checkout.Tree, files []string, match func(string) bool) (n int) {
	for _, name := range files {
		content, _ := tree.Read(name)
		for document := range bytes.SplitSeq(content, []byte("\n---")) {
			if !bytes.Contains(document, []byte("$imagepolicy")) || p.aboutAnother(document) {
				continue
			}
			for _, found := range automated.FindAllSubmatch(document, -1) {
				if match(string(found[1])) {
					n++
				}
			}
		}
	}
	return n
}

func (p *planner) aboutAnother(document []byte) bool {
	objects, _ := render.Parse(document)
	if len(objects) != 1 {
		return false
	}
	ref := refOfValue(objects[0])
	if ref.Kind == "HelmRelease" {
		return !strings.Contains(p.owner.GetName(), ref.Name)
	}
	return render.Map(objects[0], "spec", "template") != nil && !strings.Contains(p.target.Name, ref.Name)
}
