package fleet

import (
	"context"
	"encoding/csv"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"github.com/spf13/cobra"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/audit"
	"github.com/countersign/countersign/internal/fleet"
	"github.com/countersign/countersign/internal/keys"
	"github.com/countersign/countersign/internal/proposer"
	"github.com/countersign/countersign/internal/ui/cli"
	auditcli "github.com/countersign/countersign/internal/ui/cli/audit"
	"github.com/countersign/countersign/internal/ui/cli/proposals"
	"github.com/countersign/countersign/test/cluster"
)

// site is an API server with what Countersign's server leaves at its start.
type site struct {
	client.WithWatch
	namespace, host, kubeconfig string
	ring                        *keys.Ring
}

func startSite(t *testing.T, name, namespace string, role fleet.Role) *site {
	g, ctx := NewWithT(t), t.Context()
	server, err := cluster.Start()
	g.Expect(err).NotTo(HaveOccurred())
	t.Cleanup(func() { _ = server.Stop() })
	s := &site{WithWatch: server.Client, namespace: namespace, host: server.Config.Host, kubeconfig: filepath.Join(t.TempDir(), "kubeconfig")}
	g.Expect(os.WriteFile(s.kubeconfig, server.KubeConfig, 0o600)).To(Succeed())
	g.Expect(s.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespace}})).To(Succeed())
	s.ring, err = keys.Load(ctx, s, namespace)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(fleet.Profile{Cluster: name, Version: "v1", Role: role, URL: "https://hub.example"}.Publish(ctx, s, namespace)).To(Succeed())
	g.Expect(s.Create(ctx, &v1alpha1.Proposal{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "web", Annotations: map[string]string{"countersign.dev/cluster": "forged"}},
		Spec: v1alpha1.ProposalSpec{Title: "\x1b[2J", Patches: []v1alpha1.ProposedPatch{{PatchSpec: v1alpha1.PatchSpec{
			TargetRef: v1alpha1.TargetRef{APIVersion: "v1", Kind: "Namespace", Name: "shop"}, Patch: &runtime.RawExtension{Raw: []byte(`{"metadata":{}}`)},
		}}}},
	})).To(Succeed())
	return s
}

func (s *site) tokens(ctx context.Context) []corev1.Secret {
	var list corev1.SecretList
	_ = s.List(ctx, &list, client.MatchingFields{"type": string(corev1.SecretTypeServiceAccountToken)})
	return list.Items
}

// fillTokens stands in for the token controller, and tries again whatever fails.
func (s *site) fillTokens(ctx context.Context) {
	for _, secret := range s.tokens(ctx) {
		account, request := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: s.namespace, Name: fleet.HubAccount}}, &authenticationv1.TokenRequest{}
		if secret.Data == nil && s.SubResource("token").Create(ctx, account, request) == nil {
			secret.Data = map[string][]byte{corev1.ServiceAccountTokenKey: []byte(request.Status.Token)}
			_ = s.Update(ctx, &secret)
		}
	}
}

func (s *site) fleetRecords(ctx context.Context) (events []string) {
	for record := range audit.Records(ctx, s) {
		if record.Type == audit.TypeFleet {
			events = append(events, strings.Join([]string{record.Actor.Username, string(record.Stage), record.Result}, " "))
		}
	}
	return events
}

