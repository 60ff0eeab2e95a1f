package e2e

import (
	"fmt"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/test/standins/github"
)

// addOwner makes the owner a new Application with so many ConfigMaps in one file, and returns a change of each.
func (m *managed) addOwner(name string, size int) (changes []v1alpha1.ProposedPatch) {
	GinkgoHelper()
	var manifests []string
	for i := range size {
		manifests = append(manifests, strings.Replace(m.manifest("small"), "name: settings", fmt.Sprint("name: ", name, i), 1))
		changes = append(changes, m.change("v1", "ConfigMap", fmt.Sprint(name, i), `{"data":{"size":"large"}}`))
	}
	m.commit(name+"/all.yaml", strings.Join(manifests, "---\n"))
	m.owner = m.create(m.application(name, name))
	m.sync(m.owner)
	return changes
}

// contests waits for all of a Proposal's patches.
func (m *managed) contests(p *v1alpha1.Proposal) (all []contest) {
	GinkgoHelper()
	Eventually(func() []v1alpha1.PatchRef { return reread(p).Status.Patches }).Should(HaveLen(len(p.Spec.Patches)))
	for _, ref := range p.Status.Patches {
		all = append(all, contest{p, &v1alpha1.ObjectPatch{ObjectMeta: m.meta(ref.Name)}})
	}
	return all
}

func (m *managed) approveAsPullRequest(p *v1alpha1.Proposal) []contest {
	GinkgoHelper()
	request := approval(p, "approver1", "sre")
	request.Action = v1alpha1.ActionApproveAsPullRequest
	Expect(gate.Decide(ctx, request)).To(HaveField("Quorum", true))
	return m.contests(p)
}

var _ = Describe("Pull requests on adjacent lines", func() {
	It("can be merged one after the other", func() {
		m := newRepository().underArgo()
		first := m.approveAsPullRequest(m.propose(m.setting("size", "large")))[0].await(v1alpha1.RemedyOpen).PullRequest
		others := m.approveAsPullRequest(m.propose(m.setting("colour", "blue"), m.setting("image", "api")))
		second := others[0].await(v1alpha1.RemedyOpen).PullRequest
		merged := m.merge(first.Number, github.Squash)
		m.hint()
		Eventually(func() string { return others[1].await(v1alpha1.RemedyOpen).PullRequest.ProvenAt }).Should(Equal(merged))
		Expect(m.file(m.merge(second.Number, github.Squash), settingsFile)).To(containAll("size: large", "colour: blue", "image: api"))
	})
})

