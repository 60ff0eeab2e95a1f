package main

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/rest"

	"github.com/countersign/countersign/controllers/inquiry"
	"github.com/countersign/countersign/integrations/argocd"
	"github.com/countersign/countersign/integrations/configsync"
	"github.com/countersign/countersign/integrations/flux"
	"github.com/countersign/countersign/internal/gitops"
	"github.com/countersign/countersign/internal/ui/cli/why"
)

// gitopsPart finds the GitOps owners of targets.
type gitopsPart struct {
	namespace, hubKubeconfig string
	destinations             []string

	// hub is nil without a hub kubeconfig.
	hub *gitops.Direct
}

func (g *gitopsPart) addFlags(flags *pflag.FlagSet) {
	flags.StringVar(&g.namespace, "argocd-namespace", argocd.DefaultNamespace, "Argo CD's own namespace, here or on the hub")
	flags.StringVar(&g.hubKubeconfig, "argocd-hub-kubeconfig", "", "read-only kubeconfig for the cluster whose Argo CD manages this one")
	flags.StringSliceVar(&g.destinations, "argocd-destination", nil, "names and server URLs under which Argo CD knows this cluster (default: its API server's URL and, for serve, --cluster-name)")
}

func (g *gitopsPart) check() (err error) {
	if len(validation.IsDNS1123Label(g.namespace)) > 0 {
		return fmt.Errorf("--argocd-namespace must be a namespace's name, not %q", g.namespace)
	}
	if g.hubKubeconfig == "" {
		return nil
	}
	g.hub, err = gitops.FromKubeconfig(g.hubKubeconfig)
	return err
}

func (g *gitopsPart) probes() []inquiry.Probe {
	if g.hub == nil {
		return nil
	}
	return []inquiry.Probe{{
		Area: "Argo CD", Subject: "The hub", Works: "lists its Applications", Try: func(ctx context.Context) error { return g.hub.Reach(ctx, argocd.Watched()[0]) },
		Mend: "Check --argocd-hub-kubeconfig, its rights, and that the Pod can reach the hub.",
	}}
}

func (g *gitopsPart) wire(_ context.Context, s *server) error {
	direct, err := gitops.NewCluster(s.manager.GetConfig())
	if err != nil {
		return err
	}
	local := gitops.NewCache(direct, slices.Concat(argocd.Watched(), flux.Watched(), configsync.Watched())...)
	s.owners = []*gitops.Cache{local}
	var hub gitops.Cluster
	if g.hub != nil {
		cache := gitops.NewCache(g.hub, argocd.Watched()...)
		cache.Hub = true
		hub, s.owners = cache, append(s.owners, cache)
	}
	s.finder = g.finder(local, hub, s.manager.GetConfig().Host, s.clusterName)
	for _, cache := range s.owners {
		err = errors.Join(err, s.manager.Add(cache))
	}
	return err
}

// finder composes the tools. The destinations count unless the flag gives others.
func (g *gitopsPart) finder(local, hub gitops.Cluster, destinations ...string) gitops.Finder {
	if len(g.destinations) > 0 {
		destinations = g.destinations
	}
	return gitops.Finder{Tools: []gitops.Tool{
		&argocd.Tool{Cluster: local, Hub: hub, Namespace: g.namespace, Destinations: destinations},
		&flux.Tool{Cluster: local},
		&configsync.Tool{Cluster: local},
	}}
}

// whyCommand finds owners as the server does, with the same flags and no cache.
func whyCommand() *cobra.Command {
	g := &gitopsPart{}
	cmd := why.Command(func(config *rest.Config) (gitops.Finder, error) {
		local, err := gitops.NewCluster(config)
		var hub gitops.Cluster
		if g.hub != nil {
			hub = g.hub
		}
		return g.finder(local, hub, config.Host), err
	})
	g.addFlags(cmd.Flags())
	cmd.PreRunE = func(*cobra.Command, []string) error {
		if g.hubKubeconfig != "" {
			if _, err := gitops.ReadKubeconfig(g.hubKubeconfig); err != nil {
				return fmt.Errorf("--argocd-hub-kubeconfig: %w", err)
			}
		}
		return g.check()
	}
	return cmd
}
