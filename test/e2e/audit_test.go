package e2e

import (
	"encoding/base64"
	"encoding/csv"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/audit"
	"github.com/countersign/countersign/internal/keys"
	"github.com/countersign/countersign/test/sandbox"
	"github.com/countersign/countersign/test/standins/github"
	"github.com/countersign/countersign/test/standins/syncer"
)

// auditor runs `countersign audit` against a sandbox, and keeps files in a folder.
type auditor struct{ kubeconfig, dir string }

func (a auditor) run(args ...string) string {
	GinkgoHelper()
	cmd := exec.Command(filepath.Join(bin, "countersign"), append([]string{"audit", "--kubeconfig", a.kubeconfig}, args...)...)
	var said strings.Builder
	cmd.Dir, cmd.Stderr = a.dir, &said
	output, err := cmd.Output()
	Expect(err).NotTo(HaveOccurred(), said.String())
	return string(output)
}

func (a auditor) save(name string, args ...string) string {
	GinkgoHelper()
	output := a.run(args...)
	Expect(os.WriteFile(filepath.Join(a.dir, name), []byte(output), 0o600)).To(Succeed())
	return output
}

func exportedRecords(export string) (records []audit.Record) {
	GinkgoHelper()
	for line := range strings.Lines(export) {
		var record audit.Record
		if Expect(json.Unmarshal([]byte(line), &record)).To(Succeed()); record.ID != "" {
			records = append(records, record)
		}
	}
	return records
}

// credentialsInUse returns every token and key that the server holds, in the spellings in which one could leak.
func credentialsInUse() (spellings []string) {
	GinkgoHelper()
	var secrets corev1.SecretList
	Expect(admin.List(ctx, &secrets, client.InNamespace(sandbox.Namespace))).To(Succeed())
	for _, secret := range secrets.Items {
		for entry, value := range secret.Data {
			if token := regexp.MustCompile(`"refreshToken":"([^"]+)"`).FindSubmatch(value); token != nil {
				spellings = append(spellings, string(token[1]))
			} else if !strings.HasSuffix(entry, ".pub") && !strings.HasSuffix(entry, ".crt") {
				spellings = append(spellings, string(value), base64.RawStdEncoding.EncodeToString(value), hex.EncodeToString(value), fmt.Sprintf("%d", value))
			}
		}
	}
	for _, name := range []string{"oidc-client-secret", "slack-bot-token", "slack-signing-secret", "slack-client-secret", "github-token", "github-webhook-secret", "github-client-secret"} {
		value, err := os.ReadFile(box.Path(name))
		Expect(err).NotTo(HaveOccurred())
		spellings = append(spellings, strings.TrimSpace(string(value)))
	}
	return append(spellings, "PRIVATE KEY")
}

const auditedKustomization = `
apiVersion: source.toolkit.fluxcd.io/v1
kind: GitRepository
metadata: {name: audited, namespace: %[1]s}
spec: {url: %[2]q, ref: {branch: main}, interval: 1m}
---
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata: {name: audited, namespace: %[1]s}
spec: {sourceRef: {kind: GitRepository, name: audited}, path: ./app, prune: true, interval: 1m}
`

