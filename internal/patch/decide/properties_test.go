package decide_test

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/audit"
	"github.com/countersign/countersign/internal/patch"
	"github.com/countersign/countersign/internal/patch/decide"
	"github.com/countersign/countersign/internal/standing"
)

const (
	seeds, eventsPerSeed = 100, 40
	repairLimit          = 2
)

func pick[T any](r *rand.Rand, from ...T) T { return from[r.IntN(len(from))] }

// anySpec has a stabilization window that outlasts the test, so a cycle has one streak of repairs.
func anySpec(r *rand.Rand) string {
	return pick(r, large, largeBlue, huge, "patch: {data: {colour: null, shape: round}}") + pick(r, "", anHour) + pick(r, "", "", "", ", verify: {timeout: 5m}") +
		fmt.Sprintf(", drift: {retryInterval: %s, retryAmount: %d, stabilizationWindow: 9000h}", pick(r, "1ms", "1ms", "1m"), repairLimit)
}

func anyEvent(r *rand.Rand) (string, event) {
	spec, d := anySpec(r), pick(r, time.Second, 3*time.Minute, 61*time.Minute)
	kinds := []struct {
		weight int
		name   string
		event  event
	}{
		{4, "approve", func(w *world, p *v1alpha1.ObjectPatch) {
			if validGrant(p) == nil {
				approve(w, p)
			}
		}},
		{2, "another: " + spec, rival(spec)},
		{2, "supersede: " + spec, supersede(spec)},
		{1, "edit: " + spec, edit(spec)},
		{1, "start over", startOver},
		{1, "undo", orderUndo},
		{1, "hand over", handOver},
		{1, "delete", remove},
		{9, "drift", drift},
		{2, "drift of colour", overwrite("colour", "green")},
		{1, "delete the target", vanish},
		{2, "recreate the target", recreate},
		{1, "health flips", given(func(w *world) { w.unhealthy = !w.unhealthy })},
		{1, "remedy opens", remedy(v1alpha1.RemedyPullRequest, v1alpha1.RemedyOpen)},
		{1, "rule is active", remedy(v1alpha1.RemedyIgnoreRule, v1alpha1.RemedyActive)},
		{1, "writes are refused", failWrites(errRefused)},
		{1, "writes time out", failWrites(errTimeout)},
		{4, "writes work", failWrites(nil)},
		{1, "crash before the next write", next(crashBefore)},
		{1, "crash after the next write", next(crashAfter)},
		{1, "lose the next answer", next(answerLost)},
		{1, "drift around a crash", together(drift, crash, drift)},
		{1, fmt.Sprint("pause ", d), pause(d)},
		{1, fmt.Sprint("window closes ", d), closeWindow(d)},
		{5, fmt.Sprint("wait ", d), wait(d)},
		{1, fmt.Sprint("restart after ", d), restart(d)},
		{1, "approvals expire", restart(25 * time.Hour)},
	}
	var lots []int
	for i, kind := range kinds {
		for range kind.weight {
			lots = append(lots, i)
		}
	}
	drawn := kinds[pick(r, lots...)]
	return drawn.name, drawn.event
}

// referee keeps its own account of a world, and fails the test where a promise is broken.
type referee struct {
	*world
	story []string
	// repairs are counted by patch and cycle.
	repairs map[string]int
	// began holds when each generation of a patch first wrote, and retired why each patch retired.
	began   map[string]time.Time
	retired map[string]string
	// seen counts what the sequences reached, so that no promise holds for want of a case.
	seen map[string]int
}

func (r *referee) require(holds bool, p v1alpha1.Patch, promise string) {
	if !holds {
		r.t.Helper()
		r.t.Fatalf("Broken for %s at %s: %s.\nStatus: %+v\nEvents:\n%s", p.GetName(), r.now, promise, p.GetStatus(), strings.Join(r.story, "\n"))
	}
}

func (r *referee) checkPlan(facts decide.Facts, plan decide.Plan) {
	switch plan.Step.(type) {
	case decide.Write, decide.Release:
		undoes := facts.OwedSigned.Value && plan.Records[len(plan.Records)-1].Type == audit.TypeUndo
		r.require(validGrant(facts.Patch) != nil || undoes, facts.Patch, "nothing is written without a grant")
		r.require(!standing.Retired(facts.Patch), facts.Patch, "a retired patch writes nothing")
		r.require(plan.Records[len(plan.Records)-1].Stage == audit.Intent, facts.Patch, "a write has its intent on record")
	}
}

