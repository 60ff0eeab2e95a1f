// Package tokens stands in for Kubernetes' token controller, which fills Secrets of type kubernetes.io/service-account-token.
package tokens

import (
	"context"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// lifetime stands for a token that never expires.
const lifetime = 365 * 24 * 60 * 60

// Fill looks after all such Secrets until the context ends or a request fails. Each call begins with those that exist.
func Fill(ctx context.Context, c client.WithWatch, authority []byte) {
	// With no version, a watch waits for the newest, which an old etcd tells only when some Secret changes.
	secrets, err := c.Watch(ctx, &corev1.SecretList{},
		&client.ListOptions{Raw: &metav1.ListOptions{ResourceVersion: "0"}}, client.MatchingFields{"type": string(corev1.SecretTypeServiceAccountToken)})
	if err != nil {
		return
	}
	defer secrets.Stop()
	for event := range secrets.ResultChan() {
		secret, ok := event.Object.(*corev1.Secret)
		if !ok {
			return
		}
		// After a conflict, the watch brings the newer Secret.
		if err := fill(ctx, c, secret, authority); client.IgnoreNotFound(err) != nil && !apierrors.IsConflict(err) {
			return
		}
	}
}

func fill(ctx context.Context, c client.Client, secret *corev1.Secret, authority []byte) error {
	if len(secret.Data[corev1.ServiceAccountTokenKey]) > 0 {
		return nil
	}
	account := &corev1.ServiceAccount{}
	if err := c.Get(ctx, client.ObjectKey{Namespace: secret.Namespace, Name: secret.Annotations[corev1.ServiceAccountNameKey]}, account); apierrors.IsNotFound(err) {
		return c.Delete(ctx, secret, client.Preconditions{UID: &secret.UID})
	} else if err != nil {
		return err
	}
	// Bound to its Secret, the token ends with it, as the real controller's does.
	request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{
		ExpirationSeconds: new(int64(lifetime)),
		BoundObjectRef:    &authenticationv1.BoundObjectReference{APIVersion: "v1", Kind: "Secret", Name: secret.Name, UID: secret.UID},
	}}
	if err := c.SubResource("token").Create(ctx, account, request); err != nil {
		return err
	}
	secret.Annotations[corev1.ServiceAccountUIDKey] = string(account.UID)
	secret.Data = map[string][]byte{
		corev1.ServiceAccountTokenKey: []byte(request.Status.Token), corev1.ServiceAccountRootCAKey: authority, corev1.ServiceAccountNamespaceKey: []byte(secret.Namespace),
	}
	return c.Update(ctx, secret)
}
