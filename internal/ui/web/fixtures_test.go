package web_test

import (
	"context"
	"net/url"
	"slices"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/approvals"
	"github.com/countersign/countersign/internal/audit"
	"github.com/countersign/countersign/internal/batch"
	"github.com/countersign/countersign/internal/links"
	standin "github.com/countersign/countersign/test/standins/oidc"
)

const (
	agent = "system:serviceaccount:agents:agent"
	title = "Raise the checkout worker limit"
	// newValue appears on a page only if the change is shown.
	newValue = "two hundred"
)

var (
	limit  = []v1alpha1.FieldChange{{Path: "/data/limit", Before: `"100"`, After: `"` + newValue + `"`, Managers: []string{"argocd-controller"}}}
	argoCD = &v1alpha1.GitOpsOwner{Tool: v1alpha1.ToolArgoCD, Kind: "Application", Namespace: "argocd", Name: "shop", RepoURL: "https://git.example/platform.git", Path: "apps/shop"}
)

// createPolicies lets sre approve, and oncall break glass on, shop's ConfigMaps and the Namespace shop. ConfigMaps in agents belong to another team.
func createPolicies(ctx context.Context) {
	proposers := []v1alpha1.Subject{{Kind: "User", Name: agent}, {Kind: "User", Name: "approver1"}}
	for name, spec := range map[string]v1alpha1.ApprovalPolicySpec{
		"shop": {
			Targets: []v1alpha1.PolicyTarget{
				{Kind: "ConfigMap", Namespaces: []string{"shop"}, Verbs: []v1alpha1.Verb{v1alpha1.VerbPatch, v1alpha1.VerbCreate}},
				{Kind: "Namespace", Names: []string{"shop"}},
			},
			Approvers: []v1alpha1.Subject{{Kind: "Group", Name: "sre"}}, BreakGlass: []v1alpha1.Subject{{Kind: "Group", Name: "oncall"}},
		},
		"other-team": {
			Targets:   []v1alpha1.PolicyTarget{{Kind: "ConfigMap", Namespaces: []string{"agents"}}},
			Approvers: []v1alpha1.Subject{{Kind: "Group", Name: "other-team"}},
		},
	} {
		spec.Proposers = proposers
		Expect(k8s.Create(ctx, &v1alpha1.ApprovalPolicy{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: spec})).To(Succeed())
	}
	for _, namespace := range []string{"shop", "agents"} {
		Expect(k8s.Create(ctx, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "checkout"}, Data: map[string]string{"limit": "100"}})).To(Succeed())
	}
}

func patchSpec() v1alpha1.PatchSpec {
	return v1alpha1.PatchSpec{
		TargetRef: v1alpha1.TargetRef{APIVersion: "v1", Kind: "ConfigMap", Name: "checkout"},
		Patch:     &runtime.RawExtension{Raw: []byte(`{"data":{"limit":"` + newValue + `"}}`)},
		Drift:     &v1alpha1.DriftPolicy{},
	}
}

// create stores an object with its status, until the spec ends.
func create(ctx context.Context, object client.Object, setStatus func()) {
	GinkgoHelper()
	Expect(k8s.Create(ctx, object)).To(Succeed())
	DeferCleanup(func(ctx context.Context) { Expect(client.IgnoreNotFound(k8s.Delete(ctx, object))).To(Succeed()) })
	setStatus()
	Expect(k8s.Status().Update(ctx, object)).To(Succeed())
}

