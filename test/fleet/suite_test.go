package fleet

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"reflect"
	"testing"
	"time"

	"github.com/go-logr/logr"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/test/sandbox"
	"github.com/countersign/countersign/test/standins/oidc"
	"github.com/countersign/countersign/test/standins/slack"
)

var (
	ctx     = context.Background()
	program string
	box     *sandbox.Sandbox
	// one is a member throughout. late begins and ends as a single installation.
	one, late *sandbox.Member
	scenes    int
)

func TestSlowFleet(t *testing.T) {
	RegisterFailHandler(Fail)
	SetDefaultEventuallyTimeout(time.Minute)
	SetDefaultEventuallyPollingInterval(25 * time.Millisecond)
	log.SetLogger(logr.Discard())
	RunSpecs(t, "Fleet")
}

var _ = BeforeSuite(func(ctx SpecContext) {
	var err error
	program, err = sandbox.Build(ctx, GinkgoT().TempDir(), os.Getenv("COUNTERSIGN_TEST_RACE") != "")
	Expect(err).NotTo(HaveOccurred())
	box, err = sandbox.Start(ctx, sandbox.Options{
		Dir: GinkgoT().TempDir(), Program: program, Members: 2, Unjoined: 1, Slack: slack.Config{Speed: 100, Deadline: 30 * time.Second},
	})
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(box.Stop)
	one, late = box.Members[0], box.Members[1]
})

var _ = AfterSuite(func() {
	if one != nil {
		Expect(box.Slack.Violations()).To(BeEmpty())
		Expect(box.Log() + one.Log() + late.Log()).NotTo(Or(ContainSubstring("DATA RACE"), ContainSubstring("panic")))
	}
})

// scene is a namespace in one cluster, with the ConfigMap "settings" and a policy to itself.
type scene struct {
	*sandbox.Installation
	name string
}

// scenesIn gives each cluster a scene of the same name.
func scenesIn(edit func(*v1alpha1.ApprovalPolicySpec), clusters ...*sandbox.Installation) (all []scene) {
	GinkgoHelper()
	scenes++
	for _, in := range clusters {
		s, admin := scene{in, fmt.Sprint("scene-", scenes)}, in.Cluster.Client
		policy := &v1alpha1.ApprovalPolicy{ObjectMeta: metav1.ObjectMeta{Name: s.name}, Spec: v1alpha1.ApprovalPolicySpec{
			Proposers: []v1alpha1.Subject{{Kind: "ServiceAccount", Namespace: sandbox.AgentNamespace, Name: sandbox.AgentName}},
			Targets:   []v1alpha1.PolicyTarget{{Kind: "ConfigMap", Namespaces: []string{s.name}}},
			Approvers: []v1alpha1.Subject{{Kind: "Group", Name: "sre"}},
			Slack:     &v1alpha1.SlackRoute{Channel: slack.Channel},
		}}
		if edit != nil {
			edit(&policy.Spec)
		}
		Expect(admin.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: s.name, Labels: map[string]string{"team": "sre"}}})).To(Succeed())
		Expect(admin.Create(ctx, &corev1.ConfigMap{ObjectMeta: s.meta("settings"), Data: map[string]string{"size": "small", "colour": "red"}})).To(Succeed())
		Expect(admin.Create(ctx, policy)).To(Succeed())
		all = append(all, s)
	}
	return all
}

func sceneIn(m *sandbox.Member, edit func(*v1alpha1.ApprovalPolicySpec)) scene {
	GinkgoHelper()
	return scenesIn(edit, m.Installation)[0]
}

func quorumOfTwo(spec *v1alpha1.ApprovalPolicySpec) { spec.RequiredApprovals = new(int32(2)) }

func (s scene) meta(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: s.name, Name: name}
}

func (s scene) setting(key, value string) v1alpha1.ProposedPatch {
	return v1alpha1.ProposedPatch{Namespace: s.name, PatchSpec: v1alpha1.PatchSpec{
		TargetRef: v1alpha1.TargetRef{APIVersion: "v1", Kind: "ConfigMap", Name: "settings"},
		Patch:     &runtime.RawExtension{Raw: fmt.Appendf(nil, `{"data":{%q:%q}}`, key, value)},
	}}
}

