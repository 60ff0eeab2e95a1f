package remedy

import (
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	v1 "github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/standing"
	"github.com/countersign/countersign/internal/writeback"
)

func replicasAt(value string) v1.FieldChange {
	return v1.FieldChange{Path: replicas.Path, After: value}
}

func commits(value string) func(*world) { return func(w *world) { w.push(replicasAt(value)) } }

func chooses(action v1.Action) func(*world) { return func(w *world) { w.order(action) } }

func TestGitMovesOn(t *testing.T) {
	var (
		pass       = func(w *world) { w.require(w.pass() == nil, "the pass failed") }
		settle     = (*world).settle
		pull, rule = chooses(v1.ActionPullRequest), chooses(v1.ActionIgnoreRule)
		noPreview  = func(w *world) { w.cluster.previewed = nil }
		// The owner writes a value, and reports no revision.
		applies = func(value string) func(*world) {
			return func(w *world) {
				seen := replicas
				seen.Managers = []string{"argocd-controller"}
				w.cluster.patch.Status.Undo, w.cluster.live = []v1.FieldChange{seen}, value
			}
		}
		basis = func(commit func(*world) string) func(*world) {
			return func(w *world) { w.cluster.previewed.AppliedRevision = commit(w) }
		}
		atTip = basis(func(w *world) string { return w.host.main })
		wiped = basis(func(*world) string { return strings.Repeat("a", 40) })
		newer = func(w *world) {
			w.cluster.successors = []writeback.Change{{Target: w.cluster.patch.Target(), Fields: []v1.FieldChange{replicasAt("4")}}}
		}
		loseRule = func(w *world) { w.cluster.owner.entry = "" }
	)
	type steps = []func(*world)
	for name, c := range map[string]struct {
		steps steps
		// want is the reason of the SourceChanged condition, and recorded is Git's value at the approval.
		want, recorded string
		remedy         v1.RemedyState
		pulls          int
	}{
		"nothing moves":                          {steps: steps{settle}, recorded: "2"},
		"a newer value":                          {steps: steps{settle, commits("5"), settle}, want: "SourceChanged", recorded: "2"},
		"the field goes":                         {steps: steps{settle, commits(""), settle}, want: "SourceChanged", recorded: "2"},
		"a default is left out":                  {steps: steps{commits("1"), atTip, settle, commits(""), settle}},
		"the patch's own value":                  {steps: steps{settle, applies("2"), commits("3"), settle}, recorded: "2"},
		"taking it back does not help":           {steps: steps{commits("5"), settle, commits("2"), settle}, want: "SourceChanged", recorded: "2"},
		"before the first look":                  {steps: steps{commits("5"), settle}, want: "SourceChanged", recorded: "2"},
		"before the first proof":                 {steps: steps{commits("5"), pull, pass}, want: "SourceChanged", recorded: "2", remedy: v1.RemedyClosed},
		"under an open pull request":             {steps: steps{pull, settle, commits("5"), pass}, want: "SourceChanged", recorded: "2", remedy: v1.RemedyClosed, pulls: 1},
		"after the merge":                        {steps: steps{pull, settle, mergeAll, pass, commits("5"), settle}, want: "SourceChanged", recorded: "2", remedy: v1.RemedyClosed, pulls: 1},
		"applied and not reported":               {steps: steps{settle, commits("5"), applies("5"), pass}, want: "SourceChanged", recorded: "2"},
		"a value that is not from Git":           {steps: steps{settle, applies("5"), pass}, recorded: "2"},
		"under a rule":                           {steps: steps{rule, settle, commits("5"), settle}, want: "Ignored", recorded: "2", remedy: v1.RemedyActive},
		"under a rule, and taken back":           {steps: steps{rule, settle, commits("5"), settle, commits("2"), settle}, recorded: "2", remedy: v1.RemedyActive},
		"under a rule that is then lost":         {steps: steps{rule, settle, commits("5"), settle, loseRule, settle}, want: "SourceChanged", recorded: "2", remedy: v1.RemedyClosed},
		"no pull request under a rule":           {steps: steps{rule, settle, commits("5"), pull, settle}, want: "Ignored", recorded: "2", remedy: v1.RemedyFailed},
		"a newer patch's pull request is merged": {steps: steps{settle, newer, commits("4"), settle}, recorded: "2"},
		"and is not overwritten":                 {steps: steps{settle, newer, commits("4"), pull, settle}, recorded: "2", remedy: v1.RemedyFailed},
		"a value that neither patch has":         {steps: steps{settle, newer, commits("5"), settle}, want: "SourceChanged", recorded: "2"},
		"no preview is left":                     {steps: steps{noPreview, commits("5"), settle}, recorded: "5"},
		"no preview, and the owner has written":  {steps: steps{noPreview, commits("5"), applies("5"), settle}, want: "SourceChanged", recorded: "2"},
		"the basis was pushed away":              {steps: steps{wiped, settle, commits("5"), settle}, want: "SourceChanged", recorded: "2"},
	} {
		t.Run(name, func(t *testing.T) {
			g, w := NewWithT(t), newWorld(t, 1, map[string]bool{})
			w.cluster.beforeStore = func(*v1.GitOpsStatus) {} // Its newer value is always 5.
			for _, step := range c.steps {
				step(w)
			}
			p, source := w.cluster.patch, standing.SourceOf(w.cluster.patch)
			g.Expect(standing.Condition(p.Status.Conditions, v1.ConditionSourceChanged).Reason).To(Equal(c.want))
			g.Expect(source.Record.Values).To(ConsistOf(v1.GitValue{Path: replicas.Path, Value: c.recorded}))
			g.Expect(standing.Remedy(p).State).To(Equal(c.remedy), standing.Remedy(p).Message)
			g.Expect(w.host.pulls).To(HaveLen(c.pulls))
			g.Expect(w.host.open()).To(BeEmpty())
			g.Expect(decideSource(source)).To(Equal(sourceAtRest))
		})
	}
}

