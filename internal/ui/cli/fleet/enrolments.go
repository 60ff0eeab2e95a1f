package fleet

import (
	"context"
	"fmt"
	"maps"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/countersign/countersign/internal/fleet"
	"github.com/countersign/countersign/internal/keys"
)

// enrolled returns the audit keys of a hub's members, by name.
func (s *side) enrolled(ctx context.Context) (map[string]keys.Public, error) {
	secrets, err := fleet.MemberSecrets(ctx, s.client, s.namespace)
	all := map[string]keys.Public{}
	for _, secret := range secrets {
		// A damaged enrolment is one for a join to mend.
		if e, _ := fleet.EnrolmentOf(&secret); e.Cluster != "" {
			all[e.Cluster] = e.Keys
		}
	}
	return all, err
}

// enrol updates a member's Secret in place, as its creation time says when the member first joined.
func (s *side) enrol(ctx context.Context, e fleet.Enrolment) error {
	want, err := e.Secret(s.namespace)
	if err != nil {
		return err
	}
	secret := &corev1.Secret{ObjectMeta: *want.ObjectMeta.DeepCopy()}
	_, err = controllerutil.CreateOrUpdate(ctx, s.client, secret, func() error {
		if secret.Data = want.Data; secret.Labels == nil {
			secret.Labels = map[string]string{}
		}
		maps.Copy(secret.Labels, want.Labels)
		return nil
	})
	if err != nil {
		return fmt.Errorf("writing the hub's Secret %s: %w", client.ObjectKeyFromObject(want), err)
	}
	return nil
}
