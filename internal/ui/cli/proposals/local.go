package proposals

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/approvals"
	"github.com/countersign/countersign/internal/proposer"
	"github.com/countersign/countersign/internal/ui/cli"
	"github.com/countersign/countersign/internal/view"
)

const localHelp = "\n\nThis is for a member of a fleet whose hub is down, and whose server runs with --fleet-local-decisions. Its policies\n" +
	"judge you by the name and groups that its API server knows you by."

// localFlags are those of a decision that is made without the hub.
type localFlags struct {
	reason string
	yes    bool
}

func addLocalFlags(cmd *cobra.Command) *localFlags {
	f := &localFlags{}
	cmd.Flags().StringVar(&f.reason, "reason", "", "why, for the audit log")
	cmd.Flags().BoolVarP(&f.yes, "yes", "y", false, "decide on what is shown without being asked")
	return f
}

func (f *localFlags) check() error {
	if f.reason = strings.TrimSpace(f.reason); utf8.RuneCountInString(f.reason) > approvals.MaxReason {
		return cli.Usagef("--reason may have %d characters at most", approvals.MaxReason)
	}
	return nil
}

func undoCommand() *cobra.Command {
	const short = "Undo a patch, or all of a Proposal, without the hub"
	cmd := &cobra.Command{
		Use:     "undo (PATCH | PROPOSAL)",
		Short:   short,
		Long:    short + "." + localHelp,
		Example: "  countersign undo agents/raise-batch-limit\n  countersign undo objectpatch/shop/web-replicas --reason 'It made the outage worse' --yes",
		Args:    cobra.ExactArgs(1),
	}
	flags := addLocalFlags(cmd)
	kube := connected(cmd, func(ctx context.Context, s *session, args []string) error {
		if err := flags.check(); err != nil {
			return err
		}
		object, err := s.get(ctx, args[0])
		if err != nil {
			return err
		}
		var choice localChoice
		if p, ok := object.(*v1alpha1.Proposal); ok {
			var patches []v1alpha1.Patch
			if patches, err = approvals.PatchesOf(ctx, s, p); err != nil {
				return err
			}
			choice, err = undoOfProposal(p, patches)
		} else {
			choice, err = undoOfPatch(view.OfPatch(object.(v1alpha1.Patch)))
		}
		if err != nil {
			return cli.Exit(cli.ExitNo, err)
		}
		return s.decide(ctx, choice, flags)
	})
	cmd.ValidArgsFunction = completeNames(kube, hasPatches, true)
	return cmd
}

func breakGlassCommand() *cobra.Command {
	const short = "Approve a Proposal alone and for a limited time, without the hub"
	cmd := &cobra.Command{
		Use:     "break-glass PROPOSAL --reason TEXT --revert-after DURATION",
		Short:   short,
		Long:    short + "." + localHelp,
		Example: "  countersign break-glass agents/raise-batch-limit --reason 'Checkout is down' --revert-after 2h",
		Args:    cobra.ExactArgs(1),
	}
	flags := addLocalFlags(cmd)
	revertAfter := cmd.Flags().String("revert-after", "", "how long the change lasts, such as 30m or 2h")
	kube := connected(cmd, func(ctx context.Context, s *session, args []string) error {
		lasts := v1alpha1.Duration(*revertAfter)
		if err := flags.check(); err != nil {
			return err
		} else if flags.reason == "" {
			return cli.Usagef("breaking glass needs a --reason")
		} else if span := lasts.Or(0); span <= 0 || span > approvals.MaxBreakGlass {
			return cli.Usagef("--revert-after is %q: give a time such as 30m or 2h, up to %dh", lasts, approvals.MaxBreakGlass/time.Hour)
		}
		p, err := s.getProposal(ctx, args[0])
		if err != nil {
			return err
		}
		choice, err := breakGlassOn(p, lasts)
		if err != nil {
			return cli.Exit(cli.ExitNo, err)
		}
		return s.decide(ctx, choice, flags)
	})
	cmd.ValidArgsFunction = completeNames(kube, func(p *v1alpha1.Proposal) bool { return view.Of(p).Breakable() }, false)
	return cmd
}

// decide shows a choice, asks, and hands it to the gate.
func (s *session) decide(ctx context.Context, choice localChoice, flags *localFlags) error {
	text := cli.NewText(s.cmd.OutOrStdout())
	choice.describe(text)
	text.Row(cli.Plain)
	if err := text.Flush(); err != nil {
		return err
	}
	if !flags.yes {
		user, err := s.Username(ctx)
		if err == nil {
			err = cli.Confirm(s.cmd, fmt.Sprintf("%s, as %s?", choice.question, user))
		}
		if err != nil {
			return err
		}
	}
	choice.Reason = flags.reason
	counted, err := s.Decide(ctx, cmp.Or(choice.namespace, s.namespace), choice.LocalDecision)
	if err != nil {
		return notCounted(err, choice.name)
	}
	// Some of the gate's answers begin with the same word.
	return s.say("Counted. %s", strings.TrimPrefix(counted, "Counted. "))
}

func notCounted(err error, name string) error {
	if errors.Is(err, proposer.ErrUnconfirmed) {
		code := cli.ExitTimeout
		if errors.Is(err, context.Canceled) {
			code = cli.ExitInterrupted
		}
		return cli.Exit(code, fmt.Errorf("%w\nLook with 'countersign show %s'. Repeating the decision does no harm", err, name))
	}
	if _, refused := errors.AsType[*approvals.Refusal](err); refused {
		err = cli.Exit(cli.ExitNo, err)
	}
	return fmt.Errorf("not counted: %w", err)
}