func (r *referee) checkWrite(p *v1alpha1.ObjectPatch, intent audit.Record) {
	r.seen[string(intent.Type)]++
	if intent.Type == audit.TypeUndo {
		return
	}
	r.require(patch.Paused(p.Annotations, r.live().Object, r.now).Why == "", p, "only an undo is written in a pause")
	r.require(!r.now.Before(r.window.Until), p, "only an undo is written in a closed window")
	r.require(p.Status.UndoReason == "", p, "a change that is being undone is not made again")
	r.require(len(p.Status.Undo) > 0, p, "the way back is stored before the write")
	if !standing.Applied(p) {
		r.require(r.now.Before(p.Status.Grant.Deadline.Time), p, "an approval that has expired is not used")
		r.require(p.Status.Grant.Predicted || len(patch.Moved(p.Status.Grant.Fields, r.live().Object)) == 0, p, "a first write replaces what the approvers saw")
	}
	if intent.Type == audit.TypeRepair {
		cycle := fmt.Sprint(p.UID, "/", p.Status.Cycle)
		r.repairs[cycle]++
		r.require(r.repairs[cycle] <= repairLimit, p, "there are never more repairs than the limit")
	}
}

// checkAtRest runs once the patches have settled.
func (r *referee) checkAtRest(p *v1alpha1.ObjectPatch) {
	r.seen[standing.Reason(p)]++
	if reason, was := r.retired[p.Name]; was {
		r.require(standing.Retired(p) && p.Status.Reason == reason, p, "Retired is final")
	}
	if standing.Retired(p) {
		r.retired[p.Name] = p.Status.Reason
		r.require(r.wakes[p.UID].IsZero(), p, "a retired patch waits for nothing")
		return
	}
	if _, known := r.began[signed(p)]; !known && standing.Applied(p) {
		r.began[signed(p)] = p.Status.FirstAppliedTime.Time
	}
	if began, known := r.began[signed(p)]; known && p.Spec.RevertAfter != "" {
		due, wake := began.Add(time.Hour), r.wakes[p.UID]
		r.require(!wake.IsZero(), p, "a temporary change always has a timer")
		r.require(!wake.After(due) || standing.UndoFailing(p), p, "a temporary change is woken for its undo, or that is being tried")
	}
}

// checkPure decides twice on the same facts.
func (r *referee) checkPure(facts decide.Facts, _ decide.Plan) {
	stored, live := facts.Patch.DeepCopyObject(), facts.Target.Value.Live.DeepCopy()
	one, two := decide.Next(facts, r.now), decide.Next(facts, r.now)
	one.Step, two.Step = nil, nil
	r.require(reflect.DeepEqual(one, two), facts.Patch, "the same facts give the same plan")
	r.require(reflect.DeepEqual(stored, facts.Patch) && reflect.DeepEqual(live, facts.Target.Value.Live), facts.Patch, "deciding changes no fact")
}

func TestPromisesHoldOverAnySequence(t *testing.T) {
	seen := map[string]int{}
	for seed := range uint64(seeds) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			r := &referee{world: newWorld(t), repairs: map[string]int{}, began: map[string]time.Time{}, retired: map[string]string{}, seen: seen}
			r.onPlan, r.onWrite = r.checkPlan, r.checkWrite
			if seed%20 == 0 {
				r.onPlan = func(facts decide.Facts, plan decide.Plan) {
					r.checkPlan(facts, plan)
					r.checkPure(facts, plan)
				}
			}
			r.play(rand.New(rand.NewPCG(seed, 0)))
		})
	}
	if seen["seeds"] < seeds {
		return // Only some were chosen, or one has failed.
	}
	for _, want := range []string{
		string(audit.TypeWrite), string(audit.TypeRepair), string(audit.TypeUndo), v1alpha1.ReasonAwaitingApproval, v1alpha1.ReasonNotApproved,
		v1alpha1.ReasonPaused, v1alpha1.ReasonWindowClosed, v1alpha1.ReasonRetrying, v1alpha1.ReasonLivePatchRejected, v1alpha1.ReasonDriftRetryLimitExceeded,
		v1alpha1.ReasonTargetAlreadyClaimed, v1alpha1.ReasonTargetMissing, v1alpha1.ReasonSuperseded, v1alpha1.ReasonReverted, v1alpha1.ReasonHandedOver,
		v1alpha1.ReasonUndoIncomplete,
	} {
		if seen[want] < 10 {
			t.Errorf("The sequences reached %s only %d times.", want, seen[want])
		}
	}
}

func (r *referee) play(random *rand.Rand) {
	for range eventsPerSeed {
		name, event := anyEvent(random)
		if len(r.patches) == 0 {
			spec := anySpec(random)
			r.add(spec)
			name, event = "create and approve: "+spec, approve
		}
		p := pick(random, r.patches...)
		r.story = append(r.story, p.Name+": "+name)
		r.happen(p, event)
		for _, p := range r.patches {
			r.checkAtRest(p)
		}
	}
	r.story = append(r.story, "writes work, and a day passes")
	r.happen(nil, failWrites(nil), wait(24*time.Hour))
	for _, p := range r.patches {
		r.checkAtRest(p)
		r.require(standing.Retired(p) || !standing.Applied(p) || p.Spec.RevertAfter == "", p, "no temporary change outlives its time")
		r.require(p.Status.Owed == nil, p, "no undo stays owed")
	}
	r.seen["seeds"]++
}
