package flux_test

import (
	"context"
	"testing"

	. "github.com/onsi/gomega"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	v1 "github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/integrations/flux"
	"github.com/countersign/countersign/internal/gitops"
)

// denying is a cluster in which objects of one name may not be read.
type denying struct {
	gitops.Fixed
	name string
}

func (d denying) Get(ctx context.Context, kind *gitops.Kind, namespace, name string) (*unstructured.Unstructured, error) {
	if name == d.name {
		return nil, apierrors.NewForbidden(kind.Resource.GroupResource(), name, nil)
	}
	return d.Fixed.Get(ctx, kind, namespace, name)
}

func TestOnlyAMissingOptionalConfigMapIsGivenEmpty(t *testing.T) {
	g := NewWithT(t)
	reading := release("/spec/valuesFrom", `[{kind: ConfigMap, name: missing, optional: true}, {kind: ConfigMap, name: denied, optional: true},
		{kind: ConfigMap, name: required}, {kind: Secret, name: secret, optional: true}]`)
	tool := &flux.Tool{Cluster: denying{objects{reading}, "denied"}}
	found, err := tool.Load(t.Context(), v1.GitOpsOwner{Kind: "HelmRelease", Namespace: "shop", Name: "web"})
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(found.Related).To(HaveLen(1))
	g.Expect(gitops.RefOf(found.Related[0])).To(Equal(v1.ObjectRef{APIVersion: "v1", Kind: "ConfigMap", Namespace: "shop", Name: "missing"}))
}