var _ = Describe("the audit log", func() {
	It("holds every kind of record with its fields, verifies across a rotation, and gives no credential away", func() {
		began, a := time.Now(), auditor{box.Kubeconfig, GinkgoT().TempDir()}
		s := newScene()
		repository := "example/" + s.name
		url, _, err := box.GitHub.Commit(repository, map[string]string{"app/app.yaml": "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: app\n  namespace: " + s.name + "\ndata:\n  size: small\n"})
		Expect(err).NotTo(HaveOccurred())
		Expect(kubectl(fmt.Sprintf(auditedKustomization, s.name, url), "create", "-f", "-")).To(ContainSubstring("created"))
		sync := func() {
			Expect(syncer.Syncer{Client: box.Cluster.Client, GitHub: box.GitHub}.Sync(ctx, client.ObjectKey{Namespace: s.name, Name: "audited"})).To(Succeed())
		}
		sync()

		By("a refusal, an approval and a write")
		change := s.setting("size", "large")
		Expect(json.Unmarshal([]byte(`{"targetRef":{"name":"app"},"drift":{"retryInterval":"1s","retryAmount":3}}`), &change)).To(Succeed())
		p := s.propose(change)
		Expect(click("outsider", p, "approve")).To(ContainSubstring("not an approver"))
		click("approver1", p, "approve")
		awaitPhase(p, v1alpha1.PhaseApplied)
		patch := patchOf(p)

		By("a new key, under which the old grant still repairs")
		credentials, before := credentialsInUse(), a.save("before.jsonl", "export")
		Expect(a.run("rotate-key")).To(HavePrefix("The signing key is now"))
		sync()
		Eventually(func() []string { return history(p) }).Should(ContainElement(HavePrefix("repair outcome")))

		By("a pull request, and its merge")
		click("approver1", p, "pull-request")
		Eventually(func() *v1alpha1.GitOpsStatus { return reread(patch).GetStatus().GitOps }).Should(HaveField("Remedy", HaveValue(HaveField("State", v1alpha1.RemedyOpen))))
		pull := patch.GetStatus().GitOps.Remedy.URL
		Expect(box.GitHub.Merge(repository, 1, github.Squash)).NotTo(BeEmpty())
		sync()
		awaitReason(patch, v1alpha1.ReasonHandedOver)

		By("an undo")
		undone := s.propose(s.setting("size", "large"))
		click("approver1", undone, "approve")
		awaitPhase(undone, v1alpha1.PhaseApplied)
		click("approver1", undone, "revert")
		Eventually(func() []string { return history(undone) }).Should(ContainElement(HavePrefix("undo outcome")))
		objects, err := kubectl("", "get", "proposals,objectpatches,clusterobjectpatches,approvalpolicies,events", "--all-namespaces", "-o", "json")
		Expect(err).NotTo(HaveOccurred(), objects)

		By("outliving the Proposal")
		Expect(admin.Delete(ctx, p)).To(Succeed())
		export := a.save("after.jsonl", "export")
		a.save("keys.pem", "keys")
		Expect(strings.Count(a.run("verify", "--keys", "keys.pem", "before.jsonl", "after.jsonl"), "verifies")).To(Equal(2))
		records, earlier := exportedRecords(export), exportedRecords(before)
		Expect(records[:len(earlier)]).To(Equal(earlier))

		Expect(records).To(HaveEach(And(HaveField("Version", 1), HaveField("Cluster", sandbox.ClusterName), HaveField("Time", BeTemporally("~", began, time.Hour)))))
		has := func(kind audit.Type, stage audit.Stage, fields ...types.GomegaMatcher) {
			GinkgoHelper()
			var candidates []audit.Record
			Expect(records).To(ContainElement(And(HaveField("Type", kind), HaveField("Stage", stage)), &candidates))
			Expect(candidates).To(ContainElement(And(fields...)))
		}
		person := func(name string, groups types.GomegaMatcher) types.GomegaMatcher {
			return HaveField("Actor", HaveValue(And(
				HaveField("Issuer", box.OIDC.URL), HaveField("Subject", Not(BeEmpty())), HaveField("Email", HavePrefix(name+"@")),
				HaveField("Groups", groups), HaveField("Channel", v1alpha1.ChannelSlack),
			)))
		}
		moved := func(before, after string) types.GomegaMatcher {
			return HaveField("Fields", ConsistOf(And(HaveField("Path", "/data/size"), HaveField("Before", `"`+before+`"`), HaveField("After", `"`+after+`"`))))
		}
		approver, ours, digest := person("approver1", ContainElement("sre")), HaveField("Proposal", Equal(new(p.Ref()))), HaveField("Digest", p.Status.Digest)
		target := HaveField("Target", Equal(&v1alpha1.ObjectRef{APIVersion: "v1", Kind: "ConfigMap", Namespace: s.name, Name: "app"}))
		policy := HaveField("Policies", Equal(audit.Policies([]v1alpha1.ApprovalPolicy{*s.policy})))
		patched, linked := And(ours, target, HaveField("Patch", Equal(new(patch.Ref())))), HaveField("Links", ContainElement(pull))

		has(audit.TypePolicy, audit.Intent, policy, HaveField("Actor.Username", "admin"))
		has(audit.TypePolicy, audit.Outcome, policy)
		has(audit.TypeProposal, "", ours, HaveField("Actor.Username", "system:serviceaccount:agents:agent"), HaveField("Message", p.Spec.Title))
		has(audit.TypePreview, "", ours, target, digest, policy, moved("small", "large"))
		has(audit.TypeLink, audit.Outcome, approver, HaveField("Result", "Linked"))
		has(audit.TypeDecision, audit.Outcome, ours, digest, person("outsider", Not(ContainElement("sre"))), HaveField("Result", "Refused"))
		has(audit.TypeDecision, audit.Intent, ours, digest, approver, policy)
		has(audit.TypeDecision, audit.Outcome, ours, target, digest, approver, HaveField("Result", "Approve"), HaveField("Links", HaveLen(1)))
		has(audit.TypeGrant, "", patched, digest, policy, moved("small", "large"))
		has(audit.TypeWrite, audit.Intent, patched, digest, policy, moved("small", "large"))
		has(audit.TypeWrite, audit.Outcome, patched, digest)
		has(audit.TypeProposal, audit.Outcome, ours, digest, HaveField("Result", "Applied"))
		has(audit.TypeKey, audit.Outcome, HaveField("Actor.Username", "admin"), HaveField("Result", "Rotated"))
		has(audit.TypeDrift, "", patched, digest, HaveField("Fields", HaveLen(1)))
		has(audit.TypeRepair, audit.Intent, patched, digest, policy, moved("small", "large"))
		has(audit.TypeRepair, audit.Outcome, patched, digest)
		has(audit.TypeDecision, audit.Outcome, patched, approver, HaveField("Result", "PullRequest"))
		has(audit.TypeRemedy, audit.Intent, patched, policy, moved("small", "large"))
		has(audit.TypeRemedy, audit.Outcome, patched, linked)
		has(audit.TypeMerge, audit.Outcome, patched, linked)
		has(audit.TypeUndo, audit.Intent, HaveField("Proposal", Equal(new(undone.Ref()))), HaveField("Actor.Email", HavePrefix("approver1@")), moved("large", "small"))
		has(audit.TypeUndo, audit.Outcome, HaveField("Proposal", Equal(new(undone.Ref()))))

		By("telling one Proposal's story as CSV and HTML")
		table, page := a.run("export", "--format=csv", "--proposal", key(p)), a.run("export", "--format=html", "--proposal", key(p))
		Expect(csv.NewReader(strings.NewReader(table)).ReadAll()).To(HaveLen(1 + len(history(p))))
		Expect(page).To(And(ContainSubstring("not complete"), ContainSubstring(`href="`+pull), Not(ContainSubstring(undone.Name))))

		By("keeping tokens and keys to itself")
		credentials = append(credentials, credentialsInUse()...)
		for place, text := range map[string]string{"a record": export, "the log": box.Log(), "an Event or a status": objects} {
			for i, credential := range credentials {
				Expect(strings.Contains(text, credential)).To(BeFalse(), "%s holds credential %d", place, i)
			}
			Expect(regexp.MustCompile(`eyJ[\w-]+\.eyJ`).MatchString(text)).To(BeFalse(), "%s holds an ID token", place)
		}
	})

	// It has a sandbox of its own, as it prunes the log and stops all proposing.
	It("refuses new Proposals while its export fails, and is exported and pruned once that is mended", func() {
		dir := GinkgoT().TempDir()
		volume := filepath.Join(dir, "volume")
		own, err := sandbox.Start(ctx, sandbox.Options{Dir: filepath.Join(dir, "sandbox"), Program: filepath.Join(bin, "countersign"), Flags: []string{
			"--audit-export-url=" + volume, "--audit-export-schedule=@every 1s", "--audit-retention=0", "--audit-max-backlog=64Ki",
		}, Targets: []rbacv1.PolicyRule{}})
		Expect(err).NotTo(HaveOccurred())
		DeferCleanup(own.Stop)
		DeferCleanup(func() { GinkgoWriter.Print(own.Log()) })
		a, proposer := auditor{own.Kubeconfig, dir}, clientFor(own.AgentKubeconfig)
		s := &scene{name: sandbox.AgentNamespace}
		propose := func() error { return proposer.Create(ctx, s.draft(s.setting("size", "large")), client.DryRunAll) }
		metrics := func() (string, error) {
			response, err := http.Get(own.Metrics)
			if err != nil {
				return "", err
			}
			defer response.Body.Close()
			text, err := io.ReadAll(response.Body)
			return string(text), err
		}
		Expect(propose()).To(Succeed())

		log := audit.NewLog(own.Cluster.Client, keys.Open(own.Cluster.Client, sandbox.Namespace), sandbox.ClusterName)
		for _, id := range []string{"first", "second", "third"} {
			Expect(log.Append(ctx, audit.Record{ID: id, Type: audit.TypeDrift, Message: strings.Repeat("x", 22<<10)})).To(Succeed())
		}
		Eventually(propose).Should(MatchError(ContainSubstring("new Proposals are refused from 64 KiB")))
		Eventually(metrics).Should(And(ContainSubstring("\ncountersign_audit_backlog_segments 3\n"), MatchRegexp(`\ncountersign_audit_export_failures_total [1-9]`)))

		Expect(os.Mkdir(volume, 0o700)).To(Succeed())
		Eventually(propose).Should(Succeed())
		Eventually(func() ([]v1alpha1.AuditSegment, error) {
			var stored v1alpha1.AuditSegmentList
			err := own.Cluster.Client.List(ctx, &stored)
			return stored.Items, err
		}).Should(And(Not(BeEmpty()), HaveEach(HaveField("Spec.Sequence", BeNumerically(">", 3)))))
		a.save("keys.pem", "keys")
		Expect(a.run("export", "--format=csv", "--keys=keys.pem", "--from=volume/sandbox")).To(MatchRegexp(`(?s),first,.*,second,.*,third,`))
		a.save("rest.jsonl", "export")
		Expect(a.run("verify", "--keys=keys.pem", "volume/sandbox", "rest.jsonl")).To(ContainSubstring("pruned up to segment 3"))
		Expect(own.Cluster.Client.DeleteAllOf(ctx, &v1alpha1.AuditSegment{})).To(MatchError(ContainSubstring("cannot be edited or deleted")))
	})
})
