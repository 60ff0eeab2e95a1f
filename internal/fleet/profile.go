package fleet

import (
	"context"
	"crypto/ed25519"
	"fmt"
	"maps"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/countersign/countersign/internal/keys"
	"github.com/countersign/countersign/internal/status"
)

const (
	// ProfileName is the ConfigMap in which an installation describes itself, and a member pins its hub's key.
	ProfileName = "countersign-fleet"
	// LeaseName is the Lease that an installation's leader renews.
	LeaseName = "countersign"
	// HubAccount is the service account, in a member's own namespace, under which its hub reads it.
	HubAccount = "countersign-hub"

	pinEntry = "hub-key.pem"
)

// Role is an installation's part in a fleet. A single installation has none.
type Role string

// The roles.
const (
	RoleHub    Role = "hub"
	RoleMember Role = "member"
)

// Profile is what an installation's leader says of it.
type Profile struct {
	Cluster, Version string
	Role             Role
	// URL is where browsers reach the review pages: for a member, its hub's.
	URL string
	// Elects is true if the leader renews a Lease.
	Elects bool
	// HubKey is the key that a member has pinned. The leader does not write it, and it is empty until a join.
	HubKey keys.Public
}

// Pages returns where a hub at this URL serves a member's pages.
func Pages(hubURL, cluster string) string { return hubURL + "/clusters/" + cluster }

// ProfileOf decodes the ConfigMap. A key that cannot be read is as good as none.
func ProfileOf(stored *corev1.ConfigMap) Profile {
	data := stored.Data
	pinned, _ := keys.ParsePEM([]byte(data[pinEntry]))
	return Profile{Cluster: data["cluster"], Version: data["version"], Role: Role(data["role"]), URL: data["url"], Elects: data["elects"] == "true", HubKey: pinned}
}

// ReadProfile returns an error for which apierrors.IsNotFound holds if no server of this version has led here.
func ReadProfile(ctx context.Context, c client.Reader, namespace string) (Profile, error) {
	key, stored := client.ObjectKey{Namespace: namespace, Name: ProfileName}, &corev1.ConfigMap{}
	if err := c.Get(ctx, key, stored); err != nil {
		return Profile{}, fmt.Errorf("reading ConfigMap %s: %w", key, err)
	}
	return ProfileOf(stored), nil
}

// Publish stores all of the profile but the pinned key.
func (p Profile) Publish(ctx context.Context, c client.Client, namespace string) error {
	return editProfile(ctx, c, namespace, func(data map[string]string) error {
		data["cluster"], data["version"], data["role"], data["url"], data["elects"] = p.Cluster, p.Version, string(p.Role), p.URL, strconv.FormatBool(p.Elects)
		return nil
	})
}

// Pin has a member take messages under this key and no other, or with a nil key under none.
func Pin(ctx context.Context, c client.Client, namespace string, key ed25519.PublicKey) error {
	return editProfile(ctx, c, namespace, func(data map[string]string) error { return pin(data, key) })
}

// Repin is Pin for a key that is vouched for by the pinned one. It fails if that has been replaced or removed meanwhile.
func Repin(ctx context.Context, c client.Client, namespace, voucher string, key ed25519.PublicKey) error {
	return editProfile(ctx, c, namespace, func(data map[string]string) error {
		if ProfileOf(&corev1.ConfigMap{Data: data}).HubKey[voucher] == nil {
			return fmt.Errorf("key %s is no longer pinned", voucher)
		}
		return pin(data, key)
	})
}

func pin(data map[string]string, key ed25519.PublicKey) error {
	if delete(data, pinEntry); key == nil {
		return nil
	}
	text, err := keys.Public{keys.ID(key): key}.PEM()
	data[pinEntry] = string(text)
	return err
}

func editProfile(ctx context.Context, c client.Client, namespace string, edit func(map[string]string) error) error {
	key := client.ObjectKey{Namespace: namespace, Name: ProfileName}
	overtaken := func(err error) bool { return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) }
	err := retry.OnError(status.Brief, overtaken, func() error {
		stored := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: ProfileName}}
		if err := c.Get(ctx, key, stored); client.IgnoreNotFound(err) != nil {
			return err
		}
		data := map[string]string{}
		maps.Copy(data, stored.Data)
		if err := edit(data); err != nil || maps.Equal(data, stored.Data) {
			return err
		}
		if stored.Data = data; stored.ResourceVersion == "" {
			return c.Create(ctx, stored)
		}
		return c.Update(ctx, stored)
	})
	if err != nil {
		return fmt.Errorf("writing ConfigMap %s: %w", key, err)
	}
	return nil
}
