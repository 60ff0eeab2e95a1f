// Package ignores is the `countersign ignores` command.
package ignores

import (
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/duration"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/gitops"
	"github.com/countersign/countersign/internal/target"
	"github.com/countersign/countersign/internal/ui/cli"
	"github.com/countersign/countersign/internal/view"
)

// Rule is an ignore rule, with the patch that it is for.
type Rule struct {
	Patch  v1.PatchRef  `json:"patch"`
	Target v1.ObjectRef `json:"target"`
	v1.IgnoreRule
}

// Command returns `countersign ignores`.
func Command() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "ignores",
		Short: "List the ignore rules that Countersign has added to GitOps owners",
		Long:  "List the ignore rules that Countersign has added to GitOps owners and not yet removed, oldest first.\n\nWith -n, only the rules of that namespace's ObjectPatches are listed.",
		Example: `  countersign ignores
  countersign ignores -n shop -o wide`,
		Args: cobra.NoArgs,
	}
	kube, output := cli.AddClusterFlags(cmd), cli.AddOutputFlag(cmd, cli.Wide)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		reader, err := kube.Client()
		if err != nil {
			return err
		}
		var patches []v1.Patch
		if namespace := kube.NamespaceOr(""); namespace == "" {
			patches, err = target.AllPatches(cmd.Context(), reader)
		} else {
			var list v1.ObjectPatchList
			err = reader.List(cmd.Context(), &list, client.InNamespace(namespace))
			for i := range list.Items {
				patches = append(patches, &list.Items[i])
			}
		}
		if err != nil {
			return err
		}
		rules := rulesOf(patches)
		return output.Print(cmd.OutOrStdout(), rules, func(t *cli.Text) { table(t, rules, output.String() == cli.Wide) })
	}
	return cmd
}

func rulesOf(patches []v1.Patch) []Rule {
	rules := []Rule{}
	for _, patch := range patches {
		for _, rule := range view.OfPatch(patch).GitOps.Rules {
			rules = append(rules, Rule{Patch: patch.Ref(), Target: patch.Target(), IgnoreRule: rule})
		}
	}
	slices.SortStableFunc(rules, func(a, b Rule) int { return a.Since.Compare(b.Since.Time) })
	return rules
}

func table(t *cli.Text, rules []Rule, wide bool) {
	if len(rules) == 0 {
		t.Printf(cli.Plain, "No ignore rules.")
		return
	}
	columns := 6
	if wide {
		columns = 9
	}
	t.Row(cli.Bold, []string{"OWNER", "TARGET", "FIELDS", "STATE", "APPROVER", "AGE", "PATCH", "REASON", "MESSAGE"}[:columns]...)
	for _, rule := range rules {
		colour := cli.Plain
		if rule.State == v1.RuleLeft || rule.State == v1.RuleMissing {
			colour = cli.Yellow
		}
		t.Row(colour, []string{
			gitops.Name(rule.Owner), rule.Target.String(), strings.Join(rule.Paths, ","), string(rule.State), rule.ApprovedBy,
			duration.HumanDuration(time.Since(rule.Since.Time)), rule.Patch.String(), rule.Reason, rule.Message,
		}[:columns]...)
	}
}
