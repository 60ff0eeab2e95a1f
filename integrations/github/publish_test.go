package github_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"go.yaml.in/yaml/v3"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/approvals"
	"github.com/countersign/countersign/integrations/github"
	standin "github.com/countersign/countersign/test/standins/github"
)

func (w *world) file() string {
	return must(w.hub.File(repo, w.pull().HeadSHA, fmt.Sprintf("proposals/prod/%s.yaml", w.proposal().UID)))
}

var _ = Describe("A Proposal's pull request", func() {
	It("shows the change itself, and the proposer's words only as text", func() {
		const words = "```\n@org/everyone fixes #1 <img src=x>"
		w := open(2, func(p *v1alpha1.Proposal) {
			p.Spec.Title, p.Spec.Rationale = "Closes #7", words+"\x7f\u0085"
			p.Spec.Patches[0].RevertAfter, p.Spec.Patches[0].Drift = "2h", &v1alpha1.DriftPolicy{RetryInterval: "1m", RetryAmount: new(int32(0))}
			change := &p.Status.Preview[0]
			change.Fields = append(change.Fields, v1alpha1.FieldChange{Path: "/data/conf\n+ fake", Before: `"a\nb\n"`, After: `"a\nc\n"`})
			change.GitOps = &v1alpha1.Ownership{
				Conflict: "True", Message: "Self-heal is on, @ops.",
				Owner: &v1alpha1.GitOpsOwner{Tool: v1alpha1.ToolArgoCD, Kind: "Application", Namespace: "argocd", Name: "platform"},
			}
		})
		pull, uid := w.pull(), string(w.proposal().UID)
		GinkgoWriter.Println(pull.Body, w.file())
		Expect(pull.Title).To(Equal("[prod] Approve a ConfigMap change (proposal " + uid[:8] + ")"))
		Expect(pull.Head).To(Equal("countersign/prod/approval-" + uid))
		Expect(w.hub.Git(repo, "log", "-1", "--format=%B", pull.HeadSHA)).NotTo(Or(ContainSubstring("#"), ContainSubstring(w.name)))
		Expect(pull.Body).To(And(
			ContainSubstring("/data/cpu\n- \"100\"\n+ \"200\"\n"),
			ContainSubstring("/data/conf\\n+ fake\n  \"\"\"\n  a\n- b\n+ c\n"),
			ContainSubstring("````text\nCloses #7\n\n"+words),
			ContainSubstring("Application argocd/platform will revert this"),
			ContainSubstring("- Drift is repaired without limit, first after 1m.\n- Undone after 2h."),
			Not(ContainSubstring("@ops")), Not(ContainSubstring("is cut"))))
		var file struct{ Spec struct{ Rationale string } }
		Expect(yaml.Unmarshal([]byte(w.file()), &file)).To(Succeed())
		Expect(file.Spec.Rationale).To(Equal(w.proposal().Spec.Rationale))
		Expect(w.file()).To(And(ContainSubstring(`cpu: "200"`), ContainSubstring(`before: "100"`), Not(ContainSubstring("JTI"))))
		Expect(w.status()).To(Equal("pending: 0 of 2 approvals"))
	})

	It("is marked as cut when it is too large, hides no small change, and is whole in the file", func() {
		large := strings.Repeat("日本`\u202e", 300) + "END"
		w := open(1, func(p *v1alpha1.Proposal) {
			p.Spec.Rationale = strings.Repeat("`", 30_000)
			small := p.Status.Preview[0]
			big := small
			big.Fields, big.Warnings = []v1alpha1.FieldChange{{Path: "/data/big", After: string(must(json.Marshal(large)))}}, []string{strings.Repeat("@*", 500)}
			p.Status.Preview = nil
			big.Target.Name, big.Target.APIVersion = strings.Repeat("n", 253), strings.Repeat("g", 253)+"/v1"
			for range 99 {
				p.Status.Preview = append(p.Status.Preview, big)
			}
			p.Status.Preview = append(p.Status.Preview, small)
		})
		Expect(w.pull().Body).To(And(HavePrefix("> [!WARNING]\n> **This preview is cut.**"), ContainSubstring("### 100."), ContainSubstring(`+ "200"`)))
		Expect(strings.Count(w.file(), "END")).To(Equal(99))
	})

	It("costs no quota and no write while nothing happens", func() {
		w := open(1)
		before, version := len(w.hub.Requests("")), w.proposal().ResourceVersion
		Expect(w.sync()).To(Equal(github.DefaultPollInterval))
		Expect(w.hub.Requests("")[before:]).To(HaveEach(HaveField("Status", http.StatusNotModified)))
		Expect(w.proposal().ResourceVersion).To(Equal(version))
	})

	DescribeTable("is opened once when GitHub's answer is lost", func(request string) {
		w := newWorld(1)
		w.hub.LoseAnswer(request)
		Expect(w.sync()).Error().To(HaveOccurred())
		w.restart()
		w.poll()
		w.review("approver1", standin.Approved)
		w.poll()
		Expect(w.hub.Pulls()).To(HaveLen(1))
		Expect(w.phase()).To(Equal(v1alpha1.PhaseApproved))
	}, Entry("for the commit", "POST .*/git/commits"), Entry("for the branch", "POST .*/git/refs"), Entry("for the pull request", "POST .*/pulls"))

	It("is found and closed if the server died before recording it and the Proposal expired meanwhile", func() {
		w := newWorld(1)
		w.saveErr, w.savesLeft = errors.New("killed"), 1
		Expect(w.sync()).Error().To(MatchError("killed"))
		w.update(func(p *v1alpha1.Proposal) { approvals.SetPhase(p, v1alpha1.PhaseExpired, "Expired", "Nobody decided.") })
		w.restart()
		w.poll()
		Expect(w.hub.Pulls()).To(ConsistOf(HaveField("State", standin.Closed)))
		Expect(w.said("**Expired.** Nobody decided.")).To(HaveLen(1))
		Expect(w.hub.Branches(repo)).To(HaveLen(1))
		Expect(w.sync()).To(BeZero())
	})

	It("counts no review made under other words before it was recorded", func() {
		w := newWorld(1)
		w.hub.LoseAnswer("POST .*/pulls")
		Expect(w.sync()).Error().To(HaveOccurred())
		Expect(w.hub.EditPull(repo, 1, "Only fixes a typo.")).To(Succeed())
		must(w.hub.Review(repo, 1, "approver1", standin.Approved, ""))
		w.poll()
		Expect(w.voters()).To(BeEmpty())
		w.review("approver1", standin.Approved)
		w.poll()
		Expect(w.phase()).To(Equal(v1alpha1.PhaseApproved))
	})

	It("gets no comment twice once Countersign acts as another account", func() {
		w := open(1)
		w.hub.ActAs("successor[bot]")
		w.restart()
		Expect(w.hub.ClosePull(repo, 1)).To(Succeed())
		w.poll()
		Expect(w.said("decides nothing")).To(HaveLen(1))
	})

	It("keeps its status within GitHub's 140 characters, however long the reason", func() {
		w := open(1)
		must(w.hub.Review(repo, 1, "approver1", standin.ChangesRequested, strings.Repeat("No. ", 2000)))
		w.poll()
		Expect(w.status()).To(Equal("failure: Rejected; 0 of 1 approvals"))
	})

	It("is closed when the Proposal is withdrawn", func() {
		w := open(1)
		p := w.proposal()
		p.Finalizers = []string{"countersign.dev/withdraw-github"}
		Expect(server.Client.Update(ctx, p)).To(Succeed())
		Expect(server.Client.Delete(ctx, p)).To(Succeed())
		Expect(w.sync()).To(BeZero())
		Expect(w.pull().State).To(Equal(standin.Closed))
		Expect(w.said("**Withdrawn.**")).To(HaveLen(1))
	})

	It("outlasts an outage and a rate limit, approving nothing meanwhile", func() {
		w := open(1)
		w.review("approver1", standin.Approved)
		w.hub.Fail("reviews", http.StatusServiceUnavailable, 1)
		Expect(w.sync()).Error().To(MatchError(ContainSubstring("503")))
		w.hub.RateLimit(standin.Secondary, http.StatusTooManyRequests, time.Hour)
		again, err := w.sync()
		Expect(err).To(MatchError(ContainSubstring("rate limit")))
		Expect(again).To(BeNumerically("~", time.Hour, time.Minute))
		Expect(w.voters()).To(BeEmpty())
		w.hub.Recover()
		w.clock.Step(again)
		w.poll()
		Expect(w.phase()).To(Equal(v1alpha1.PhaseApproved))
	})

	It("reports a missing permission for statuses, and still counts", func() {
		w := newWorld(1)
		w.hub.Fail("statuses", http.StatusForbidden, -1)
		again, err := w.sync()
		Expect(err).To(MatchError(ContainSubstring("commit status")))
		Expect(again).To(Equal(github.DefaultPollInterval))
		w.review("approver1", standin.Approved)
		_, err = w.sync()
		Expect(err).To(HaveOccurred())
		Expect(w.phase()).To(Equal(v1alpha1.PhaseApproved))
	})

	It("says what an empty repository needs", func() {
		w := newWorld(1)
		must(w.hub.Git(repo, "update-ref", "-d", "refs/heads/main"))
		Expect(w.sync()).Error().To(MatchError(ContainSubstring("give it a first commit")))
	})
})
