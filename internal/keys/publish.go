package keys

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// PublishedName is the ConfigMap that holds a copy of the public keys, for readers who may not read the Secret.
// The server never trusts it.
const PublishedName = "countersign-public-keys"

const publishedEntry = "keys.pem"

// Publish makes the ConfigMap hold the Secret's public keys, and no others. While the Secret is lost, the ConfigMap stays.
func (r *Ring) Publish(ctx context.Context) error {
	key, stored := client.ObjectKey{Namespace: r.Namespace(), Name: PublishedName}, &corev1.ConfigMap{}
	// It is read before the Secret, so that keys from before a rotation cannot overwrite those from after it.
	if err := r.client.Get(ctx, key, stored); client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("reading ConfigMap %s: %w", key, err)
	}
	public, err := r.Public(ctx)
	if err != nil {
		return err
	}
	text, err := public.PEM()
	if err != nil || stored.Data[publishedEntry] == string(text) {
		return err
	}
	stored.Namespace, stored.Name, stored.Data = key.Namespace, key.Name, map[string]string{publishedEntry: string(text)}
	if stored.ResourceVersion == "" {
		err = r.client.Create(ctx, stored)
	} else {
		err = r.client.Update(ctx, stored)
	}
	if err != nil {
		return fmt.Errorf("writing ConfigMap %s: %w", key, err)
	}
	return nil
}

// Published returns the keys in the ConfigMap.
func (r *Ring) Published(ctx context.Context) (Public, error) {
	key, stored := client.ObjectKey{Namespace: r.Namespace(), Name: PublishedName}, &corev1.ConfigMap{}
	if err := r.client.Get(ctx, key, stored); apierrors.IsNotFound(err) {
		return nil, fmt.Errorf("there is no ConfigMap %s, which a running server of this version keeps", key)
	} else if err != nil {
		return nil, fmt.Errorf("reading ConfigMap %s: %w", key, err)
	}
	public, err := ParsePEM([]byte(stored.Data[publishedEntry]))
	if err != nil {
		return nil, fmt.Errorf("ConfigMap %s: %w", key, err)
	}
	return public, nil
}
