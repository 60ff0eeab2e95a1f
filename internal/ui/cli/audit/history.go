package audit

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/audit"
	"github.com/countersign/countersign/internal/history"
	"github.com/countersign/countersign/internal/text/clip"
	"github.com/countersign/countersign/internal/ui/cli"
)

// The table cuts its cells short. -o wide and -o json have it all.
const (
	cellWidth  = 60
	valueWidth = 24
)

type historyCommand struct {
	// files reads exports, as for a report.
	files  export
	since  time.Time
	output *cli.Output
}

// HistoryCommand returns `countersign history`.
func HistoryCommand() *cobra.Command {
	h := &historyCommand{}
	cmd := &cobra.Command{
		Use:   "history KIND/NAME",
		Short: "List an object's changes: who proposed, approved and merged each, why, and how it ended",
		Long: "List an object's changes from the audit log: who proposed, approved and merged each, why, and how it ended.\n\n" +
			"Without --namespace or KIND/NAMESPACE/NAME, it shows the objects of that name in every namespace. If there is no change, the exit code is 3.",
		Example: `  countersign history deploy/web -n shop
  countersign history nodepool/batch --since 30d -o wide
  countersign history deploy/shop/web --keys keys.pem --from archive/production/`,
		Args: cobra.ExactArgs(1),
		RunE: h.run,
	}
	h.files.kube, h.output = installation{cli.AddClusterFlags(cmd)}, cli.AddOutputFlag(cmd, cli.Wide)
	flags := cmd.Flags()
	flags.Var(moment{&h.since}, "since", "only changes that began or ended from this time on: a date (UTC), an RFC 3339 time, or an age such as 24h or 30d")
	flags.StringVar(&h.files.keyFile, "keys", "", "with --from: file with the output of 'countersign audit keys'")
	flags.StringArrayVar(&h.files.from, "from", nil, "read this export, or folder of exports, and not the cluster (repeatable; needs --keys)")
	flags.BoolVar(&h.files.unsealed, "unsealed", false, "with --from: "+unsealedHelp)
	cmd.MarkFlagsRequiredTogether("keys", "from")
	return cmd
}

func (h *historyCommand) run(cmd *cobra.Command, args []string) error {
	if err := (audit.Selection{Target: cmp.Or(args[0], "/")}).Check(); err != nil {
		return cli.Exit(cli.ExitUsage, err)
	}
	target := h.files.kube.expand(args[0], len(h.files.from) > 0)
	fold := history.Of(target)
	notes, err := h.read(cmd, target, fold)
	if err != nil {
		return err
	}
	tell(cmd, notes)
	rows := fold.Rows(h.since)
	// As for kubectl, a namespace means nothing to a cluster-scoped object.
	if namespace := h.files.kube.NamespaceOr(""); namespace != "" && strings.Count(target, "/") == 1 {
		rows = slices.DeleteFunc(rows, func(row history.Row) bool { return cmp.Or(row.Target.Namespace, namespace) != namespace })
		target += " in namespace " + namespace
	}
	if err := h.output.Print(cmd.OutOrStdout(), rows, func(text *cli.Text) { h.print(text, rows) }); err != nil || len(rows) > 0 {
		return err
	}
	if !h.since.IsZero() {
		target += " since " + h.since.Format(time.RFC3339)
	}
	return cli.Exit(cli.ExitNo, fmt.Errorf("no recorded change matches %s; check the kind, the namespace and the name", target))
}

func (h *historyCommand) read(cmd *cobra.Command, target string, fold *history.Fold) (notes []string, err error) {
	if len(h.files.from) > 0 {
		selection, first := audit.Selection{Target: target}, audit.Once()
		return h.files.read(cmd, func(record audit.Record) error {
			if selection.Matches(record) && first(record) {
				fold.Add(record)
			}
			return nil
		})
	}
	c, err := h.files.kube.Client()
	if err != nil {
		return nil, err
	}
	pruned, err := audit.OfTarget(cmd.Context(), c, target, fold.Add)
	if pruned {
		notes = append(notes, "The log's oldest records are pruned. To read them in the scheduled exports, give --keys and --from.")
	}
	return notes, err
}

