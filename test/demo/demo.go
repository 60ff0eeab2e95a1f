// Package demo fills a sandbox with a GitOps repository and an agent's proposals, and can walk
// through them by itself.
package demo

import (
	"context"
	_ "embed"
	"fmt"
	"io"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/countersign/countersign/test/sandbox"
	"github.com/countersign/countersign/test/standins/syncer"
)

const (
	repository = "example/platform"
	manifest   = "pools/pools.yaml"
	// syncInterval is the interval that files/cluster.yaml states.
	syncInterval = 3 * time.Second
)

var (
	//go:embed files/pools.yaml
	poolsYAML string
	//go:embed files/cluster.yaml
	clusterYAML string
	//go:embed files/proposals.yaml
	proposalsYAML string
)

// Demo tells its story to Out.
type Demo struct {
	*sandbox.Sandbox
	Out io.Writer
}

// Prepare installs the node pools from Git and lets the agent propose. Nothing syncs again until Sync or the tour does.
func (d Demo) Prepare(ctx context.Context) error {
	cloneURL, _, err := d.GitHub.Commit(repository, map[string]string{manifest: poolsYAML})
	if err != nil {
		return err
	}
	setup := strings.NewReplacer("CLONE_URL", cloneURL, "SLACK_CHANNEL", d.SlackChannel).Replace(clusterYAML)
	if _, err := d.kubectl(ctx, d.Kubeconfig, setup, "create", "-f", "-"); err != nil {
		return err
	}
	err = sandbox.Await(ctx, "the agent to see the node pools", func(ctx context.Context) (bool, error) {
		if err = d.sync(ctx); err == nil {
			_, err = d.kubectl(ctx, d.AgentKubeconfig, "", "get", "nodepools")
		}
		return err == nil, nil
	})
	if err != nil {
		return err
	}
	_, err = d.kubectl(ctx, d.AgentKubeconfig, proposalsYAML, "create", "-f", "-")
	return err
}

// Invite says where to click, and plays Flux until the context ends.
func (d Demo) Invite(ctx context.Context) {
	d.say(`
The sandbox is running, and an agent has proposed two changes.

  Slack (a stand-in)   %s
  Review pages         %s
  GitHub (a stand-in)  %s

1. On the batch pool's card, press "Approve and keep" as approver1, and sign in. Try it as outsider, too.
2. Flux syncs every %s, and the change stays. Merge its pull request on GitHub, and watch Git take over:

     export KUBECONFIG=%s
     %s get clusterobjectpatches -o wide --watch

3. On the other card, press plain Approve. Flux puts the value back until the repairs run out. Then press "Add ignore rule".

Ctrl-C stops everything.`, d.SlackURL, d.URL, d.GitHubURL, syncInterval, d.Kubeconfig, d.kubectlPath())
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		if err := d.sync(ctx); err != nil && ctx.Err() == nil {
			d.say("The syncer failed: %v", err)
		}
	}, syncInterval)
}

func (d Demo) sync(ctx context.Context) error {
	return syncer.Syncer{Client: d.Cluster.Client, GitHub: d.GitHub}.Sync(ctx, client.ObjectKey{Namespace: "flux-system", Name: "pools"})
}

func (d Demo) kubectlPath() string { return filepath.Join(d.Cluster.BinaryAssetsDirectory, "kubectl") }

func (d Demo) kubectl(ctx context.Context, kubeconfig, input string, args ...string) (string, error) {
	cmd := exec.CommandContext(ctx, d.kubectlPath(), append([]string{"--kubeconfig", kubeconfig, "--cache-dir", d.Path("kubectl-cache")}, args...)...)
	cmd.Stdin = strings.NewReader(input)
	output, err := cmd.CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("kubectl %s: %w: %s", strings.Join(args, " "), err, output)
	}
	return string(output), nil
}

func (d Demo) say(format string, args ...any) { _, _ = fmt.Fprintf(d.Out, format+"\n", args...) }

// show indents what a program or a service answered.
func (d Demo) show(text string) {
	d.say("\n    %s\n", strings.ReplaceAll(strings.TrimSpace(text), "\n", "\n    "))
}
