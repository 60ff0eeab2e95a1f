package links

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/countersign/countersign/internal/audit"
)

const (
	// Lifetime bounds a sign-in whose groups cannot be checked again, and every browser session.
	Lifetime = 12 * time.Hour
	// RefreshedLifetime bounds a sign-in with a refresh token.
	RefreshedLifetime = 30 * 24 * time.Hour

	labelKind   = "countersign.dev/identity"
	labelPerson = "countersign.dev/person"
	kindPerson  = "person"
	kindLink    = "link"

	// dataKey names the format of a Secret's content. A later format gets another key.
	dataKey = "v1.json"
)

// Store keeps sign-ins and links in Secrets: one for each person, and one for each linked account.
// A person's links and sessions share one refresh token, because providers rotate it at each use,
// and some keep only the newest for a person.
type Store struct {
	// Client must be uncached.
	Client    client.Client
	Namespace string
	Audit     *audit.Log
	Refresher Refresher
	// Clock is the real one if nil.
	Clock clock.PassiveClock
}

func (s *Store) now() time.Time {
	if s.Clock == nil {
		return time.Now()
	}
	return s.Clock.Now()
}

// stored is a value with the Secret that it was read from. Writes are checked against that Secret's version.
type stored[T any] struct {
	meta  metav1.ObjectMeta
	value T
}

func (s *Store) meta(kind, key, personKey string) metav1.ObjectMeta {
	return metav1.ObjectMeta{
		Namespace: s.Namespace,
		Name:      secretName(kind, key),
		Labels:    map[string]string{labelKind: kind, labelPerson: personKey},
	}
}

func secretName(kind, key string) string { return "countersign-" + kind + "-" + key }

// read returns ErrNotLinked if the Secret does not exist.
func read[T any](ctx context.Context, s *Store, kind, key string) (*stored[T], error) {
	var secret corev1.Secret
	name := client.ObjectKey{Namespace: s.Namespace, Name: secretName(kind, key)}
	if err := s.Client.Get(ctx, name, &secret); apierrors.IsNotFound(err) {
		return nil, ErrNotLinked
	} else if err != nil {
		return nil, fmt.Errorf("reading Secret %s: %w", name, err)
	}
	return decode[T](&secret)
}

func decode[T any](secret *corev1.Secret) (*stored[T], error) {
	item := &stored[T]{meta: secret.ObjectMeta}
	if json.Unmarshal(secret.Data[dataKey], &item.value) != nil {
		// The decoder's own error could quote the refresh token.
		return nil, fmt.Errorf("cannot read %s in Secret %s/%s: delete the Secret, and its owner can sign in again", dataKey, secret.Namespace, secret.Name)
	}
	return item, nil
}

func (s *Store) list(ctx context.Context, kind string, scope client.MatchingLabels) ([]corev1.Secret, error) {
	var secrets corev1.SecretList
	if err := s.Client.List(ctx, &secrets, client.InNamespace(s.Namespace), client.MatchingLabels{labelKind: kind}, scope); err != nil {
		return nil, fmt.Errorf("listing the sign-ins and links in namespace %s: %w", s.Namespace, err)
	}
	return secrets.Items, nil
}

func (item *stored[T]) save(ctx context.Context, c client.Client) error {
	content, err := json.Marshal(item.value)
	if err != nil {
		return err
	}
	secret := &corev1.Secret{ObjectMeta: item.meta, Data: map[string][]byte{dataKey: content}}
	if item.meta.ResourceVersion == "" {
		err = c.Create(ctx, secret)
	} else {
		err = c.Update(ctx, secret)
	}
	if err != nil {
		return fmt.Errorf("writing Secret %s/%s: %w", item.meta.Namespace, item.meta.Name, err)
	}
	item.meta = secret.ObjectMeta
	return nil
}

func (item *stored[T]) remove(ctx context.Context, c client.Client) error {
	err := c.Delete(ctx, &corev1.Secret{ObjectMeta: item.meta}, client.Preconditions{ResourceVersion: &item.meta.ResourceVersion})
	if client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("deleting Secret %s/%s: %w", item.meta.Namespace, item.meta.Name, err)
	}
	return nil
}

// raced reports whether another writer got in between a read and a write.
func raced(err error) bool {
	return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) || apierrors.IsNotFound(err)
}

// untilUnraced repeats a read and a write while other writers get in between.
func untilUnraced(attempt func() error) error {
	return retry.OnError(wait.Backoff{Steps: 20, Duration: 10 * time.Millisecond, Factor: 1.2, Jitter: 1}, raced, attempt)
}
