package main

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	toolscache "k8s.io/client-go/tools/cache"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/countersign/countersign/controllers/envelope"
	"github.com/countersign/countersign/controllers/notify"
	"github.com/countersign/countersign/internal/fleet"
	"github.com/countersign/countersign/internal/fleet/hub"
)

// fleetPart is the installation's role in a fleet. The flags that say which are among the settings, as other parts go by them.
type fleetPart struct {
	settings *settings
	plugins  []string
	size     resource.QuantityValue
}

func (f *fleetPart) addFlags(flags *pflag.FlagSet) {
	f.size.Quantity = resource.MustParse("128Mi")
	flags.StringVar((*string)(&f.settings.role), "fleet-role", "", "hub or member; unset, the installation stands alone")
	flags.StringVar(&f.settings.hubURL, "fleet-hub-url", "", "for a member: the hub's --external-url (required)")
	flags.BoolVar(&f.settings.localDecisions, "fleet-local-decisions", false, "for a member: let approvers undo and break glass through the CLI, as the API server knows them")
	flags.StringSliceVar(&f.plugins, "fleet-exec-plugin", nil, "for a hub: absolute paths of the programs that a member's kubeconfig may run")
	flags.Var(&f.size, "fleet-member-size", "for a hub: most that it reads of one member before it connects anew, and so most that it holds")
}

func (f *fleetPart) check() error {
	c := f.settings
	var problems []error
	switch c.role {
	case fleet.RoleMember:
	case fleet.RoleHub, "":
		if c.hubURL != "" || c.localDecisions {
			problems = append(problems, errors.New("--fleet-hub-url and --fleet-local-decisions need --fleet-role=member"))
		}
	default:
		problems = append(problems, fmt.Errorf("--fleet-role must be hub or member, not %q", c.role))
	}
	for _, plugin := range f.plugins {
		if !filepath.IsAbs(plugin) {
			problems = append(problems, fmt.Errorf("--fleet-exec-plugin takes an absolute path, not %q", plugin))
		}
	}
	if f.size.Value() < 1<<20 {
		problems = append(problems, errors.New("--fleet-member-size must be at least 1Mi"))
	}
	return errors.Join(problems...)
}

func (f *fleetPart) wire(ctx context.Context, s *server) error {
	if err := s.manager.Add(manager.RunnableFunc(s.publishProfile)); err != nil {
		return err
	}
	switch s.role {
	case fleet.RoleMember:
		envelopes := &envelope.Reconciler{Gate: s.gate, Namespace: s.namespace}
		s.envelopes = envelopes
		return envelopes.Setup(s.manager)
	case fleet.RoleHub:
		return f.wireHub(ctx, s)
	}
	return nil
}

// publishProfile runs on the leader, so that a hub takes a member's cards over just as its own notifier has stopped.
func (s *server) publishProfile(ctx context.Context) error {
	profile := fleet.Profile{Cluster: s.clusterName, Version: programVersion(), Role: s.role, URL: s.externalURL, Elects: s.leaderElect}
	_ = wait.PollUntilContextCancel(ctx, 10*time.Second, true, func(ctx context.Context) (bool, error) {
		err := profile.Publish(ctx, s.client, s.namespace)
		if err != nil && ctx.Err() == nil {
			ctrl.Log.Error(err, "Cannot say what this installation is; repairs and undos go on")
		}
		return err == nil, nil
	}) // It fails only when the server stops.
	return nil
}

func (f *fleetPart) wireHub(ctx context.Context, s *server) error {
	clientset, err := kubernetes.NewForConfigAndClient(s.manager.GetConfig(), s.manager.GetHTTPClient())
	if err != nil {
		return err
	}
	labelled := func(options *metav1.ListOptions) { options.LabelSelector = fleet.Label }
	s.hub = &hub.Hub{
		Gate: s.gate, Plugins: f.plugins, Size: f.size.Value(), Elected: s.manager.Elected(), Lead: s.notifierOf,
		Secrets: toolscache.NewFilteredListWatchFromClient(clientset.CoreV1().RESTClient(), "secrets", s.namespace, labelled),
	}
	// A new key would disown the members of one that is lost, and stand in the way of its backup. Without any, the hub's own repairs go on.
	keys, err := fleet.ReadHubKeys(ctx, s.client, s.namespace)
	if err != nil {
		if members, unread := fleet.MemberSecrets(ctx, s.client, s.namespace); unread == nil && len(members) == 0 {
			keys, err = fleet.LoadHubKeys(ctx, s.client, s.namespace)
		}
	}
	if err != nil {
		ctrl.Log.Error(err, "No member can be served")
	}
	s.hub.UseKeys(keys)
	s.decider = s.hub
	return errors.Join(s.manager.Add(s.hub), s.manager.AddReadyzCheck("members", s.hub.Ready), metrics.Registry.Register(s.hub))
}

// notifierOf shows a member's Proposals in the hub's channels.
func (s *server) notifierOf(cluster string) hub.Work {
	follower := &notify.Follower{Channels: s.channelsOf(cluster)}
	return func(ctx context.Context, line *hub.Line) error {
		return follower.Follow(ctx, notify.Member{Cache: line.Cache, Live: line.Client, Store: line.StoreNotes, Joined: line.Joined()})
	}
}
