package kindname

import (
	"errors"
	"testing"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestExpand(t *testing.T) {
	discover := func() ([]*metav1.APIResourceList, error) {
		return []*metav1.APIResourceList{
			{GroupVersion: "apps/v1", APIResources: []metav1.APIResource{{Name: "deployments", Kind: "Deployment", ShortNames: []string{"deploy"}}}},
			{GroupVersion: "argoproj.io/v1alpha1", APIResources: []metav1.APIResource{{Name: "applications", Kind: "Application", ShortNames: []string{"app", "gone"}}}},
			{GroupVersion: "example.com/v1", APIResources: []metav1.APIResource{{Name: "gones", Kind: "Gone"}}},
		}, errors.New("metrics.k8s.io does not answer")
	}
	for name, want := range map[string][2]string{
		"deploy/ops/web":          {"Deployment/ops/web", "Deployment/ops/web"},
		"Ingresses/web":           {"Ingress/web", "Ingress/web"},
		"deployment/web":          {"deployment/web", "deployment/web"},
		"deploy.apps/web":         {"Deployment/web", "deploy.apps/web"},
		"deployments.v1.apps/web": {"Deployment/web", "deployments.v1.apps/web"},
		"app/shop":                {"Application/shop", "app/shop"},
		"app.other.io/shop":       {"app.other.io/shop", "app.other.io/shop"},
		"gone/a":                  {"gone/a", "gone/a"},
		"NodePool/batch":          {"NodePool/batch", "NodePool/batch"},
		"deploy":                  {"deploy", "deploy"},
	} {
		NewWithT(t).Expect([2]string{Expand(name, discover), Expand(name, nil)}).To(Equal(want), name)
	}
}
