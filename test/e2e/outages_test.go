package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"syscall"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/test/standins/oidc"
	"github.com/countersign/countersign/test/standins/slack"
)

var _ = Describe("A start while every outside service is down or misconfigured", func() {
	It("repairs and undoes, approves nothing, names each fault, and recovers without another start", func() {
		hanging := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }))
		DeferCleanup(hanging.Close)
		s := newScene()
		kept, temporary := s.setting("size", "large"), s.setting("colour", "blue")
		kept.Drift, temporary.RevertAfter = &v1alpha1.DriftPolicy{RetryInterval: "1s"}, "20s"
		waiting := s.propose(s.setting("shape", "round"))
		Eventually(card(waiting)).ShouldNot(BeEmpty())
		first, second := s.propose(kept), s.propose(temporary)
		click("approver1", first, "approve")
		awaitPhase(first, v1alpha1.PhaseApplied)
		approve(second)
		awaitPhase(second, v1alpha1.PhaseApplied)
		// The server is stopped, so only the next one can make the undo.
		Expect(syscall.Kill(box.Pid(), syscall.SIGSTOP)).To(Succeed())
		DeferCleanup(func() { Expect(box.Restart(ctx)).To(Succeed()) })
		Expect(s.values()).To(HaveKeyWithValue("colour", "blue"))
		s.overwrite("size", "small")
		// Before each repair, the hub is asked for the sync windows of this owner.
		Expect(admin.Patch(ctx, &corev1.ConfigMap{ObjectMeta: s.meta("settings")},
			merge(`{"metadata":{"annotations":{"argocd.argoproj.io/tracking-id":"shop:/ConfigMap:%s/settings"}}}`, s.name))).To(Succeed())

		By("breaking them all")
		dir := GinkgoT().TempDir()
		write := func(name, content string) string {
			Expect(os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600)).To(Succeed())
			return filepath.Join(dir, name)
		}
		hub := fmt.Sprintf(`{current-context: hub, contexts: [{name: hub, context: {cluster: hub}}], clusters: [{name: hub, cluster: {server: %q}}]}`, hanging.URL)
		healSlack, healGitHub := breakService("slack", "hang", ""), breakService("github", "fail", "")
		logged := len(box.Log())
		Expect(box.Restart(ctx,
			"--oidc-client-secret-file="+dir+"/oidc", "--slack-signing-secret-file="+write("slack", ""), "--slack-app-token-file="+dir+"/absent",
			"--github-webhook-secret-file="+dir+"/absent", "--gitlab-url="+hanging.URL, "--git-credentials-file="+write("logins", "not a login"),
			"--git-signing-key-file="+write("key", "not a key"), "--chart-credentials-file="+dir+"/absent",
			"--argocd-hub-kubeconfig="+write("hub", hub), "--audit-export-url="+dir+"/absent",
		)).To(Succeed())

		Eventually(s.values).Should(HaveKeyWithValue("size", "large"))

		By("telling whoever signs in, and taking no click")
		Expect(oidc.NewBrowser().Get(ctx, box.URL+"/")).To(HaveField("Text()", And(ContainSubstring("you cannot sign in now"), ContainSubstring("countersign doctor"))))
		Expect(box.Slack.Click(ctx, slack.Click{User: "approver1", Proposal: key(waiting), Action: "approve"})).Error().To(MatchError(ContainSubstring("503")))
		Expect(votes(waiting)).To(BeEmpty())

		By("naming each fault in doctor and in the log")
		report := administrator().run("doctor")
		Expect(report).To(exitWith(3))
		for _, fault := range []string{
			"reading the OIDC client secret", "The bot token: ", "--slack-signing-secret-file: ", "The app-level token: ", "GitHub answered 503", "--github-webhook-secret-file: ",
			"logins is not of the form", "want an Ed25519 private key", "--chart-credentials-file: ", "The hub: ", "opening the destination",
		} {
			Expect(report.Out).To(ContainSubstring(fault))
			Eventually(func() string { return box.Log()[logged:] }).Should(ContainSubstring(fault))
		}

		By("undoing when that is due")
		awaitReason(patchOf(second), v1alpha1.ReasonReverted)
		Expect(s.values()).To(Equal(map[string]string{"size": "large", "colour": "red"}))

		By("working again once the services and the files do")
		healSlack()
		healGitHub()
		write("oidc", oidc.ClientSecret)
		write("slack", slack.SigningSecret)
		Expect(oidc.NewBrowser().SignIn(ctx, box.URL+"/", "approver1")).To(HaveField("Text()", ContainSubstring("Signed in as approver1")))
		click("approver1", waiting, "approve")
		awaitPhase(waiting, v1alpha1.PhaseApplied)
		Eventually(card(waiting)).Should(ContainSubstring("approver1"))
	})
})
