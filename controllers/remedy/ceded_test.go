package remedy

import (
	"slices"
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	v1 "github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/fault"
	"github.com/countersign/countersign/internal/fieldpath"
	"github.com/countersign/countersign/internal/standing"
)

var paused = v1.FieldChange{Path: "/spec/paused", After: "true"}

func TestARuleStaysWhileItsPatchHoldsOneOfItsFields(t *testing.T) {
	for name, c := range map[string]struct {
		rule, ceded []string
		stays       bool
	}{
		"another field is lost":          {[]string{replicas.Path}, []string{paused.Path}, true},
		"one of its fields is lost":      {[]string{replicas.Path, paused.Path}, []string{paused.Path}, true},
		"under the schema's keys":        {[]string{replicas.Path, "/spec/ports/[port=80]/name"}, []string{`/spec/ports/[{"port":80,"protocol":"TCP"}]/name`}, true},
		"its only field is lost":         {[]string{paused.Path}, []string{paused.Path}, false},
		"an edit has let one of them go": {[]string{replicas.Path, paused.Path}, nil, false},
	} {
		f := given()
		f.patch.GetStatus().Undo, f.patch.GetStatus().Ceded = []v1.FieldChange{replicas}, c.ceded
		stays := obsolete(f, v1.IgnoreRule{Paths: c.rule}) == ""
		NewWithT(t).Expect(stays).To(Equal(c.stays), name)
	}
}

func TestAnOpenPullRequestDropsWhatItsPatchLoses(t *testing.T) {
	for _, amended := range []bool{false, true} {
		g, w := NewWithT(t), newWorld(t, 1, map[string]bool{})
		// The host in memory edits a change's first field.
		w.cluster.patch.Status.Undo = []v1.FieldChange{paused, replicas}
		w.order(v1.ActionPullRequest)
		w.settle()
		branch := w.host.pulls[0].branch
		g.Expect(w.host.commits[w.host.branches[branch]]).To(HaveKey(paused.Path))
		if amended {
			w.host.branches[branch] = w.host.commit(w.host.branches[branch], "amend")
		}

		w.cluster.patch.Status.Undo, w.cluster.patch.Status.Ceded = []v1.FieldChange{replicas}, []string{paused.Path}
		w.settle()
		if g.Expect(w.host.pulls).To(HaveLen(1)); amended {
			g.Expect(w.host.open()).To(BeEmpty())
			g.Expect(w.state().Remedy.Message).To(ContainSubstring("A newer patch has taken over"))
		} else {
			g.Expect(w.host.open()).To(HaveLen(1))
			g.Expect(w.host.commits[w.host.branches[branch]]).To(Equal(map[string]string{replicas.Path: replicas.After}))
		}
	}
}

func TestAListOfWhichAPartIsLost(t *testing.T) {
	const path = "/spec/containers"
	list := func(app, debug string) string {
		return `[{"image":"` + app + `","name":"app"},{"image":"` + debug + `","name":"debug"}]`
	}
	object := func(list string) *unstructured.Unstructured {
		return &unstructured.Unstructured{Object: map[string]any{"apiVersion": "apps/v1", "spec": map[string]any{"containers": fieldpath.Decode(list)}}}
	}
	g, f := NewWithT(t), given()
	f.patch.GetStatus().Ceded = []string{path + "/[name=debug]/image"}
	s := &situation{patch: f.patch, target: f.patch.Target(), live: object(list("ours", "newer")), fields: []v1.FieldChange{{Path: path, After: list("ours", "ours")}, replicas}}

	g.Expect(s.checkWhole([]string{path})).To(And(Satisfy(fault.Refused), MatchError(ContainSubstring("has taken /spec/containers/[name=debug]/image over"))))
	g.Expect(s.checkWhole([]string{replicas.Path})).To(Succeed())

	s.fields = slices.Delete(s.fields, 1, 2)
	g.Expect(s.liveMatches()).To(BeTrue())
	source := standing.Source{Record: v1.SourceRecord{Values: []v1.GitValue{{Path: path, Value: list("old", "old")}}}}
	g.Expect(readValues(s, source, nil, "", object(list("old", "other"))).changed).To(BeEmpty())
	g.Expect(readValues(s, source, nil, "", object(list("other", "old"))).changed).To(HaveLen(1))
}

func TestAChangeUnderARuleGoesWithItsField(t *testing.T) {
	f := given()
	f.state.Contested, f.state.Watch = true, &v1.SourceWatch{Grant: f.grant.Digest, Readable: true}
	f.state.Source = &v1.SourceRecord{Grant: f.grant.Digest, Change: &v1.SourceChange{Values: []v1.GitValue{{Path: paused.Path}}}}
	NewWithT(t).Expect(decideSource(f.source())).To(Equal(stopExposed))
	f.patch.GetStatus().Ceded = []string{paused.Path}
	NewWithT(t).Expect(decideSource(f.source())).To(Equal(sourceAtRest))
}
