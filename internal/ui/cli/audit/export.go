package audit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/countersign/countersign/internal/audit"
	"github.com/countersign/countersign/internal/keys"
	"github.com/countersign/countersign/internal/ui/cli"
	"github.com/countersign/countersign/internal/ui/cli/members"
)

const (
	formatJSONL = "jsonl"
	formatCSV   = "csv"
	formatHTML  = "html"
	// progressEvery is how many records pass between two lines of progress.
	progressEvery = 20000
)

var formats = []string{formatJSONL, formatCSV, formatHTML}

// report shows records to people. Only JSON Lines carries the proof.
type report interface {
	add(audit.Record) error
	// leaveOut says that a cluster's log is not in the report, if its notes cannot.
	leaveOut(cluster, why string) error
	// finish is called only if all records have verified. The notes say what the report holds.
	finish(notes []string) error
}

type export struct {
	kube            installation
	format, keyFile string
	from            []string
	selection       audit.Selection
	unsealed        bool
	// partial is set once a file has turned out to hold a selection itself.
	partial bool

	allClusters bool
	member, dir string
	members     *members.Options
}

func exportCommand(kube installation) *cobra.Command {
	e := &export{kube: kube}
	cmd := &cobra.Command{
		Use:   "export",
		Short: "Write the audit log to standard output",
		Example: `  countersign audit export > audit.jsonl
  countersign audit export --format csv --since 2026-01-01 --until 2026-04-01 > q1.csv
  countersign audit export --format html --proposal agents/raise-batch-limit > report.html
  countersign audit export --format html --keys keys.pem --from archive/production/ > report.html
  countersign audit export --all-clusters --dir fleet-audit`,
		Args: cobra.NoArgs,
		RunE: e.run,
	}
	flags := cmd.Flags()
	flags.StringVar(&e.format, "format", formatJSONL, "jsonl (signed, for verify), csv or html")
	flags.Var(moment{&e.selection.Since}, "since", "only records from this time on: a date (UTC), an RFC 3339 time, or an age such as 24h or 30d")
	flags.Var(moment{&e.selection.Until}, "until", "only records before this time")
	flags.StringVar(&e.selection.Proposal, "proposal", "", "only records of this Proposal: NAME, NAMESPACE/NAME or a UID")
	flags.StringVar(&e.selection.Target, "target", "", "only records of this object: KIND/NAME or KIND/NAMESPACE/NAME, such as deploy/shop/web")
	flags.StringVar(&e.selection.Actor, "actor", "", "only records of this user name, email address or OIDC subject")
	flags.StringVar(&e.keyFile, "keys", "", "for csv and html: verify with the public keys in this file, and do not read the Secret")
	flags.StringArrayVar(&e.from, "from", nil, "for csv and html: read this export, or folder of exports, and not the cluster (repeatable; needs --keys)")
	flags.BoolVar(&e.unsealed, "unsealed", false, "with --from: "+unsealedHelp)
	flags.BoolVar(&e.allClusters, "all-clusters", false, "in a hub: export its members' logs too")
	flags.StringVar(&e.member, "member", "", "in a hub: export this member's log in place of its own")
	flags.StringVar(&e.dir, "dir", "", "for jsonl with --all-clusters: the new folder that takes each cluster's export and keys")
	e.members = members.AddFlags(cmd, members.LogTimeout)
	e.members.Streams = true
	cmd.MarkFlagsMutuallyExclusive("all-clusters", "member")
	// Registration fails only for a flag that does not exist.
	_ = cmd.RegisterFlagCompletionFunc("format", cobra.FixedCompletions(formats, cobra.ShellCompDirectiveNoFileComp))
	return cmd
}

func (e *export) check() error {
	switch {
	case !slices.Contains(formats, e.format):
		return fmt.Errorf("--format is %q: use one of %s", e.format, strings.Join(formats, ", "))
	case e.format == formatJSONL && (e.keyFile != "" || len(e.from) > 0):
		return errors.New("--keys and --from need --format csv or html: a jsonl export comes from the cluster, and verify checks it")
	case len(e.from) > 0 && e.keyFile == "":
		return errors.New("--from needs --keys")
	case e.fromHub() && e.keyFile != "":
		return errors.New("--all-clusters and --member take no --keys or --from: each member's log is verified under the keys that it joined with")
	case e.dir == "" && e.allClusters && e.format == formatJSONL:
		return errors.New("one jsonl stream cannot hold several logs: give --dir for a folder of them, or --format csv or html")
	case e.dir != "" && (!e.allClusters || e.format != formatJSONL):
		return errors.New("--dir is for jsonl with --all-clusters; any other export goes to standard output")
	}
	return e.selection.Check()
}

