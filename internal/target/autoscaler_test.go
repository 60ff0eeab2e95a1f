package target

import (
	"context"
	"testing"

	. "github.com/onsi/gomega"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/countersign/countersign/api/v1alpha1"
)

// noAutoscalers answers each list with nothing, or with its error.
type noAutoscalers struct {
	client.Client
	err error
}

func (c noAutoscalers) List(context.Context, client.ObjectList, ...client.ListOption) error {
	return c.err
}

func TestTheTraceOfAnAutoscalerCountsOnlyWhereNoneCanBeListed(t *testing.T) {
	g := NewWithT(t)
	live := object(g, shared)
	managed := live.GetManagedFields()
	managed[1].Manager = "kube-controller-manager"
	live.SetManagedFields(managed)
	live.SetNamespace("shop")
	scaled := func(err error) (map[string]string, error) {
		return Client{Client: noAutoscalers{err: err}}.Autoscaled(t.Context(), live, []v1alpha1.FieldChange{{Path: replicas}})
	}
	g.Expect(scaled(nil)).To(BeEmpty())
	forbidden := apierrors.NewForbidden(autoscalingv2.Resource("horizontalpodautoscalers"), "", nil)
	g.Expect(scaled(forbidden)).To(Equal(map[string]string{replicas: "a HorizontalPodAutoscaler"}))
	g.Expect(scaled(context.DeadlineExceeded)).Error().To(MatchError(context.DeadlineExceeded))
}
