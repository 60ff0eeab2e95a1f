package hold_test

import (
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/gitops"
	"github.com/countersign/countersign/internal/hold"
)

var now = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

func object(g Gomega, spec string) *unstructured.Unstructured {
	text, err := yaml.YAMLToJSON([]byte("{apiVersion: example.com/v1, kind: Thing, metadata: {uid: it, labels: {countersign.dev/held: 'true'}}, spec: {" + spec + "}}"))
	g.Expect(err).NotTo(HaveOccurred())
	obj := &unstructured.Unstructured{}
	g.Expect(obj.UnmarshalJSON(text)).To(Succeed())
	return obj
}

// holding returns a patch that holds the fields, of which Git has the old values.
func holding(fields ...v1alpha1.FieldChange) *v1alpha1.ObjectPatch {
	p := &v1alpha1.ObjectPatch{}
	p.Status.Grant, p.Status.Undo = &v1alpha1.Grant{Action: v1alpha1.ActionKeep, Digest: "grant"}, fields
	p.Status.Hold = &v1alpha1.Hold{
		State: v1alpha1.HoldActive, Digest: "grant", TargetUID: "it", Owner: v1alpha1.GitOpsOwner{Kind: "Application"}, Until: new(metav1.NewTime(now.Add(time.Hour))),
	}
	for _, f := range fields {
		p.Status.Hold.Fields = append(p.Status.Hold.Fields, v1alpha1.HeldField{Path: f.Path, Pinned: f.Pinned, Git: []string{hold.Spelling(f.Before)}})
	}
	return p
}

func field(path, before, after string) v1alpha1.FieldChange {
	return v1alpha1.FieldChange{Path: "/spec" + path, Before: before, After: after}
}

func TestWhatAHoldMakesOfAnUpdate(t *testing.T) {
	const passes = "as asked"
	size, long := holding(field("/size", "1", "2")), strings.Repeat("x", 5000)
	memory := holding(field("/items/[name=a]/size", "1", "2"))
	added := holding(field("/items/[name=b]", "", `{"name":"b"}`))
	limit := holding(field("/items/[name=a]/limits/size", "", "2"))
	limit.Status.UndoParents = []string{"/spec/items/[name=a]/limits"}
	clusterIP := holding(field("/type", `"NodePort"`, `"ClusterIP"`), v1alpha1.FieldChange{Path: "/spec/nodePort", Before: "30000", SideEffect: true})
	shared := holding(field("/box", `{"x":1,"y":1}`, `{"x":2,"y":2}`))
	shared.Status.Ceded = []string{"/spec/box/y"}
	lost := holding(field("/x", "1", "2"), field("/y", "1", "2"))
	lost.Status.Undo, lost.Status.Ceded = lost.Status.Undo[:1], []string{"/spec/y"}
	for _, c := range []struct {
		name             string
		p                *v1alpha1.ObjectPatch
		old, asked, want string
	}{
		{"self-heal", size, "size: 2", "size: 1", "size: 2"},
		{"an unrelated commit", size, "size: 2, id: 1", "size: 1, id: 9007199254740993", "size: 2, id: 9007199254740993"},
		{"a newer value", size, "size: 2", "size: 3", passes},
		{"a field that Git has since dropped", size, "size: 2", "", passes},
		{"self-heal over a person's value", size, "size: 3", "size: 1", passes},
		{"before the write", size, "size: 1", "size: 1", passes},
		{"a long value", holding(field("/text", `"`+long+`"`, `"short"`)), "text: short", "text: " + long, "text: short"},
		{"a reordered list", memory, "items: [{name: a, size: 2}, {name: b, size: 1}]", "items: [{name: b, size: 1}, {name: a, size: 1}]", "items: [{name: b, size: 1}, {name: a, size: 2}]"},
		{"an item that Git has dropped", memory, "items: [{name: a, size: 2}]", "items: [{name: b, size: 1}]", passes},
		{"an item that has become two", memory, "items: [{name: a, size: 2}]", "items: [{name: a, size: 1}, {name: a, size: 1}]", passes},
		{"a removed field", holding(field("/limits/size", "1", "")), "id: 1", "id: 1, limits: {size: 1}", "id: 1"},
		{"a removed field of an item that returns", holding(field("/items/[name=a]/size", "1", "")), "items: []", "items: [{name: a, size: 1}]", passes},
		{"a removed item", holding(field("/items/[name=a]", `{"name":"a"}`, "")), "items: [{name: b}]", "items: [{name: a}, {name: b}]", "items: [{name: b}]"},
		{"an added item", added, "items: [{name: a}, {name: b}, {name: c}]", "items: [{name: a}, {name: c}]", "items: [{name: a}, {name: b}, {name: c}]"},
		{"an added item without its list", added, "items: [{name: b}]", "", "items: [{name: b}]"},
		{"an added field and its parent", limit, "items: [{name: a, limits: {size: 2}}]", "items: [{name: a}]", "items: [{name: a, limits: {size: 2}}]"},
		{"an added field of a dropped item", limit, "items: [{name: a, limits: {size: 2}}]", "items: [{name: b}]", passes},
		{"an added field of a dropped object", holding(field("/probe/timeout", "", "5")), "probe: {port: 80, timeout: 5}", "", passes},
		{"a side effect", clusterIP, "type: ClusterIP", "type: NodePort, nodePort: 30000", "type: ClusterIP"},
		{"a side effect of a newer value", clusterIP, "type: ClusterIP", "type: LoadBalancer, nodePort: 30000", passes},
		{"a field that a newer patch has a leaf of", shared, "box: {x: 2, 'y': 3}", "box: {x: 1, 'y': 1}", "box: {x: 2, 'y': 1}"},
		{"a field that was lost", lost, "x: 2, 'y': 2", "x: 1, 'y': 1", "x: 2, 'y': 1"},
		{"a paused target", size, "size: 2, template: {metadata: {annotations: {countersign.dev/pause-until: '2031-01-01'}}}", "size: 1", passes},
	} {
		t.Run(c.name, func(t *testing.T) {
			g := NewWithT(t)
			update := hold.Update{Manager: "argocd-controller", Old: object(g, c.old), New: object(g, c.asked)}
			update.New.SetLabels(nil)
			g.Expect(update.Concerns(c.p, now)).To(BeTrue())
			g.Expect(update.Preserve(c.p, now) == nil).To(Equal(c.want == passes))
			g.Expect(update.New).To(Equal(object(g, strings.Replace(c.want, passes, c.asked, 1))))
			g.Expect(update.Old).To(Equal(object(g, c.old)))
		})
	}
}

