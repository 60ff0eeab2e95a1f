// Package gitops stands in for the kinds of Argo CD, Flux and Config Sync. No controller is behind them.
package gitops

import (
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

type schemas = map[string]apiextensionsv1.JSONSchemaProps

// CRDs returns the three tools' kinds, with upstream's names, scopes, versions and status
// subresources, and schemas that keep every field.
func CRDs() []*apiextensionsv1.CustomResourceDefinition {
	const argo, source, sync = "argoproj.io", "source.toolkit.fluxcd.io", "configsync.gke.io"

	application := crd(argo, "v1alpha1", "Application", "applications", "app", "apps")
	application.Spec.Versions[0].Subresources = nil
	project := crd(argo, "v1alpha1", "AppProject", "appprojects", "appproj")
	project.Spec.Versions[0].Subresources = nil

	kustomization := crd("kustomize.toolkit.fluxcd.io", "v1", "Kustomization", "kustomizations", "ks")
	kustomization.Spec.Versions[0].Schema.OpenAPIV3Schema.Properties["spec"] = open(schemas{
		"ignore": {Type: "array", Items: &apiextensionsv1.JSONSchemaPropsOrArray{Schema: new(open(nil))}},
	})

	return []*apiextensionsv1.CustomResourceDefinition{
		application, project, kustomization,
		crd(argo, "v1alpha1", "ApplicationSet", "applicationsets", "appset"),
		crd("helm.toolkit.fluxcd.io", "v2", "HelmRelease", "helmreleases", "hr"),
		crd(source, "v1", "GitRepository", "gitrepositories", "gitrepo"),
		crd(source, "v1", "OCIRepository", "ocirepositories", "ocirepo"),
		crd(source, "v1", "Bucket", "buckets"),
		crd(source, "v1", "HelmRepository", "helmrepositories", "helmrepo"),
		crd(source, "v1", "HelmChart", "helmcharts", "hc"),
		crd(source, "v1", "ExternalArtifact", "externalartifacts"),
		crd("source.extensions.fluxcd.io", "v1beta1", "ArtifactGenerator", "artifactgenerators", "ag"),
		crd(sync, "v1beta1", "RootSync", "rootsyncs"),
		crd(sync, "v1beta1", "RepoSync", "reposyncs"),
	}
}

func crd(group, version, kind, plural string, shortNames ...string) *apiextensionsv1.CustomResourceDefinition {
	return &apiextensionsv1.CustomResourceDefinition{
		TypeMeta:   metav1.TypeMeta{APIVersion: "apiextensions.k8s.io/v1", Kind: "CustomResourceDefinition"},
		ObjectMeta: metav1.ObjectMeta{Name: plural + "." + group},
		Spec: apiextensionsv1.CustomResourceDefinitionSpec{
			Group: group,
			Scope: apiextensionsv1.NamespaceScoped,
			Names: apiextensionsv1.CustomResourceDefinitionNames{
				Kind: kind, ListKind: kind + "List", Plural: plural, Singular: strings.ToLower(kind), ShortNames: shortNames,
			},
			Versions: []apiextensionsv1.CustomResourceDefinitionVersion{{
				Name: version, Served: true, Storage: true,
				Schema:       &apiextensionsv1.CustomResourceValidation{OpenAPIV3Schema: new(open(schemas{"spec": open(nil), "status": open(nil)}))},
				Subresources: &apiextensionsv1.CustomResourceSubresources{Status: &apiextensionsv1.CustomResourceSubresourceStatus{}},
			}},
		},
	}
}

// open is the schema of an object that keeps the fields it does not name.
func open(properties schemas) apiextensionsv1.JSONSchemaProps {
	return apiextensionsv1.JSONSchemaProps{Type: "object", XPreserveUnknownFields: new(true), Properties: properties}
}
