// Package members lets a command read a whole fleet: it finds the members in the hub's Secrets, and asks each directly.
package members

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/countersign/countersign/internal/fleet"
	"github.com/countersign/countersign/internal/keys"
	"github.com/countersign/countersign/internal/ui/cli"
)

// The default time limits for one member.
const (
	ListTimeout = 20 * time.Second
	LogTimeout  = 10 * time.Minute
)

// Options say how members are reached.
type Options struct {
	plugins []string
	timeout time.Duration
	// Streams is set by a command that does not keep what it reads, so that only each single answer is bounded.
	Streams bool
}

// AddFlags gives a command --fleet-exec-plugin and --member-timeout.
func AddFlags(cmd *cobra.Command, timeout time.Duration) *Options {
	o := &Options{}
	cmd.Flags().StringArrayVar(&o.plugins, "fleet-exec-plugin", nil, "a program that a member's kubeconfig may run on this machine (repeatable)")
	cmd.Flags().DurationVar(&o.timeout, "member-timeout", timeout, "how long each member may take")
	return o
}

// Cluster is a hub or one of its members.
type Cluster struct {
	// Name and Namespace, where Countersign runs, are those of a member's enrolment, whatever the member says.
	Name, Namespace string
	Hub             bool
	// Server, Keys and Since are a member's: its address, the keys of its log as they were when it last joined, and its first join.
	Server string
	Keys   keys.Public
	Since  time.Time

	connect func() (client.WithWatch, error)
	timeout time.Duration
}

// Fleet returns the hub, and then its members by name.
func (o *Options) Fleet(ctx context.Context, hub client.WithWatch, namespace string) ([]Cluster, error) {
	if o.timeout <= 0 {
		return nil, cli.Usagef("--member-timeout must be above zero")
	}
	profile, err := fleet.ReadProfile(ctx, hub, namespace)
	if apierrors.IsNotFound(err) {
		return nil, fmt.Errorf("no hub has run in the namespace %s: choose the hub with --kubeconfig or --context, and give its namespace", namespace)
	} else if err != nil {
		return nil, err
	} else if err := MustBeHub(profile); err != nil {
		return nil, err
	}
	secrets, err := fleet.MemberSecrets(ctx, hub, namespace)
	all := []Cluster{{Name: profile.Cluster, Namespace: namespace, Hub: true, connect: func() (client.WithWatch, error) { return hub, nil }}}
	for i := range secrets {
		all = append(all, o.member(&secrets[i], profile.Cluster))
	}
	return all, err
}

// Member returns one member.
func (o *Options) Member(ctx context.Context, hub client.WithWatch, namespace, name string) (Cluster, error) {
	all, err := o.Fleet(ctx, hub, namespace)
	if err != nil {
		return Cluster{}, err
	}
	switch at := slices.IndexFunc(all, func(c Cluster) bool { return c.Name == name }); {
	case at < 0:
		return Cluster{}, Unknown(name)
	case all[at].Hub:
		return Cluster{}, cli.Usagef("%s is the hub itself: leave out --member", name)
	default:
		return all[at], nil
	}
}

// Keys returns the keys of a member's log, as they were when it last joined.
func Keys(ctx context.Context, hub client.Reader, namespace, name string) (keys.Public, error) {
	secret := &corev1.Secret{}
	if err := hub.Get(ctx, client.ObjectKey{Namespace: namespace, Name: fleet.SecretName(name)}, secret); apierrors.IsNotFound(err) {
		return nil, Unknown(name)
	} else if err != nil {
		return nil, err
	}
	enrolment, err := fleet.EnrolmentOf(secret)
	return enrolment.Keys, err
}

// Unknown is the error for a name that no member has.
func Unknown(name string) error {
	return fmt.Errorf("the hub has no member %s; 'countersign fleet list' names them", name)
}

// member keeps a fault of the Secret for whoever connects, so that it stops no other member.
func (o *Options) member(secret *corev1.Secret, hub string) Cluster {
	enrolment, err := fleet.EnrolmentOf(secret)
	if enrolment.Cluster == hub {
		err = errors.New("a member cannot have the hub's name")
	}
	if enrolment.Cluster == "" || enrolment.Cluster == hub {
		enrolment.Cluster = secret.Name
	}
	m := Cluster{Name: enrolment.Cluster, Namespace: enrolment.Namespace, Keys: enrolment.Keys, Since: secret.CreationTimestamp.Time, timeout: o.timeout}
	var config *rest.Config
	if err == nil {
		config, err = enrolment.Config(o.plugins)
	}
	if err != nil {
		m.connect = func() (client.WithWatch, error) { return nil, err }
		return m
	}
	config.Timeout = requestTimeout
	config.Wrap(bounded(maxBytes, o.Streams))
	m.Server, m.connect = config.Host, func() (client.WithWatch, error) { return cli.NewClient(config) }
	return m
}

// MustBeHub says what to do if a command for a hub is run against another cluster.
func MustBeHub(profile fleet.Profile) error {
	if profile.Role != fleet.RoleHub {
		return fmt.Errorf("cluster %s is not a hub: run its server with --fleet-role=hub, or choose the hub with --kubeconfig or --context", profile.Cluster)
	}
	return nil
}
