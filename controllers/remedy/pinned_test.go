package remedy

import (
	"fmt"
	"os"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	v1 "github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/approvals"
	"github.com/countersign/countersign/internal/audit"
	"github.com/countersign/countersign/internal/forge"
	"github.com/countersign/countersign/internal/gitops"
)

// A running installation finds its branches by name and its records by id, and edits a pull request whose text differs.
// So these are stored formats, which an upgrade must not move.

var (
	shop     = v1.GitOpsOwner{Tool: v1.ToolArgoCD, Kind: "Application", Namespace: "argocd", Name: "shop"}
	replicas = v1.FieldChange{Path: "/spec/replicas", Before: "2", After: "3"}
)

func pinnedPass() *pass {
	patch := &v1.ObjectPatch{Spec: v1.PatchSpec{TargetRef: v1.TargetRef{APIVersion: "apps/v1", Kind: "Deployment", Name: "web"}}}
	patch.Namespace, patch.Name, patch.UID = "shop", "scale", "uid-1"
	patch.Status.Grant = &v1.Grant{Digest: "grant", ApprovedBy: "ada", Proposer: v1.Proposer{Username: "agent"}, Proposal: &v1.ProposalRef{Namespace: "shop", Name: "more"}}
	return &pass{
		Reconciler: &Reconciler{Settings: Settings{Cluster: "prod", PageURL: "https://countersign.example.com"}}, patch: patch, grant: patch.Status.Grant,
		order: &v1.Order{Action: v1.ActionPullRequest, Digest: "order", Reason: "Load *stays* high", Approvers: []v1.Identity{{Username: "bo"}, {Username: "cy"}}, Confirmed: []string{"one", "two"}},
	}
}

func pinnedRule() *v1.IgnoreRule {
	return &v1.IgnoreRule{Owner: shop, Order: "order", Paths: []string{replicas.Path}, ApprovedBy: "bo, cy", Reason: "Load {stays} high", Inherited: []v1.InheritedRemoval{{
		Order: "earlier", Target: settings, Record: `{"version":1,"paths":["/data/a","/data/b"]}`, PullRequest: v1.PullRequest{Number: 7, URL: "https://git.example.com/7"},
	}}}
}

func pinnedProof() forge.Proof {
	return forge.Proof{Base: "main", BaseSHA: "b45e", Commit: "c0de", Files: []string{"shop/web.yaml"}, RenderedDiff: "-  replicas: 2\n+  replicas: 3\n"}
}

func expectPinned(t *testing.T, name, got string) {
	t.Helper()
	NewWithT(t).Expect(os.ReadFile("testdata/" + name)).To(WithTransform(func(want []byte) string { return string(want) }, Equal(got)))
}

func TestPullRequestsReadAsReleased(t *testing.T) {
	p, proof, rule := pinnedPass(), pinnedProof(), pinnedRule()
	s := &situation{found: &gitops.Found{Owner: shop}, fields: []v1.FieldChange{replicas}}
	pin := func(name, order string, told story) {
		text := fmt.Sprintf("Branch: %s\nTitle: %s\nCommit:\n%s\n%s", p.branch(&draft{order: order}), told.title, told.commitMessage(), told.body(s.found, proof, "head"))
		expectPinned(t, name, text)
	}
	pin("change.txt", "order", p.changeStory(s))
	pin("rule.txt", "order", p.ruleStory(&gitops.Ignore{Rule: gitops.Rule{Paths: rule.Paths}, Notes: []string{"A note."}, Wakes: []string{"another rule"}}, shop))
	pin("removal.txt", "remove order", p.removalStory(rule, "The patch was deleted."))
	expectPinned(t, "comment.txt", p.ruleComment(rule)+"\n")

	p.grant.Action, p.order = v1.ActionApproveAsPullRequest, grantOrder(p.grant)
	s.fields = append(s.fields, v1.FieldChange{Path: "/spec/paused", After: "true"}, v1.FieldChange{Path: "/spec/default", After: "1", SideEffect: true})
	s.found.Parent = &gitops.Found{Owner: v1.GitOpsOwner{Tool: v1.ToolArgoCD, Kind: "Application", Namespace: "argocd", Name: "root"}}
	proof.Consequences, proof.Checked = consequencesOf(2, v1.ConsequenceField, "1"), []string{"Argo CD Application argocd/staging"}
	told := p.changeStory(s)
	told.confirmedBy, told.rehearsal = "bo, cy", "The API server accepted a dry run of the edited target."
	pin("consequences.txt", "grant", told)
}

func TestRecordsKeepTheirIDs(t *testing.T) {
	p, rule := pinnedPass(), pinnedRule()
	s := &situation{found: &gitops.Found{Owner: shop}, coverage: &approvals.Coverage{}}
	records := append(p.intent(s),
		p.pushRecord("order", &v1.PullRequest{Repository: "org/apps", Branch: "topic"}, pinnedProof()),
		p.pushRecord("remove order", &v1.PullRequest{Repository: "org/apps", Branch: "topic"}, pinnedProof()),
		p.confirmedRecord(clearance{coverage: s.coverage}), p.removalIntent(rule), p.inheritedIntent(rule, rule.Inherited[0]))
	var text strings.Builder
	for _, r := range records {
		fmt.Fprintf(&text, "%s %s/%s/%s %s: %q\n", r.ID, r.Type, r.Stage, r.Result, r.Digest, r.Message)
	}
	records = nil
	for _, result := range []string{"AwaitingConfirmation", "Open", "Active", "Closed", "Failed", "RemovalOpen", "RemovalMerged", "RuleRemoved", "RuleLeft", "PullRequestLeft"} {
		records = append(records, p.record(audit.TypeRemedy, audit.Outcome, "order", result, "", ""))
	}
	records = append(records, p.record(audit.TypeMerge, audit.Outcome, "order", "Merged", "", ""),
		p.record(audit.TypeRemedy, "", "order", "RuleMissing", "", ""), p.record(audit.TypeMerge, "", "grant", v1.ReasonHandedOver, "", ""))
	for _, r := range records {
		fmt.Fprintf(&text, "%s %s/%s/%s %s\n", r.ID, r.Type, r.Stage, r.Result, r.Digest)
	}
	expectPinned(t, "records.txt", text.String())
}
