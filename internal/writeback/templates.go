package writeback

import (
	"bytes"
	"fmt"
	"math"
	"path"
	"regexp"
	"slices"
	"strings"

	"helm.sh/helm/v4/pkg/chart/common"

	"github.com/countersign/countersign/internal/writeback/render"
	"github.com/countersign/countersign/internal/writeback/yamledit"
)

// A chart that lives beside its owner often spells a field out in a template. With its actions masked,
// a template is YAML, and the editor can change what is spelled out.

const (
	maskPrefix = "countersign-action-"
	anAction   = `\{\{(?:[^}]|\}[^}])*\}\}`
)

var (
	// actions matches lines of nothing but actions, which are masked as comments, and any other action.
	actions = regexp.MustCompile(`(?m)^([ \t]*)((?:` + anAction + `[ \t]*)+)(\r?)$|` + anAction)
	masks   = regexp.MustCompile(`#` + maskPrefix + `\d+-line|` + maskPrefix + `\d+-word`)
	opening = regexp.MustCompile(`\{\{-?\s*(if|with|range|define|block)\b`)
	closing = regexp.MustCompile(`\{\{-?\s*end\b`)
)

// maskedTemplate is a template as YAML.
type maskedTemplate struct {
	text    string
	actions map[string]string
}

func maskTemplate(content []byte) maskedTemplate {
	t, done := maskedTemplate{actions: map[string]string{}}, 0
	var text strings.Builder
	for i, at := range actions.FindAllSubmatchIndex(content, -1) {
		from, to, mask := at[0], at[1], fmt.Sprintf("%s%d-word", maskPrefix, i)
		if at[4] >= 0 {
			from, to, mask = at[4], at[5], fmt.Sprintf("#%s%d-line", maskPrefix, i)
		}
		text.WriteString(string(content[done:from]) + mask)
		t.actions[mask], done = string(content[from:to]), to
	}
	t.text = text.String() + string(content[done:])
	return t
}

func (t maskedTemplate) unmask(text string) string {
	return masks.ReplaceAllStringFunc(text, func(mask string) string { return t.actions[mask] })
}

// templateCandidates edits the templates of a chart in the checkout, where no action has a say in the field.
func (p *planner) templateCandidates(changes []yamledit.Change) (candidates []candidate) {
	byPosition := slices.Clone(changes)
	for i, c := range changes { // An item's name is often an action.
		byPosition[i].Path = p.positions(c.Path)
	}
	name, content := p.templateFile()
	if name == "" {
		return nil
	}
	t := maskTemplate(content)
	values, _ := yamledit.Documents([]byte(t.text))
	for i, document := range values {
		for _, form := range [][]yamledit.Change{p.aroundActions(document, changes), byPosition} {
			if render.Text(document, "kind") != p.target.Kind || !spelledOut(document, form) {
				continue
			}
			if edited, ok := t.apply(i, form); ok {
				candidates = append(candidates, wholeFile(name, content, edited))
				break
			}
		}
	}
	return candidates
}

// templateFile returns the target's template, or "" unless it is one of the chart's own in the checkout.
func (p *planner) templateFile() (name string, content []byte) {
	source := p.object.Source
	_, below, _ := strings.Cut(source.Release.TemplateOf(p.target.Kind, p.mayName), "/")
	name, err := p.tree.Resolve(path.Join(source.Dir, below))
	if source.Dir == "" || !strings.HasPrefix(below, "templates/") || err != nil {
		return "", nil
	}
	content, _ = p.tree.Read(name)
	return name, content
}

