package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/utils/clock"

	"github.com/countersign/countersign/controllers/inquiry"
	"github.com/countersign/countersign/controllers/remedy"
	"github.com/countersign/countersign/integrations/git"
	"github.com/countersign/countersign/internal/pullrequest"
	"github.com/countersign/countersign/internal/writeback/hosts"
)

const gitWorker = "git-worker"

// remedyPart assesses patches and carries out remedies. Without a Git host it still edits live owners.
type remedyPart struct {
	limits              git.Limits
	memory, size, cache resource.QuantityValue
	chartHosts          []string
	chartLogins         string
	cleanupTimeout      time.Duration
	author              git.Author
}

func (r *remedyPart) addFlags(flags *pflag.FlagSet) {
	r.memory.Quantity, r.size.Quantity = resource.MustParse("512Mi"), resource.MustParse("512Mi")
	r.cache.Quantity = resource.MustParse("1Gi")
	flags.DurationVar(&r.limits.Time, "git-timeout", 2*time.Minute, "longest that one clone, with its rendering and push, may take")
	flags.Var(&r.memory, "git-max-memory", "most memory that one clone and its rendering may hold")
	flags.Var(&r.size, "git-max-size", "most that one repository may take, and most that a plan's remote bases may take together")
	flags.Var(&r.cache, "git-cache-size", "most disk space for the repositories and charts that are kept between clones; 0 keeps none")
	flags.IntVar(&r.limits.Jobs, "git-jobs", 2, "how many clones may run at once")
	flags.StringVar(&r.author.Name, "git-author-name", git.DefaultAuthorName, "name of the author of commits, except a GitHub App's")
	flags.StringVar(&r.author.Email, "git-author-email", git.DefaultAuthorEmail, "that author's address")
	flags.StringVar((*string)(&r.author.KeyFile), "git-signing-key-file", "", "file that holds the Ed25519 SSH key that signs that author's commits")
	flags.StringSliceVar(&r.chartHosts, "chart-host", nil, "hosts, as name or name:port, from which Helm charts and remote Kustomize bases may be downloaded to prove an edit")
	flags.StringVar(&r.chartLogins, "chart-credentials-file", "", "file with logins for those hosts, in the format of Docker's config.json")
	flags.DurationVar(&r.cleanupTimeout, "cleanup-timeout", 10*time.Minute, "how long a deleted patch waits for its ignore rule's removal or its pull request's closing")
}

func (r *remedyPart) check() error {
	r.limits.Memory, r.limits.Size, r.limits.Cache = r.memory.Value(), r.size.Value(), r.cache.Value()
	var problems []error
	want := func(holds bool, message string) {
		if !holds {
			problems = append(problems, errors.New(message))
		}
	}
	want(r.limits.Time > 0, "--git-timeout must be positive")
	want(r.limits.Memory >= 64<<20, "--git-max-memory must be at least 64Mi")
	want(r.limits.Size >= 1<<20, "--git-max-size must be at least 1Mi")
	want(r.limits.Cache == 0 || r.limits.Cache >= 1<<20, "--git-cache-size must be 0 or at least 1Mi")
	want(r.limits.Jobs > 0, "--git-jobs must be at least 1")
	want(r.cleanupTimeout > 0, "--cleanup-timeout must be positive")
	want(strings.TrimSpace(r.author.Name) != "" && !strings.ContainsAny(r.author.Name, "<>\n"), "--git-author-name must be one line, without < or >")
	want(strings.Contains(r.author.Email, "@") && !strings.ContainsAny(r.author.Email, "<> \n"), "--git-author-email must be an address such as bot@example.com")
	for _, host := range r.chartHosts {
		want(host != "" && !strings.ContainsAny(host, "/@* "), "--chart-host takes a name or name:port, with no scheme, path or wildcard")
	}
	return errors.Join(problems...)
}

func (r *remedyPart) probes() []inquiry.Probe {
	return slices.Concat(readable("Git", "git-signing-key-file", r.author.KeyFile, r.author.CheckKey), readable("Git", "chart-credentials-file", r.chartLogins, func() error {
		_, err := hosts.ReadLogins(r.chartLogins)
		return err
	}))
}

func (r *remedyPart) wire(ctx context.Context, s *server) error {
	remedies := &remedy.Reconciler{
		Settings: remedy.Settings{Cluster: s.clusterName, PageURL: s.pagesOf(s.clusterName), PollInterval: s.githubPollInterval, CleanupTimeout: r.cleanupTimeout, HoldMax: s.holdMax},
		Client:   s.client, Policies: s.gate.Policies, Grants: s.gate.Grants, Audit: s.audit, Finder: s.finder, Owners: s.owners,
		Targets: s.targets, Clock: clock.RealClock{},
	}
	if len(s.gitHosts) > 0 {
		self, err := os.Executable()
		if err != nil {
			return fmt.Errorf("finding this program, to run it for clones: %w", err)
		}
		worker := git.NewWorkerFor([]string{self, gitWorker}, s.gitHosts, r.chartHosts, r.limits)
		worker.CredentialsFile, worker.Author = r.chartLogins, r.author
		turns := &pullrequest.Turns{Git: worker, Jobs: r.limits.Jobs}
		remedies.Git, remedies.Forge, remedies.Readable = turns, s.gitHosts.Writable(), s.gitHosts
		if err := s.wireProofs(turns.Spare()); err != nil {
			return err
		}
	}
	return remedies.Setup(ctx, s.manager)
}

// gitWorkerCommand is the child process in which serve clones and renders.
func gitWorkerCommand() *cobra.Command {
	return &cobra.Command{
		Use: gitWorker, Hidden: true, Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return git.Serve(cmd.Context()) },
	}
}
