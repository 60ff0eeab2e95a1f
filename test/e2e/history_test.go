package e2e

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/countersign/countersign/api/v1alpha1"
	changes "github.com/countersign/countersign/internal/history"
	"github.com/countersign/countersign/test/standins/github"
)

// auditorRights are those that docs/audit.md gives.
const auditorRights = `
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: auditor},
  rules: [{apiGroups: [countersign.dev], resources: [auditsegments, auditpacks], verbs: [get, list]}]}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: auditor},
  roleRef: {kind: ClusterRole, name: auditor}, subjects: [{kind: User, name: auditor}]}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: auditor, namespace: countersign},
  rules: [{apiGroups: [""], resources: [configmaps], resourceNames: [countersign-audit, countersign-public-keys], verbs: [get]}]}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: auditor, namespace: countersign},
  roleRef: {kind: Role, name: auditor}, subjects: [{kind: User, name: auditor}]}
`

var _ = Describe("An auditor without the private key", func() {
	It("learns how each change ended after its objects are gone, and exports the records", func() {
		Expect(kubectl("---"+auditorRights, "create", "-f", "-")).To(ContainSubstring("created"))
		m, root := newRepository().underFlux(), administrator()
		rows := func() (rows []changes.Row) {
			said := root.run("history", "cm/settings", "-n", m.name, "--since=1d", "--as=auditor", "-o", "json")
			Expect(json.Unmarshal([]byte(said.Out), &rows)).To(Succeed(), "%v", said)
			return rows
		}
		ends := func() (states []changes.State) {
			for _, row := range rows() {
				states = append(states, row.End.State)
			}
			return states
		}

		By("a rejection, a change that is superseded, and its successor's undo")
		rejected := m.propose(m.setting("colour", "black"))
		click("approver1", rejected, "reject")
		awaitPhase(rejected, v1alpha1.PhaseRejected)
		first, second := m.apply(m.setting("colour", "blue")), m.apply(m.setting("colour", "green"))
		awaitReason(first.patch, v1alpha1.ReasonSuperseded)
		second.choose(v1alpha1.ActionRevert)
		awaitReason(second.patch, v1alpha1.ReasonReverted)

		By("a hand-over, and an undo after it")
		c := m.openPull()
		m.merge(1, github.Squash)
		m.sync(m.owner)
		awaitReason(c.patch, v1alpha1.ReasonHandedOver)
		Eventually(ends).Should(Equal([]changes.State{"Rejected", changes.Superseded, changes.Undone, changes.HandedOver}))
		c.undoInGit()
		Eventually(ends).Should(ContainElement(changes.StillInGit))
		m.merge(2, github.Squash)
		m.hint()
		Eventually(c.gitOps).Should(HaveField("Remedy.State", v1alpha1.RemedyMerged))

		Expect(admin.DeleteAllOf(ctx, &v1alpha1.Proposal{}, client.InNamespace(m.name))).To(Succeed())
		c.delete()
		merged := func(purpose changes.Purpose) OmegaMatcher {
			return And(HaveField("For", purpose), HaveField("MergedBy", github.Merger))
		}
		Expect(rows()[3]).To(And(
			HaveField("End.State", changes.UndoneInGit), HaveField("Title", "Change a setting"), HaveField("Proposer.Username", HaveSuffix(":agent")),
			HaveField("ApproverNames()", ConsistOf("approver1")), HaveField("PullRequests", HaveExactElements(merged(changes.ForChange), merged(changes.ForUndo))),
		))
		Expect(root.run("history", "cm/"+m.name+"/setings", "--as=auditor")).To(exitWith(3, "no recorded change matches"))

		By("an export that is unsealed")
		a := auditor{box.Kubeconfig, GinkgoT().TempDir()}
		Expect(a.save("keys.pem", "keys", "--as=auditor")).To(Equal(a.run("keys")))
		export := a.run("export", "--as=auditor", "--since=1d", "--target=cm/"+m.name+"/settings")
		Expect(strings.Count(export, `"mergedBy":"`+github.Merger)).To(Equal(2))
		Expect(os.WriteFile(filepath.Join(a.dir, "audit.jsonl"), []byte(export), 0o600)).To(Succeed())
		Expect(a.run("verify", "--keys=keys.pem", "--unsealed", "audit.jsonl")).To(ContainSubstring("unsealed"))
		Expect(a.run("export", "--as=auditor", "--format=csv", "--proposal", key(rejected))).To(ContainSubstring("Rejected"))
		Expect(root.run("audit", "export", "--target=deploy/ops/web")).To(exitWith(3, "no record matches"))
	})
})
