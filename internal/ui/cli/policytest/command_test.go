package policytest_test

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/countersign/countersign/internal/ui/cli"
	"github.com/countersign/countersign/internal/ui/cli/policytest"
)

const samples = "../../../../config/samples/policies/"

func run(t *testing.T, args ...string) (code int, output string) {
	var text bytes.Buffer
	cmd := policytest.Command()
	cmd.SetArgs(append([]string{"test"}, args...))
	cmd.SetOut(&text)
	cmd.SetErr(&text)
	return cli.Run(t.Context(), cmd), text.String()
}

func TestEverySampleHasATestThatPasses(t *testing.T) {
	g := NewWithT(t)
	policies, _ := filepath.Glob(samples + "*.yaml")
	g.Expect(policies).To(HaveLen(4))
	for _, policy := range policies {
		code, output := run(t, samples+"tests/"+filepath.Base(policy))
		g.Expect(code).To(BeZero(), output)
		g.Expect(output).To(And(HaveSuffix(" passed, 0 failed\n"), Not(ContainSubstring("Warning"))))
	}
}

func TestAnEditOfASample(t *testing.T) {
	for name, c := range map[string]struct {
		old, new string
		code     int
		says     string
	}{
		"saved on Windows":      {"\n", "\r\n", 0, "5 passed"},
		"a laxer when":          {"<= 5\n", "<= 6\n", cli.ExitNo, "FAIL  a larger one\n        outcome: expected NeedsApproval, got AutoApproved"},
		"other approvers":       {"name: sre", "name: dev", cli.ExitNo, "approvers: expected sre, got dev"},
		"another message":       {"50 replicas.}\n  auto", "fifty.}\n  auto", cli.ExitNo, "message: expected it to contain"},
		"a rule that fails":     {"object.spec.replicas <= 50", "object.spec.replicas < 'a'", cli.ExitNo, "no such overload"},
		"a syntax error":        {"<= 50", "<=", cli.ExitUsage, "ApprovalPolicy staging: spec.rules[0]"},
		"a misspelt field":      {"autoApprove:", "autoAprove:", cli.ExitUsage, `unknown field "spec.autoAprove"`},
		"a misspelt kind":       {"kind: ApprovalPolicy", "kind: Approvalpolicy", cli.ExitUsage, `"Approvalpolicy" of`},
		"a misspelt outcome":    {"outcome: AutoApproved", "outcome: Approved", cli.ExitUsage, "cases[0]: expect.outcome must be one of"},
		"a misspelt check":      {"approvers: [sre]", "aprovers: [sre]", cli.ExitUsage, "aprovers"},
		"a missing policy":      {"[../staging.yaml]", "[../stage.yaml]", cli.ExitUsage, "there is no ApprovalPolicy in"},
		"a missing target":      {"namespace: shop, name: web", "namespace: shop, name: db", cli.ExitUsage, "add Deployment shop/web to objects"},
		"a missing namespace":   {"name: shop, labels", "name: mall, labels", cli.ExitUsage, "add Namespace shop to objects"},
		"a label that's a flag": {"{env: production}", "{env: production, live: true}", cli.ExitUsage, "put it in quotes"},
	} {
		g, dir := NewWithT(t), t.TempDir()
		g.Expect(os.Mkdir(dir+"/tests", 0o700)).To(Succeed())
		for _, file := range []string{"staging.yaml", "tests/staging.yaml"} {
			text, err := os.ReadFile(samples + file)
			g.Expect(err).NotTo(HaveOccurred())
			g.Expect(os.WriteFile(filepath.Join(dir, file), []byte(strings.ReplaceAll(string(text), c.old, c.new)), 0o600)).To(Succeed())
		}
		code, output := run(t, dir+"/tests/staging.yaml")
		g.Expect(output).To(ContainSubstring(c.says), name)
		g.Expect(code).To(Equal(c.code), name)
	}
}

func TestEvictionsAreJudgedAndABatchIsNotTakenForOne(t *testing.T) {
	g, dir := NewWithT(t), t.TempDir()
	g.Expect(os.WriteFile(dir+"/policy.yaml", []byte(`{apiVersion: countersign.dev/v1alpha1, kind: ApprovalPolicy, metadata: {name: evict},
spec: {proposers: [{kind: User, name: agent}], approvers: [{kind: Group, name: sre}], targets: [{kind: Pod, names: [web], verbs: [evict]}]}}`), 0o600)).To(Succeed())
	try := func(proposal, outcome string) string {
		g.Expect(os.WriteFile(dir+"/test.yaml", []byte(`policies: [policy.yaml]
proposer: {username: agent}
objects: [{apiVersion: v1, kind: Namespace, metadata: {name: shop}}, {apiVersion: v1, kind: Pod, metadata: {namespace: shop, name: web}}]
cases: [{name: it, proposal: `+proposal+`, expect: {outcome: `+outcome+`}}]`), 0o600)).To(Succeed())
		_, output := run(t, dir+"/test.yaml")
		return output
	}
	const web, db = "{namespace: shop, name: web}", "{namespace: shop, name: db}"
	g.Expect(try("{evictions: ["+web+"]}", "NeedsApproval")).To(HaveSuffix("1 passed, 0 failed\n"))
	g.Expect(try("{evictions: ["+web+", "+db+"]}", "Refused")).To(HaveSuffix("1 passed, 0 failed\n"))
	g.Expect(try("{mode: Independent, evictions: ["+web+", "+db+"]}", "Refused")).To(ContainSubstring("give each a case"))
}

func TestAMisspeltCommandIsNoPass(t *testing.T) {
	cmd := policytest.Command()
	cmd.SetArgs([]string{"tset"})
	cmd.SetErr(&bytes.Buffer{})
	NewWithT(t).Expect(cli.Run(t.Context(), cmd)).To(Equal(cli.ExitUsage))
}
