package mcp

import (
	"encoding/json"

	"github.com/google/jsonschema-go/jsonschema"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/countersign/countersign/config"
)

// proposeSchema describes propose's arguments. The changes come from the CRD, so that they never differ from the API's.
func proposeSchema() (*jsonschema.Schema, error) {
	crds, err := config.Read[apiextensionsv1.CustomResourceDefinition]("crd/countersign.dev_proposals.yaml")
	if err != nil {
		return nil, err
	}
	encoded, err := json.Marshal(crds[0].Spec.Versions[0].Schema.OpenAPIV3Schema.Properties["spec"])
	if err != nil {
		return nil, err
	}
	var spec jsonschema.Schema
	if err := json.Unmarshal(encoded, &spec); err != nil {
		return nil, err
	}
	dropExtensions(&spec)
	delete(spec.Properties["patches"].Items.Properties, "listKeys") // Admission sets it.
	return &jsonschema.Schema{
		Type: "object", Required: []string{"title"},
		PropertyOrder: []string{"title", "rationale", "mode", "patches", "objects", "evictions", "name", "dryRun"},
		Properties: map[string]*jsonschema.Schema{
			"title": spec.Properties["title"], "rationale": spec.Properties["rationale"], "patches": spec.Properties["patches"], "objects": spec.Properties["objects"],
			"mode": spec.Properties["mode"], "evictions": spec.Properties["evictions"],
			"name":   {Type: "string", Description: "A name for the Proposal. With one, repeating the call makes no second Proposal. Left out, one is generated."},
			"dryRun": {Type: "boolean", Description: "Return the preview or the refusal, and ask nobody."},
		},
	}, nil
}

// dropExtensions removes the keywords that only Kubernetes knows, which some model providers refuse.
func dropExtensions(schema *jsonschema.Schema) {
	schema.Extra, schema.Format = nil, ""
	for _, property := range schema.Properties {
		dropExtensions(property)
	}
	if schema.Items != nil {
		dropExtensions(schema.Items)
	}
}
