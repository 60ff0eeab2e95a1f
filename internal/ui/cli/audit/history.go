package audit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/audit"
	"github.com/countersign/countersign/internal/history"
	"github.com/countersign/countersign/internal/text/clip"
	"github.com/countersign/countersign/internal/ui/cli"
	"github.com/countersign/countersign/internal/ui/cli/members"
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

	allClusters  bool
	hubNamespace string
	members      *members.Options
}

// change is a row, which with --all-clusters names its cluster.
type change struct {
	Cluster string `json:"cluster,omitempty"`
	history.Row
}

func changesOf(cluster string, rows []history.Row) []change {
	changes := make([]change, len(rows))
	for i, row := range rows {
		changes[i] = change{cluster, row}
	}
	return changes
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
	flags.BoolVar(&h.allClusters, "all-clusters", false, "in a hub: read its members' logs too")
	flags.StringVar(&h.hubNamespace, "hub-namespace", "countersign", "with --all-clusters: the namespace that Countersign runs in")
	h.members = members.AddFlags(cmd, members.LogTimeout)
	h.members.Streams = true
	cmd.MarkFlagsRequiredTogether("keys", "from")
	cmd.MarkFlagsMutuallyExclusive("all-clusters", "from")
	return cmd
}

func (h *historyCommand) run(cmd *cobra.Command, args []string) error {
	if err := (audit.Selection{Target: cmp.Or(args[0], "/")}).Check(); err != nil {
		return cli.Exit(cli.ExitUsage, err)
	}
	target := h.files.kube.expand(args[0], len(h.files.from) > 0)
	rows, unread := []change{}, error(nil)
	if h.allClusters {
		answers, err := h.readFleet(cmd, target)
		if err != nil {
			return err
		}
		for _, answer := range answers {
			rows = append(rows, answer.Value...)
		}
		slices.SortStableFunc(rows, func(a, b change) int { return a.Time.Compare(b.Time) })
		unread = members.Failures(answers)
	} else {
		fold := history.Of(target)
		notes, err := h.read(cmd, target, fold)
		if err != nil {
			return err
		}
		tell(cmd, notes)
		rows = changesOf("", fold.Rows(h.since))
	}
	// As for kubectl, a namespace means nothing to a cluster-scoped object.
	if namespace := h.files.kube.NamespaceOr(""); namespace != "" && strings.Count(target, "/") == 1 {
		rows = slices.DeleteFunc(rows, func(row change) bool { return cmp.Or(row.Target.Namespace, namespace) != namespace })
		target += " in namespace " + namespace
	}
	if err := h.output.Print(cmd.OutOrStdout(), rows, func(text *cli.Text) { h.print(text, rows) }); err != nil || unread != nil || len(rows) > 0 {
		return errors.Join(err, unread)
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

// readFleet verifies what it reads, as a member is not trusted as the user's own cluster is.
func (h *historyCommand) readFleet(cmd *cobra.Command, target string) ([]members.Answer[[]change], error) {
	hub, err := h.files.kube.Client()
	if err != nil {
		return nil, err
	}
	clusters, err := h.members.Fleet(cmd.Context(), hub, h.hubNamespace)
	if err != nil {
		return nil, err
	}
	var mu sync.Mutex
	return members.Ask(cmd.Context(), clusters, func(ctx context.Context, cluster members.Cluster, c client.WithWatch) ([]change, error) {
		fold := history.Of(target)
		pruned, err := readVerified(ctx, cluster, c, audit.Selection{Target: target}, func(record audit.Record) error {
			fold.Add(record)
			return nil
		})
		if pruned > 0 {
			mu.Lock()
			defer mu.Unlock()
			tell(cmd, []string{about(cluster, prunedNote(pruned))})
		}
		return changesOf(cluster.Name, fold.Rows(h.since)), err
	})
}

func (h *historyCommand) print(text *cli.Text, rows []change) {
	if h.output.String() == cli.Wide {
		for _, row := range rows {
			printInFull(text, row)
		}
		return
	}
	line := func(colour cli.Colour, cluster string, cells ...string) {
		if h.allClusters {
			cells = members.Row(cluster, cells)
		}
		text.Row(colour, cells...)
	}
	if len(rows) > 0 {
		line(cli.Bold, "CLUSTER", "TIME (UTC)", "OBJECT", "WHAT", "PROPOSED BY", "APPROVED BY", "WHY", "PULL REQUEST", "MERGED BY", "ENDED")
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
		line(cli.Plain, row.Cluster, row.Time.UTC().Format(time.DateTime), row.Target.String(), what(row.Row), cmp.Or(row.Proposer.Username, history.NotRecorded),
			approvedBy(row.Row), cmp.Or(clip.Text(row.Title, cellWidth), "-"), list(pulls), list(mergers), string(row.End.State))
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

func printInFull(text *cli.Text, row change) {
	item := func(label, value string) {
		for _, line := range cli.Lines(value) {
			if line != "" {
				text.Row(cli.Plain, "  "+label, line)
				label = ""
			}
		}
	}
	text.Printf(cli.Bold, "%s  %s", row.Time.UTC().Format(time.RFC3339), row.Target)
	item("Cluster", row.Cluster)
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
	item("Approved by", approvedBy(row.Row))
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
