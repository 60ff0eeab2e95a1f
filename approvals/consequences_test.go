package approvals

import (
	"testing"

	. "github.com/onsi/gomega"

	"github.com/countersign/countersign/api/v1alpha1"
)

func TestWhichConsequencesNeedAPolicy(t *testing.T) {
	web := v1alpha1.ObjectRef{APIVersion: "apps/v1", Kind: "Deployment", Namespace: "shop", Name: "web"}
	service := v1alpha1.ObjectRef{APIVersion: "v1", Kind: "Service", Namespace: "shop", Name: "web"}
	for _, c := range []struct {
		kind   v1alpha1.ConsequenceKind
		object v1alpha1.ObjectRef
		path   string
		needs  bool
	}{
		{v1alpha1.ConsequenceChecksum, web, "/spec/template/metadata/annotations/checksum~1config", false},
		{v1alpha1.ConsequenceHashedName, web, "/spec/template/spec/volumes/[name=config]/configMap/name", false},
		{v1alpha1.ConsequenceVersionLabel, service, "/metadata/labels/version", false},
		{v1alpha1.ConsequenceVersionLabel, service, "/spec/selector/version", true},
		{v1alpha1.ConsequenceAutomation, web, "/spec/template/spec/containers/[name=app]/image", true},
		{v1alpha1.ConsequenceField, web, "/metadata/labels/tier", true},
		{"OfALaterRelease", web, "/metadata/labels/tier", true},
	} {
		changes := Entailed([]v1alpha1.Consequence{{Kind: c.kind, Object: c.object, Path: c.path}})
		if c.needs {
			NewWithT(t).Expect(changes).To(Equal([]Change{{Verb: v1alpha1.VerbPatch, Target: c.object, Paths: []string{c.path}, Fields: []v1alpha1.FieldChange{{Path: c.path}}, entailed: true}}))
		} else {
			NewWithT(t).Expect(changes).To(BeEmpty(), c.path)
		}
	}
}

func TestConsequencesBelongToOneAction(t *testing.T) {
	edit := &v1alpha1.GitEdit{Files: []string{"values.yaml"}, Diff: "--- a/values.yaml\n+++ b/values.yaml\n@@ -1,2 +1,2 @@\n token: near\n-tag: 1\n+tag: 2\n"}
	awaited := &v1alpha1.Remedy{Type: v1alpha1.RemedyPullRequest, State: v1alpha1.RemedyAwaitingConfirmation, Edit: edit}
	both := []v1alpha1.RemedyType{v1alpha1.RemedyPullRequest, v1alpha1.RemedyIgnoreRule}
	for name, c := range map[string]struct {
		gitOps v1alpha1.GitOpsStatus
		action v1alpha1.Action
	}{
		"none":                     {v1alpha1.GitOpsStatus{Offers: both}, ""},
		"an ignore rule's":         {v1alpha1.GitOpsStatus{Offers: both, Confirm: []string{"line"}}, v1alpha1.ActionIgnoreRule},
		"a pull request's":         {v1alpha1.GitOpsStatus{Offers: both, Confirm: []string{"line", "sha256:0"}, Remedy: awaited}, v1alpha1.ActionPullRequest},
		"one that is not on offer": {v1alpha1.GitOpsStatus{Offers: both[1:], Confirm: []string{"line", "sha256:0"}, Remedy: awaited}, ""},
	} {
		g, p := NewWithT(t), &v1alpha1.ObjectPatch{Status: v1alpha1.PatchStatus{Grant: &v1alpha1.Grant{}, GitOps: &c.gitOps}}
		for _, action := range []v1alpha1.Action{v1alpha1.ActionPullRequest, v1alpha1.ActionIgnoreRule, v1alpha1.ActionRevert} {
			if asked := ConfirmationFor(p, action); action == c.action {
				g.Expect(asked).To(HaveField("Consequences", ConsistOf("line")), name)
			} else {
				g.Expect(asked).To(BeNil(), name)
			}
			g.Expect(takesQuorum(p, action)).To(Equal(action == c.action || action == v1alpha1.ActionIgnoreRule), name)
		}
	}
	NewWithT(t).Expect((&Confirmation{Consequences: []string{"line"}, Edit: edit}).Text()).To(
		And(ContainSubstring("\n- line\nIt edits values.yaml:"), HaveSuffix("-tag: 1\n+tag: 2"), Not(ContainSubstring("token"))))
}
