package links

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/gorilla/securecookie"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const (
	// KeysSecret names the Secret that holds the keys for cookies and invites.
	KeysSecret = "countersign-web-keys"

	keySize = 32
)

// ErrSeal means that a sealed value is damaged, expired, not ours, or meant for another purpose.
var ErrSeal = errors.New("the sealed value is invalid or has expired")

// Sealer encrypts and authenticates the values that browsers carry: cookies and invites.
type Sealer struct {
	// Clock tells when values expire.
	Clock clock.PassiveClock

	codec *securecookie.SecureCookie
}

// NewSealer returns a Sealer with random keys, which no other process shares.
func NewSealer() *Sealer {
	return newSealer(securecookie.GenerateRandomKey(keySize), securecookie.GenerateRandomKey(keySize))
}

// LoadSealer returns the Sealer that every replica shares. The first caller creates its keys.
func LoadSealer(ctx context.Context, c client.Client, namespace string) (*Sealer, error) {
	secret := &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: KeysSecret},
		Immutable:  new(true),
		Data: map[string][]byte{
			"v1.authentication": securecookie.GenerateRandomKey(keySize),
			"v1.encryption":     securecookie.GenerateRandomKey(keySize),
		},
	}
	key := client.ObjectKeyFromObject(secret)
	err := c.Create(ctx, secret)
	if apierrors.IsAlreadyExists(err) {
		secret = &corev1.Secret{}
		err = c.Get(ctx, key, secret)
	}
	if err != nil {
		return nil, fmt.Errorf("loading the cookie keys from Secret %s: %w", key, err)
	}
	authentication, encryption := secret.Data["v1.authentication"], secret.Data["v1.encryption"]
	if len(authentication) != keySize || len(encryption) != keySize {
		return nil, fmt.Errorf("the cookie keys in Secret %s are damaged: delete it and restart every replica, which signs everyone out of the review page", key)
	}
	return newSealer(authentication, encryption), nil
}

func newSealer(authentication, encryption []byte) *Sealer {
	// Each value carries its own expiry, and callers know their own size limits.
	codec := securecookie.New(authentication, encryption).MaxAge(0).MaxLength(0).SetSerializer(securecookie.JSONEncoder{})
	return &Sealer{Clock: clock.RealClock{}, codec: codec}
}

type sealed[T any] struct {
	Expires int64 `json:"exp"`
	Value   T     `json:"v1"`
}

// Seal returns the value as URL-safe text, which opens only for the same purpose and within its lifetime.
func Seal[T any](s *Sealer, purpose string, value T, lifetime time.Duration) (string, error) {
	return s.codec.Encode(purpose, sealed[T]{Expires: s.Clock.Now().Add(lifetime).Unix(), Value: value})
}

// Open returns a sealed value, or ErrSeal.
func Open[T any](s *Sealer, purpose, text string) (T, error) {
	var content sealed[T]
	if err := s.codec.Decode(purpose, text, &content); err != nil || s.Clock.Now().Unix() >= content.Expires {
		return *new(T), ErrSeal
	}
	return content.Value, nil
}
