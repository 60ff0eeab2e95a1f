// Package sandbox runs the real countersign program against a real API server and stand-ins for
// Slack, GitHub and an OIDC provider, all on loopback. The demo and the end-to-end tests share it.
package sandbox

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"time"

	rbacv1 "k8s.io/api/rbac/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/countersign/countersign/config"
	"github.com/countersign/countersign/test/cluster"
	"github.com/countersign/countersign/test/standins/github"
	"github.com/countersign/countersign/test/standins/gitops"
	"github.com/countersign/countersign/test/standins/oidc"
	"github.com/countersign/countersign/test/standins/slack"
)

// The names that the sandbox gives things.
const (
	ClusterName    = "sandbox"
	Namespace      = "countersign"
	AgentNamespace = "agents"
	AgentName      = "agent"
)

// patience bounds each wait for the product.
const patience = time.Minute

// Options say how to run the sandbox.
type Options struct {
	// Dir receives sandbox.json, the kubeconfigs, the secrets and the server's log.
	Dir string
	// Program is the path of countersign.
	Program string
	// Command, if set, says how to run the server in place of Program. It is given the arguments that Program would get.
	Command func(args []string) *exec.Cmd
	// Manifests is the config folder that goes with Program. The default is this tree's.
	Manifests fs.FS
	// Flags are added to those of countersign serve.
	Flags []string
	// Targets are the controller's rights over targets. The default is every right.
	Targets []rbacv1.PolicyRule
	// CRDs are installed too, each in place of a stand-in of its name.
	CRDs []*apiextensionsv1.CustomResourceDefinition
	// Provider, if set, signs people in instead of the OIDC stand-in.
	Provider Provider
	Slack    slack.Config
	// Replicas, if set, is how many servers elect a leader and share the sandbox's URL. Use their Kill in place of Restart.
	Replicas int
	// Workloads adds the real kube-controller-manager and kube-scheduler, over simulated nodes.
	Workloads bool
	// BeforeServer runs when everything is installed and no server has started yet.
	BeforeServer func(*Sandbox) error
}

// Info is the content of sandbox.json.
type Info struct {
	Kubeconfig      string `json:"kubeconfig"`
	AgentKubeconfig string `json:"agentKubeconfig"`
	Control         string `json:"control"`
	URL             string `json:"url"`
	Metrics         string `json:"metrics"`
	SlackChannel    string `json:"slackChannel"`
	SlackURL        string `json:"slack"`
	GitHubURL       string `json:"github"`
}

// Sandbox is a running sandbox.
type Sandbox struct {
	Info
	Cluster *cluster.Cluster
	Slack   *slack.Server
	GitHub  *github.Server
	OIDC    *oidc.Server
	// Replicas are those that Options.Replicas asked for.
	Replicas []*Replica

	options Options
	server  *server
	// undo holds what Stop does, in the order of starting.
	undo []func() error
}

// Start returns once the product is ready and sandbox.json is written. If it fails, nothing is left running.
func Start(ctx context.Context, options Options) (*Sandbox, error) {
	dir, err := filepath.Abs(options.Dir)
	if err != nil {
		return nil, err
	}
	options.Dir = dir
	if options.Manifests == nil {
		options.Manifests = config.Manifests
	}
	s := &Sandbox{options: options}
	for _, step := range []func(context.Context) error{s.prepareDir, s.startStandIns, s.startCluster, s.install, s.addUsers, s.startServer, s.publish} {
		if err := step(ctx); err != nil {
			return nil, errors.Join(err, s.Stop())
		}
	}
	return s, nil
}

// Stop ends everything that Start began.
func (s *Sandbox) Stop() error {
	var problems []error
	for _, undo := range slices.Backward(s.undo) {
		problems = append(problems, undo())
	}
	s.undo = nil
	return errors.Join(problems...)
}

// Path returns the path of a file in the sandbox's folder.
func (s *Sandbox) Path(name string) string { return filepath.Join(s.options.Dir, name) }

func (s *Sandbox) onStop(stop func()) {
	s.undo = append(s.undo, func() error {
		stop()
		return nil
	})
}

func (s *Sandbox) prepareDir(context.Context) error {
	return errors.Join(os.MkdirAll(s.options.Dir, 0o700), os.RemoveAll(s.Path("sandbox.json")), os.RemoveAll(s.Path(logFile)))
}

func (s *Sandbox) startStandIns(context.Context) (err error) {
	s.Slack, s.OIDC = slack.New(s.options.Slack), oidc.New()
	s.onStop(s.Slack.Close)
	s.onStop(s.OIDC.Close)
	if s.GitHub, err = github.New(); err != nil {
		return err
	}
	s.onStop(s.GitHub.Close)
	s.SlackChannel, s.SlackURL, s.GitHubURL = slack.Channel, s.Slack.URL, s.GitHub.URL
	return nil
}

func (s *Sandbox) startCluster(ctx context.Context) (err error) {
	standIns := slices.DeleteFunc(gitops.CRDs(), func(standIn *apiextensionsv1.CustomResourceDefinition) bool {
		return slices.ContainsFunc(s.options.CRDs, func(crd *apiextensionsv1.CustomResourceDefinition) bool { return crd.Name == standIn.Name })
	})
	if s.Cluster, err = cluster.StartFrom(s.options.Manifests, append(standIns, s.options.CRDs...)...); err != nil {
		return err
	}
	s.undo = append(s.undo, s.Cluster.Stop)
	if s.options.Workloads {
		stop, err := s.Cluster.RunWorkloads(ctx, s.options.Dir)
		if err != nil {
			return err
		}
		s.onStop(stop)
	}
	s.server, err = s.newServer()
	return err
}

// publish renames the file into place, so that whoever sees it can read all of it.
func (s *Sandbox) publish(context.Context) error {
	control := httptest.NewServer(s.controlAPI())
	s.onStop(func() {
		control.CloseClientConnections()
		control.Close()
	})
	s.Control = control.URL
	content, err := json.MarshalIndent(s.Info, "", "  ")
	if err != nil {
		return err
	}
	if err := os.WriteFile(s.Path("sandbox.json.new"), content, 0o600); err != nil {
		return err
	}
	s.undo = append(s.undo, func() error { return os.RemoveAll(s.Path("sandbox.json")) })
	return os.Rename(s.Path("sandbox.json.new"), s.Path("sandbox.json"))
}

// Await polls until a condition holds, and says what it waited for if it never does.
func Await(ctx context.Context, what string, holds wait.ConditionWithContextFunc) error {
	if err := wait.PollUntilContextTimeout(ctx, 20*time.Millisecond, patience, true, holds); err != nil {
		return fmt.Errorf("waiting for %s: %w", what, err)
	}
	return nil
}
