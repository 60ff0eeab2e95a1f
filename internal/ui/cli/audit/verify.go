package audit

import (
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/countersign/countersign/internal/audit"
	"github.com/countersign/countersign/internal/ui/cli"
)

func verifyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "verify --keys FILE EXPORT...",
		Short: "Check exports against the public keys, without a cluster",
		Long: "Check exports against the public keys, without a cluster.\n\n" +
			"EXPORT is a JSON Lines file, a folder of them, or - for standard input. Give several oldest first: they must then\n" +
			"be one log without a gap. If one does not verify, the first fault is named and the exit code is 3.",
		Example: "  countersign audit verify --keys keys.pem audit.jsonl\n  countersign audit verify --keys keys.pem archive/production/",
		Args:    cobra.MinimumNArgs(1),
	}
	keyFile := cmd.Flags().String("keys", "", "file with the output of 'countersign audit keys' (required)")
	// Marking fails only for a flag that does not exist.
	_ = cmd.MarkFlagRequired("keys")
	unsealed := cmd.Flags().Bool("unsealed", false, unsealedHelp)
	output := cli.AddOutputFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		public, err := readKeys(*keyFile)
		if err != nil {
			return err
		}
		passed, err := verifyFiles(cmd, &audit.Verifier{Keys: public, Unsealed: *unsealed}, args)
		if err != nil {
			return err
		}
		return output.Print(cmd.OutOrStdout(), passed, func(text *cli.Text) {
			for _, export := range passed {
				colour := cli.Green
				if !export.Complete || !export.Sealed() {
					colour = cli.Yellow
				}
				text.Printf(colour, "%s verifies: %s", export.File, describe(export.Summary))
				if export.Pruned > 0 {
					text.Printf(cli.Yellow, "%s", prunedNote(export.Pruned))
				}
			}
			for _, lack := range []string{missingStart(passed), missingTail(passed)} {
				if lack != "" {
					text.Printf(cli.Yellow, "%s", lack)
				}
			}
		})
	}
	return cmd
}

const unsealedHelp = "also accept exports that were made without the private key, whose ends nothing signs"

func describe(s audit.Summary) string {
	if !s.Sealed() {
		return fmt.Sprintf("%s of %s; unsealed, so only its maker vouches that it was exported at %s and is %s.", count(s.Records), s.Segments(), s.Time.Format(time.RFC3339), s.Selection)
	}
	return fmt.Sprintf("%s of %s, exported at %s; %s.", count(s.Records), s.Segments(), s.Time.Format(time.RFC3339), s.Selection)
}

func count(records int64) string {
	if records == 1 {
		return "1 record"
	}
	return fmt.Sprintf("%d records", records)
}

func prunedNote(floor int64) string {
	return fmt.Sprintf("The log was pruned up to segment %d: those records are only in the scheduled exports.", floor)
}
