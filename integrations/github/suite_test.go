package github_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/go-logr/logr"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	clocktesting "k8s.io/utils/clock/testing"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/approvals"
	"github.com/countersign/countersign/integrations/github"
	"github.com/countersign/countersign/internal/audit"
	"github.com/countersign/countersign/internal/keys"
	"github.com/countersign/countersign/internal/links"
	"github.com/countersign/countersign/internal/secretfile"
	"github.com/countersign/countersign/test/cluster"
	standin "github.com/countersign/countersign/test/standins/github"
)

const repo = "example/approvals"

var (
	ctx    = context.Background()
	server *cluster.Cluster
	gate   *approvals.Gate
	serial int
)

func TestSlowGitHub(t *testing.T) {
	RegisterFailHandler(Fail)
	SetDefaultEventuallyTimeout(time.Minute)
	SetDefaultEventuallyPollingInterval(20 * time.Millisecond)
	log.SetLogger(logr.Discard())
	RunSpecs(t, "GitHub")
}

var _ = BeforeSuite(func() {
	server = must(cluster.Start())
	DeferCleanup(server.Stop)
	Expect(server.Client.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "countersign"}})).To(Succeed())
	ring := must(keys.Load(ctx, server.Client, "countersign"))
	gate = &approvals.Gate{
		Client: server.Client, Cluster: "prod", Grants: approvals.Grants{Keys: ring}, Audit: audit.NewLog(server.Client, ring, "prod"),
		Policies: approvals.Policies{Reader: server.Client, Protected: approvals.Protected{Namespace: "countersign"}},
	}
})

func must[T any](value T, err error) T {
	GinkgoHelper()
	Expect(err).NotTo(HaveOccurred())
	return value
}

func secret(content string) secretfile.File {
	path := filepath.Join(GinkgoT().TempDir(), "secret")
	Expect(os.WriteFile(path, []byte(content+"\n"), 0o600)).To(Succeed())
	return secretfile.File(path)
}

// service is a stand-in with one repository, and a client for it.
type service struct {
	hub    *standin.Server
	client *github.Client
	clock  *clocktesting.FakeClock
}

func newService() *service {
	s := &service{hub: must(standin.New()), clock: clocktesting.NewFakeClock(time.Now())}
	DeferCleanup(s.hub.Close)
	must(s.hub.CommitTo(repo, "main", map[string]string{"README.md": "Approvals\n"}))
	s.connect()
	return s
}

func (s *service) connect() {
	s.client = must(github.New(github.Config{URL: s.hub.URL, TokenFile: secret(s.hub.Token), Clock: s.clock}))
}

func person(login string) v1alpha1.Identity {
	who := v1alpha1.Identity{Issuer: "https://id.example.com", Subject: login, Username: login}
	if login != "outsider" {
		who.Groups = []string{"sre"}
	}
	return who
}

// directory links every login to the person of that name, except those for which it holds an error.
type directory map[string]error

func (d directory) Identity(_ context.Context, account links.Account) (v1alpha1.Identity, error) {
	return person(account.Name), d[account.Name]
}

// world is one Proposal for a ConfigMap, under a policy of its own, with the real gate behind the channel.
// The specs play the other controllers' part in its status.
type world struct {
	*service

	name     string
	accounts directory
	channel  *github.Channel
	// saveErr fails each save after savesLeft more.
	saveErr   error
	savesLeft int
}

func newWorld(quorum int32, adjust ...func(*v1alpha1.Proposal)) *world {
	serial++
	w := &world{service: newService(), name: fmt.Sprintf("raise-%d", serial), accounts: directory{}}
	w.restart()
	object := metav1.ObjectMeta{Namespace: "default", Name: w.name}
	policy := &v1alpha1.ApprovalPolicy{ObjectMeta: metav1.ObjectMeta{Name: w.name}, Spec: v1alpha1.ApprovalPolicySpec{
		Proposers: []v1alpha1.Subject{{Kind: "User", Name: "agent"}}, Approvers: []v1alpha1.Subject{{Kind: "Group", Name: "sre"}},
		Targets: []v1alpha1.PolicyTarget{{Kind: "ConfigMap", Names: []string{w.name}}}, RequiredApprovals: &quorum,
	}}
	p := &v1alpha1.Proposal{ObjectMeta: object, Spec: v1alpha1.ProposalSpec{
		Title: "Raise the limit", Rationale: "Pods are pending.", Proposer: v1alpha1.Proposer{Username: "agent", Extra: map[string][]string{"credential-id": {"JTI=1"}}},
		Patches: []v1alpha1.ProposedPatch{{Namespace: "default", PatchSpec: v1alpha1.PatchSpec{
			TargetRef: v1alpha1.TargetRef{APIVersion: "v1", Kind: "ConfigMap", Name: w.name},
			Patch:     &runtime.RawExtension{Raw: []byte(`{"data":{"cpu":"200"}}`)}, Drift: &v1alpha1.DriftPolicy{},
		}}},
	}}
	p.Status = v1alpha1.ProposalStatus{
		Phase: v1alpha1.PhaseAwaitingApproval, Digest: "sha256:first",
		Preview: []v1alpha1.ChangePreview{{
			Verb: v1alpha1.VerbPatch, Target: p.Spec.Patches[0].Target(), Fields: []v1alpha1.FieldChange{{Path: "/data/cpu", Before: `"100"`, After: `"200"`}},
		}},
		Review: &v1alpha1.Review{
			Policies: []string{w.name}, RequiredApprovals: quorum, ExpiresAt: metav1.NewTime(time.Now().Add(time.Hour)), GitHubRepositories: []string{repo},
			Actions: []v1alpha1.Action{v1alpha1.ActionApply, v1alpha1.ActionApproveAsPullRequest},
		},
	}
	for _, change := range adjust {
		change(p)
	}
	status := p.Status
	for _, o := range []client.Object{policy, &corev1.ConfigMap{ObjectMeta: object, Data: map[string]string{"cpu": "100"}}, p} {
		Expect(server.Client.Create(ctx, o)).To(Succeed())
	}
	w.update(func(p *v1alpha1.Proposal) { p.Status = status })
	DeferCleanup(func() {
		Expect(server.Client.Delete(ctx, policy)).To(Succeed())
		Expect(client.IgnoreNotFound(server.Client.Delete(ctx, p))).To(Succeed())
	})
	return w
}

