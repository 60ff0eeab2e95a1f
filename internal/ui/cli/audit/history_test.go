package audit

import (
	"encoding/json"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/countersign/countersign/internal/history"
	"github.com/countersign/countersign/internal/ui/cli"
)

func runHistory(t *testing.T, args ...string) result {
	t.Setenv("KUBECONFIG", filepath.Join(t.TempDir(), "none"))
	var stdout, stderr strings.Builder
	cmd := HistoryCommand()
	cmd.SetOut(&stdout)
	cmd.SetErr(&stderr)
	cmd.SetArgs(append(args, "--keys", goldenKeys, "--from", goldenExport))
	code := cli.Run(t.Context(), cmd)
	return result{code, stdout.String(), stderr.String()}
}

// In this export, a Proposal's own records name no target, and the merge names nobody.
func TestHistoryReadsOldRecords(t *testing.T) {
	g := NewWithT(t)
	g.Expect(runHistory(t, "cm/app").Stdout).To(MatchRegexp(
		`^TIME .* ENDED\n2026-12-26 \S+ +ConfigMap scene-kmvsg/app +/data/size: "small" → "large" +not recorded +approver1 +- +http\S+ +not recorded +Handed over to Git\n$`))
	var rows []history.Row
	g.Expect(json.Unmarshal([]byte(runHistory(t, "configmaps/settings", "-n", "scene-kmvsg", "-o", "json").Stdout), &rows)).To(Succeed())
	g.Expect(rows).To(ConsistOf(HaveField("End.State", history.Undone)))
	g.Expect(runHistory(t, "cm/scene-kmvsg/settings", "-o", "wide").Stdout).To(And(ContainSubstring("Undone, at"), ContainSubstring("Restored: /data/size")))
}

func TestANameThatMatchesNothingSaysSo(t *testing.T) {
	g := NewWithT(t)
	for _, args := range [][]string{{"cm/ap"}, {"deploy/app"}, {"cm/app", "-n", "other"}, {"cm/app", "--since", "2999-01-01"}} {
		g.Expect(runHistory(t, args...)).To(And(HaveField("Code", cli.ExitNo), HaveField("Stdout", ""), HaveField("Stderr", ContainSubstring("no recorded change matches"))), "%v", args)
	}
	for _, name := range []string{"", "app", "cm/", "cm/a/b/c"} {
		g.Expect(runHistory(t, name).Code).To(Equal(cli.ExitUsage), name)
	}
	export := func(target string) result {
		return run(t, "", "export", "--format=csv", "--keys", goldenKeys, "--from", goldenExport, "--since=36500d", "--target", target)
	}
	g.Expect(export("cm/scene-kmvsg/app")).To(And(HaveField("Code", 0), HaveField("Stdout", ContainSubstring("HandedOver"))))
	g.Expect(export("deploy/ops/web")).To(And(HaveField("Code", cli.ExitNo), HaveField("Stderr", ContainSubstring(`no record matches target "Deployment/ops/web"`))))
}