func (e *export) run(cmd *cobra.Command, _ []string) error {
	if err := e.check(); err != nil {
		return cli.Exit(cli.ExitUsage, err)
	}
	e.selection.Target = e.kube.expand(e.selection.Target, len(e.from) > 0)
	fill := e.fill
	if e.fromHub() {
		fill = e.fillFromHub
	}
	switch {
	case e.format == formatCSV:
		return fill(cmd, newTable(cmd.OutOrStdout(), e.selection))
	case e.format == formatHTML:
		page, err := newPage(cmd.OutOrStdout())
		if err != nil {
			return err
		}
		defer page.close()
		page.byCluster = e.allClusters
		return fill(cmd, page)
	case e.allClusters:
		return e.writeFolder(cmd)
	case e.member != "":
		return e.writeMember(cmd)
	}
	c, ring, err := e.kube.open()
	if err != nil {
		return err
	}
	summary, _, err := e.writeOwn(cmd.Context(), io.MultiWriter(cmd.OutOrStdout(), cli.Meter(cmd.ErrOrStderr())), c, ring)
	if err != nil {
		return explain(err)
	}
	notes := []string{describe(summary)}
	if summary.Pruned > 0 {
		notes = append(notes, prunedNote(summary.Pruned))
	}
	if !summary.Sealed() {
		notes = append(notes, "You may not read the private key, which seals an export. Check this one with 'countersign audit verify --unsealed'.")
	}
	tell(cmd, notes)
	return e.matched(summary.Records)
}

// writeOwn exports the log of the cluster that the flags choose, sealed if the user may read its private key.
func (e *export) writeOwn(ctx context.Context, w io.Writer, c client.Reader, ring *keys.Ring) (summary audit.Summary, public keys.Public, err error) {
	public, published, err := publicKeys(ctx, ring)
	switch {
	case err != nil:
	case published:
		summary, err = audit.ExportUnsealed(ctx, w, c, ring.Namespace(), public, e.selection)
	default:
		summary, err = audit.Export(ctx, w, c, ring, e.selection)
	}
	return summary, public, err
}

// matched keeps a misspelt name from passing for one to which nothing has happened. The empty export is written all the same.
func (e *export) matched(records int64) error {
	if records > 0 || !e.selection.Filtered() {
		return nil
	}
	return cli.Exit(cli.ExitNo, fmt.Errorf("no record matches %s; check the spelling and the time range", e.selection.Filters()))
}

// tell says what was exported, apart from the export itself.
func tell(cmd *cobra.Command, notes []string) {
	for _, note := range notes {
		cli.Progress(cmd.ErrOrStderr(), "%s", note)
	}
}

func (e *export) fill(cmd *cobra.Command, r report) error {
	first, records := audit.Once(), int64(0)
	notes, err := e.read(cmd, func(record audit.Record) error {
		if !e.selection.Matches(record) || !first(record) {
			return nil
		}
		if records++; records%progressEvery == 0 {
			cli.Progress(cmd.ErrOrStderr(), "%d records so far", records)
		}
		return r.add(record)
	})
	if err != nil {
		return explain(err)
	}
	scope := e.selection.String()
	if e.partial && !e.selection.Filtered() {
		scope = "only what the files hold"
	}
	notes = slices.Insert(notes, 0, fmt.Sprintf("%s; %s.", count(records), scope))
	tell(cmd, notes)
	return cmp.Or(r.finish(notes), e.matched(records))
}

// read passes on verified records, and returns a note on each thing that its source lacks.
func (e *export) read(cmd *cobra.Command, each func(audit.Record) error) (notes []string, err error) {
	var public keys.Public
	if e.keyFile != "" {
		if public, err = readKeys(e.keyFile); err != nil {
			return nil, err
		}
	}
	if len(e.from) > 0 {
		return e.readFiles(cmd, public, each)
	}
	c, ring, err := e.kube.open()
	if err == nil && public == nil {
		public, _, err = publicKeys(cmd.Context(), ring)
	}
	if err != nil {
		return nil, err
	}
	pruned, err := audit.Read(cmd.Context(), c, ring.Namespace(), public, e.selection, each)
	if pruned > 0 {
		notes = append(notes, prunedNote(pruned))
	}
	return notes, err
}

func (e *export) readFiles(cmd *cobra.Command, public keys.Public, each func(audit.Record) error) ([]string, error) {
	passed, err := verifyFiles(cmd, &audit.Verifier{Keys: public, Each: each, Unsealed: e.unsealed}, e.from)
	if err != nil {
		return nil, err
	}
	var notes []string
	all := passed[0].Summary
	for _, export := range passed {
		all.First, all.Last = min(all.First, export.First), max(all.Last, export.Last)
		if !export.Selection.Whole() || !export.Sealed() {
			notes, e.partial = append(notes, export.File+" holds "+describe(export.Summary)), true
		}
	}
	return append(notes, "Read from exports of "+all.Segments()+"."), nil
}

// moment is a flag that holds a time.
type moment struct{ time *time.Time }

func (m moment) Type() string { return "time" }

func (m moment) String() string {
	if m.time == nil || m.time.IsZero() {
		return ""
	}
	return m.time.Format(time.RFC3339Nano)
}

func (m moment) Set(text string) (err error) {
	*m.time, err = audit.ParseTime(text, time.Now())
	return err
}
