package manual

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"sigs.k8s.io/yaml"
)

var (
	fieldRow    = regexp.MustCompile("(?m)^\\| `(\\w+)` \\| (.*?) \\| (.*?) \\| ")
	embeddedRow = regexp.MustCompile(`Every field of \[(\w+)\]`)
	ownType     = regexp.MustCompile(`\[(\w+)\]\(#`)
)

// The page's generator reads the markers by itself, so its reading is held against controller-gen's.
func TestTheAPIReferenceAgreesWithTheCRDs(t *testing.T) {
	page := read(t, "docs/api.md")
	sections := reference{}
	texts := heading.Split(page, -1)[1:]
	for i, match := range heading.FindAllStringSubmatch(page, -1) {
		sections[match[1]] = texts[i]
	}
	for _, name := range glob(t, "config/crd/*.yaml") {
		var crd apiextensionsv1.CustomResourceDefinition
		if err := yaml.Unmarshal([]byte(read(t, name)), &crd); err != nil {
			t.Fatal(err)
		}
		schema := *crd.Spec.Versions[0].Schema.OpenAPIV3Schema
		for _, common := range []string{"apiVersion", "kind", "metadata"} {
			delete(schema.Properties, common)
		}
		sections.compare(t, crd.Spec.Names.Kind, schema)
	}
}

// reference holds the text of each type's section.
type reference map[string]string

type row struct{ typeName, rules string }

func (r reference) rows(typeName string) map[string]row {
	rows := map[string]row{}
	for _, match := range embeddedRow.FindAllStringSubmatch(r[typeName], -1) {
		maps.Copy(rows, r.rows(match[1]))
	}
	for _, match := range fieldRow.FindAllStringSubmatch(r[typeName], -1) {
		rows[match[1]] = row{rules: match[3]}
		if own := ownType.FindStringSubmatch(match[2]); own != nil {
			rows[match[1]] = row{own[1], match[3]}
		}
	}
	return rows
}

func (r reference) compare(t *testing.T, typeName string, schema apiextensionsv1.JSONSchemaProps) {
	rows := r.rows(typeName)
	if got, want := slices.Sorted(maps.Keys(rows)), slices.Sorted(maps.Keys(schema.Properties)); !slices.Equal(got, want) {
		t.Fatalf("docs/api.md gives %s the fields %q, and the CRD %q: run make generate", typeName, got, want)
	}
	for name, property := range schema.Properties {
		row := rows[name]
		if required := slices.Contains(schema.Required, name); strings.HasPrefix(row.rules, "required") != required {
			t.Errorf("%s.%s has the rules %q, but in the CRD required is %t", typeName, name, row.rules, required)
		}
		for _, fact := range facts(property) {
			if !strings.Contains(row.rules+r[row.typeName], fact) {
				t.Errorf("the rules of %s.%s lack %q", typeName, name, fact)
			}
		}
		if property.Items != nil {
			property = *property.Items.Schema
		}
		if row.typeName != "" {
			r.compare(t, row.typeName, property)
		}
	}
}

func facts(property apiextensionsv1.JSONSchemaProps) []string {
	var all []string
	quoted := func(value apiextensionsv1.JSON) string { return "`" + strings.Trim(string(value.Raw), `"`) + "`" }
	if property.Default != nil {
		all = append(all, "default "+quoted(*property.Default))
	}
	for _, value := range property.Enum {
		all = append(all, quoted(value))
	}
	for _, limit := range []*int64{property.MaxLength, property.MaxItems} {
		if limit != nil {
			all = append(all, fmt.Sprint("at most ", *limit, " "))
		}
	}
	if property.Minimum != nil {
		all = append(all, fmt.Sprint("at least ", *property.Minimum))
	}
	return all
}
