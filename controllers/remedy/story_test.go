package remedy

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"
	"unicode/utf8"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	v1 "github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/integrations/github"
	"github.com/countersign/countersign/internal/forge"
	"github.com/countersign/countersign/internal/gitops"
	"github.com/countersign/countersign/internal/pullrequest"
	"github.com/countersign/countersign/internal/text/clip"
)

// authorOf has the same text wherever a proposer or an approver can put some.
func authorOf(text string) author {
	patch := &v1.ClusterObjectPatch{Spec: v1.PatchSpec{TargetRef: v1.TargetRef{Kind: "ClusterRole", Name: text}}}
	patch.Name, patch.UID = "p", "uid"
	return author{prod, facts{
		patch: patch,
		grant: &v1.Grant{Digest: "grant", ApprovedBy: text, Proposer: v1.Proposer{Username: text}},
		order: &v1.Order{Digest: "order", Reason: text, Approvers: []v1.Identity{{Username: text}}},
	}}
}

func TestNamesStayInert(t *testing.T) {
	for _, name := range []string{"system:view", "a..b.lock", "@everyone fixes #1", "closes GH-1", "[skip ci]", "[ci-skip]", "x\ny\u2028z", "{{ .Values }} ${HOME}", strings.Repeat("é", 300)} {
		g, a := NewWithT(t), authorOf(name)
		g.Expect(exec.Command("git", "check-ref-format", "--branch", a.branch("order")).Run()).To(Succeed(), name)
		g.Expect(a.title("Change", []string{"/" + name})).To(And(
			MatchRegexp(`^Change [^\s@#[]+ of ClusterRole [^\s@#[]+ on prod$`), Not(ContainSubstring("GH-"))))
		g.Expect(a.comment(v1.IgnoreRule{ApprovedBy: name, Reason: name})).To(MatchRegexp(`^Added for [^{}$\n\x{2028}]+$`))
	}
}

func TestARationaleStaysText(t *testing.T) {
	a := authorOf("ann")
	draft := a.change(&situation{patch: a.facts.patch, live: &unstructured.Unstructured{}, found: &gitops.Found{}})
	draft.Story.Rationale = "/merge\n/approve\n@all fixes #1 !2 <img src=x> [here](https://example.com) www.example.com"
	_, rest, _ := strings.Cut(draft.Body(forge.Proof{}, pullrequest.Remarks{}, "head"), "### Rationale")
	shown, _, _ := strings.Cut(rest, "### ")
	NewWithT(t).Expect(shown).To(And(ContainSubstring("/merge /approve"), Not(MatchRegexp(`(?m)^\s*/|@all|#1|!2|[^\\][<\[]|://|www\.`))))
}

func TestDescriptionFitsGitHub(t *testing.T) {
	for _, filler := range []string{"a", "`", "@", "\x00", "é"} {
		long := strings.Repeat(filler, 100_000)
		a := authorOf(long)
		s := &situation{patch: a.facts.patch, live: &unstructured.Unstructured{}, found: &gitops.Found{Owner: v1.GitOpsOwner{Name: long}}}
		proof := forge.Proof{RenderedDiff: long}
		for i := range 200 {
			s.fields = append(s.fields, v1.FieldChange{Path: fmt.Sprint("/", i), Before: long, After: long})
			proof.Checked = append(proof.Checked, long)
		}
		for value := long; proof.Consequences == nil || pullrequest.CheckShowable(proof.Consequences) != nil; value = clip.Text(value, len(value)*9/10) {
			proof.Consequences = consequencesOf(1, value)
		}
		draft, remarks := a.change(s), pullrequest.Remarks{ConfirmedBy: long, Rehearsal: long}
		draft.Story.Rationale, draft.Story.LeftOut = long, proof.Checked
		for range 100 {
			remarks.Note(a.facts.patch.Target(), long)
		}
		body := draft.Body(proof, remarks, "head")
		g := NewWithT(t)
		g.Expect(utf8.RuneCountInString(body)).To(BeNumerically("<=", github.MaxBody))
		g.Expect(utf8.ValidString(body)).To(BeTrue())
		g.Expect(body).To(And(ContainSubstring("(cut short)"), MatchRegexp(`- and \d+ more`), ContainSubstring("Approved by")))
	}
}
