package proposals

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/proposer"
	"github.com/countersign/countersign/internal/proposer/manifest"
	"github.com/countersign/countersign/internal/standing"
	"github.com/countersign/countersign/internal/ui/cli"
	"github.com/countersign/countersign/internal/view"
)

// The values of --dry-run, as in kubectl.
const (
	dryRunNone   = "none"
	dryRunClient = "client"
	dryRunServer = "server"
)

type proposing struct {
	drafting

	output  *cli.Output
	dryRun  string
	wait    bool
	timeout time.Duration
}

func proposeCommand() *cobra.Command {
	c := &proposing{}
	cmd := &cobra.Command{
		Use:   "propose (-f FILE | KIND/NAME --patch PATCH)",
		Short: "Ask people to approve a change",
		Long:  "Ask people to approve a change. It prints the preview that they will see, or why the change is refused.",
		Example: `  countersign propose -f change.yaml --wait
  countersign propose deploy/web -n shop -p '{"spec":{"replicas":5}}' --rationale "The queue is growing"
  countersign propose nodepool/batch -p 'spec: {limits: {cpu: "200"}}' --dry-run`,
		Args:    cobra.MaximumNArgs(2),
		PreRunE: func(*cobra.Command, []string) error { return c.check() },
	}
	c.addFlags(cmd)
	c.output = cli.AddOutputFlag(cmd, cli.Wide, cli.Name)
	flags := cmd.Flags()
	flags.StringVar(&c.dryRun, "dry-run", dryRunNone, "create nothing: server shows the preview or the refusal, client only reads the input")
	flags.Lookup("dry-run").NoOptDefVal = dryRunServer
	flags.BoolVar(&c.wait, "wait", false, "wait until the change is applied, rejected or otherwise ended")
	flags.DurationVar(&c.timeout, "timeout", 0, "how long to wait (default: 1m for the preview, and no limit with --wait)")
	kube := cli.AddClusterFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		s := &session{cmd: cmd, kube: kube}
		if c.dryRun == dryRunClient && len(args) == 0 {
			s.namespace, err = kube.Namespace()
		} else {
			s, err = connect(cmd, kube)
		}
		if err != nil {
			return err
		}
		return c.run(cmd.Context(), s, args)
	}
	return cmd
}

func (c *proposing) check() error {
	switch {
	case !slices.Contains([]string{dryRunNone, dryRunClient, dryRunServer}, c.dryRun):
		return fmt.Errorf("--dry-run is %q: use server, client or none", c.dryRun)
	case c.wait && c.dryRun != dryRunNone:
		return errors.New("--wait cannot be combined with --dry-run")
	case c.timeout < 0:
		return errors.New("--timeout cannot be negative")
	}
	return nil
}

func (c *proposing) run(ctx context.Context, s *session, args []string) error {
	documents, err := c.read(s, args)
	if err != nil {
		return err
	}
	home := cmp.Or(c.home, s.namespace)
	if c.home == "" && c.dryRun != dryRunClient {
		if home, err = s.home(ctx); err != nil {
			return err
		}
	}
	if err := place(documents, home); err != nil {
		return err
	}
	all := make([]*v1alpha1.Proposal, len(documents))
	for i, document := range documents {
		all[i] = document.Proposal
	}
	if c.dryRun == dryRunClient {
		return c.print(s, all, c.describe)
	}
	exists, err := admit(ctx, s, documents, all)
	if err != nil {
		return err
	}
	for i, document := range documents {
		switch {
		case c.dryRun == dryRunServer:
			err = s.DryRun(ctx, all[i])
		case exists[i]:
			s.progress("Proposal %s is unchanged.", nameOf(all[i]))
		default:
			if all[i], err = s.Submit(ctx, document.Proposal); err == nil {
				s.progress("Proposal %s is created.", nameOf(all[i]))
			}
		}
		if err != nil {
			return fmt.Errorf("%s: %w", document.Source, err)
		}
	}
	return c.follow(ctx, s, all)
}

// admit tries every Proposal before any is created, so that a faulty file creates none.
func admit(ctx context.Context, s *session, documents []manifest.Document, admitted []*v1alpha1.Proposal) (exists []bool, err error) {
	exists = make([]bool, len(documents))
	var faults []error
	for i, document := range documents {
		if admitted[i], exists[i], err = s.Admit(ctx, document.Proposal); err == nil {
			continue
		}
		err = fmt.Errorf("%s: %w", document.Source, err)
		if !apierrors.IsInvalid(err) && !apierrors.IsBadRequest(err) && !apierrors.IsAlreadyExists(err) && !apierrors.IsRequestEntityTooLargeError(err) {
			return nil, err
		}
		faults = append(faults, err)
	}
	return exists, cli.Exit(cli.ExitUsage, errors.Join(faults...))
}

