package proposals

import (
	"context"
	"errors"
	"fmt"
	"net/url"

	"github.com/pkg/browser"
	"github.com/spf13/cobra"

	"github.com/countersign/countersign/internal/proposer"
	"github.com/countersign/countersign/internal/ui/cli"
	"github.com/countersign/countersign/internal/view"
)

func withdrawCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "withdraw NAME...",
		Short:   "Take back Proposals that have not been decided",
		Example: "  countersign withdraw agents/raise-batch-limit",
		Args:    cobra.MinimumNArgs(1),
	}
	kube := connected(cmd, func(ctx context.Context, s *session, args []string) error {
		var failures []error
		for _, arg := range args {
			failures = append(failures, s.withdraw(ctx, arg))
		}
		return errors.Join(failures...)
	})
	cmd.ValidArgsFunction = completeNames(kube, waiting, false)
	return cmd
}

func (s *session) withdraw(ctx context.Context, arg string) error {
	p, err := s.getProposal(ctx, arg)
	if err != nil {
		return err
	}
	if err := s.Withdraw(ctx, p); errors.Is(err, proposer.ErrTooLate) {
		return cli.Exit(cli.ExitNo, err)
	} else if err != nil {
		return err
	}
	return s.say("Proposal %s is withdrawn.", nameOf(p))
}

// reviewCommand returns approve or reject. Neither decides: a kubeconfig proves no OIDC identity, and an agent may hold one.
func reviewCommand(verb string) *cobra.Command {
	cmd := &cobra.Command{
		Use:     verb + " NAME",
		Short:   "Open the review page, to " + verb + " a Proposal there",
		Long:    "Open the review page, to " + verb + " a Proposal there. The command itself decides nothing: a decision needs your sign-in.",
		Example: "  countersign " + verb + " agents/raise-batch-limit",
		Args:    cobra.ExactArgs(1),
	}
	noBrowser := cmd.Flags().Bool("no-browser", false, "only print the page's address")
	kube := connected(cmd, func(ctx context.Context, s *session, args []string) error {
		p, err := s.getProposal(ctx, args[0])
		if err != nil {
			return err
		}
		shown := view.Of(p)
		if !shown.Waiting() {
			return cli.Exit(cli.ExitNo, fmt.Errorf("%s does not wait for a decision: %s", nameOf(p), cli.Line(whereItStands(shown))))
		}
		// The system's opener would run a file or another program just as readily.
		page, err := url.Parse(shown.Review.URL)
		if err != nil || page.Scheme != "https" && page.Scheme != "http" {
			return fmt.Errorf("%s names no review page; the server is older than this program", nameOf(p))
		}
		s.progress("Nothing is decided yet. Sign in on this page, read the change, and %s it there:", verb)
		if err := s.say("%s", page); err != nil || *noBrowser {
			return err
		}
		browser.Stdout, browser.Stderr = cmd.ErrOrStderr(), cmd.ErrOrStderr()
		if err := browser.OpenURL(page.String()); err != nil {
			s.progress("No browser could be opened; open the address yourself.")
		}
		return nil
	})
	cmd.ValidArgsFunction = completeNames(kube, waiting, false)
	return cmd
}
