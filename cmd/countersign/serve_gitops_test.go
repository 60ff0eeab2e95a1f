package main

import (
	"testing"

	. "github.com/onsi/gomega"
)

func TestGitOpsSettings(t *testing.T) {
	g := NewWithT(t)
	g.Expect((&gitopsPart{namespace: "Argo CD"}).check()).To(MatchError(ContainSubstring("--argocd-namespace")))

	part := &gitopsPart{namespace: "argocd", hubKubeconfig: "absent"}
	g.Expect(part.check()).To(Succeed())
	g.Expect(findings(t, part.probes())).To(MatchError(ContainSubstring("reading the hub's kubeconfig: open absent")))

	why := whyCommand()
	g.Expect(why.Flags().Set("argocd-hub-kubeconfig", "absent")).To(Succeed())
	g.Expect(why.PreRunE(why, nil)).To(MatchError(ContainSubstring("--argocd-hub-kubeconfig")))
}
