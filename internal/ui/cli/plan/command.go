// Package plan is the `countersign plan` command, which proves a Git edit in a local checkout without a cluster.
package plan

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/countersign/countersign/internal/gitops"
	"github.com/countersign/countersign/internal/proposer/manifest"
	"github.com/countersign/countersign/internal/ui/cli"
	"github.com/countersign/countersign/internal/writeback"
	"github.com/countersign/countersign/internal/writeback/hosts"
	"github.com/countersign/countersign/internal/writeback/render"
)

// The values of --remedy.
const (
	pullRequest = "pull-request"
	ignoreRule  = "ignore-rule"
)

type command struct {
	newFinder func(gitops.Cluster) gitops.Finder
	output    *cli.Output

	request                  writeback.Request
	owner, namespace, remedy string
	credentials              string
	files                    []string
	write, accept            bool
	timeout                  time.Duration
	memory                   resource.QuantityValue
}

// Command returns `countersign plan`. newFinder supplies the GitOps tools, over the objects of the owner's file.
func Command(newFinder func(gitops.Cluster) gitops.Finder) *cobra.Command {
	c := &command{newFinder: newFinder, request: writeback.Request{Offline: true}, memory: resource.QuantityValue{Quantity: resource.MustParse("2Gi")}}
	cmd := &cobra.Command{
		Use:   "plan --repo DIR --owner FILE -f PATCH",
		Short: "Print the proven Git edit for a patch or a Proposal, without a cluster",
		Long: `Print the edit of a checkout after which a GitOps owner renders a patch, and nothing else changes.
The diff goes to standard output, and the proof to standard error.
Exits 0 if the edit is proven, 3 if it is refused or has consequences that are not accepted, and 1 on an error.`,
		Example: `  countersign plan --repo . --owner clusters/prod/apps.yaml -f patch.yaml
  countersign plan --repo . --owner apps/shop.yaml -f patch.yaml --remedy ignore-rule --write`,
		Args: cobra.NoArgs,
		RunE: c.run,
	}
	flags := cmd.Flags()
	flags.StringVar(&c.request.Dir, "repo", "", "the root of a checkout")
	flags.StringVar(&c.owner, "owner", "", "file with the Application, Kustomization, HelmRelease, RootSync or RepoSync, and any objects that it refers to")
	flags.StringArrayVarP(&c.files, "filename", "f", nil, "file with patches or a Proposal; - is standard input (repeatable)")
	flags.StringVar(&c.remedy, "remedy", pullRequest, pullRequest+" puts the change into Git; "+ignoreRule+" makes the owner leave its fields alone")
	flags.BoolVar(&c.accept, "accept-consequences", false, "go on if the edit also changes other fields of the owner's objects, as listed")
	flags.BoolVar(&c.write, "write", false, "make the edit in the checkout")
	flags.StringVarP(&c.namespace, "namespace", "n", "default", "namespace of an ObjectPatch that names none")
	flags.StringVar(&c.request.RepoURL, "repo-url", "", "the checkout's URL, for an owner that reads several repositories (default: taken from the owner)")
	flags.StringVar(&c.request.DefaultBranch, "default-branch", "", "the branch that HEAD means in an Application (default: main or master)")
	flags.StringSliceVar(&c.request.AllowedHosts, "chart-host", nil, "hosts that charts and remote Kustomize bases may be downloaded from, as name or name:port; * matches any part of a name")
	flags.StringVar(&c.credentials, "chart-credentials-file", "", "file with logins for those hosts, in the format of Docker's config.json")
	flags.StringToStringVar(&c.request.ChartDirs, "chart-repo", nil, "URL=DIR: a checkout of another Git repository that a chart comes from")
	flags.StringVar(&c.request.KubeVersion, "kube-version", render.DefaultKubeVersion, "Kubernetes version that charts are told")
	flags.StringSliceVar(&c.request.APIVersions, "api-versions", nil, "further API versions that charts are told")
	flags.StringVar(&c.request.ClusterName, "config-sync-cluster", "", "the cluster's name in Config Sync's selectors (default: from an annotation in the owner's file)")
	flags.BoolVar(&c.request.RemoveAutoscaled, "remove-autoscaled", false, "remove a field that an autoscaler sets from Git, instead of refusing")
	flags.DurationVar(&c.timeout, "timeout", 2*time.Minute, "stop after this long")
	flags.Var(&c.memory, "max-memory", "stop at this much memory")
	c.output = cli.AddOutputFlag(cmd)
	return cmd
}