func TestAHoldConcernsOnlyItsOwnerAndObjectWhileItLasts(t *testing.T) {
	type patch = v1alpha1.ObjectPatch
	for name, change := range map[string]func(*hold.Update, *patch){
		"a person":     func(u *hold.Update, _ *patch) { u.Manager = "kubectl-patch" },
		"another tool": func(u *hold.Update, _ *patch) { u.Manager = "kustomize-controller" },
		"a namesake":   func(u *hold.Update, _ *patch) { u.Old.SetUID("another") },
		"no hold":      func(_ *hold.Update, p *patch) { p.Status.Hold = nil },
		"ended":        func(_ *hold.Update, p *patch) { p.Status.Hold.State, p.Status.Hold.Message = v1alpha1.HoldEnded, "" },
		"run out":      func(_ *hold.Update, p *patch) { p.Status.Hold.Until.Time = now },
		"edited":       func(_ *hold.Update, p *patch) { p.Generation++ },
		"deleted":      func(_ *hold.Update, p *patch) { p.DeletionTimestamp = new(metav1.NewTime(now)) },
	} {
		g, p := NewWithT(t), holding(field("/size", "1", "2"))
		update := hold.Update{Manager: "argocd-controller", Old: object(g, "size: 2"), New: object(g, "size: 1")}
		change(&update, p)
		g.Expect(update.Concerns(p, now)).To(BeFalse(), name)
	}
}

type replacer struct{ gitops.Behaviour }

func (replacer) Replaces(*unstructured.Unstructured) bool { return true }

func TestAHoldIsOfferedOnlyWhereItIsKnownToWork(t *testing.T) {
	g := NewWithT(t)
	under := func(kind string) *gitops.Found { return &gitops.Found{Owner: v1alpha1.GitOpsOwner{Kind: kind}} }
	live, replacing := object(g, ""), under("Application")
	replacing.Behaviour = replacer{}
	for kind, works := range map[string]bool{"Application": true, "Kustomization": true, "HelmRelease": false, "RootSync": false, "RepoSync": false} {
		unhindered := hold.Obstacle(under(kind), live) == ""
		g.Expect(unhindered).To(Equal(works), kind)
	}
	g.Expect(hold.Obstacle(replacing, live)).To(ContainSubstring("Replace=true"))
	live.SetAPIVersion("admissionregistration.k8s.io/v1")
	g.Expect(hold.Obstacle(under("Application"), live)).To(ContainSubstring("asks no webhook"))
	g.Expect([]v1alpha1.Duration{hold.Length(0), hold.Length(90 * time.Minute), hold.Length(20 * time.Second)}).To(Equal([]v1alpha1.Duration{"72h", "1h30m", "20s"}))
}
