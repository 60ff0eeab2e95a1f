package sandbox

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"time"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/countersign/countersign/internal/fleet"
	"github.com/countersign/countersign/test/cluster"
	"github.com/countersign/countersign/test/standins/gitops"
	"github.com/countersign/countersign/test/standins/slack"
	"github.com/countersign/countersign/test/standins/tokens"
)

// Installation is a cluster with its countersign serve.
type Installation struct {
	// Name is its --cluster-name.
	Name                        string
	Kubeconfig, AgentKubeconfig string
	Metrics                     string
	Cluster                     *cluster.Cluster
	// URL and Slack are its own pages and workspace, which it does not use while it is a member.
	URL   string
	Slack *slack.Server
	// Replicas are those that Options.Replicas asked for.
	Replicas []*Replica

	sandbox *Sandbox
	options Options
	role    atomic.Value
	issuer  string
	server  *server
	undo    teardown
}

// Path returns the path of a file in the installation's folder.
func (in *Installation) Path(name string) string { return filepath.Join(in.options.Dir, name) }

// Role returns the part in a fleet that its server is started with.
func (in *Installation) Role() fleet.Role {
	role, _ := in.role.Load().(fleet.Role)
	return role
}

// Pages returns the URL below which people find its Proposals and patches: for a member, on the hub.
func (in *Installation) Pages() string {
	if in.Role() == fleet.RoleMember {
		return fleet.Pages(in.sandbox.URL, in.Name)
	}
	return in.URL
}

// prepare does all that comes before the first server.
func (in *Installation) prepare(ctx context.Context) error {
	for _, step := range []func(context.Context) error{in.prepareDir, in.startCluster, in.startControllers, in.configure, in.install, in.addUsers} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (in *Installation) prepareDir(context.Context) error {
	return errors.Join(os.MkdirAll(in.options.Dir, 0o700), os.RemoveAll(in.Path(logFile)))
}

func (in *Installation) startCluster(context.Context) (err error) {
	crds := gitops.CRDs()
	for _, given := range in.options.CRDs {
		crds = slices.DeleteFunc(crds, func(standIn *apiextensionsv1.CustomResourceDefinition) bool { return standIn.Name == given.Name })
		crds = append(crds, given.DeepCopy())
	}
	if in.Cluster, err = cluster.StartFrom(in.options.Manifests, crds...); err == nil {
		in.undo = append(in.undo, in.Cluster.Stop)
	}
	return err
}

// startControllers runs Kubernetes' own, or else a stand-in for the one that a join needs.
func (in *Installation) startControllers(ctx context.Context) error {
	if !in.options.Workloads {
		in.keepRunning(ctx, func(ctx context.Context) { tokens.Fill(ctx, in.Cluster.Client, in.Cluster.Config.CAData) })
		return nil
	}
	stop, err := in.Cluster.RunWorkloads(ctx, in.options.Dir)
	if err == nil {
		in.undo.add(stop)
	}
	return err
}

// keepRunning calls a function again whenever it returns, until the sandbox stops.
func (in *Installation) keepRunning(ctx context.Context, run func(context.Context)) {
	running, stop := context.WithCancel(context.WithoutCancel(ctx))
	in.undo.add(stop)
	go wait.UntilWithContext(running, run, 100*time.Millisecond)
}
