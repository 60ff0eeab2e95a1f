package decide_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/approvals"
	"github.com/countersign/countersign/internal/audit"
	"github.com/countersign/countersign/internal/hold"
	"github.com/countersign/countersign/internal/patch"
	"github.com/countersign/countersign/internal/patch/decide"
	"github.com/countersign/countersign/internal/standing"
	"github.com/countersign/countersign/internal/target"
)

// world is one ConfigMap, its patches and a clock. It gives decisions their facts and carries out their plans.
type world struct {
	t   testing.TB
	now time.Time

	// data is nil while the target does not exist. owners names the field manager of each key.
	data, owners, annotations map[string]string
	incarnation, version      int
	unhealthy, labelled       bool
	// generation counts the changes of values, and replaced is the size before the last of those.
	generation int64
	replaced   string

	patches  []*v1alpha1.ObjectPatch
	made     int
	proposal *v1alpha1.Proposal

	window, ownerHold        decide.Hold
	refusal                  *approvals.Refusal
	autoscaled               string
	laterMoved, holdObstacle string
	// These fail every read, dry run, write or release while they are set.
	readErr, dryRunErr, writeErr, releaseErr error
	// mishap befalls the next write.
	mishap mishap

	// wakes holds when each patch asked to be looked at. Time alone brings no other pass.
	wakes map[types.UID]time.Time
	// steps names every step that was planned, and writes counts those that changed the target's values.
	steps   []string
	writes  int
	records []audit.Record
	// onPlan sees each plan before it is carried out, and onWrite each write that is made.
	onPlan  func(decide.Facts, decide.Plan)
	onWrite func(p *v1alpha1.ObjectPatch, intent audit.Record)
}

type mishap int

const (
	none mishap = iota
	crashBefore
	crashAfter
	answerLost
)

var errTimeout = errors.New("timed out")

// settle looks at every patch, as a change to the target or to any of them would, until nothing changes.
func (w *world) settle() {
	for range 30 {
		busy := false
		for _, p := range w.patches {
			busy = w.pass(p) || busy
		}
		if !busy {
			return
		}
	}
	w.t.Fatalf("The patches do not come to rest. The last steps were %v.", w.steps[len(w.steps)-30:])
}

// wait lets time pass, and stops wherever a patch has asked to be woken.
func (w *world) wait(d time.Duration) {
	end := w.now.Add(d)
	for {
		var next time.Time
		for _, p := range w.patches {
			next = decide.Earliest(next, w.wakes[p.UID])
		}
		if next.IsZero() || next.After(end) {
			break
		}
		w.sleepUntil(next)
		w.settle()
	}
	w.sleepUntil(end)
}

func (w *world) sleepUntil(moment time.Time) {
	if moment.After(w.now) {
		w.now = moment
	}
}

// pass reports whether it changed anything.
func (w *world) pass(p *v1alpha1.ObjectPatch) bool {
	before, version := p.DeepCopy(), w.version
	facts := decide.Facts{Patch: before, Grants: map[types.UID]*v1alpha1.Grant{}, Signed: map[v1alpha1.Signature]bool{}}
	plan := decide.Next(facts, w.now)
	for wrote := false; ; {
		w.steps = append(w.steps, reflect.TypeOf(plan.Step).Name())
		if w.onPlan != nil {
			w.onPlan(facts, plan)
		}
		switch step := plan.Step.(type) {
		case decide.Read:
			w.learn(&facts, step)
			plan = decide.Next(facts, w.now)
			continue
		case decide.Write:
			answer, survived := w.write(p, plan, step)
			if !survived {
				return true
			}
			plan, wrote = step.Then(answer, w.now), true
			continue
		case decide.Release:
			w.records = append(w.records, plan.Records...)
			plan = step.Then(w.release(step), w.now)
			continue
		case decide.Label:
			w.store(p, plan)
			result := &unstructured.Unstructured{Object: step.After}
			if w.writeErr == nil {
				w.labelled = hold.Labelled(result)
				w.version++
			}
			plan = step.Then(result, w.writeErr, w.now)
			continue
		case decide.Verdict, decide.Leave:
			w.store(p, plan)
		case decide.Consume:
			w.store(p, plan)
			maps.DeleteFunc(p.Annotations, func(key, _ string) bool { return slices.Contains(decide.ApplyAnnotations, key) })
		case decide.Fail:
			if wrote {
				w.store(p, plan)
			}
			plan.Again = w.now.Add(30 * time.Second)
		}
		w.wakes[p.UID] = plan.Again
		return w.version != version || !reflect.DeepEqual(before, p)
	}
}

