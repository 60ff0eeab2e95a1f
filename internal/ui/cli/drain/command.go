// Package drain is `countersign drain`, which readies a cluster for life without Countersign.
package drain

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/spf13/cobra"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/countersign/countersign/internal/audit"
	"github.com/countersign/countersign/internal/keys"
	"github.com/countersign/countersign/internal/ui/cli"
)

// Options say how to drain.
type Options struct {
	// Namespace is where Countersign runs.
	Namespace string
	// Export is the file to create for the audit log.
	Export string
	// DryRun reports and writes nothing.
	DryRun bool
	// Progress is told of each long step.
	Progress io.Writer
}

// Command returns `countersign drain`.
func Command() *cobra.Command {
	var options Options
	cmd := &cobra.Command{
		Use:   "drain",
		Short: "Export the audit log, release field ownership, and list what an uninstall leaves undone",
		Long: `Export the audit log, release field ownership, and list what an uninstall leaves undone.

Run it with --dry-run while the server can still finish what is listed, and without after the uninstall.
It then also removes Countersign's finalizers, which would hold up a namespace's deletion for ever.
No value of a target changes.`,
		Example: `  countersign drain --dry-run
  countersign drain --export audit.jsonl`,
		Args: cobra.NoArgs,
	}
	kube, output := cli.AddClusterFlags(cmd), cli.AddOutputFlag(cmd)
	cmd.Flags().StringVar(&options.Export, "export", "", "new file for the audit log (default countersign-audit-<time>.jsonl)")
	cmd.Flags().BoolVar(&options.DryRun, "dry-run", false, "only list what would be released and what would remain")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		c, err := kube.Client()
		if err != nil {
			return err
		}
		if options.Namespace = kube.NamespaceOr("countersign"); options.Export == "" {
			options.Export = "countersign-audit-" + time.Now().UTC().Format("20060102T150405Z") + ".jsonl"
		}
		options.Progress = cmd.ErrOrStderr()
		report, err := Run(cmd.Context(), c, options)
		if report == nil {
			return err
		}
		return errors.Join(err, output.Print(cmd.OutOrStdout(), report, report.print))
	}
	return cmd
}

// Run drains the cluster. Nothing is released unless the log is safely exported. Where only some
// targets fail, it returns the report together with the error.
func Run(ctx context.Context, c client.Client, options Options) (*Report, error) {
	state, err := read(ctx, c)
	if err != nil {
		return nil, err
	}
	report := state.remaining()
	if report.DryRun = options.DryRun; !options.DryRun {
		report.Export, report.PublicKeys = options.Export, options.Export+".pem"
		cli.Progress(options.Progress, "Exporting the audit log")
		if err := export(ctx, c, keys.Open(c, options.Namespace), report, cli.Meter(options.Progress)); err != nil {
			return nil, fmt.Errorf("nothing was released, because the audit log could not be exported: %w", err)
		}
	}
	targets, err := state.targets(ctx, c)
	if err != nil {
		return nil, err
	}
	if options.DryRun {
		c = client.NewDryRunClient(c)
	}
	cli.Progress(options.Progress, "Targets to look at: %d", len(targets))
	report.Released, err = releaseAll(ctx, c, targets, !state.installed)
	if err == nil && !state.installed && !options.DryRun {
		report.Unblocked, err = state.unblock(ctx, c)
	}
	return report, err
}

// export saves the public keys too: the Secret that holds them may be the next thing to go.
func export(ctx context.Context, c client.Client, ring *keys.Ring, to *Report, meter io.Writer) error {
	public, err := ring.Public(ctx)
	if err != nil {
		return err
	}
	pem, err := public.PEM()
	if err != nil {
		return err
	}
	return create(to.Export, func(log io.Writer) error {
		if _, err := audit.Export(ctx, io.MultiWriter(log, meter), c, ring, audit.Selection{}); err != nil {
			return err
		}
		return create(to.PublicKeys, func(w io.Writer) error {
			_, err := w.Write(pem)
			return err
		})
	})
}

// create never overwrites a file, and leaves none behind that is not whole.
func create(name string, fill func(io.Writer) error) error {
	file, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	if err := errors.Join(fill(file), file.Sync(), file.Close()); err != nil {
		return errors.Join(err, os.Remove(name))
	}
	return nil
}
