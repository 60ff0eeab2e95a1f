package main

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
)

const opening = `<!-- make generate writes this page from the comments in api/v1alpha1. -->

# API reference

Every field of the kinds in ~countersign.dev/v1alpha1~. [Concepts](concepts.md) says how they fit together. You write Proposals and
ApprovalPolicies, and perhaps patches. Countersign writes each ~status~. ~kubectl explain proposal.spec~ gives the same text in a cluster.

The tables have the rules of the CRDs. Admission checks more: see [patches](patches.md) and [policies](policies.md).
A time is written as in RFC 3339.

`

// leading are the kinds that people write. The others follow by name.
var leading = []string{"Proposal", "ApprovalPolicy", "ObjectPatch", "ClusterObjectPatch"}

const kubernetesAPI = "https://pkg.go.dev/k8s.io/apimachinery/pkg/apis/meta/v1#"

// jsonTypes names Go's types and those of other packages as a manifest's author knows them.
var jsonTypes = map[string]string{
	"bool": "boolean", "int": "integer", "int32": "integer", "int64": "integer", "[]byte": "base64 string",
	"types.UID": "string", "metav1.ConditionStatus": "string", "metav1.Time": "time", "metav1.MicroTime": "time",
	"runtime.RawExtension": "object", "apiextensionsv1.JSON": "any value",
}

// limits words the validation markers. One that is missing here is shown as it is written.
var limits = map[string]string{
	"MinLength=1": "not empty", "MinItems=1": "not empty",
	"MinLength": "at least %s characters", "MaxLength": "at most %s characters",
	"MinItems": "at least %s items", "MaxItems": "at most %s items",
	"Minimum": "at least %s", "Maximum": "at most %s", "Pattern": "matches %s",
}

var (
	escape      = strings.NewReplacer("*", `\*`, "<", `\<`, "[", `\[`, "$", `\$`)
	containers  = regexp.MustCompile(`^(\[\]|map\[string\])*`)
	ruleMessage = regexp.MustCompile(`message="(.*?)"`)
)

// page gives each type one section, below the first kind that uses it.
type page struct {
	strings.Builder
	types map[string]apiType
	shown map[string]bool
}

func render(types map[string]apiType) string {
	p := &page{types: types, shown: map[string]bool{}}
	p.WriteString(strings.ReplaceAll(opening, "~", "`"))
	p.WriteString("| Kind | What it does | Scope |\n|---|---|---|\n")
	kinds := kindsOf(types)
	for _, kind := range kinds {
		scope := "Namespace"
		if resource, _ := types[kind].marker("kubebuilder:resource:"); strings.Contains(resource, "scope=Cluster") {
			scope = "Cluster"
		}
		purpose, _, _ := strings.Cut(strings.TrimPrefix(types[kind].text, kind+" "), ". ")
		p.row(p.typeName(kind), escape.Replace(strings.TrimSuffix(purpose, ".")), scope)
	}
	for _, kind := range kinds {
		p.section("##", kind)
	}
	return p.String()
}

func kindsOf(types map[string]apiType) []string {
	kinds := slices.Clone(leading)
	for _, name := range slices.Sorted(maps.Keys(types)) {
		if types[name].has("kubebuilder:object:root") && !strings.HasSuffix(name, "List") && !slices.Contains(kinds, name) {
			kinds = append(kinds, name)
		}
	}
	return kinds
}

// hasSection is false for a type that is only another name for a string.
func (p *page) hasSection(name string) bool {
	t, ours := p.types[name]
	return ours && (t.underlying == "" || len(t.markers) > 0)
}

func (p *page) section(level, name string) {
	if p.shown[name] || !p.hasSection(name) {
		return
	}
	p.shown[name] = true
	t := p.types[name]
	fmt.Fprintf(p, "\n%s %s\n\n%s\n", level, name, escape.Replace(t.text))
	if about := rules(t.comment); len(about) > 0 {
		fmt.Fprintf(p, "\nType: %s. Rules: %s.\n", p.typeName(cmp.Or(t.underlying, "object")), strings.Join(about, "; "))
	}
	if len(t.fields) > 0 {
		p.WriteString("\n| Field | Type | Rules | Meaning |\n|---|---|---|---|\n")
	}
	for _, f := range t.fields {
		p.field(f)
	}
	for _, f := range t.fields {
		p.section("###", element(f.goType))
	}
}

func (p *page) field(f field) {
	if f.name == "" {
		p.row("", "", "", "Every field of "+p.typeName(f.goType)+".")
		return
	}
	about := rules(f.comment)
	if f.required {
		about = slices.Insert(about, 0, "required")
	}
	meaning := escape.Replace(f.text)
	if rest, ok := strings.CutPrefix(meaning, f.goName+" "); ok {
		meaning = code(f.name) + " " + rest
	}
	p.row(code(f.name), p.typeName(f.goType), strings.Join(about, "; "), meaning)
}

func (p *page) row(cells ...string) {
	for _, cell := range cells {
		p.WriteString("| " + strings.ReplaceAll(cell, "|", `\|`) + " ")
	}
	p.WriteString("|\n")
}

func (p *page) typeName(goType string) string {
	if name, ok := jsonTypes[goType]; ok {
		return name
	}
	for prefix, words := range map[string]string{"[]": "list of ", "map[string]": "map of "} {
		if rest, ok := strings.CutPrefix(goType, prefix); ok {
			return words + p.typeName(rest)
		}
	}
	if name, ok := strings.CutPrefix(goType, "metav1."); ok {
		return "[" + name + "](" + kubernetesAPI + name + ")"
	}
	if p.hasSection(goType) {
		return "[" + goType + "](#" + strings.ToLower(goType) + ")"
	}
	if t, ours := p.types[goType]; ours {
		return p.typeName(t.underlying)
	}
	return goType
}

// element is the type that a list or a map holds, and any other type itself.
func element(goType string) string { return containers.ReplaceAllString(goType, "") }

func rules(c comment) []string {
	var words []string
	if value, ok := c.marker("kubebuilder:default="); ok {
		words = append(words, "default "+code(strings.Trim(value, `"`)))
	}
	for _, marker := range c.markers {
		if rule, ok := strings.CutPrefix(marker, "kubebuilder:validation:"); ok {
			words = append(words, wordRule(rule))
		}
	}
	return words
}

func wordRule(rule string) string {
	name, value, _ := strings.Cut(rule, "=")
	switch message := ruleMessage.FindStringSubmatch(rule); {
	case name == "Enum":
		return "one of " + code(strings.ReplaceAll(value, ";", "`, `"))
	case message != nil:
		return escape.Replace(message[1])
	case limits[rule] != "":
		return limits[rule]
	case limits[name] != "":
		return fmt.Sprintf(limits[name], value)
	}
	return code(rule)
}

func code(text string) string { return "`" + text + "`" }