// open returns a world whose pull request is open.
func open(quorum int32, adjust ...func(*v1alpha1.Proposal)) *world {
	w := newWorld(quorum, adjust...)
	w.poll()
	return w
}

// restart forgets all that is not in the cluster or on GitHub.
func (w *world) restart() {
	w.connect()
	w.saveErr = nil
	w.channel = &github.Channel{
		Client: w.client, Gate: gate, Identities: w.accounts, Cluster: "prod", PageURL: "https://countersign.example.com",
		Invites: &links.Invites{BaseURL: "https://countersign.example.com", Sealer: links.NewSealer()},
	}
}

func (w *world) proposal() *v1alpha1.Proposal {
	p := &v1alpha1.Proposal{}
	Expect(server.Client.Get(ctx, client.ObjectKey{Namespace: "default", Name: w.name}, p)).To(Succeed())
	return p
}

func (w *world) update(change func(*v1alpha1.Proposal)) {
	p := w.proposal()
	change(p)
	Expect(server.Client.Status().Update(ctx, p)).To(Succeed())
}

func (w *world) editPolicy(change func(*v1alpha1.ApprovalPolicySpec)) {
	policy := &v1alpha1.ApprovalPolicy{}
	Expect(server.Client.Get(ctx, client.ObjectKey{Name: w.name}, policy)).To(Succeed())
	change(&policy.Spec)
	Expect(server.Client.Update(ctx, policy)).To(Succeed())
}

func (w *world) phase() v1alpha1.Phase { return w.proposal().Status.Phase }

func (w *world) voters() (names []string) {
	for _, decision := range w.proposal().Status.Decisions {
		names = append(names, decision.Who.Username)
	}
	return names
}

// sync is one call of the channel, a poll interval after the last.
func (w *world) sync() (time.Duration, error) {
	w.clock.Step(github.DefaultPollInterval)
	return w.syncNow()
}

func (w *world) syncNow() (time.Duration, error) {
	p := w.proposal()
	last := v1alpha1.Notification{Channel: v1alpha1.ChannelGitHub, Destination: repo}
	if len(p.Status.Notifications) > 0 {
		last = p.Status.Notifications[0]
	}
	var patches []v1alpha1.Patch
	for i := range p.Status.Patches {
		patches = append(patches, w.patch(i))
	}
	return w.channel.Sync(ctx, p, patches, last, func(n v1alpha1.Notification) error {
		if w.savesLeft--; w.saveErr != nil && w.savesLeft < 0 {
			return w.saveErr
		}
		w.update(func(p *v1alpha1.Proposal) { p.Status.Notifications = []v1alpha1.Notification{n} })
		return nil
	})
}

// poll syncs twice, so that every spec also checks that nothing is said or counted again.
func (w *world) poll() {
	GinkgoHelper()
	must(w.sync())
	must(w.sync())
}

func (w *world) number() int { return must(strconv.Atoi(w.proposal().Status.Notifications[0].ID)) }

func (w *world) pull() standin.Pull { return must(w.hub.Pull(repo, w.number())) }

func (w *world) review(login, state string) int64 {
	return must(w.hub.Review(repo, w.number(), login, state, ""))
}

func (w *world) comment(login, body string) int64 {
	return must(w.hub.Comment(repo, w.number(), login, body))
}

// said returns Countersign's comments that contain the text.
func (w *world) said(text string) (bodies []string) {
	for _, comment := range w.pull().Comments {
		if comment.User.Type == "Bot" && strings.Contains(comment.Body, text) {
			bodies = append(bodies, comment.Body)
		}
	}
	return bodies
}

func (w *world) status() string {
	statuses := w.pull().Statuses
	return statuses[len(statuses)-1].State + ": " + statuses[len(statuses)-1].Description
}

func (w *world) redraw() {
	w.update(func(p *v1alpha1.Proposal) {
		p.Status.Digest, p.Status.Decisions, p.Status.Preview[0].Warnings = "sha256:second", nil, []string{"Drawn again."}
	})
}

func (w *world) patch(index int) *v1alpha1.ObjectPatch {
	patch := &v1alpha1.ObjectPatch{}
	Expect(server.Client.Get(ctx, client.ObjectKey{Namespace: "default", Name: fmt.Sprintf("%s-%d", w.name, index)}, patch)).To(Succeed())
	return patch
}

func (w *world) updatePatch(index int, change func(*v1alpha1.PatchStatus)) {
	patch := w.patch(index)
	change(&patch.Status)
	Expect(server.Client.Status().Update(ctx, patch)).To(Succeed())
}