func (h *historyCommand) print(text *cli.Text, rows []history.Row) {
	if h.output.String() == cli.Wide {
		for _, row := range rows {
			printInFull(text, row)
		}
		return
	}
	if len(rows) > 0 {
		text.Row(cli.Bold, "TIME (UTC)", "OBJECT", "WHAT", "PROPOSED BY", "APPROVED BY", "WHY", "PULL REQUEST", "MERGED BY", "ENDED")
	}
	for _, row := range rows {
		var pulls, mergers []string
		for _, pull := range row.PullRequests {
			purpose := ""
			if pull.For != history.ForChange && pull.For != "" {
				purpose = " (" + string(pull.For) + ")"
			}
			if pulls = append(pulls, pull.URL+purpose); pull.State == v1alpha1.RemedyMerged {
				mergers = append(mergers, cmp.Or(pull.MergedBy, history.NotRecorded)+purpose)
			}
		}
		text.Row(cli.Plain, row.Time.UTC().Format(time.DateTime), row.Target.String(), what(row), cmp.Or(row.Proposer.Username, history.NotRecorded),
			approvedBy(row), cmp.Or(clip.Text(row.Title, cellWidth), "-"), list(pulls), list(mergers), string(row.End.State))
	}
}

func list(items []string) string { return cmp.Or(strings.Join(items, ", "), "-") }

func what(row history.Row) string {
	fields := slices.DeleteFunc(slices.Clone(row.Fields), func(field v1alpha1.FieldChange) bool { return field.SideEffect })
	switch {
	case row.Creates:
		return "a new object"
	case row.Evicts():
		return "an eviction"
	case len(fields) == 0:
		return "-"
	case len(fields) > 1:
		return fmt.Sprintf("%s and %d more", difference(fields[0], valueWidth), len(fields)-1)
	}
	return difference(fields[0], valueWidth)
}

func difference(field v1alpha1.FieldChange, width int) string {
	value := func(text string) string { return cmp.Or(clip.Text(text, width), "unset") }
	return fmt.Sprintf("%s: %s → %s", field.Path, value(field.Before), value(field.After))
}

func approvedBy(row history.Row) string {
	switch {
	case row.Trusted:
		return "nobody (trusted author)"
	case row.AutoApproved != "":
		return row.AutoApproved
	case row.BreakGlass:
		return list(row.ApproverNames()) + " (broke glass)"
	}
	return list(row.ApproverNames())
}

func printInFull(text *cli.Text, row history.Row) {
	item := func(label, value string) {
		for _, line := range cli.Lines(value) {
			if line != "" {
				text.Row(cli.Plain, "  "+label, line)
				label = ""
			}
		}
	}
	text.Printf(cli.Bold, "%s  %s", row.Time.UTC().Format(time.RFC3339), row.Target)
	for _, field := range row.Fields {
		item("What", difference(field, len(field.Before)+len(field.After)))
	}
	if row.Proposal != nil {
		item("Proposal", row.Proposal.Key().String())
	}
	if row.Patch != nil {
		item("Patch", row.Patch.String())
	}
	item("Proposed by", cmp.Or(row.Proposer.Username, history.NotRecorded))
	item("Why", row.Title+"\n"+row.Rationale)
	item("Approved by", approvedBy(row))
	for _, approver := range row.Approvers {
		if approver.Reason != "" {
			item("Reason", approver.Name+": "+approver.Reason)
		}
	}
	for _, pull := range row.PullRequests {
		item("Pull request", fmt.Sprintf("%s (%s): %s", pull.URL, cmp.Or(string(pull.For), "purpose "+history.NotRecorded), pull.Status()))
	}
	item("Ended", fmt.Sprintf("%s, at %s\n%s", row.End.State, row.End.Time.UTC().Format(time.RFC3339), row.End.Detail))
	text.Row(cli.Plain)
}
