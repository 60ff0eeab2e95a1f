package decide_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/patch"
	"github.com/countersign/countersign/internal/patch/decide"
	"github.com/countersign/countersign/internal/standing"
)

const (
	large     = "patch: {data: {size: large}}"
	largeBlue = "patch: {data: {size: large, colour: blue}}"
	huge      = "patch: {data: {size: huge}}"
	repairs   = ", drift: {retryInterval: 1ms, retryAmount: 2}"
	anHour    = ", revertAfter: 1h"
)

var (
	errRefused = apierrors.NewBadRequest("not on my watch")
	errNoRight = apierrors.NewForbidden(schema.GroupResource{}, "it", errors.New(`it cannot touch configmaps in API group ""`))
)

// event is something that happens. Where it concerns one patch, that is p.
type event func(w *world, p *v1alpha1.ObjectPatch)

func newWorld(t testing.TB) *world {
	w := &world{t: t, now: time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC), wakes: map[types.UID]time.Time{}, annotations: map[string]string{}}
	recreate(w, nil)
	return w
}

// add creates a patch without a grant.
func (w *world) add(spec string) *v1alpha1.ObjectPatch {
	w.made++
	name := fmt.Sprint("patch-", w.made)
	p := &v1alpha1.ObjectPatch{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: name, UID: types.UID(name), Annotations: map[string]string{}}}
	edit(spec)(w, p)
	w.patches = append(w.patches, p)
	return p
}

func (w *world) happen(p *v1alpha1.ObjectPatch, events ...event) {
	for _, e := range events {
		e(w, p)
		w.settle()
	}
}

// together makes one event of several, with no pass between them.
func together(events ...event) event {
	return func(w *world, p *v1alpha1.ObjectPatch) {
		for _, e := range events {
			e(w, p)
		}
	}
}

func edit(spec string) event {
	return func(w *world, p *v1alpha1.ObjectPatch) {
		p.Generation++
		p.Spec = v1alpha1.PatchSpec{TargetRef: v1alpha1.TargetRef{APIVersion: "v1", Kind: "ConfigMap", Name: "it"}}
		if err := yaml.UnmarshalStrict([]byte("{"+spec+"}"), &p.Spec); err != nil {
			w.t.Fatal(err)
		}
	}
}

// approve grants a patch for a day, on a preview of the target as it now is.
func approve(w *world, p *v1alpha1.ObjectPatch) {
	var live map[string]any
	if w.data != nil {
		live = w.live().Object
	}
	fields, _ := patch.Predict(&p.Spec, live) // A spec that does not fit has no fields.
	w.now = w.now.Add(time.Microsecond)
	p.Status.Grant = &v1alpha1.Grant{
		Action: v1alpha1.ActionApply, Digest: fmt.Sprint(p.Name, w.now), Generation: p.Generation, ApprovedBy: "approver1", Fields: fields,
		Predicted: live == nil, IssuedAt: metav1.NewMicroTime(w.now), Deadline: new(metav1.NewTime(w.now.Add(24 * time.Hour))),
	}
}

func approveWith(terms func(*v1alpha1.Grant)) event {
	return func(w *world, p *v1alpha1.ObjectPatch) {
		approve(w, p)
		terms(p.Status.Grant)
	}
}

// rival approves another patch, which supersedes none.
func rival(spec string) event {
	return func(w *world, _ *v1alpha1.ObjectPatch) { approve(w, w.add(spec)) }
}

func supersede(spec string) event {
	return func(w *world, p *v1alpha1.ObjectPatch) {
		approveWith(func(g *v1alpha1.Grant) { g.Supersedes = []v1alpha1.PatchRef{p.Ref()} })(w, w.add(spec))
	}
}

func remove(w *world, p *v1alpha1.ObjectPatch) {
	w.patches = slices.DeleteFunc(w.patches, func(other *v1alpha1.ObjectPatch) bool { return other == p })
}

func orderUndo(_ *world, p *v1alpha1.ObjectPatch) {
	p.Status.RevertOrder = &v1alpha1.Order{Action: v1alpha1.ActionRevert, Digest: signed(p), Approvers: approvers, Signature: v1alpha1.Signature{Value: signed(p)}}
}

func annotate(key, value string) event {
	return func(_ *world, p *v1alpha1.ObjectPatch) { p.Annotations[key] = value }
}

var startOver = annotate(v1alpha1.AnnotationApplyPatch, "true")

func remedy(kind v1alpha1.RemedyType, state v1alpha1.RemedyState) event {
	return func(_ *world, p *v1alpha1.ObjectPatch) {
		p.Status.GitOps = &v1alpha1.GitOpsStatus{Remedy: &v1alpha1.Remedy{Type: kind, State: state, Order: "first"}}
	}
}

func handOver(_ *world, p *v1alpha1.ObjectPatch) {
	p.Status.GitOps = &v1alpha1.GitOpsStatus{HandedOverAt: "abc123"}
}

func overwrite(key, value string) event {
	return func(w *world, _ *v1alpha1.ObjectPatch) {
		if w.data != nil {
			w.put("intruder", key, value)
		}
	}
}

var drift = overwrite("size", "tiny")

func vanish(w *world, _ *v1alpha1.ObjectPatch) { w.data = nil }

func recreate(w *world, _ *v1alpha1.ObjectPatch) {
	w.data, w.owners = map[string]string{}, map[string]string{}
	w.incarnation++
	w.labelled = false
	w.put("creator", "size", "small")
	w.put("creator", "colour", "red")
}

func pause(d time.Duration) event {
	return func(w *world, _ *v1alpha1.ObjectPatch) {
		w.annotations[v1alpha1.AnnotationPauseUntil] = w.now.Add(d).Format(time.RFC3339Nano)
		w.version++
	}
}

func closeWindow(d time.Duration) event {
	return func(w *world, _ *v1alpha1.ObjectPatch) {
		w.window = decide.Hold{Until: w.now.Add(d), Why: "The window is closed."}
	}
}

func wait(d time.Duration) event { return func(w *world, _ *v1alpha1.ObjectPatch) { w.wait(d) } }

func failWrites(err error) event { return func(w *world, _ *v1alpha1.ObjectPatch) { w.writeErr = err } }

func next(m mishap) event { return func(w *world, _ *v1alpha1.ObjectPatch) { w.mishap = m } }

// restart forgets every timer, and is away for a while.
func restart(away time.Duration) event {
	return func(w *world, _ *v1alpha1.ObjectPatch) {
		clear(w.wakes)
		w.now = w.now.Add(away)
	}
}

// crash gives the patch one pass, which dies just after its write.
func crash(w *world, p *v1alpha1.ObjectPatch) {
	w.mishap = crashAfter
	w.pass(p)
}

func given(change func(*world)) event { return func(w *world, _ *v1alpha1.ObjectPatch) { change(w) } }

// row spells where a patch stands.
func row(p *v1alpha1.ObjectPatch) string {
	return strings.TrimSpace(fmt.Sprint(p.Status.State, " ", standing.Reason(p)))
}

// history spells a patch's audit records. Like the log, it keeps the first of those with one id.
func (w *world) history(p *v1alpha1.ObjectPatch) string {
	var lines []string
	seen := map[string]bool{}
	for _, r := range w.records {
		if r.Patch.UID == p.UID && !seen[r.ID] {
			seen[r.ID] = true
			lines = append(lines, strings.Join(strings.Fields(fmt.Sprint(r.Type, " ", r.Stage, " ", r.Result)), " "))
		}
	}
	return strings.Join(lines, ", ")
}
