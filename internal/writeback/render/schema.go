package render

import (
	"bytes"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"

	"github.com/santhosh-tekuri/jsonschema/v6"
	chartv2 "helm.sh/helm/v4/pkg/chart/v2"
)

var builtInSchema = regexp.MustCompile(`^(#|https?://json-schema\.org/(draft-0[467]/|draft/20(19-09|20-12)/)?schema#?$)`)

// localSchemas drops the references in values.schema.json that Helm would fetch from any URL or file.
func localSchemas(chart *chartv2.Chart) {
	var strip func(value any)
	strip = func(value any) {
		for _, item := range List(value) {
			strip(item)
		}
		for key, member := range Map(value) {
			reference, isText := member.(string)
			if isText && slices.Contains([]string{"$ref", "$dynamicRef", "$recursiveRef", "$schema"}, key) && !builtInSchema.MatchString(reference) {
				delete(Map(value), key)
			}
			strip(member)
		}
	}
	var schema any
	if json.Unmarshal(chart.Schema, &schema) == nil {
		strip(schema)
		chart.Schema, _ = json.Marshal(schema)
	} else {
		chart.Schema = nil
	}
	for _, dependency := range chart.Dependencies() {
		localSchemas(dependency)
	}
}

// validate checks effective values against the schemas of a chart and its enabled dependencies, as Helm does.
func (r *Renderer) validate(chart *chartv2.Chart, values map[string]any) error {
	if chart.Schema != nil {
		schema, err := r.cache.schemas.get(string(chart.Schema), len(chart.Schema), func() (*jsonschema.Schema, error) { return compileSchema(chart.Schema) })
		if err == nil {
			err = schema.Validate(values)
		}
		if err != nil {
			return fmt.Errorf("the values do not meet the schema of %s: %w", chart.Name(), err)
		}
	}
	for _, dependency := range chart.Dependencies() {
		if own := Map(values[dependency.Name()]); own != nil {
			if err := r.validate(dependency, own); err != nil {
				return err
			}
		}
	}
	return nil
}

func compileSchema(text []byte) (*jsonschema.Schema, error) {
	const location = "file:///values.schema.json"
	document, err := jsonschema.UnmarshalJSON(bytes.NewReader(text))
	if err != nil {
		return nil, err
	}
	compiler := jsonschema.NewCompiler()
	compiler.UseLoader(jsonschema.SchemeURLLoader{}) // It reads no file and no URL.
	if err := compiler.AddResource(location, document); err != nil {
		return nil, err
	}
	return compiler.Compile(location)
}
