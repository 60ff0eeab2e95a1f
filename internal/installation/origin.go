package installation

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/keys"
)

// ConfigMapName is the ConfigMap that holds the Origin.
const ConfigMapName = "countersign-installation"

const originEntry = "origin"

// Origin says how an installation began. Anything but New counts as Upgraded.
type Origin string

// The origins.
const (
	New      Origin = "new"
	Upgraded Origin = "upgraded"
)

// Load returns the origin, which the first replica to start works out and stores. It must come before
// keys.Load, as a signing key is the sign that some server has run here. The client must not read from a cache.
func Load(ctx context.Context, c client.Client, namespace string) (Origin, error) {
	key, stored := client.ObjectKey{Namespace: namespace, Name: ConfigMapName}, &corev1.ConfigMap{}
	err := c.Get(ctx, key, stored)
	if apierrors.IsNotFound(err) {
		var origin Origin
		if origin, err = detect(ctx, c, namespace); err != nil {
			return "", err
		}
		stored = &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: ConfigMapName}, Data: map[string]string{originEntry: string(origin)}}
		// The key that this replica saw may be that of another, which has then stored its answer before.
		if err = c.Create(ctx, stored); apierrors.IsAlreadyExists(err) {
			stored = &corev1.ConfigMap{}
			err = c.Get(ctx, key, stored)
		}
	}
	if err != nil {
		return "", fmt.Errorf("ConfigMap %s: %w", key, err)
	}
	return Origin(stored.Data[originEntry]), nil
}

func detect(ctx context.Context, c client.Reader, namespace string) (Origin, error) {
	key := client.ObjectKey{Namespace: namespace, Name: keys.SecretName}
	if err := c.Get(ctx, key, &corev1.Secret{}); err == nil {
		return Upgraded, nil
	} else if !apierrors.IsNotFound(err) {
		return "", fmt.Errorf("reading Secret %s: %w", key, err)
	}
	// The log outlives the namespace, and so the key.
	var log v1alpha1.AuditSegmentList
	if err := c.List(ctx, &log, client.Limit(1)); err != nil {
		return "", fmt.Errorf("looking for an audit log: %w", err)
	}
	if len(log.Items) > 0 {
		return Upgraded, nil
	}
	return New, nil
}