func (c *command) run(cmd *cobra.Command, _ []string) error {
	switch {
	case c.request.Dir == "" || c.owner == "" || c.files == nil:
		return errors.New("--repo, --owner and -f are all needed")
	case c.remedy != pullRequest && c.remedy != ignoreRule:
		return fmt.Errorf("--remedy is %q: use %s or %s", c.remedy, pullRequest, ignoreRule)
	}
	if c.accept && c.remedy == pullRequest {
		c.request.Accepted = writeback.AnyConsequences
	}
	objects, err := readOwners(c.owner)
	if err != nil {
		return err
	}
	if c.request.Downloads.Logins, err = hosts.ReadLogins(c.credentials); err != nil {
		return err
	}
	log.SetOutput(io.Discard) // Helm warns there of every odd value, in every chart that is checked.
	c.request.OwnerFile = within(c.request.Dir, c.owner)
	documents, err := manifest.ReadFiles(c.files, cmd.InOrStdin(), c.namespace)
	if err != nil {
		return err
	}
	if c.request.Changes, err = changesOf(documents); err != nil {
		return err
	}
	report, err := c.limited(cmd.Context(), func(ctx context.Context) (*Report, error) {
		return c.withFirstOwner(ctx, forEachOwner(c.request, objects), documents)
	})
	if refusal := refusalOf(err); refusal != nil {
		return errors.Join(c.print(cmd, &Report{Refusal: refusal}), cli.Exit(cli.ExitNo, fmt.Errorf("refused: %w", refusal)))
	}
	if err != nil {
		return err
	}
	if c.write {
		if err := write(c.request.Dir, report.edits); err != nil {
			return err
		}
		report.Written = true
	}
	return c.print(cmd, report)
}

// withFirstOwner plans for the first owner that renders the target. If none does, the first one's refusal stands.
func (c *command) withFirstOwner(ctx context.Context, requests []writeback.Request, documents []manifest.Document) (report *Report, err error) {
	var first error
	for _, request := range requests {
		if c.remedy == ignoreRule {
			report, err = c.ignore(ctx, request, documents)
		} else {
			report, err = plan(ctx, request)
		}
		if refusal := refusalOf(err); refusal == nil || !refusal.Absent {
			return report, err
		}
		first = cmp.Or(first, err)
	}
	return nil, first
}

func refusalOf(err error) *writeback.Refusal {
	if refusal, ok := errors.AsType[*gitops.Refusal](err); ok {
		return &writeback.Refusal{Reason: refusal.Message}
	}
	refusal, _ := errors.AsType[*writeback.Refusal](err)
	return refusal
}

// limited gives up on work that passes a limit. A render cannot be interrupted, so it ends with the process.
func (c *command) limited(ctx context.Context, work func(context.Context) (*Report, error)) (*Report, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, c.timeout, fmt.Errorf("planning took more than %s; raise --timeout", c.timeout))
	defer cancel()
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	go func() {
		if writeback.ExceedsMemory(ctx, c.memory.Value()) {
			stop(fmt.Errorf("planning took more than %s of memory; raise --max-memory", &c.memory.Quantity))
		}
	}()
	var report *Report
	done := make(chan error, 1)
	go func() {
		var err error
		report, err = work(ctx)
		done <- err
	}()
	select {
	case err := <-done:
		if ctx.Err() == nil {
			return report, err
		}
	case <-ctx.Done():
	}
	return nil, context.Cause(ctx)
}
