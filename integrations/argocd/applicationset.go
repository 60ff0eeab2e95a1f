package argocd

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"text/template/parse"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	v1 "github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/fieldpath"
	"github.com/countersign/countersign/internal/gitops"
)

// An ApplicationSet's template reaches every child, but its templatePatch may hold conditions. Ours
// computes the child's name as the template does, and has a branch for each child with a rule. A patch
// replaces lists, so the branch holds the child's whole lists.
const (
	templatePatchPath = "/spec/templatePatch"
	patchHeader       = "{{- /* countersign v1: ignore rules for single Applications */}}\n"
	patchFooter       = "{{- else }}\n{}\n{{- end }}\n"
)

var (
	nameLine   = regexp.MustCompile(`(?m)^\{\{- \$name := (.*) \}\}$`)
	branchText = regexp.MustCompile(`(?m)^\{\{- (?:else )?if eq \$name "([^"]+)" \}\}\n(.*)$`)
)

// branches are the rule sets in our templatePatch, by child.
type branches map[string]ruleSet

func (b branches) text(name string) string {
	if len(b) == 0 {
		return ""
	}
	var text strings.Builder
	fmt.Fprintf(&text, "%s{{- $name := %s }}\n", patchHeader, name)
	keyword := "if"
	for _, child := range slices.Sorted(maps.Keys(b)) {
		fmt.Fprintf(&text, "{{- %s eq $name %q }}\n", keyword, child)
		fmt.Fprintf(&text, `{"spec": {"ignoreDifferences": [%s], "syncPolicy": {"syncOptions": [%s]}}}`+"\n",
			strings.Join(b[child].rules, ", "), strings.Join(b[child].options, ", "))
		keyword = "else if"
	}
	return text.String() + patchFooter
}

// readBranches parses the set's templatePatch. It is ours only if writing it again gives the same text.
func readBranches(set *unstructured.Unstructured) (found branches, name string, ours bool) {
	text := gitops.Read[string](set, templatePatchPath)
	found = branches{}
	for _, match := range branchText.FindAllStringSubmatch(text, -1) {
		child := &unstructured.Unstructured{Object: map[string]any{}}
		if fieldpath.Set(child.Object, "/spec", strings.TrimSuffix(strings.TrimPrefix(match[2], `{"spec": `), "}")) == nil {
			found[match[1]] = ruleSetOf(child)
		}
	}
	if match := nameLine.FindStringSubmatch(text); match != nil {
		name = match[1]
	}
	return found, name, strings.TrimSpace(found.text(name)) == strings.TrimSpace(text)
}

// ruleSet returns the Application's rules, from the ApplicationSet if that is ahead of it.
func (a *application) ruleSet() (ruleSet, error) {
	if a.set == nil {
		return ruleSetOf(a.obj), nil
	}
	found, _, ours := readBranches(a.set)
	if !ours {
		return ruleSet{}, a.fanOut("it already has a templatePatch")
	}
	if set, ok := found[a.obj.GetName()]; ok {
		return set, nil
	}
	return ruleSetOf(a.obj), nil
}

// editSet gives this child, and no other, a rule set.
func (a *application) editSet(wanted ruleSet) (gitops.Edit, error) {
	if !gitops.Read[bool](a.set, "/spec/goTemplate") {
		return gitops.Edit{}, a.fanOut("it does not use goTemplate")
	}
	if policy := gitops.Read[string](a.set, "/spec/syncPolicy/applicationsSync"); policy == "create-only" || policy == "create-delete" {
		return gitops.Edit{}, a.fanOut("with the policy " + policy + " it may never update an Application")
	}
	if kept := a.keptFromSet(wanted); kept != "" {
		return gitops.Edit{}, a.fanOut("its ignoreApplicationDifferences keeps changes to " + kept + " from the Application")
	}
	if namesChildren(gitops.Read[any](a.set, "/spec/generators")) {
		return gitops.Edit{}, a.fanOut("a generator has its own template for the name")
	}
	name, ok := nameExpression(gitops.Read[string](a.set, "/spec/template/metadata/name"))
	if !ok {
		return gitops.Edit{}, a.fanOut("its template for the name is more than text and expressions")
	}
	if strings.Contains(strings.Join(slices.Concat(wanted.rules, wanted.options), ""), "{{") {
		return gitops.Edit{}, a.fanOut("a rule holds {{, which the template would expand")
	}
	found, _, _ := readBranches(a.set)
	found[a.obj.GetName()] = wanted
	return a.setTemplatePatch(found.text(name)), nil
}

