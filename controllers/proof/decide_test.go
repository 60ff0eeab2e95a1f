package proof

import (
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	v1 "github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/forge"
	"github.com/countersign/countersign/internal/standing"
	"github.com/countersign/countersign/internal/writeback"
	"github.com/countersign/countersign/internal/writeback/render"
)

func waiting(owners ...string) *v1.Proposal {
	p := &v1.Proposal{Status: v1.ProposalStatus{Digest: "first", Review: &v1.Review{Keep: &v1.KeepOffer{}}}}
	for i, name := range owners {
		p.Spec.Patches = append(p.Spec.Patches, v1.ProposedPatch{})
		p.Status.Preview = append(p.Status.Preview, v1.ChangePreview{GitOps: &v1.Ownership{Owner: &v1.GitOpsOwner{Name: name, Revision: "a"}}})
		p.Status.Review.Keep.Changes = append(p.Status.Review.Keep.Changes, int32(i+1))
	}
	return p
}

// settle proves what is due, and returns the changes of each proof.
func settle(p *v1.Proposal, policies string, fill func(*v1.ProvenEdit)) (proven [][]int32) {
	for edit := due(p, policies); edit != nil && len(proven) < 10; edit = due(p, policies) {
		fill(edit)
		p.Status.Proof, proven = with(p, edit, ""), append(proven, edit.Changes)
	}
	return proven
}

func TestAnEditIsProvenOnceForWhatItDependsOn(t *testing.T) {
	g, p := NewWithT(t), waiting("shop", "mail", "shop")
	prove := func(policies string) [][]int32 {
		return settle(p, policies, func(edit *v1.ProvenEdit) {
			if edit.Owner.Name == "shop" {
				edit.Policies = policies
			}
		})
	}
	g.Expect(prove("1")).To(Equal([][]int32{{1, 3}, {2}}))
	g.Expect(prove("1")).To(BeEmpty())
	g.Expect(with(p, nil, "A later try has failed.")).To(Equal(p.Status.Proof))
	g.Expect(prove("2")).To(Equal([][]int32{{1, 3}}))
	p.Status.Preview[1].GitOps.Owner.Revision = "b"
	g.Expect(prove("2")).To(Equal([][]int32{{2}}))
	p.Status.Digest = "second"
	g.Expect(with(p, nil, "")).To(BeNil())
	g.Expect(prove("2")).To(HaveLen(2))
}

func TestAProofThatOutgrowsItsRoomIsAnObstacle(t *testing.T) {
	g, p := NewWithT(t), waiting("a", "b", "c")
	g.Expect(settle(p, "", func(edit *v1.ProvenEdit) { edit.Confirm = []string{strings.Repeat("x", room*2/5)} })).To(HaveLen(3))
	g.Expect(standing.KeepObstacle(p)).To(ContainSubstring("too long to show"))
}

func TestOneProposerGetsAQuarterOfTheTime(t *testing.T) {
	g, s, now := NewWithT(t), shares{}, time.Unix(0, 0)
	var used time.Duration
	for end := now.Add(time.Hour); now.Before(end); used += 10 * time.Second {
		if wait := s.wait("busy", now); wait > 0 {
			g.Expect(used).To(BeNumerically(">=", burst))
			g.Expect(s.wait("other", now)).To(BeZero())
			now = now.Add(wait)
		}
		s.charge("busy", now, now.Add(10*time.Second))
		now = now.Add(10 * time.Second)
	}
	g.Expect(used).To(BeNumerically("~", time.Hour/parts, burst+10*time.Second))
}

func TestAProposerLearnsNoChecksumAndNoFilesText(t *testing.T) {
	consequences := []v1.Consequence{{Kind: v1.ConsequenceChecksum, Path: "/metadata/annotations/secret", Before: `"0ld"`, After: `"n3w"`}}
	var edit v1.ProvenEdit
	describe(&edit, forge.Proof{Files: []string{"values.yaml"}, Diff: " password: hunter2\n", Consequences: consequences})
	NewWithT(t).Expect(edit).To(Equal(v1.ProvenEdit{
		Files: []string{"values.yaml"}, Digest: writeback.Digest(consequences), Confirm: []string{writeback.Describe(consequences[0])},
		Consequences: []v1.Consequence{{Kind: v1.ConsequenceChecksum, Path: "/metadata/annotations/secret"}},
	}))
}

func TestAValueThatOnlyTheOwnerKnowsCannotBeHeld(t *testing.T) {
	g := NewWithT(t)
	rendered := &unstructured.Unstructured{Object: map[string]any{"apiVersion": "v1", "data": map[string]any{"plain": "1", "variable": render.Unknown}}}
	of := func(path string) ([]v1.GitValue, error) {
		return declared(writeback.Change{Target: v1.ObjectRef{APIVersion: "v1"}, Fields: []v1.FieldChange{{Path: path}}}, rendered)
	}
	g.Expect(of("/data/plain")).To(ConsistOf(v1.GitValue{Path: "/data/plain", Value: `"1"`}))
	g.Expect(of("/data/absent")).To(ConsistOf(v1.GitValue{Path: "/data/absent"}))
	g.Expect(of("/data/variable")).Error().To(MatchError(ContainSubstring("only its owner knows")))
}
