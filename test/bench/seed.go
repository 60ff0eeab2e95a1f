package main

import (
	"context"
	"encoding/json"
	"strings"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/approvals"
	"github.com/countersign/countersign/internal/keys"
	"github.com/countersign/countersign/test/sandbox"
)

const seeders = 16

// seed adds settled patches up to a number, while the server is down. Each copies the model, with a
// target of its own and a grant signed for it: approving ten thousand would take most of the run.
func (b *rig) seed(ctx context.Context, size int) error {
	model, err := json.Marshal(b.model)
	if err != nil {
		return err
	}
	grants := approvals.Grants{Keys: keys.Open(b.admin, sandbox.Namespace)}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(seeders)
	for b.targets < size && ctx.Err() == nil {
		name := b.nextTarget()
		group.Go(func() error {
			p := &v1alpha1.ClusterObjectPatch{}
			if err := json.Unmarshal([]byte(strings.ReplaceAll(string(model), b.model.Spec.TargetRef.Name, name)), p); err != nil {
				return err
			}
			status := *p.Status.DeepCopy()
			p.ObjectMeta, p.Status = metav1.ObjectMeta{Name: p.Name, Labels: p.Labels, Annotations: p.Annotations, Finalizers: p.Finalizers}, v1alpha1.PatchStatus{}
			owner := client.FieldOwner(v1alpha1.FieldManager)
			target := class(name, patched)
			if err := b.admin.Create(ctx, target, owner); err != nil {
				return err
			}
			status.TargetUID = target.UID
			if err := b.server.Create(ctx, p, owner); err != nil {
				return err
			}
			p.Status = status
			if err := grants.Sign(ctx, p, p.Status.Grant); err != nil {
				return err
			}
			return b.server.Status().Update(ctx, p, owner)
		})
	}
	return group.Wait()
}