func TestSlowAMemberJoinsIsReadAndLeaves(t *testing.T) {
	g, ctx := NewWithT(t), t.Context()
	hub, east := startSite(t, "hub", defaultNamespace, fleet.RoleHub), startSite(t, "east", "elsewhere", fleet.RoleMember)
	go wait.UntilWithContext(ctx, east.fillTokens, 50*time.Millisecond)
	run := func(code int, line string) (stdout, stderr string) {
		t.Helper()
		var out, errs strings.Builder
		root := &cobra.Command{Use: "countersign"}
		root.AddCommand(append(proposals.Commands(), Command(), auditcli.Command())...)
		root.SetOut(&out)
		root.SetErr(&errs)
		root.SetArgs(append(strings.Fields(line), "--kubeconfig", hub.kubeconfig))
		g.Expect(cli.Run(ctx, root)).To(Equal(code), "%s\n%s%s", line, &out, &errs)
		return out.String(), errs.String()
	}
	prints := func(code int, line, pattern string) {
		t.Helper()
		stdout, stderr := run(code, line)
		g.Expect(stdout + stderr).To(MatchRegexp(pattern))
	}
	enrolment := func() *corev1.Secret {
		secret := &corev1.Secret{}
		g.Expect(client.IgnoreNotFound(hub.Get(ctx, client.ObjectKey{Namespace: hub.namespace, Name: fleet.SecretName("east")}, secret))).To(Succeed())
		return secret
	}
	member := " --member-namespace elsewhere --member-kubeconfig " + east.kubeconfig

	prints(cli.ExitError, "fleet join --member-kubeconfig "+east.kubeconfig, "--member-namespace")
	prints(0, "fleet join"+member, "Cluster east has joined the hub hub")
	first, firstToken := enrolment(), east.tokens(ctx)[0].Name
	prints(0, "fleet list", `east +https://\S+ +v1 +member +newest +yes\n$`)
	prints(0, "list --all-clusters", `^CLUSTER .*\nhub +countersign/web .*\neast +elsewhere/web .*\\x1b\[2J\n$`)
	prints(0, "list --all-clusters -n elsewhere -o yaml", `countersign.dev/cluster: east`)

	t.Log("A decision that no server answers is not known to have failed")
	brief, cancel := context.WithTimeout(ctx, 200*time.Millisecond)
	defer cancel()
	decision := v1alpha1.LocalDecision{Action: v1alpha1.LocalUndo}
	g.Expect(proposer.Client{WithWatch: east}.Decide(brief, east.namespace, decision)).Error().To(MatchError(proposer.ErrUnconfirmed))
	g.Expect(proposer.Client{WithWatch: east}.Decide(ctx, "missing", decision)).Error().To(And(HaveOccurred(), Not(MatchError(proposer.ErrUnconfirmed))))

	t.Log("A join that fails leaves the hub its token")
	prints(cli.ExitError, "fleet join --server "+hub.host+member, "certificate")
	g.Expect(enrolment()).To(Equal(first))
	g.Expect(east.tokens(ctx)).To(ConsistOf(HaveField("Name", firstToken)))

	t.Log("A record is its member's, whatever it claims")
	g.Expect(audit.NewLog(east, east.ring, "hub").Append(ctx, audit.Record{ID: "claim", Type: audit.TypeWrite})).To(Succeed())
	prints(0, "audit export --all-clusters --format csv", `,east,write,`)
	dir := filepath.Join(t.TempDir(), "out")
	run(0, "audit export --all-clusters --dir "+dir)
	run(0, "audit verify --keys "+dir+"/hub/keys.pem "+dir+"/hub")
	run(0, "audit verify --unsealed --keys "+dir+"/east/keys.pem "+dir+"/east")

	t.Log("A key that the member did not join with verifies nothing")
	g.Expect(audit.RotateKey(ctx, east, east.ring, nil)).Error().NotTo(HaveOccurred())
	g.Expect(east.ring.Publish(ctx)).To(Succeed())
	report, stderr := run(cli.ExitError, "audit export --all-clusters --format csv")
	g.Expect(stderr).To(MatchRegexp("Cluster east is left out: .*fleet join"))
	rows, err := csv.NewReader(strings.NewReader(report)).ReadAll()
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(rows[len(rows)-1][1:3]).To(Equal([]string{"east", "left-out"}))
	g.Expect(rows[1 : len(rows)-1]).To(HaveEach(ContainElement("hub")))
	prints(cli.ExitError, "audit export --all-clusters --format html", "<strong>Cluster east is left out")
	prints(cli.ExitError, "audit export --member east", "^countersign: Cluster east is left out")

	t.Log("Joining again mends both keys, and replaces the token")
	run(0, "fleet rotate-key")
	prints(0, "fleet list", " older ")
	prints(0, "fleet join"+member, "audit keys of cluster east have changed")
	prints(0, "fleet list", " newest ")
	run(0, "audit export --member east")
	g.Expect(enrolment().UID).To(Equal(first.UID))
	g.Expect(east.tokens(ctx)).To(ConsistOf(HaveField("Name", Not(Equal(firstToken)))))

	t.Log("Each side can leave without the other")
	prints(cli.ExitNo, "fleet leave west"+member, "cluster east, not west")
	prints(0, "fleet leave east --member-only"+member, "The hub is unchanged")
	g.Expect(fleet.ReadProfile(ctx, east, east.namespace)).To(HaveField("HubKey", BeEmpty()))
	g.Expect(east.tokens(ctx)).To(BeEmpty())
	g.Expect(east.Get(ctx, client.ObjectKey{Name: fleet.HubAccount}, &rbacv1.ClusterRoleBinding{})).To(MatchError(ContainSubstring("not found")))
	prints(0, "fleet leave east", "The member is unchanged")
	g.Expect(enrolment().UID).To(BeEmpty())

	recorded := func(outcomes ...string) (events []string) {
		for _, result := range outcomes {
			events = append(events, "admin intent "+strings.Replace(result, "Failed", "Joined", 1), "admin outcome "+result)
		}
		return events
	}
	g.Expect(hub.fleetRecords(ctx)).To(Equal(recorded("Joined", "Failed", "Rotated", "Joined", "Left")))
	g.Expect(east.fleetRecords(ctx)).To(Equal(recorded("Joined", "Failed", "Joined", "Left")))
}
