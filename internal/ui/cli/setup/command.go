// Package setup is the command that writes what a first installation needs. It reaches no cluster.
package setup

import (
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/countersign/countersign/internal/ui/cli"
)

// Command returns countersign setup.
func Command() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "setup",
		Short: "Write chart values, a first policy and an agent's RBAC",
		Long: "Write chart values, a first policy, an agent's RBAC, a first Proposal and a script that installs them.\n\n" +
			"At a terminal it asks for what the flags leave out. It writes files only, and needs no cluster.",
		Example: `  countersign setup
  countersign setup --host countersign.example.com --cluster-name staging --image registry.example.com/countersign:0.1.0 \
    --provider dex --oidc-issuer-url https://login.example.com --oidc-client-id countersign \
    --oidc-client-secret-file secret.txt --approver group:sre`,
		Args: cobra.NoArgs,
	}
	a := &answers{secrets: map[string]string{}}
	sections := a.sections()
	for _, section := range sections {
		for _, q := range section.questions {
			q.addFlag(cmd)
		}
	}
	dir := cmd.Flags().String("dir", "countersign-setup", "`folder` to write into")
	force := cmd.Flags().Bool("force", false, "replace the files of an earlier setup")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		ctx, out := cmd.Context(), cmd.OutOrStdout()
		person := terminalOf(cmd.InOrStdin(), cmd.ErrOrStderr())
		if *dir == "" || cli.Line(*dir) != *dir {
			return cli.Usagef("--dir needs a folder's name, of characters that can be seen")
		}
		// This comes first, so that nobody answers every question in vain.
		replace, err := mayReplace(ctx, person, *dir, *force)
		if err != nil {
			return err
		}
		if err := interview(ctx, sections, person, out); err != nil {
			return err
		}
		files, err := a.files()
		if err != nil {
			return err
		}
		if err := write(*dir, files, replace); err != nil {
			return err
		}
		return a.printNext(out, *dir, files)
	}
	return cmd
}

func mayReplace(ctx context.Context, person *terminal, dir string, force bool) (bool, error) {
	taken := existing(dir)
	if force || len(taken) == 0 {
		return force, nil
	}
	found := fmt.Sprintf("%s already holds %s", dir, strings.Join(taken, ", "))
	if person != nil {
		person.say(found + ".")
		reply, err := person.ask(ctx, "Replace them? Type yes or no [no]: ", false)
		if reply = strings.ToLower(reply); err != nil || reply == "yes" || reply == "y" {
			return true, err
		}
	}
	return false, cli.Usagef("%s: name another folder with --dir, or replace them with --force", found)
}

func (a *answers) printNext(out io.Writer, dir string, files []file) error {
	t := cli.NewText(out)
	t.Row(cli.Plain)
	t.Printf(cli.Bold, "Written to %s:", dir)
	for _, f := range files {
		if f.about != "" {
			t.Row(cli.Plain, "  "+f.name, f.about)
		}
	}
	step := func(what, command string) {
		t.Row(cli.Plain)
		t.Row(cli.Bold, what)
		t.Row(cli.Plain, "  "+command)
	}
	step("Install into the cluster of kubectl's current context:", "sh "+shellPath(dir, scriptFile))
	if !a.Ingress() {
		step("In another terminal, bring the review page to this machine:",
			"kubectl port-forward --namespace countersign service/countersign "+a.URL.Port()+":80")
	}
	step("Propose a change as the agent:",
		"countersign propose -f "+shellPath(dir, proposalFile)+" --as system:serviceaccount:"+a.AgentNamespace+":"+a.AgentName)
	step("Sign in, and approve it:", a.URL.String()+"/proposals/"+a.AgentNamespace+"/"+firstProposal)
	return t.Flush()
}
