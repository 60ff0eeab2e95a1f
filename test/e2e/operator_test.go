package e2e

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	"github.com/onsi/gomega/gexec"
	"github.com/onsi/gomega/types"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/countersign/countersign/api/v1alpha1"
)

// operator runs the real program under one kubeconfig.
type operator struct {
	kubeconfig string
	// home is the namespace of the kubeconfig's context.
	home string
	// user is who the API server takes them for.
	user  string
	stdin string
	env   []string
}

func administrator() operator { return operator{kubeconfig: box.Kubeconfig, user: "admin"} }

// leastAgent is a proposer of the scene with the shipped role in a namespace of its own, get on the
// scene's ConfigMaps and Deployments, and no other right.
func (s *scene) leastAgent() operator {
	GinkgoHelper()
	o := operator{kubeconfig: filepath.Join(GinkgoT().TempDir(), "kubeconfig"), home: "home-" + s.name}
	o.user = "system:serviceaccount:" + o.home + ":bot"
	subjects := []rbacv1.Subject{{Kind: "ServiceAccount", Namespace: o.home, Name: "bot"}}
	for _, object := range []client.Object{
		&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: o.home}},
		&rbacv1.Role{ObjectMeta: s.meta("bot"), Rules: []rbacv1.PolicyRule{{APIGroups: []string{"", "apps"}, Resources: []string{"configmaps", "deployments"}, Verbs: []string{"get"}}}},
		&rbacv1.RoleBinding{ObjectMeta: s.meta("bot"), Subjects: subjects, RoleRef: rbacv1.RoleRef{Kind: "Role", Name: "bot"}},
		&rbacv1.RoleBinding{ObjectMeta: metav1.ObjectMeta{Namespace: o.home, Name: "bot"}, Subjects: subjects, RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: "countersign-proposer"}},
	} {
		Expect(admin.Create(ctx, object)).To(Succeed())
	}
	DeferCleanup(func() { Expect(admin.DeleteAllOf(ctx, &v1alpha1.Proposal{}, client.InNamespace(o.home))).To(Succeed()) })
	s.editPolicy(func(spec *v1alpha1.ApprovalPolicySpec) {
		spec.Proposers = append(spec.Proposers, v1alpha1.Subject{Kind: "ServiceAccount", Namespace: o.home, Name: "bot"})
	})
	config, err := clientcmd.LoadFromFile(box.Kubeconfig)
	Expect(err).NotTo(HaveOccurred())
	current := config.Contexts[config.CurrentContext]
	current.Namespace, config.AuthInfos[current.AuthInfo].Impersonate = o.home, o.user
	Expect(clientcmd.WriteToFile(*config, o.kubeconfig)).To(Succeed())
	own := clientFor(o.kubeconfig)
	Eventually(func() error { return own.List(ctx, &v1alpha1.ProposalList{}, client.InNamespace(o.home)) }).Should(Succeed())
	return o
}

func (o operator) reading(format string, args ...any) operator {
	o.stdin = fmt.Sprintf(format, args...)
	return o
}

func (o operator) command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(program, args...)
	// A program built with -race would otherwise idle for a second before it exits.
	cmd.Env = append(append(os.Environ(), "KUBECONFIG="+o.kubeconfig, "KUBECACHEDIR="+box.Path("cache"), "GORACE=atexit_sleep_ms=0"), o.env...)
	return cmd
}

// printed is what a finished command left behind.
type printed struct {
	Code     int
	Out, Err string
}

func (o operator) run(args ...string) printed {
	GinkgoHelper()
	return o.runProgram(filepath.Join(bin, "countersign"), args...)
}

func (o operator) runProgram(program string, args ...string) printed {
	GinkgoHelper()
	var stdout, stderr strings.Builder
	cmd := o.command(program, args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(o.stdin), &stdout, &stderr
	err := cmd.Run()
	if _, exited := errors.AsType[*exec.ExitError](err); !exited {
		Expect(err).NotTo(HaveOccurred())
	}
	Expect(stdout.String() + stderr.String()).NotTo(ContainSubstring("\x1b"))
	return printed{cmd.ProcessState.ExitCode(), stdout.String(), stderr.String()}
}

// waitFor starts a command, and returns once it reports that a Proposal awaits approval.
func (o operator) waitFor(args ...string) *gexec.Session {
	GinkgoHelper()
	session, err := gexec.Start(o.command(filepath.Join(bin, "countersign"), args...), GinkgoWriter, GinkgoWriter)
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(func() { session.Kill().Wait() })
	Eventually(session.Err).Should(gbytes.Say(`Waiting for approval( \(0 of|\. That goes for)`))
	return session
}

func (o operator) proposal(name string) *v1alpha1.Proposal {
	GinkgoHelper()
	return reread(&v1alpha1.Proposal{ObjectMeta: metav1.ObjectMeta{Namespace: o.home, Name: name}})
}

func (o operator) proposals() []v1alpha1.Proposal {
	GinkgoHelper()
	var list v1alpha1.ProposalList
	Expect(admin.List(ctx, &list, client.InNamespace(o.home))).To(Succeed())
	return list.Items
}

func containAll(parts ...string) types.GomegaMatcher {
	matchers := []types.GomegaMatcher{}
	for _, part := range parts {
		matchers = append(matchers, ContainSubstring(part))
	}
	return And(matchers...)
}

// toPrint matches a success whose standard output holds each part.
func toPrint(parts ...string) types.GomegaMatcher {
	return And(HaveField("Code", 0), HaveField("Out", containAll(parts...)))
}

// exitWith matches an exit code, and a standard error that holds each part.
func exitWith(code int, parts ...string) types.GomegaMatcher {
	return And(HaveField("Err", containAll(parts...)), HaveField("Code", code))
}