var _ = Describe("The changes of one Proposal", func() {
	It("make one pull request for each owner, with one push", func() {
		m := newRepository()
		sizes := []int{2, 1, 2}
		var changes []v1alpha1.ProposedPatch
		for i, size := range sizes {
			changes = append(changes, m.addOwner(fmt.Sprintf("app%c", 'a'+i), size)...)
		}
		p := m.draft(changes...)
		p.Spec.Rationale = "They run out of room.\n/merge\n@all"
		for _, c := range m.approveAsPullRequest(submit(p, v1alpha1.PhaseAwaitingApproval)) {
			Expect(c.await(v1alpha1.RemedyOpen).PullRequest.Commits).To(HaveLen(1))
		}
		Expect(m.pulls()).To(And(HaveLen(len(sizes)), HaveEach(HaveField("Body", And(
			containAll("They run out of room. /merge", "/proposals/"+key(p)), Not(ContainSubstring("@all")))))))
		for i := range sizes {
			m.merge(i+1, github.Squash)
		}
		for i, size := range sizes {
			Expect(strings.Count(m.file("main", fmt.Sprintf("app%c/all.yaml", 'a'+i)), "size: large")).To(Equal(size))
		}
	})

	It("bring their created objects, leave out what cannot be proven, and lose what is undone", func() {
		m := newRepository()
		const sealed = "app/sealed.yaml"
		m.commit(sealed, strings.Replace(m.manifest("small"), "name: settings", "name: sealed", 1))
		m.underArgo().commit(sealed, m.file("main", sealed)+"sops: {version: 3.9.0}\n")
		p := m.draft(m.setting("size", "large"), m.change("v1", "ConfigMap", "sealed", `{"data":{"size":"large"}}`), m.setting("colour", "blue"))
		p.Spec.Objects = []runtime.RawExtension{*raw(`{"apiVersion":"v1","kind":"ConfigMap","metadata":{"namespace":%q,"name":"extra"},"data":{"a":"b"}}`, m.name)}
		Expect(gate.Decide(ctx, approval(submit(p, v1alpha1.PhaseAwaitingApproval), "approver1", "sre"))).To(HaveField("Quorum", true))
		awaitPhase(p, v1alpha1.PhaseApplied)
		all := m.contests(p)
		for _, c := range all {
			c.choose(v1alpha1.ActionPullRequest)
		}
		Expect(all[1].await(v1alpha1.RemedyFailed)).To(And(HaveField("Message", ContainSubstring("SOPS")), HaveField("Diff", ContainSubstring("large"))))
		all[0].await(v1alpha1.RemedyOpen)
		branch := all[2].await(v1alpha1.RemedyOpen).PullRequest.Branch
		Expect(m.file(branch, settingsFile)).To(containAll("size: large", "colour: blue"))
		Expect(m.file(branch, "app/configmap-extra.yaml")).To(ContainSubstring("a: b"))
		Expect(m.pulls()).To(ConsistOf(HaveField("Body", containAll("### Left out", "SOPS", "is added"))))

		all[0].choose(v1alpha1.ActionRevert)
		Expect(all[0].await(v1alpha1.RemedyClosed).Message).To(ContainSubstring("taken out of pull request 1"))
		Expect(m.file(branch, settingsFile)).To(containAll("size: small", "colour: blue"))

		m.editPolicy(mayDelete)
		Expect(click("approver1", p, "delete-1")).To(ContainSubstring("will delete it"))
		awaitDeletion(p, 1, v1alpha1.DeletionDone)
		Expect(m.pulls()).To(ConsistOf(HaveField("Diff", And(ContainSubstring("colour: blue"), Not(ContainSubstring("extra"))))))
		all[2].delete()
		Expect(m.pulls()).To(ConsistOf(HaveField("State", BeEquivalentTo("closed"))))
		Expect(m.branches()).To(HaveLen(1))
	})

	It("have their consequences confirmed once, and follow a hashed name that each of them changes", func() {
		m := newRepository()
		old := m.render(m.commit("app/kustomization.yaml",
			fmt.Sprintf("namespace: %s\nconfigMapGenerator:\n  - name: flags\n    literals:\n      - size=small\n      - colour=red\n", m.name)), "app")[0].GetName()
		p := m.underArgo().propose(m.change("v1", "ConfigMap", old, `{"data":{"size":"large"}}`), m.change("v1", "ConfigMap", old, `{"data":{"colour":"blue"}}`))
		all := m.approveAsPullRequest(p)
		Expect(all[1].await(v1alpha1.RemedyAwaitingConfirmation).Message).To(ContainSubstring("Confirm them once, on"))
		Expect(all[1].offers()).To(BeEmpty())
		Expect(gate.Decide(ctx, all[0].asked("approver1", "sre"))).To(HaveField("Quorum", true))
		all[0].await(v1alpha1.RemedyOpen)
		all[1].await(v1alpha1.RemedyOpen)
		successor := m.render(m.merge(1, github.Squash), "app")[0].GetName()
		m.hint()
		m.sync(m.owner)
		for _, c := range all {
			awaitReason(c.patch, v1alpha1.ReasonHandedOver)
			Expect(c.patch.GetStatus().Reason).To(ContainSubstring(successor))
		}
		awaitPhase(p, v1alpha1.PhaseApplied)
	})
})