func (w *world) store(p *v1alpha1.ObjectPatch, plan decide.Plan) {
	w.records = append(w.records, plan.Records...)
	p.Status = *plan.Patch.GetStatus().DeepCopy()
}

func (w *world) learn(f *decide.Facts, read decide.Read) {
	switch read := read.(type) {
	case decide.ReadKind:
		f.Kind = decide.Know(decide.Kind{Resource: schema.GroupResource{Resource: "configmaps"}})
	case decide.ReadGrant:
		f.Grants[read.Of.GetUID()] = validGrant(read.Of)
	case decide.ReadOthers:
		f.Others.Known = true
		for _, other := range w.patches {
			if other.UID != f.Patch.GetUID() {
				f.Others.Value = append(f.Others.Value, other)
			}
		}
	case decide.ReadOrder:
		f.OrderSigned = decide.Know(f.Patch.GetStatus().RevertOrder.Digest == signed(f.Patch))
	case decide.ReadOwed:
		f.OwedSigned = decide.Know(validGrant(read.As) != nil && read.As.GetStatus().Grant.Signature.Value != "forged")
	case decide.ReadElsewhere:
		f.Elsewhere = decide.Know(decide.Target{})
	case decide.ReadProposal:
		if read.Fresh {
			f.FreshProposal = decide.Know(w.proposal)
		} else {
			f.CachedProposal = decide.Know(w.proposal)
		}
	default:
		w.learnOfTarget(f, read)
	}
}

func (w *world) learnOfTarget(f *decide.Facts, read decide.Read) {
	switch read := read.(type) {
	case decide.ReadTarget:
		if f.Target = decide.Know(decide.Target{Err: w.readErr}); w.readErr == nil {
			f.Target.Value.Live = w.live()
		}
	case decide.RunSpec:
		change, err := read.Of.Apply(context.Background(), f.Target.Value.Live.Object)
		f.Run = decide.Know(decide.Run{Change: change, Err: err})
	case decide.Probe:
		f.Probe = decide.Know(w.dryRun(read.Edit))
	case decide.Preflight:
		f.Preflight = decide.Know(w.dryRun(read.Edit))
	case decide.ReadAutoscalers:
		if f.Autoscalers.Known = true; slices.Contains(approvals.FieldPaths(read.Fields), w.autoscaled) {
			f.Autoscalers.Value = map[string]string{w.autoscaled: "an autoscaler"}
		}
	case decide.ReadPermit:
		f.Permits = append(f.Permits, decide.Permit{Paths: read.Paths, Refusal: w.refusal, Window: w.inForce(w.window)})
	case decide.ReadOwnerHold:
		f.OwnerHold = decide.Know(w.inForce(w.ownerHold))
	case decide.ReadSigned:
		f.Signed[read.Order.Signature] = read.Order.Signature.Value == signed(f.Patch)
	case decide.ReadHoldObstacle:
		f.HoldObstacle = decide.Know(w.holdObstacle)
	case decide.TryValues:
		f.AsStored = decide.Know(w.edit(read.Edit).After)
	case decide.ReadLater:
		f.LaterMoved = decide.Know(w.laterMoved)
	default:
		w.t.Fatalf("Nothing answers %T.", read)
	}
}

func (w *world) inForce(wait decide.Hold) decide.Hold {
	if w.now.Before(wait.Until) {
		return wait
	}
	return decide.Hold{}
}

func validGrant(p v1alpha1.Patch) *v1alpha1.Grant {
	if status := p.GetStatus(); standing.Granted(p) && status.Grant.Digest != status.VoidedDigest {
		return status.Grant
	}
	return nil
}

