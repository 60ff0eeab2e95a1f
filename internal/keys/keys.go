// Package keys holds the Ed25519 keys that sign grants and the audit log.
package keys

import (
	"context"
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/countersign/countersign/api/v1alpha1"
)

// SecretName is the Secret that holds the keys: the signing key's seed under "private", and the
// public half of every key there has been under "<id>.pub".
const SecretName = "countersign-keys"

const (
	privateEntry = "private"
	publicSuffix = ".pub"
	// maxAge bounds how long a replica goes on signing with a key that was rotated away.
	maxAge = time.Minute
)

var (
	// ErrInvalid means that a signature is not one of ours over this payload.
	ErrInvalid = errors.New("the signature does not verify")
	// ErrMissing means that there is signed data, but no key.
	ErrMissing = errors.New("the signing key is missing although signed data exists")
)

// Public maps key ids to public keys.
type Public map[string]ed25519.PublicKey

// Verify checks a signature.
func (p Public) Verify(purpose string, payload []byte, signature v1alpha1.Signature) error {
	key := p[signature.KeyID]
	if len(key) != ed25519.PublicKeySize {
		return fmt.Errorf("%w: key %q is unknown", ErrInvalid, signature.KeyID)
	}
	value, err := base64.StdEncoding.Strict().DecodeString(signature.Value)
	// Even the strict decoder skips line breaks, which would let a signed line be edited.
	if err != nil || len(signature.Value) != base64.StdEncoding.EncodedLen(len(value)) || !ed25519.Verify(key, message(purpose, payload), value) {
		return ErrInvalid
	}
	return nil
}

// Sign signs a payload for one purpose.
func Sign(key ed25519.PrivateKey, purpose string, payload []byte) v1alpha1.Signature {
	value := ed25519.Sign(key, message(purpose, payload))
	return v1alpha1.Signature{KeyID: ID(key.Public().(ed25519.PublicKey)), Value: base64.StdEncoding.EncodeToString(value)}
}

// message binds a payload to its purpose, so that a signature made for one use is void for another.
func message(purpose string, payload []byte) []byte {
	return append([]byte(purpose+"\x00"), payload...)
}

// ID names a public key.
func ID(key ed25519.PublicKey) string {
	sum := sha256.Sum256(key)
	return fmt.Sprintf("%x", sum[:8])
}

// Ring signs with the current key and verifies with all of them.
type Ring struct {
	client client.Client
	secret client.ObjectKey
	held   atomic.Pointer[keySet]
}

type keySet struct {
	private ed25519.PrivateKey
	public  Public
	read    time.Time
}

// Open returns the keys of the installation in a namespace. It creates nothing.
func Open(c client.Client, namespace string) *Ring {
	return &Ring{client: c, secret: client.ObjectKey{Namespace: namespace, Name: SecretName}}
}

// Namespace is where the installation keeps its state.
func (r *Ring) Namespace() string { return r.secret.Namespace }

// Load reads the keys, and creates the first one in a cluster that has no signed data. Where the
// key is lost, the Ring answers ErrMissing until the Secret is restored: a new key would silently
// disown every grant and record.
func Load(ctx context.Context, c client.Client, namespace string) (*Ring, error) {
	ring := Open(c, namespace)
	if _, err := ring.read(ctx); !errors.Is(err, ErrMissing) {
		return ring, err
	}
	// Nothing is signed before it is recorded, so the log stands for all signed data.
	var segments v1alpha1.AuditSegmentList
	if err := c.List(ctx, &segments, client.Limit(1)); err != nil {
		return nil, fmt.Errorf("looking for signed data: %w", err)
	}
	if len(segments.Items) > 0 {
		return ring, nil
	}
	first, err := ring.successor(&corev1.Secret{}, nil)
	if err != nil {
		return nil, err
	}
	return ring, client.IgnoreAlreadyExists(first.Store(ctx))
}

// fetch returns an empty Secret if there is none.
func (r *Ring) fetch(ctx context.Context) (*corev1.Secret, error) {
	secret := &corev1.Secret{}
	if err := r.client.Get(ctx, r.secret, secret); client.IgnoreNotFound(err) != nil {
		return nil, fmt.Errorf("reading Secret %s: %w", r.secret, err)
	}
	return secret, nil
}

func (r *Ring) read(ctx context.Context) (*keySet, error) {
	secret, err := r.fetch(ctx)
	if err != nil {
		return nil, err
	}
	return r.hold(secret)
}

func (r *Ring) hold(secret *corev1.Secret) (*keySet, error) {
	seed := secret.Data[privateEntry]
	if len(seed) != ed25519.SeedSize {
		r.held.Store(nil)
		return nil, fmt.Errorf("%w: restore Secret %s from a backup", ErrMissing, r.secret)
	}
	set := &keySet{private: ed25519.NewKeyFromSeed(seed), public: Public{}, read: time.Now()}
	for entry, key := range secret.Data {
		if id, ok := strings.CutSuffix(entry, publicSuffix); ok {
			set.public[id] = key
		}
	}
	// Whatever is signed must verify, even if this key's own entry was lost.
	own := set.private.Public().(ed25519.PublicKey)
	set.public[ID(own)] = own
	r.held.Store(set)
	return set, nil
}

// Sign signs a payload for one purpose.
func (r *Ring) Sign(ctx context.Context, purpose string, payload []byte) (signature v1alpha1.Signature, err error) {
	set := r.held.Load()
	if set == nil || time.Since(set.read) > maxAge {
		if set, err = r.read(ctx); err != nil {
			return signature, err
		}
	}
	return Sign(set.private, purpose, payload), nil
}

// Verify checks a signature. A key that it does not know may be new, so it reads the Secret again.
func (r *Ring) Verify(ctx context.Context, purpose string, payload []byte, signature v1alpha1.Signature) (err error) {
	set := r.held.Load()
	if set == nil || set.public[signature.KeyID] == nil {
		if set, err = r.read(ctx); err != nil {
			return err
		}
	}
	return set.public.Verify(purpose, payload, signature)
}

// Public returns every public key, as stored now.
func (r *Ring) Public(ctx context.Context) (Public, error) {
	set, err := r.read(ctx)
	if err != nil {
		return nil, err
	}
	return set.public, nil
}
