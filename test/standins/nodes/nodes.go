// Package nodes stands in for kubelets. It starts no container, and reports of each scheduled Pod what a kubelet would.
// Neither Nodes nor Pods get an address, so the API server has nothing to dial for logs, exec or a proxy.
package nodes

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Count is how many Nodes there are, each in a zone of its own.
const Count = 2

// Register creates the Nodes, ready for Pods.
func Register(ctx context.Context, c client.Client) error {
	room := corev1.ResourceList{
		corev1.ResourceCPU: resource.MustParse("64"), corev1.ResourceMemory: resource.MustParse("256Gi"),
		corev1.ResourceEphemeralStorage: resource.MustParse("1Ti"), corev1.ResourcePods: resource.MustParse("250"),
	}
	for i := 1; i <= Count; i++ {
		name := fmt.Sprint("node-", i)
		node := &corev1.Node{
			ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{
				corev1.LabelHostname: name, corev1.LabelOSStable: "linux", corev1.LabelTopologyZone: fmt.Sprint("zone-", i),
			}},
			Status: corev1.NodeStatus{
				Capacity: room, Allocatable: room, Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}},
			},
		}
		if err := c.Create(ctx, node); err != nil {
			return fmt.Errorf("creating the Node %s: %w", name, err)
		}
		// Admission taints each new Node as not ready, and no node lifecycle controller is there to lift that.
		node.Spec.Taints = nil
		if err := c.Update(ctx, node); err != nil {
			return fmt.Errorf("lifting the taint of the Node %s: %w", name, err)
		}
	}
	return nil
}

// Tend looks after all Pods until the context ends or a request fails. Each call begins with the Pods that exist.
func Tend(ctx context.Context, c client.WithWatch) {
	// With no version, a watch waits for the newest, which an old etcd tells only when some Pod changes.
	pods, err := c.Watch(ctx, &corev1.PodList{}, &client.ListOptions{Raw: &metav1.ListOptions{ResourceVersion: "0"}})
	if err != nil {
		return
	}
	defer pods.Stop()
	for event := range pods.ResultChan() {
		pod, ok := event.Object.(*corev1.Pod)
		if !ok {
			return
		}
		// After a conflict, the watch brings the newer Pod.
		if err := tend(ctx, c, pod); client.IgnoreNotFound(err) != nil && !apierrors.IsConflict(err) {
			return
		}
	}
}
