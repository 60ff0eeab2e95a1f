package fleet

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/countersign/countersign/internal/keys"
)

const (
	// KeysName is the Secret that holds a hub's keys.
	KeysName = "countersign-fleet-keys"
	// Label marks the Secrets that a hub follows: its keys, and one for each member.
	Label = "countersign.dev/fleet"
	// KeptKeys is how many keys a hub holds. A member that is away for as many rotations must join again.
	KeptKeys = 4

	seedsEntry = "seeds"
	sealEntry  = "seal"
)

// HubKeys are a hub's own. They are apart from the keys of its grants and its log, so that either can be replaced alone.
type HubKeys struct {
	// Signing has the newest key first. An older one signs only for a member that still pins it.
	Signing []ed25519.PrivateKey
	// Seal lets the hub know its own notes again in a member's Proposals. It never leaves the hub.
	Seal []byte
	// Since is when the Secret was made. Nothing older bears its seal.
	Since time.Time

	stored *corev1.Secret
}

// Newest returns the key that members are to pin.
func (k HubKeys) Newest() ed25519.PublicKey { return k.Signing[0].Public().(ed25519.PublicKey) }

// For returns the newest key that a member has pinned, or nil.
func (k HubKeys) For(pinned keys.Public) ed25519.PrivateKey {
	for _, key := range k.Signing {
		if public := key.Public().(ed25519.PublicKey); public.Equal(pinned[keys.ID(public)]) {
			return key
		}
	}
	return nil
}

// HubKeysOf decodes the Secret.
func HubKeysOf(secret *corev1.Secret) (HubKeys, error) {
	k, seeds := HubKeys{Seal: secret.Data[sealEntry], Since: secret.CreationTimestamp.Time, stored: secret}, secret.Data[seedsEntry]
	if len(seeds) == 0 || len(seeds)%ed25519.SeedSize != 0 || len(k.Seal) == 0 {
		return HubKeys{}, fmt.Errorf("the hub's keys in Secret %s are damaged: restore it, or delete it and join each member again", KeysName)
	}
	for seed := range slices.Chunk(seeds, ed25519.SeedSize) {
		k.Signing = append(k.Signing, ed25519.NewKeyFromSeed(seed))
	}
	return k, nil
}

// ReadHubKeys returns an error for which apierrors.IsNotFound holds if the hub has none.
func ReadHubKeys(ctx context.Context, c client.Reader, namespace string) (HubKeys, error) {
	key, secret := client.ObjectKey{Namespace: namespace, Name: KeysName}, &corev1.Secret{}
	if err := c.Get(ctx, key, secret); err != nil {
		return HubKeys{}, fmt.Errorf("reading the hub's keys in Secret %s: %w", key, err)
	}
	return HubKeysOf(secret)
}

// LoadHubKeys makes the first key if there is none. Members that pin a lost one must then join again.
func LoadHubKeys(ctx context.Context, c client.Client, namespace string) (HubKeys, error) {
	if held, err := ReadHubKeys(ctx, c, namespace); !apierrors.IsNotFound(err) {
		return held, err
	}
	first := &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: KeysName, Labels: map[string]string{Label: "keys"}},
		Data:       map[string][]byte{seedsEntry: newSeed(), sealEntry: newSeed()},
	}
	if err := client.IgnoreAlreadyExists(c.Create(ctx, first)); err != nil {
		return HubKeys{}, fmt.Errorf("making the hub's first key in Secret %s: %w", client.ObjectKeyFromObject(first), err)
	}
	return ReadHubKeys(ctx, c, namespace)
}

// Rotated returns the keys with a new one in front. It is in use once Store has succeeded.
func (k HubKeys) Rotated() HubKeys {
	k.Signing = append([]ed25519.PrivateKey{ed25519.NewKeyFromSeed(newSeed())}, k.Signing[:min(len(k.Signing), KeptKeys-1)]...)
	return k
}

// Store fails if the Secret has changed since it was read.
func (k HubKeys) Store(ctx context.Context, c client.Client) error {
	secret := k.stored.DeepCopy()
	secret.Data[seedsEntry] = nil
	for _, key := range k.Signing {
		secret.Data[seedsEntry] = append(secret.Data[seedsEntry], key.Seed()...)
	}
	if err := c.Update(ctx, secret); err != nil {
		return fmt.Errorf("writing Secret %s: %w", client.ObjectKeyFromObject(secret), err)
	}
	return nil
}

func newSeed() []byte {
	seed := make([]byte, ed25519.SeedSize)
	_, _ = rand.Read(seed) // It never fails.
	return seed
}
