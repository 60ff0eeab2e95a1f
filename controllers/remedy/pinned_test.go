package remedy

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	v1 "github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/approvals"
	"github.com/countersign/countersign/internal/forge"
	"github.com/countersign/countersign/internal/gitops"
	"github.com/countersign/countersign/internal/pullrequest"
)

// A running installation finds its branches by name and its records by id, so an upgrade must not move those.
// Other text is changed only to correct it, as open pull requests are then edited.

var (
	shop     = v1.GitOpsOwner{Tool: v1.ToolArgoCD, Kind: "Application", Namespace: "argocd", Name: "shop"}
	prod     = Settings{Cluster: "prod", PageURL: "https://countersign.example.com", CleanupTimeout: time.Hour}
	settings = v1.ObjectRef{APIVersion: "v1", Kind: "ConfigMap", Namespace: "shop", Name: "settings-a"}
	replicas = v1.FieldChange{Path: "/spec/replicas", Before: "2", After: "3"}
)

func pinnedFacts() facts {
	patch := &v1.ObjectPatch{Spec: v1.PatchSpec{TargetRef: v1.TargetRef{APIVersion: "apps/v1", Kind: "Deployment", Name: "web"}}}
	patch.Namespace, patch.Name, patch.UID = "shop", "scale", "uid-1"
	patch.Status.Grant = &v1.Grant{Digest: "grant", ApprovedBy: "ada", Proposer: v1.Proposer{Username: "agent"}, Proposal: &v1.ProposalRef{Namespace: "shop", Name: "more"}}
	return facts{
		patch: patch, state: &v1.GitOpsStatus{}, grant: patch.Status.Grant,
		order: &v1.Order{Action: v1.ActionPullRequest, Digest: "order", Reason: "Load *stays* high", Approvers: []v1.Identity{{Username: "bo"}, {Username: "cy"}}, Confirmed: []string{"one", "two"}},
	}
}

func pinnedRule() v1.IgnoreRule {
	return v1.IgnoreRule{Owner: shop, Order: "order", Paths: []string{replicas.Path}, ApprovedBy: "bo, cy", Reason: "Load {stays} high", Inherited: []v1.InheritedRemoval{{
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

func consequencesOf(count int, after string) (all []v1.Consequence) {
	for i := range count {
		all = append(all, v1.Consequence{Kind: v1.ConsequenceField, Object: settings, Path: fmt.Sprint("/data/", i), After: after})
	}
	return all
}

func TestPullRequestsReadAsReleased(t *testing.T) {
	g, f, proof, rule := NewWithT(t), pinnedFacts(), pinnedProof(), pinnedRule()
	f.state.Rules = []v1.IgnoreRule{rule}
	s := &situation{patch: f.patch, live: &unstructured.Unstructured{}, found: &gitops.Found{Owner: shop}, fields: []v1.FieldChange{replicas}}
	edit := gitops.Edit{Object: s.live, Fields: s.fields, Through: s.found}
	var remarks pullrequest.Remarks
	pin := func(name string, d *pullrequest.Draft) {
		expectPinned(t, name, fmt.Sprintf("Branch: %s\nTitle: %s\nCommit:\n%s\n%s", d.Branch, d.Story.Title, d.Story.CommitMessage(), d.Body(proof, remarks, "head")))
	}
	pin("change.txt", author{prod, f}.change(s))

	draft, err := author{prod, f}.rule(&gitops.Ignore{Edit: edit, Rule: gitops.Rule{Paths: rule.Paths}, Notes: []string{"A note."}, Wakes: []string{"another rule"}}, shop)
	g.Expect(err).NotTo(HaveOccurred())
	pin("rule.txt", draft)
	expectPinned(t, "comment.txt", draft.Changes[0].Comment+"\n")

	f.patch.SetDeletionTimestamp(new(metav1.Now()))
	draft, err = author{prod, f}.removal(rule, &edit)
	g.Expect(err).NotTo(HaveOccurred())
	pin("removal.txt", draft)

	f.grant.Action, f.order = v1.ActionApproveAsPullRequest, grantOrder(f.grant)
	s.fields = append(s.fields, v1.FieldChange{Path: "/spec/paused", After: "true"}, v1.FieldChange{Path: "/spec/default", After: "1", SideEffect: true})
	s.found.Parent = &gitops.Found{Owner: v1.GitOpsOwner{Tool: v1.ToolArgoCD, Kind: "Application", Namespace: "argocd", Name: "root"}}
	proof.Consequences, proof.Checked = consequencesOf(2, "1"), []string{"Argo CD Application argocd/staging"}
	remarks = pullrequest.Remarks{ConfirmedBy: "bo, cy", Rehearsal: "The API server accepted a dry run of the edited target."}
	pin("consequences.txt", author{prod, f}.change(s))
}

func TestRecordsKeepTheirIDs(t *testing.T) {
	f, rule, pull := pinnedFacts(), pinnedRule(), &v1.PullRequest{Repository: "org/apps", Branch: "topic"}
	s := &situation{target: f.patch.Target(), found: &gitops.Found{Owner: shop}, coverage: &approvals.Coverage{}}
	var text strings.Builder
	for _, r := range append(intent(f, s),
		pushRecord(f.patch, rule.Order, pull, pinnedProof()), pushRecord(f.patch, removalOrder(rule), pull, pinnedProof()),
		confirmedRecord(f, f.order, s.coverage), removalIntent(f, rule), inheritedIntent(f, rule, rule.Inherited[0]),
	) {
		fmt.Fprintf(&text, "%s %s/%s/%s %s: %q\n", r.ID, r.Type, r.Stage, r.Result, r.Digest, r.Message)
	}

	remedy := v1.Remedy{Order: "order", Owner: &shop, PullRequest: pull, Edit: &v1.GitEdit{}}
	f.state.Preparing, rule.Removal = &remedy, pull
	var plans []plan
	for _, state := range []v1.RemedyState{v1.RemedyAwaitingConfirmation, v1.RemedyOpen, v1.RemedyActive, v1.RemedyClosed, v1.RemedyFailed} {
		plans = append(plans, enter(f, remedy, state, ""))
	}
	for _, next := range append(plans,
		decideRemovalNews(f, rule, pullrequest.News{State: pullrequest.Open}), decideRemovalNews(f, rule, pullrequest.News{State: pullrequest.Merged}),
		removed(f, rule, ""), leave(f, rule, ""), abandon(f, nil, "")[0], merged(f, remedy, ""), lose(f, rule, ""), decideDeclaration(f, s, nil, "", true),
	) {
		r := next.record
		fmt.Fprintf(&text, "%s %s/%s/%s %s\n", r.ID, r.Type, r.Stage, r.Result, r.Digest)
	}
	expectPinned(t, "records.txt", text.String())
}