// propose stores a Proposal as the controller leaves it for approvers.
func propose(ctx context.Context, changes ...func(*v1alpha1.Proposal)) *v1alpha1.Proposal {
	GinkgoHelper()
	p := &v1alpha1.Proposal{
		ObjectMeta: metav1.ObjectMeta{Namespace: "agents", GenerateName: "raise-limit-"},
		Spec: v1alpha1.ProposalSpec{
			Title: title, Rationale: "Orders have been queueing for 40 minutes.\nThe workers are idle, but capped.", Proposer: v1alpha1.Proposer{Username: agent},
			Patches: []v1alpha1.ProposedPatch{{Namespace: "shop", PatchSpec: patchSpec()}},
		},
		Status: v1alpha1.ProposalStatus{
			PreviewCount: 1,
			Preview: []v1alpha1.ChangePreview{{
				Verb: v1alpha1.VerbPatch, Fields: limit,
				GitOps: &v1alpha1.Ownership{Owner: argoCD, Conflict: metav1.ConditionTrue, Reason: "SelfHeal", Message: "Self-heal will put the field back."},
			}},
			Review: &v1alpha1.Review{
				Policies: []string{"shop"}, RequiredApprovals: 1, ExpiresAt: metav1.NewTime(time.Now().Add(24 * time.Hour)),
				Actions: []v1alpha1.Action{v1alpha1.ActionApply, v1alpha1.ActionApproveAsPullRequest},
			},
		},
	}
	for _, change := range changes {
		change(p)
	}
	status := p.Status
	create(ctx, p, func() {
		p.Status = status
		for i := range p.Status.Preview {
			p.Status.Preview[i].Target = p.Spec.Patches[0].Target()
		}
		p.Status.Digest = must(approvals.Digest(clusterName, p, 1, p.Status.Preview))
		approvals.SetPhase(p, v1alpha1.PhaseAwaitingApproval, "AwaitingApproval", "Waiting for 1 approval.")
	})
	return p
}

// proposeIndependent stores an independent Proposal and its parts, which all make the same change.
func proposeIndependent(ctx context.Context, changes int) (whole *v1alpha1.Proposal, parts []*v1alpha1.Proposal) {
	GinkgoHelper()
	whole = propose(ctx, func(p *v1alpha1.Proposal) {
		p.Spec.Mode, p.Spec.Patches, p.Status.Preview = v1alpha1.ModeIndependent, slices.Repeat(p.Spec.Patches, changes), nil
	})
	for i := range changes {
		parts = append(parts, propose(ctx, func(p *v1alpha1.Proposal) {
			p.Spec, p.Labels = batch.Part(whole, i+1), map[string]string{v1alpha1.LabelPartOf: string(whole.UID)}
		}))
	}
	batch.Begin(whole, func(change int) string { return parts[change-1].Name })
	batch.Gather(whole, parts, "")
	Expect(k8s.Status().Update(ctx, whole)).To(Succeed())
	return whole, parts
}

func forAnotherTeam(p *v1alpha1.Proposal) {
	p.Spec.Title, p.Spec.Patches[0].Namespace = "Another team's change", "agents"
}

// applied stores a patch that has no Proposal, is applied, and is in conflict with Argo CD. With no namespace it is cluster-scoped.
func applied(ctx context.Context, namespace string) v1alpha1.Patch {
	GinkgoHelper()
	p := v1alpha1.NewPatch(namespace)
	p.SetNamespace(namespace)
	p.SetGenerateName("limit-")
	*p.GetSpec() = patchSpec()
	if namespace == "" {
		p.GetSpec().TargetRef = v1alpha1.TargetRef{APIVersion: "v1", Kind: "Namespace", Name: "shop"}
	}
	create(ctx, p, func() {
		grant := &v1alpha1.Grant{
			Action: v1alpha1.ActionApply, Digest: "sha256:approved", Proposer: v1alpha1.Proposer{Username: agent}, ApprovedBy: "approver2",
			Proposal: &v1alpha1.ProposalRef{Namespace: "agents", Name: "long-gone", UID: "gone"}, Fields: limit, IssuedAt: metav1.NewMicroTime(time.Now().Truncate(time.Second)),
		}
		Expect(gate.Grants.Sign(ctx, p, grant)).To(Succeed())
		*p.GetStatus() = v1alpha1.PatchStatus{
			State: v1alpha1.StateNeedsUpdate, Reason: "Argo CD put /data/limit back.", AppliedGeneration: p.GetGeneration(), DriftRetryCount: 2, Undo: limit, Grant: grant,
			GitOps: &v1alpha1.GitOpsStatus{Owner: argoCD, OwnerName: "ArgoCD/shop", Offers: []v1alpha1.RemedyType{v1alpha1.RemedyPullRequest, v1alpha1.RemedyIgnoreRule}},
			Conditions: []metav1.Condition{{
				Type: v1alpha1.ConditionGitOpsConflict, Status: metav1.ConditionTrue, Reason: "SelfHeal", Message: "Self-heal will put the field back.", LastTransitionTime: metav1.Now(),
			}, {
				Type: v1alpha1.ConditionReady, Status: metav1.ConditionFalse, Reason: v1alpha1.ReasonDrifted, ObservedGeneration: p.GetGeneration(), LastTransitionTime: metav1.Now(),
			}},
			ObservedGeneration: p.GetGeneration(),
		}
	})
	return p
}

