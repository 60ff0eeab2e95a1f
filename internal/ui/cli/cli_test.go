package cli_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"github.com/spf13/cobra"
	"sigs.k8s.io/yaml"

	"github.com/countersign/countersign/internal/ui/cli"
)

const unruly = "größer\x1b[2J\u009b\u202e\r\nok \U0001F600"

func run(t *testing.T, fail error, args ...string) (code int, stdout, stderr string) {
	root := &cobra.Command{Use: "countersign", Args: cobra.NoArgs}
	output := cli.AddOutputFlag(root)
	root.RunE = func(cmd *cobra.Command, _ []string) error {
		return errors.Join(fail, output.Print(cmd.OutOrStdout(), map[string]string{"title": unruly}, func(text *cli.Text) {
			text.Row(cli.Bold, "NAME", "TITLE")
			text.Row(cli.Red, "a-long-name", unruly)
			text.Printf(cli.Plain, "%d found", 1)
			text.Row(cli.Plain, "a", "b")
		}))
	}
	var out, errs strings.Builder
	root.SetOut(&out)
	root.SetErr(&errs)
	root.SetArgs(append([]string{}, args...))
	return cli.Run(t.Context(), root), out.String(), errs.String()
}

func TestTextStaysText(t *testing.T) {
	_, stdout, stderr := run(t, errors.New(unruly))
	g := NewWithT(t)
	g.Expect(stdout).To(Equal("NAME         TITLE\n" + `a-long-name  größer\x1b[2J\u009b\u202e\r\nok ` + "\U0001F600\n1 found\na  b\n"))
	g.Expect(stderr).To(Equal(`countersign: größer\x1b[2J\u009b\u202e` + "\n  ok \U0001F600\n"))
}

func TestStructuredOutputKeepsTheValueAndEscapesControls(t *testing.T) {
	for format, decode := range map[string]func([]byte, any) error{
		"json": json.Unmarshal,
		"yaml": func(text []byte, into any) error { return yaml.Unmarshal(text, into) },
	} {
		g := NewWithT(t)
		_, stdout, _ := run(t, nil, "-o", format)
		var value map[string]string
		g.Expect(decode([]byte(stdout), &value)).To(Succeed())
		g.Expect(value).To(Equal(map[string]string{"title": unruly}))
		g.Expect(strings.ContainsAny(stdout, "\x1b\u009b\r")).To(BeFalse(), stdout)
	}
}

func TestExitCodes(t *testing.T) {
	for _, c := range []struct {
		fail error
		args []string
		want int
	}{
		{nil, nil, 0},
		{errors.New("broken"), nil, 1},
		{nil, []string{"-o", "wide"}, 2},
		{nil, []string{"extra"}, 2},
		{cli.Usagef("bad file"), nil, 2},
		{fmt.Errorf("wrapped: %w", cli.Exit(cli.ExitNo, errors.New("refused"))), nil, 3},
		{context.Canceled, nil, 130},
	} {
		code, _, _ := run(t, c.fail, c.args...)
		NewWithT(t).Expect(code).To(Equal(c.want), "%v %v", c.fail, c.args)
	}
}
