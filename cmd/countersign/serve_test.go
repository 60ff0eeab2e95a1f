package main

import (
	"testing"

	. "github.com/onsi/gomega"
)

func TestServeNamesEachBadSetting(t *testing.T) {
	t.Setenv("COUNTERSIGN_LEADER_ELECT", "maybe")
	t.Setenv("COUNTERSIGN_METRICS_ADDRESS", "nowhere")
	t.Setenv("COUNTERSIGN_NAMESPACE", "Overridden By The Flag")
	serve := serveCommand()
	serve.SilenceUsage, serve.SilenceErrors = true, true
	serve.SetArgs([]string{"--cluster-name=a/b", "--namespace=fine"})
	NewWithT(t).Expect(serve.ExecuteContext(t.Context())).To(MatchError(And(
		ContainSubstring("COUNTERSIGN_LEADER_ELECT: invalid argument"), ContainSubstring(`--metrics-address must be host:port or :port, not "nowhere"`),
		ContainSubstring("--cluster-name must be"), ContainSubstring("--external-url is required"), Not(ContainSubstring("--namespace")))))
}