// propose returns a waiting Proposal that is named for the setting.
func (s scene) propose(key, value string) *v1alpha1.Proposal {
	GinkgoHelper()
	return s.submit(key, v1alpha1.ProposalSpec{Patches: []v1alpha1.ProposedPatch{s.setting(key, value)}})
}

func (s scene) submit(name string, spec v1alpha1.ProposalSpec) *v1alpha1.Proposal {
	GinkgoHelper()
	spec.Title = "Change " + name + " of " + s.name
	p := &v1alpha1.Proposal{ObjectMeta: s.meta(name), Spec: spec}
	Expect(s.as(s.AgentKubeconfig).Create(ctx, p)).To(Succeed())
	s.await(p, v1alpha1.PhaseAwaitingApproval)
	return p
}

func (s scene) as(kubeconfig string) client.Client {
	GinkgoHelper()
	config, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
	Expect(err).NotTo(HaveOccurred())
	config.QPS = -1
	c, err := client.New(config, client.Options{Scheme: s.Cluster.Scheme, Mapper: s.Cluster.Client.RESTMapper()})
	Expect(err).NotTo(HaveOccurred())
	return c
}

func (s scene) reread(p *v1alpha1.Proposal) *v1alpha1.Proposal {
	GinkgoHelper()
	key := client.ObjectKeyFromObject(p)
	reflect.ValueOf(p).Elem().SetZero()
	Expect(s.Cluster.Client.Get(ctx, key, p)).To(Succeed())
	return p
}

func (s scene) await(p *v1alpha1.Proposal, phase v1alpha1.Phase) {
	GinkgoHelper()
	Eventually(func(g Gomega) {
		g.Expect(s.reread(p).Status.Phase).To(Equal(phase), "%v", p.Status.Conditions)
		g.Expect(p.Status.FinishedAt != nil).To(Equal(phase.Final()))
	}).Should(Succeed())
}

func (s scene) values() map[string]string {
	GinkgoHelper()
	settings := &corev1.ConfigMap{}
	Expect(s.Cluster.Client.Get(ctx, client.ObjectKey{Namespace: s.name, Name: "settings"}, settings)).To(Succeed())
	return settings.Data
}

func key(p *v1alpha1.Proposal) string { return p.Ref().Key().String() }

func (s scene) click(user string, p *v1alpha1.Proposal, button string) string {
	GinkgoHelper()
	reply, err := box.Click(ctx, slack.Click{User: user, Cluster: s.Name, Proposal: key(p), Action: button})
	Expect(err).NotTo(HaveOccurred())
	return reply
}

func (s scene) card(p *v1alpha1.Proposal) func() string {
	name := key(p)
	return func() string {
		message, _ := s.Card(name)
		return message.Plain()
	}
}

// shown waits until the Proposal's card is posted, and noted in its cluster.
func (s scene) shown(p *v1alpha1.Proposal) *v1alpha1.Proposal {
	GinkgoHelper()
	Eventually(func() []metav1.Condition { return s.reread(p).Status.Conditions }).Should(ContainElement(HaveField("Reason", "Delivered")))
	return p
}

// visit opens one of the hub's pages.
func visit(user, path string) *oidc.Page {
	GinkgoHelper()
	page, err := box.Browser().SignIn(ctx, box.URL+path, user)
	Expect(err).NotTo(HaveOccurred())
	return page
}

// text reads a page as an approver sees it, each time anew.
func text(path string) func() string {
	browser := box.Browser()
	return func() string {
		page, err := browser.SignIn(ctx, box.URL+path, "approver1")
		Expect(err).NotTo(HaveOccurred())
		return page.Text()
	}
}

func run(kubeconfig string, args ...string) (string, error) {
	output, err := exec.Command(program, append(args, "--kubeconfig="+kubeconfig, "--cache-dir="+box.Path("cache"))...).CombinedOutput()
	return string(output), err
}

func must(kubeconfig string, args ...string) string {
	GinkgoHelper()
	output, err := run(kubeconfig, args...)
	Expect(err).NotTo(HaveOccurred(), output)
	return output
}
