// Package sandbox runs the real countersign program against a real API server and stand-ins for
// Slack, GitHub and an OIDC provider, all on loopback. The demo and the end-to-end tests share it.
package sandbox

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"time"

	rbacv1 "k8s.io/api/rbac/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/countersign/countersign/config"
	"github.com/countersign/countersign/test/standins/github"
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
	// Flags are added to those of countersign serve. Members get MemberFlags instead.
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
	// Members is how many more clusters there are, each with a server of its own. The first server is then their hub.
	// They get the same Targets, CRDs and Workloads.
	Members     int
	MemberFlags []string
	// Unjoined is how many of the members, from the last, start as single installations.
	Unjoined int
	// BeforeServer runs when everything is installed and no server has started yet.
	BeforeServer func(*Sandbox) error
}

// Sandbox is a running sandbox. It is its own first installation, which is the hub if there are members.
type Sandbox struct {
	*Installation
	// Control is the URL of the control API.
	Control                           string
	SlackChannel, SlackURL, GitHubURL string
	GitHub                            *github.Server
	OIDC                              *oidc.Server
	Members                           []*Member

	standIns, control teardown
}

// Start returns once the product is ready and sandbox.json is written. If it fails, nothing is left running.
func Start(ctx context.Context, options Options) (*Sandbox, error) {
	dir, err := filepath.Abs(options.Dir)
	if err != nil {
		return nil, err
	}
	if options.Unjoined < 0 || options.Unjoined > options.Members {
		return nil, fmt.Errorf("there cannot be %d members, with %d of them unjoined", options.Members, options.Unjoined)
	}
	options.Dir = dir
	if options.Manifests == nil {
		options.Manifests = config.Manifests
	}
	s := &Sandbox{}
	s.Installation = &Installation{Name: ClusterName, sandbox: s, options: options}
	s.planMembers()
	for _, step := range []func(context.Context) error{s.startStandIns, s.startClusters, s.startServers, s.joinMembers, s.publish} {
		if err := step(ctx); err != nil {
			return nil, errors.Join(err, s.Stop())
		}
	}
	return s, nil
}

// Stop ends everything that Start began.
func (s *Sandbox) Stop() error {
	return errors.Join(s.control.run(), sideBySide(s.installations(), func(in *Installation) error { return in.undo.run() }), s.standIns.run())
}

func (s *Sandbox) startStandIns(context.Context) (err error) {
	if err := os.RemoveAll(s.Path(infoFile)); err != nil {
		return err
	}
	for _, in := range s.installations() {
		in.Slack = slack.New(s.options.Slack)
		s.standIns.add(in.Slack.Close)
	}
	s.OIDC = oidc.New()
	s.standIns.add(s.OIDC.Close)
	if s.GitHub, err = github.New(); err != nil {
		return err
	}
	s.standIns.add(s.GitHub.Close)
	s.SlackChannel, s.SlackURL, s.GitHubURL = slack.Channel, s.Slack.URL, s.GitHub.URL
	return nil
}

func (s *Sandbox) startClusters(ctx context.Context) error {
	if err := sideBySide(s.installations(), func(in *Installation) error { return in.prepare(ctx) }); err != nil {
		return err
	}
	s.GitHub.SetWebhook(s.URL + "/github/webhook")
	return sideBySide(s.Members, func(m *Member) (err error) {
		m.Line, err = m.NewLine()
		return err
	})
}

func (s *Sandbox) startServers(ctx context.Context) error {
	if s.options.BeforeServer != nil {
		if err := s.options.BeforeServer(s); err != nil {
			return err
		}
	}
	return sideBySide(s.installations(), func(in *Installation) error { return in.startServer(ctx) })
}

func sideBySide[T any](items []T, do func(T) error) error {
	problems := make([]error, len(items))
	var running sync.WaitGroup
	for i, item := range items {
		running.Go(func() { problems[i] = do(item) })
	}
	running.Wait()
	return errors.Join(problems...)
}

// teardown holds how to end things, in the order of their starting.
type teardown []func() error

func (t *teardown) add(stop func()) {
	*t = append(*t, func() error {
		stop()
		return nil
	})
}

func (t *teardown) run() error {
	var problems []error
	for _, undo := range slices.Backward(*t) {
		problems = append(problems, undo())
	}
	*t = nil
	return errors.Join(problems...)
}

// Await polls until a condition holds, and says what it waited for if it never does.
func Await(ctx context.Context, what string, holds wait.ConditionWithContextFunc) error {
	if err := wait.PollUntilContextTimeout(ctx, 20*time.Millisecond, patience, true, holds); err != nil {
		return fmt.Errorf("waiting for %s: %w", what, err)
	}
	return nil
}