// fileCandidates edits the files from which a chart's template may read an Application's values. It leaves out a file
// that has variants, as web.yaml has web-prod.yaml: that is for all stages, and their installers are often not in Git.
func (p *planner) fileCandidates(changes []yamledit.Change) (candidates []candidate) {
	name, content := p.templateFile()
	if name == "" || len(changes) != 1 || !bytes.Contains(content, []byte(".Files.")) {
		return nil
	}
	c := changes[0]
	inner := embeddedChanges(c, goal{path: c.Path}.in(p.object.Value))
	if i := slices.Index(c.Path, "valuesObject"); i >= 0 && i < len(c.Path)-1 {
		c.Path = c.Path[i+1:]
		inner = []yamledit.Change{c}
	}
	files := p.object.Source.Release.Chart.Files
	for _, file := range files {
		stem := strings.TrimSuffix(file.Name, path.Ext(file.Name))
		hasVariants := slices.ContainsFunc(files, func(other *common.File) bool { return other != file && strings.HasPrefix(other.Name, stem) })
		if inner == nil || hasVariants || path.Ext(file.Name) != ".yaml" && path.Ext(file.Name) != ".yml" {
			continue
		}
		for _, document := range firstDocument(documents(p.tree, path.Join(p.object.Source.Dir, file.Name))) {
			if _, err := applyAll(document.value, inner); err == nil {
				candidates = append(candidates, document.edit(inner...))
			}
		}
	}
	return candidates
}

// aroundActions restates a change of a string of values as a change of the template's own text for it, which may hold actions.
func (p *planner) aroundActions(document any, changes []yamledit.Change) []yamledit.Change {
	restated := slices.Clone(changes)
	for i, c := range changes {
		if inner := embeddedChanges(c, goal{path: c.Path}.in(p.object.Value)); inner != nil {
			if text, err := yamledit.Apply([]byte(render.Text(document, c.Path...)), 0, inner...); err == nil {
				restated[i].Value = string(text)
			}
		}
	}
	return restated
}

// spelledOut reports whether the way to each change is plain YAML. An empty key is one whose value an action writes.
func spelledOut(document any, changes []yamledit.Change) bool {
	for _, c := range changes {
		for n := 1; n <= len(c.Path); n++ {
			value, present := yamledit.Get(document, c.Path[:n]...)
			if _, _, keyed := yamledit.Selector(c.Path[n-1]); present && value == nil || !present && keyed && n < len(c.Path) {
				return false
			}
		}
	}
	return true
}

// apply returns the template after changes that leave every action as it is.
func (t maskedTemplate) apply(document int, changes []yamledit.Change) (string, bool) {
	text := t.text
	for _, c := range changes {
		edited, err := yamledit.Apply([]byte(text), document, c)
		if err != nil {
			return "", false
		}
		text = t.outOfConditions(text, string(edited))
	}
	return t.unmask(text), slices.Equal(masks.FindAllString(text, -1), masks.FindAllString(t.text, -1))
}

// outOfConditions moves added lines down, past the end of any if or range that their parent is not in.
func (t maskedTemplate) outOfConditions(before, after string) string {
	old, lines := slices.Collect(strings.Lines(before)), slices.Collect(strings.Lines(after))
	at, count := 0, len(lines)-len(old)
	for at < len(old) && count > 0 && old[at] == lines[at] {
		at++
	}
	if count <= 0 || !slices.Equal(old[at:], lines[at+count:]) {
		return after
	}
	nesting := func(line string) int {
		line = t.unmask(line)
		return len(opening.FindAllString(line, -1)) - len(closing.FindAllString(line, -1))
	}
	added, open := lines[at:at+count], 0
	if at > 0 && strings.HasSuffix(strings.TrimSpace(old[at-1]), ":") { // The actions below an empty key write its value.
		for at < len(old) && strings.Contains(old[at], "#"+maskPrefix) && nesting(old[at]) == 0 {
			at++
		}
	}
	for i := at - 1; i >= 0 && depthOf(old[i]) >= depthOf(added[max(0, slices.IndexFunc(added, isContent))]); i-- {
		open += nesting(old[i])
	}
	for ; open > 0 && at < len(old); at++ {
		open += nesting(old[at])
	}
	return strings.Join(slices.Concat(old[:at], added, old[at:]), "")
}

func isContent(line string) bool {
	line = strings.TrimSpace(line)
	return line != "" && line[0] != '#'
}

// depthOf orders lines by nesting. A dash is inside a key at its own column, and a comment is inside anything.
func depthOf(line string) int {
	if !isContent(line) {
		return math.MaxInt
	}
	text := strings.TrimLeft(line, " ")
	depth := 2 * (len(line) - len(text))
	if strings.HasPrefix(text, "- ") {
		depth++
	}
	return depth
}