// signed stands for a signature, which covers one generation of one patch.
func signed(p v1alpha1.Patch) string { return fmt.Sprint(p.GetUID(), "/", p.GetGeneration()) }

func (w *world) edit(edit decide.Edit) *patch.Change {
	change, err := edit(w.live().Object)
	if err != nil {
		w.t.Fatalf("A planned edit does not fit: %v", err)
	}
	return change
}

func (w *world) dryRun(edit decide.Edit) decide.Trial {
	if w.dryRunErr != nil {
		return decide.Trial{Err: w.dryRunErr}
	}
	change := w.edit(edit)
	return decide.Trial{Plan: target.Outcome(change, &unstructured.Unstructured{Object: change.After}), On: change.Before}
}

func (w *world) write(p *v1alpha1.ObjectPatch, plan decide.Plan, step decide.Write) (_ decide.Answer, survived bool) {
	w.sleepUntil(step.NotBefore)
	w.store(p, plan)
	p.Status.PendingWrite = fmt.Sprint(w.version)
	mishap := w.mishap
	w.mishap = none
	switch {
	case mishap == crashBefore:
		return decide.Answer{}, false
	case target.Transient(w.writeErr):
		return decide.Answer{Err: w.writeErr, Pending: p.Status.PendingWrite}, true
	case w.writeErr != nil:
		return decide.Answer{Err: w.writeErr}, true
	}
	if w.onWrite != nil {
		w.onWrite(p, plan.Records[len(plan.Records)-1])
	}
	change, generation := w.edit(step.Edit), w.generation+1
	for _, f := range change.Fields {
		if f.Before != f.After {
			w.put(v1alpha1.FieldManager, strings.TrimPrefix(f.Path, "/data/"), strings.Trim(f.After, `"`))
		}
	}
	result := &unstructured.Unstructured{Object: change.After}
	w.generation, w.labelled = generation, hold.Labelled(result)
	result.SetGeneration(generation)
	w.writes++
	if mishap == answerLost {
		return decide.Answer{Err: errTimeout, Pending: p.Status.PendingWrite}, true
	}
	return decide.Answer{Change: change, Result: result}, mishap != crashAfter
}

func (w *world) release(step decide.Release) error {
	if w.releaseErr != nil {
		return w.releaseErr
	}
	after := target.OwnersOf(&unstructured.Unstructured{Object: step.After})
	maps.DeleteFunc(w.owners, func(key, manager string) bool { return !slices.Contains(after.Managers("/data/"+key), manager) })
	w.version++
	return nil
}

// put sets a key of the target, or removes it if the value is empty.
func (w *world) put(manager, key, value string) {
	if w.generation++; key == "size" {
		w.replaced = w.data[key]
	}
	if w.data[key], w.owners[key] = value, manager; value == "" {
		delete(w.data, key)
		delete(w.owners, key)
	}
	w.version++
}

func (w *world) live() *unstructured.Unstructured {
	if w.data == nil {
		return nil
	}
	data, managed := map[string]any{}, []any{}
	for key, value := range w.data {
		data[key] = value
	}
	for _, manager := range slices.Compact(slices.Sorted(maps.Values(w.owners))) {
		owned := map[string]any{}
		for key := range w.owners {
			if w.owners[key] == manager {
				owned["f:"+key] = map[string]any{}
			}
		}
		managed = append(managed, map[string]any{"manager": manager, "operation": "Update", "fieldsV1": map[string]any{"f:data": owned}})
	}
	live := &unstructured.Unstructured{Object: map[string]any{"apiVersion": "v1", "kind": "ConfigMap", "data": data, "metadata": map[string]any{
		"namespace": "shop", "name": "it", "uid": fmt.Sprint("target-", w.incarnation), "resourceVersion": fmt.Sprint(w.version), "managedFields": managed,
	}}}
	live.SetAnnotations(w.annotations)
	if live.SetGeneration(w.generation); w.labelled {
		live.Object = hold.WithLabel(live.Object, true)
	}
	if w.unhealthy {
		live.Object["status"] = map[string]any{"conditions": []any{map[string]any{"type": "Stalled", "status": "True", "message": "stuck"}}}
	}
	return live
}