// follow waits for the previews and, with --wait, for the outcomes. Whatever ends the wait, it prints what is known.
func (c *proposing) follow(ctx context.Context, s *session, all []*v1alpha1.Proposal) error {
	if c.timeout > 0 || !c.wait {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, cmp.Or(c.timeout, serverPatience))
		defer cancel()
	}
	err := await(ctx, s, all, standing.Previewed)
	describe := c.describe
	if c.wait && err == nil {
		if !c.output.Structured() && c.output.String() != cli.Name {
			if err := c.print(s, all, describe); err != nil {
				return err
			}
			describe = describeOutcome
		}
		err = await(ctx, s, all, settled)
	}
	if printErr := c.print(s, all, describe); err != nil || printErr != nil {
		return cmp.Or(err, printErr)
	}
	var denials []error
	for _, p := range all {
		if shown := view.Of(p); shown.Phase.Final() && shown.Phase != v1alpha1.PhaseApplied {
			denials = append(denials, fmt.Errorf("%s: %s: %s", c.heading(p), shown.Phase, cli.Line(shown.Cause.Explanation())))
		}
	}
	return cli.Exit(cli.ExitNo, errors.Join(denials...))
}

// settled also waits for the undo that follows the failure of an all-or-nothing Proposal.
func settled(p *v1alpha1.Proposal) bool {
	return proposer.Ended(p) && (!standing.AllOrNothing(p) || view.Of(p).Final())
}

func await(ctx context.Context, s *session, all []*v1alpha1.Proposal, done func(*v1alpha1.Proposal) bool) error {
	for _, p := range all {
		last := ""
		err := s.Await(ctx, p, func(p *v1alpha1.Proposal) bool {
			if now := whereItStands(view.Of(p)); now != last && p.Status.Phase != "" && !done(p) {
				last = now
				s.progress("%s: %s", nameOf(p), now)
			}
			return done(p)
		})
		switch {
		case errors.Is(err, proposer.ErrWithdrawn):
			return cli.Exit(cli.ExitNo, fmt.Errorf("%s: %w", nameOf(p), err))
		case errors.Is(err, context.DeadlineExceeded):
			return cli.Exit(cli.ExitTimeout, fmt.Errorf("the wait is over, and %s stays open: %s", nameOf(p), cli.Line(whereItStands(view.Of(p)))))
		case err != nil:
			return fmt.Errorf("%s stays open, but the wait for it ended: %w", nameOf(p), err)
		}
	}
	return nil
}

// heading does not give the name that a dry run generated, since no Proposal will have it.
func (c *proposing) heading(p *v1alpha1.Proposal) string {
	switch {
	case c.dryRun == dryRunNone:
		return nameOf(p)
	case p.GenerateName != "" || p.Name == "":
		return p.Namespace + "/" + p.GenerateName + "* (dry run)"
	}
	return nameOf(p) + " (dry run)"
}

func (c *proposing) describe(t *cli.Text, p *v1alpha1.Proposal) {
	describeProposal(t, c.heading(p), view.Of(p), c.output.String() == cli.Wide)
}

func describeOutcome(t *cli.Text, p *v1alpha1.Proposal) {
	shown := view.Of(p)
	t.Row(cli.Plain)
	t.Printf(toneColours[shown.Headline.Tone], "%s: %s", nameOf(p), whereItStands(shown))
	describeDecisions(t, shown.Decisions)
	for i := range shown.Parts {
		outcome := shown.Outcomes[i]
		t.Printf(cli.Plain, "  %d. %s: %s", outcome.Change, describeTarget(shown.Changes[i].Target), strings.TrimSpace(outcome.Headline+". "+outcome.Message))
	}
}

func (c *proposing) print(s *session, all []*v1alpha1.Proposal, describe func(*cli.Text, *v1alpha1.Proposal)) error {
	var value any = listOf(all)
	if len(all) == 1 {
		value = all[0]
	}
	return c.output.Print(s.cmd.OutOrStdout(), value, func(t *cli.Text) {
		for i, p := range all {
			if c.output.String() == cli.Name {
				t.Row(cli.Plain, nameOf(p))
				continue
			}
			if i > 0 {
				t.Row(cli.Plain)
			}
			describe(t, p)
		}
	})
}
