package doctor

import (
	"context"
	"maps"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/config"
)

const areaCRDs = "CRDs"

func (d *doctor) checkCRDs(ctx context.Context) error {
	shipped, err := config.Read[apiextensionsv1.CustomResourceDefinition]("crd/countersign.dev_*.yaml")
	if err != nil {
		return err
	}
	since := len(d.Checks)
	for _, want := range shipped {
		have := &apiextensionsv1.CustomResourceDefinition{}
		if err := d.Get(ctx, client.ObjectKeyFromObject(want), have); apierrors.IsNotFound(err) {
			d.fail(areaCRDs, reinstall, "%s is not installed", want.Name)
			continue
		} else if err != nil {
			return err
		}
		established := slices.ContainsFunc(have.Status.Conditions, func(c apiextensionsv1.CustomResourceDefinitionCondition) bool {
			return c.Type == apiextensionsv1.Established && c.Status == apiextensionsv1.ConditionTrue
		})
		switch missing := missingFields(schemaOf(want), schemaOf(have), ""); {
		case !established || have.DeletionTimestamp != nil:
			d.fail(areaCRDs, "Read its conditions: kubectl describe crd "+want.Name, "%s is not established, or is being deleted", want.Name)
		case len(missing) > 0:
			d.fail(areaCRDs, "Apply this version's CRDs, or use the program of the installed version.", "%s lacks %.200s", want.Name, strings.Join(missing, ", "))
		}
	}
	d.pass(since, areaCRDs, "All %d are installed, with every field of this version", len(shipped))
	return nil
}

func schemaOf(crd *apiextensionsv1.CustomResourceDefinition) (schema apiextensionsv1.JSONSchemaProps) {
	for _, version := range crd.Spec.Versions {
		if version.Name == v1alpha1.GroupVersion.Version && version.Served && version.Schema != nil {
			return *version.Schema.OpenAPIV3Schema
		}
	}
	return schema
}

// missingFields returns the fields that the API server would drop, since the installed schema does not know them.
func missingFields(want, have apiextensionsv1.JSONSchemaProps, path string) (missing []string) {
	if want.Items != nil && have.Items != nil {
		return missingFields(*want.Items.Schema, *have.Items.Schema, path)
	}
	for _, name := range slices.Sorted(maps.Keys(want.Properties)) {
		if known, ok := have.Properties[name]; ok {
			missing = append(missing, missingFields(want.Properties[name], known, path+name+".")...)
		} else {
			missing = append(missing, path+name)
		}
	}
	return missing
}
