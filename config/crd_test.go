package config_test

import (
	"testing"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/countersign/countersign/test/cluster"
)

func TestEveryFieldIsExplained(t *testing.T) {
	crds, err := cluster.Manifests[apiextensionsv1.CustomResourceDefinition]("crd/countersign.dev_*.yaml")
	if err != nil || len(crds) == 0 {
		t.Fatalf("found %d CRDs: %v", len(crds), err)
	}
	var check func(path string, schema *apiextensionsv1.JSONSchemaProps)
	check = func(path string, schema *apiextensionsv1.JSONSchemaProps) {
		if schema.Items != nil {
			check(path, schema.Items.Schema)
		}
		for name, field := range schema.Properties {
			// The API server explains metadata itself.
			if field.Description == "" && name != "metadata" {
				t.Errorf("kubectl explain %s.%s says nothing", path, name)
			}
			check(path+"."+name, &field)
		}
	}
	for _, crd := range crds {
		check(crd.Spec.Names.Plural, crd.Spec.Versions[0].Schema.OpenAPIV3Schema)
	}
}
