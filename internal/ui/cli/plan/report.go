package plan

import (
	"context"
	"io"
	"strings"

	"github.com/spf13/cobra"

	v1 "github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/ui/cli"
	"github.com/countersign/countersign/internal/writeback"
)

// Report is what -o prints: a proven edit, or a refusal.
type Report struct {
	// Files are the edited files. There are none if Git needs no edit.
	Files []string `json:"files,omitempty"`
	// Diff is the edit as a unified diff.
	Diff string `json:"diff,omitempty"`
	// RenderedDiff shows the change as it is rendered.
	RenderedDiff string `json:"renderedDiff,omitempty"`
	// Checked names the other users of the edited files, each of which renders as before.
	Checked []string `json:"checked,omitempty"`
	// Consequences are all that the owner renders differently besides the change.
	Consequences []v1.Consequence `json:"consequences,omitempty"`
	// Notes are the consequences of an ignore rule.
	Notes []string `json:"notes,omitempty"`
	// Written is set if the checkout has been edited.
	Written bool `json:"written"`
	// Refusal says why there is no edit.
	Refusal *writeback.Refusal `json:"refusal,omitempty"`

	edits []writeback.File
}

func plan(ctx context.Context, request writeback.Request) (*Report, error) {
	result, err := writeback.Plan(ctx, request)
	if err != nil {
		return nil, err
	}
	report := &Report{Diff: result.Diff, RenderedDiff: result.RenderedDiff, Checked: result.Checked, Consequences: result.Consequences, edits: result.Files}
	for _, file := range result.Files {
		report.Files = append(report.Files, file.Path)
	}
	return report, nil
}

// print keeps standard output for the proven diff, so that nothing else can be piped into git apply.
func (c *command) print(cmd *cobra.Command, r *Report) error {
	out := cmd.OutOrStdout()
	if c.output.Structured() || cli.IsTerminal(out) {
		if err := c.output.Print(out, r, func(t *cli.Text) { printDiff(t, r.Diff) }); err != nil || c.output.Structured() {
			return err
		}
	} else if _, err := io.WriteString(out, r.Diff); err != nil {
		return err
	}
	t := cli.NewText(cmd.ErrOrStderr())
	switch {
	case r.Refusal != nil && r.Refusal.Consequences != nil:
		t.Printf(cli.Bold, "This edit makes the change:")
		printDiff(t, r.Refusal.Diff)
		printConsequences(t, "It has these consequences. To accept them, add --accept-consequences:", r.Refusal.Consequences)
	case r.Refusal != nil && r.Refusal.Diff != "":
		t.Printf(cli.Bold, "The change to make by hand:")
		printDiff(t, r.Refusal.Diff)
	case r.Refusal != nil:
	case r.Files == nil:
		t.Printf(cli.Plain, "Nothing to edit: Git already says this.")
	case r.Consequences != nil:
		t.Printf(cli.Bold, "Proven, with consequences. The change renders as:")
		printDiff(t, r.RenderedDiff)
		printConsequences(t, "This is all else that it changes:", r.Consequences)
	default:
		t.Printf(cli.Bold, "Proven. This is all that renders differently:")
		printDiff(t, r.RenderedDiff)
	}
	for _, user := range r.Checked {
		t.Printf(cli.Plain, "Renders as before: %s", user)
	}
	for _, note := range r.Notes {
		t.Printf(cli.Yellow, "%s", note)
	}
	if r.Written && r.Files != nil {
		t.Printf(cli.Plain, "Wrote %s.", strings.Join(r.Files, ", "))
	}
	return t.Flush()
}

func printConsequences(t *cli.Text, heading string, consequences []v1.Consequence) {
	t.Printf(cli.Bold, "%s", heading)
	for _, c := range consequences {
		t.Printf(cli.Yellow, "  %s", writeback.Describe(c))
	}
}

func printDiff(t *cli.Text, diff string) {
	for line := range strings.Lines(diff) {
		colour := map[byte]cli.Colour{'+': cli.Green, '-': cli.Red}[line[0]]
		t.Printf(colour, "%s", strings.TrimRight(line, "\r\n"))
	}
}