// keptFromSet returns a field that has to change on the Application and that the set leaves as it is, or "".
func (a *application) keptFromSet(wanted ruleSet) string {
	for _, r := range gitops.Read[[]rule](a.set, "/spec/ignoreApplicationDifferences") {
		for _, field := range wanted.changes(a.obj) {
			if (r.Name == "" || r.Name == a.obj.GetName()) && r.hides(a.obj, field) {
				return field.Path
			}
		}
	}
	return ""
}

func (a *application) unignoreInSet(removed gitops.Rule, ours, along []gitops.Rule) (*gitops.Edit, error) {
	found, name, untouched := readBranches(a.set)
	current, ok := found[a.obj.GetName()]
	if !untouched && slices.Contains(slices.Concat(current.rules, ruleSetOf(a.obj).rules), removed.Entry) {
		return nil, &gitops.Refusal{Reason: gitops.ReasonUnsupported, Message: fmt.Sprintf(
			"Someone has edited the templatePatch of %s. Remove the rule for %s from it by hand.", gitops.RefOf(a.set), a.obj.GetName())}
	}
	if !untouched || !ok {
		return &gitops.Edit{Object: a.set}, nil
	}
	var own []gitops.Rule
	for _, other := range along {
		if sibling := other.Sibling; sibling != nil {
			found.remove(sibling.Name, other, sibling.Staying)
		} else {
			own = append(own, other)
		}
	}
	found.remove(a.obj.GetName(), removed, ours, own...)
	return new(a.setTemplatePatch(found.text(name))), nil
}

// remove takes rules out of a child's branch, and the branch away once the template would give the child all that is left.
func (b branches) remove(child string, removed gitops.Rule, ours []gitops.Rule, along ...gitops.Rule) {
	if b[child] = b[child].without(removed, ours, along...); b[child].predates(removed, ours) {
		delete(b, child)
	}
}

func (a *application) setTemplatePatch(text string) gitops.Edit {
	field := v1.FieldChange{Path: templatePatchPath, Before: fieldpath.Lookup(a.set.Object, templatePatchPath)}
	if text != "" {
		field.After = gitops.Canonical(text)
	}
	if field.Before == field.After {
		return gitops.Edit{Object: a.set}
	}
	return gitops.Edit{Object: a.set, Fields: []v1.FieldChange{field}}
}

func (a *application) fanOut(why string) error {
	reach := "every Application that it generates"
	if a.children > 1 {
		reach = fmt.Sprintf("all %d Applications that it generates", a.children)
	}
	return &gitops.Refusal{Reason: gitops.ReasonFanOut, Message: fmt.Sprintf(
		"%s would overwrite an edit of Application %s, and a rule in its template would reach %s. It cannot be edited for one child, because %s.",
		gitops.RefOf(a.set), a.obj.GetName(), reach, why)}
}

// namesChildren reports whether a generator, at any depth, overrides the template's name.
func namesChildren(node any) bool {
	switch node := node.(type) {
	case []any:
		return slices.ContainsFunc(node, namesChildren)
	case map[string]any:
		name := fieldpath.Lookup(node, "/template/metadata/name")
		return (name != "" && name != `""`) || slices.ContainsFunc(slices.Collect(maps.Values(node)), namesChildren)
	}
	return false
}

// nameExpression turns a template of text and expressions into one expression with the same value.
func nameExpression(template string) (string, bool) {
	tree := parse.New("name")
	tree.Mode = parse.SkipFuncCheck
	if _, err := tree.Parse(template, "", "", map[string]*parse.Tree{}); err != nil || len(tree.Root.Nodes) == 0 {
		return "", false
	}
	var format string
	var arguments []string
	for _, node := range tree.Root.Nodes {
		if text, ok := node.(*parse.TextNode); ok {
			format += strings.ReplaceAll(string(text.Text), "%", "%%")
			continue
		}
		action, ok := node.(*parse.ActionNode)
		if !ok || len(action.Pipe.Decl) > 0 {
			return "", false
		}
		format += "%v"
		arguments = append(arguments, "("+action.Pipe.String()+")")
	}
	expression := strings.Join(append([]string{"printf", strconv.Quote(format)}, arguments...), " ")
	return expression, !strings.Contains(expression, "\n")
}