func latest[T client.Object](ctx context.Context, object T) T {
	GinkgoHelper()
	Expect(k8s.Get(ctx, client.ObjectKeyFromObject(object), object)).To(Succeed())
	return object
}

func pageOf(p *v1alpha1.Proposal) string { return site + "/proposals/" + p.Namespace + "/" + p.Name }

func patchPageOf(p v1alpha1.Patch) string {
	return must(url.JoinPath(site, "patches", p.GetNamespace(), p.GetName()))
}

func account(channel v1alpha1.Channel, user string) links.Account {
	return links.Account{Channel: channel, Realm: "T0123456", ID: "U-" + user, Name: user}
}

func slack(user string) links.Account { return account(v1alpha1.ChannelSlack, user) }

func approval(p *v1alpha1.Proposal) approvals.Request {
	return approvals.Request{Channel: v1alpha1.ChannelSlack, Action: v1alpha1.ActionApply, Verdict: v1alpha1.VerdictApprove, Proposal: new(p.Ref()), Digest: p.Status.Digest}
}

func invite(account links.Account, request approvals.Request) string {
	return must(replicas[0].Invites.URL(links.Invite{Account: account, Request: request}))
}

func identity(ctx context.Context, account links.Account) (v1alpha1.Identity, error) {
	return replicas[1].Links.Identity(ctx, account)
}

// visitor is a browser that stays on one page at a time.
type visitor struct {
	*standin.Browser
	page *standin.Page
}

// visit opens an address in a new browser, and signs in wherever it is asked to.
func visit(ctx context.Context, address, user string) *visitor {
	GinkgoHelper()
	browser := standin.NewBrowser()
	return &visitor{browser, must(browser.SignIn(ctx, address, user))}
}

// link links the user's Slack account, and returns their signed-in browser.
func link(ctx context.Context, user string) *visitor {
	GinkgoHelper()
	v := visit(ctx, invite(slack(user), approvals.Request{}), user)
	Expect(v.submit(ctx, "confirm").Message()).To(HaveSuffix("is linked to " + user + "."))
	return v
}

func (v *visitor) open(ctx context.Context, address string) *standin.Page {
	GinkgoHelper()
	v.page = must(v.Get(ctx, address))
	return v.page
}

// submit sends a form of the current page, with pairs of field and value filled in.
func (v *visitor) submit(ctx context.Context, id string, pairs ...string) *standin.Page {
	GinkgoHelper()
	form, values := v.page.Form(id), url.Values{}
	Expect(form).NotTo(BeNil(), "no form %s in: %s", id, v.page.Text())
	for i := 0; i < len(pairs); i += 2 {
		values.Set(pairs[i], pairs[i+1])
	}
	v.page = must(v.Submit(ctx, form, values))
	return v.page
}

// linkRecords lists the stages and results that were audited for a Slack account.
func linkRecords(ctx context.Context, user string) []string {
	GinkgoHelper()
	var results []string
	for record, err := range audit.Records(ctx, k8s) {
		if must(record, err).Type == audit.TypeLink && must(ContainSubstring(slack(user).ID+" ").Match(record.Message)) {
			results = append(results, string(record.Stage)+" "+record.Result)
		}
	}
	return results
}

// newUser adds a member of sre whose audit records no other spec shares.
func newUser(name string) string {
	provider.SetGroups(name, "sre")
	accounts.SetGroups(name)
	return name
}

func say(status int, words string) OmegaMatcher {
	return And(HaveField("Message()", ContainSubstring(words)), HaveField("Status", status))
}

func show(words string) OmegaMatcher { return HaveField("Text()", ContainSubstring(words)) }

func beUndecided() OmegaMatcher {
	return And(HaveField("Status.Phase", v1alpha1.PhaseAwaitingApproval), HaveField("Status.Decisions", BeEmpty()))
}
