package keys

import (
	"context"
	"crypto/ed25519"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
)

// Successor is a new signing key that is not in use yet, so that its coming can be recorded first.
type Successor struct {
	// ID names the new key.
	ID string

	ring   *Ring
	secret *corev1.Secret
}

// Rotate prepares a new signing key. Every earlier public key stays.
func (r *Ring) Rotate(ctx context.Context) (*Successor, error) {
	secret, err := r.fetch(ctx)
	if err != nil {
		return nil, err
	}
	set, err := r.hold(secret)
	if err != nil {
		return nil, err
	}
	return r.successor(secret, set.public)
}

// Recover prepares a signing key in place of one that is lost for good. The saved public keys keep what it signed valid.
func (r *Ring) Recover(ctx context.Context, saved Public) (*Successor, error) {
	secret, err := r.fetch(ctx)
	if err != nil {
		return nil, err
	}
	if _, err := r.hold(secret); !errors.Is(err, ErrMissing) {
		return nil, fmt.Errorf("the signing key in Secret %s is not lost", r.secret)
	}
	return r.successor(secret, saved)
}

func (r *Ring) successor(secret *corev1.Secret, kept Public) (*Successor, error) {
	public, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		return nil, err
	}
	secret.Namespace, secret.Name = r.secret.Namespace, r.secret.Name
	if secret.Data == nil {
		secret.Data = map[string][]byte{}
	}
	for id, key := range kept {
		secret.Data[id+publicSuffix] = key
	}
	secret.Data[privateEntry], secret.Data[ID(public)+publicSuffix] = private.Seed(), public
	return &Successor{ID: ID(public), ring: r, secret: secret}, nil
}

// Store puts the key to use. It fails if the Secret has changed meanwhile, which could drop a public key.
func (s *Successor) Store(ctx context.Context) (err error) {
	if s.secret.ResourceVersion == "" {
		err = s.ring.client.Create(ctx, s.secret)
	} else {
		err = s.ring.client.Update(ctx, s.secret)
	}
	if err != nil {
		return fmt.Errorf("writing Secret %s: %w", s.ring.secret, err)
	}
	_, err = s.ring.hold(s.secret)
	return err
}
