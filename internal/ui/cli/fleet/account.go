package fleet

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/countersign/countersign/config"
	"github.com/countersign/countersign/internal/fleet"
)

const (
	fieldOwner    = "countersign-fleet"
	tokenPatience = time.Minute
	poll          = 100 * time.Millisecond
)

// accountObjects returns the hub's account, roles and bindings for a member that runs in a namespace.
func accountObjects(namespace string) ([]*unstructured.Unstructured, error) {
	objects, err := config.ReadFrom[unstructured.Unstructured](config.Fleet, "fleet/member.yaml")
	for _, object := range objects {
		if object.GetNamespace() != "" {
			object.SetNamespace(namespace)
		}
		subjects, _ := object.Object["subjects"].([]any)
		for _, subject := range subjects {
			subject.(map[string]any)["namespace"] = namespace
		}
	}
	return objects, err
}

func (s *side) applyAccount(ctx context.Context) error {
	objects, err := accountObjects(s.namespace)
	if err != nil {
		return err
	}
	for _, object := range objects {
		if err := s.client.Apply(ctx, client.ApplyConfigurationFromUnstructured(object), client.FieldOwner(fieldOwner), client.ForceOwnership); err != nil {
			return fmt.Errorf("applying %s %s in the member: %w", object.GetKind(), object.GetName(), err)
		}
	}
	return nil
}

// deleteAccount ends the hub's access, by a token or by any other binding of its roles.
func (s *side) deleteAccount(ctx context.Context) error {
	objects, err := accountObjects(s.namespace)
	if err != nil {
		return err
	}
	for _, object := range objects {
		if err := s.client.Delete(ctx, object); client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("deleting %s %s in the member: %w", object.GetKind(), object.GetName(), err)
		}
	}
	_, err = s.revokeTokens(ctx, "")
	return err
}

// newToken makes a token beside any that the hub still uses.
func (s *side) newToken(ctx context.Context) (*corev1.Secret, error) {
	secret := &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: s.namespace, GenerateName: fleet.HubAccount + "-token-", Annotations: map[string]string{corev1.ServiceAccountNameKey: fleet.HubAccount}},
		Type:       corev1.SecretTypeServiceAccountToken,
	}
	if err := s.client.Create(ctx, secret); err != nil {
		return nil, fmt.Errorf("making the hub's token in the member: %w", err)
	}
	err := wait.PollUntilContextTimeout(ctx, poll, tokenPatience, true, func(ctx context.Context) (bool, error) {
		err := s.client.Get(ctx, client.ObjectKeyFromObject(secret), secret)
		return len(secret.Data[corev1.ServiceAccountTokenKey]) > 0, err
	})
	if errors.Is(err, context.DeadlineExceeded) {
		err = errors.New("its token controller has not filled it; if the cluster gives out no lasting tokens, use --credentials")
	}
	if err != nil {
		s.discard(ctx, secret)
		return nil, fmt.Errorf("waiting for the token in the member's Secret %s: %w", secret.Name, err)
	}
	return secret, nil
}

// discard deletes a token that nobody was given. The next join or leave deletes one that stays.
func (s *side) discard(ctx context.Context, token *corev1.Secret) {
	_ = s.client.Delete(context.WithoutCancel(ctx), token)
}

// revokeTokens deletes each of the hub's tokens but the one named, and returns their number.
func (s *side) revokeTokens(ctx context.Context, keep string) (revoked int, err error) {
	var list corev1.SecretList
	if err := s.client.List(ctx, &list, client.InNamespace(s.namespace), client.MatchingFields{"type": string(corev1.SecretTypeServiceAccountToken)}); err != nil {
		return 0, fmt.Errorf("listing the hub's tokens in the member: %w", err)
	}
	for _, secret := range list.Items {
		if secret.Annotations[corev1.ServiceAccountNameKey] != fleet.HubAccount || secret.Name == keep {
			continue
		}
		if err := s.client.Delete(ctx, &secret); client.IgnoreNotFound(err) != nil {
			return revoked, fmt.Errorf("deleting the token in the member's Secret %s: %w", secret.Name, err)
		}
		revoked++
	}
	return revoked, nil
}