func TestEachRevisionIsRenderedOnce(t *testing.T) {
	g, w := NewWithT(t), newWorld(t, 1, map[string]bool{})
	w.settle()
	w.push()
	w.settle()
	g.Expect(w.host.renders).To(Equal(2))
	g.Expect(w.state().Undeclared).To(Equal(w.host.main))
	g.Expect(hasWork(w.cluster.patch, w.host)).To(BeFalse())
}

func TestTheWaitForGitIsNotProlongedByEachCommit(t *testing.T) {
	g, w := NewWithT(t), newWorld(t, 1, map[string]bool{})
	w.settle()
	report := func() time.Duration {
		w.clock.Step(time.Minute)
		w.push()
		w.sync()
		w.assess()
		return w.state().Watch.Since.Sub(noon)
	}
	g.Expect(report()).To(Equal(time.Minute))
	g.Expect(report()).To(Equal(time.Minute))
	w.settle()
	g.Expect(report()).To(Equal(3 * time.Minute))
}

func TestALongValueIsComparedByItsDigest(t *testing.T) {
	g, f := NewWithT(t), given()
	f.state.Watch = &v1.SourceWatch{Grant: f.grant.Digest, Since: metav1.NewTime(noon)}
	s := &situation{patch: f.patch, target: settings, live: &unstructured.Unstructured{}, fields: []v1.FieldChange{{Path: "/data/text", After: `"short"`}}}
	look := func(letter string) *v1.SourceChange {
		rendered := map[string]any{"apiVersion": "v1", "data": map[string]any{"text": strings.Repeat(letter, recordRoom)}}
		decideReading(f, readValues(s, f.source(), nil, "c0de", &unstructured.Unstructured{Object: rendered})).applyTo(f.state)
		return f.state.Source.Change
	}
	g.Expect(look("a")).To(BeNil())
	g.Expect(f.state.Source.Values).To(ConsistOf(HaveField("Value", BeEmpty())))
	g.Expect(look("a")).To(BeNil())
	g.Expect(look("b").Message).To(ContainSubstring("at c0de, /data/text is a long value where it was a long value. The patch has stopped"))
}
