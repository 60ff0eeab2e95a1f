package decide_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/approvals"
	"github.com/countersign/countersign/internal/audit"
	"github.com/countersign/countersign/internal/fieldpath"
	"github.com/countersign/countersign/internal/hold"
	"github.com/countersign/countersign/internal/patch"
	"github.com/countersign/countersign/internal/patch/decide"
	"github.com/countersign/countersign/internal/standing"
)

const argo = "argocd-controller"

var (
	application = v1alpha1.GitOpsOwner{Tool: v1alpha1.ToolArgoCD, Kind: "Application", Name: "shop"}
	gitValues   = []v1alpha1.GitValue{{Path: "/data/size", Value: `"small"`}, {Path: "/data/colour", Value: `"red"`}, {Path: "/data/shape"}}
	approvers   = []v1alpha1.Identity{{Username: "approver1"}}
	keep        = approveWith(toKeep)
	selfHeal    = ownerWrites("small")
	aMoment     = wait(time.Minute)
	// pastTheWebhook is a self-heal while no replica answers.
	pastTheWebhook = given(func(w *world) {
		if w.data != nil && w.data["size"] != "small" {
			w.put(argo, "size", "small")
		}
	})
)

func toKeep(g *v1alpha1.Grant) {
	g.Action, g.Kept = v1alpha1.ActionKeep, []v1alpha1.KeptChange{{Owner: application, Label: v1alpha1.LabelHeld, Git: gitValues}}
}

// ownerWrites sends a size through the webhook.
func ownerWrites(size string) event {
	return func(w *world, _ *v1alpha1.ObjectPatch) {
		if w.data == nil {
			return
		}
		update := hold.Update{Manager: argo, Old: w.live(), New: w.live()}
		_ = fieldpath.Set(update.New.Object, "/data/size", `"`+size+`"`)
		for _, p := range w.patches {
			if w.labelled && update.Concerns(p, w.now) {
				update.Preserve(p, w.now)
			}
		}
		if stored := strings.Trim(fieldpath.Lookup(update.New.Object, "/data/size"), `"`); stored != w.data["size"] {
			w.put(argo, "size", stored)
		}
	}
}

func orderKeep(_ *world, p *v1alpha1.ObjectPatch) {
	p.Status.GitOps = &v1alpha1.GitOpsStatus{Source: &v1alpha1.SourceRecord{Grant: p.Status.Grant.Digest, Values: gitValues}, Remedy: standing.GitOps(p).Remedy}
	p.Status.RemedyOrder = &v1alpha1.Order{Action: v1alpha1.ActionKeep, Digest: "keep " + signed(p), Owner: &application, Approvers: approvers, Signature: v1alpha1.Signature{Value: signed(p)}}
}

func extendHold(_ *world, p *v1alpha1.ObjectPatch) {
	p.Status.ExtendOrder = &v1alpha1.Order{
		Action: v1alpha1.ActionExtendHold, Digest: approvals.ActionDigest(p, v1alpha1.ActionExtendHold), Approvers: approvers, Signature: v1alpha1.Signature{Value: signed(p)},
	}
}

func steer(action v1alpha1.Action) event {
	return func(w *world, p *v1alpha1.ObjectPatch) {
		p.Status.SteerOrder = &v1alpha1.Order{Action: action, Digest: approvals.ActionDigest(p, action), Approvers: approvers, Time: metav1.NewTime(w.now)}
	}
}

func forge(_ *world, p *v1alpha1.ObjectPatch) {
	for _, order := range []*v1alpha1.Order{p.Status.RemedyOrder, p.Status.ExtendOrder, p.Status.RevertOrder} {
		if order != nil {
			order.Signature.Value = "forged"
		}
	}
}

func deleting(w *world, p *v1alpha1.ObjectPatch) { p.DeletionTimestamp = new(metav1.NewTime(w.now)) }

func keepAnother(spec string) event {
	return func(w *world, _ *v1alpha1.ObjectPatch) { keep(w, w.add(spec)) }
}

// reverting puts the pull request of the ordered undo in a state.
func reverting(state v1alpha1.RemedyState, merged v1alpha1.MergedChange) event {
	return func(_ *world, p *v1alpha1.ObjectPatch) {
		p.Status.GitOps.Remedy = &v1alpha1.Remedy{Type: v1alpha1.RemedyPullRequest, State: state, Order: p.Status.RevertOrder.Digest, Owner: &application, Reverts: &merged}
	}
}

func forbidHolds(why string) event { return given(func(w *world) { w.holdObstacle = why }) }

func TestHold(t *testing.T) {
	const (
		day, ended = 24 * time.Hour, "hold outcome Ended"
		blue       = "patch: {data: {colour: blue}}"
	)
	closed := remedy(v1alpha1.RemedyPullRequest, v1alpha1.RemedyClosed)
	gitMoves := func(_ *world, p *v1alpha1.ObjectPatch) {
		p.Status.GitOps = &v1alpha1.GitOpsStatus{Source: &v1alpha1.SourceRecord{Grant: p.Status.Grant.Digest, Change: &v1alpha1.SourceChange{Stopped: true}}}
	}
	// The change is at the tip, and the owner has been examined at an older commit.
	ownerAt := func(watch v1alpha1.SourceWatch) event {
		return func(w *world, p *v1alpha1.ObjectPatch) {
			gitMoves(w, p)
			p.Status.GitOps.Remedy = &v1alpha1.Remedy{Type: v1alpha1.RemedyPullRequest, State: v1alpha1.RemedyClosed, Order: "first"}
			watch.Grant, watch.Readable = p.Status.Grant.Digest, true
			p.Status.GitOps.Watch, p.Status.GitOps.Source.Examined, p.Status.GitOps.Source.Change.Revision = &watch, "older", "tip"
		}
	}
	behind := ownerAt(v1alpha1.SourceWatch{Revision: "older"})
	keepWith := func(change func(*v1alpha1.KeptChange)) event {
		return approveWith(func(g *v1alpha1.Grant) { toKeep(g); change(&g.Kept[0]) })
	}
	unknown, slip := keepWith(func(k *v1alpha1.KeptChange) { k.Git = nil }), together(pastTheWebhook, given(func(w *world) { w.settle() }), aMoment)
	var plain v1alpha1.MergedChange
	undoOpen, syncsChange := together(orderUndo, reverting(v1alpha1.RemedyOpen, plain)), ownerWrites("large")
	for _, s := range []struct {
		name, spec string
		events     []event
		// hold is the hold's state with a part of its message, and target the size and whether the label is on.
		hold, says, target string
		writes             int
		history            string
	}{
		{"is on record before the write", large, after(keep, selfHeal), "Active", "Argo CD", "large held", 1, "hold intent, write intent, write outcome Applied, hold outcome Started"},
		{"does not come with a plain approval", large, after(approve, selfHeal, aMoment), "", "", "small", 1, ""},
		{"outlasts a crash", large, after(next(crashAfter), keep, selfHeal), "Active", "", "large held", 1, ""},
		{"needs no write of a value that is there", large, after(overwrite("size", "large"), keep, selfHeal), "Active", "", "large held", 0, ""},
		{"needs the label in its grant", large, after(keepWith(func(k *v1alpha1.KeptChange) { k.Label = "" })), "Ended", "names no hold", "large", 1, ""},
		{"needs Git's value", large, after(unknown), "Ended", "Git's value of /data/size is not known", "large", 1, ""},
		{"takes the owner's own write for Git's value", large, after(given(func(w *world) { w.put(argo, "size", "small") }), unknown, selfHeal), "Active", "", "large held", 1, ""},
		{"knows Git's value where the live one differed", large, after(drift, keep, selfHeal), "Active", "", "large held", 1, ""},
		{"does not begin where it is forbidden", large, after(forbidHolds("No holds."), keep), "Ended", "could not be held. No holds.", "large", 1, ""},
		{"follows the patch to a namesake", large, after(keep, recreate, selfHeal), "Active", "", "large held", 2, ""},

		{"repairs a revert that got past", large, after(keep, remedy(v1alpha1.RemedyPullRequest, v1alpha1.RemedyOpen), slip), "Active", "", "large held", 2, "repair outcome Applied"},
		{"stops repairing", large, after(keep, slip, slip, slip, slip), "Ended", "stopped with an error", "small", 4, ""},
		{"repairs again after a quiet time", large, after(keep, slip, slip, slip, wait(time.Hour), slip), "Active", "", "large held", 5, ""},
		{"lets a person's value stay", large, after(keep, drift, aMoment), "Active", "", "tiny held", 1, ""},
		{"lets a person put Git's value back", large, after(keep, overwrite("size", "small"), aMoment), "Active", "", "small held", 1, ""},
		{"does not return after a person's value is healed", large, after(keep, drift, selfHeal, aMoment), "Active", "", "small held", 1, ""},
		{"does not return after such writes that it missed", large, after(keep, together(drift, selfHeal), aMoment), "Active", "", "small held", 1, ""},
		{"does not return after a newer value from Git", large, after(keep, ownerWrites("huge"), selfHeal, aMoment), "Active", "", "small held", 1, ""},
		{"repairs only the owner's part", largeBlue, after(keep, overwrite("colour", "green"), slip, given(func(w *world) { w.data["size"] += w.data["colour"] })), "Active", "", "largegreen held", 2, ""},
		{"leaves the spec's own repairs as they are", large + repairs, after(keep, drift, aMoment, selfHeal), "Active", "", "large held", 2, ""},
		{"is lifted by a pause, and does not return", large, after(keep, pause(time.Second), selfHeal, aMoment), "Active", "", "small held", 1, ""},
		{"is lifted by an approver's pause", large, after(keep, steer(v1alpha1.ActionPause), selfHeal, aMoment), "Active", "", "small held", 1, ""},
		{"holds again after that day", large, after(keep, steer(v1alpha1.ActionPause), wait(day), selfHeal), "Active", "", "large held", 1, ""},
		{"returns when an approver applies it again", large, after(keep, steer(v1alpha1.ActionPause), selfHeal, steer(v1alpha1.ActionReapply), selfHeal), "Active", "", "large held", 2, ""},
		{"is applied again once for each order", large, after(keep, drift, steer(v1alpha1.ActionReapply), drift, aMoment), "Active", "", "tiny held", 2, ""},

		{"ends at hand-over", large, after(keep, handOver), "Ended", "Git declares", "large", 1, ended},
		{"ends with an undo", large, after(keep, orderUndo), "Ended", "undo", "small", 2, ended},
		{"ends when Git moves on", large, after(keep, gitMoves), "Ended", "Git has changed", "large", 1, ended},
		{"lasts while the owner lacks the commit that moved on", large, after(keep, behind, selfHeal, aMoment), "Active", "", "large held", 1, ""},
		{"repairs nothing in that time", large, after(keep, behind, slip), "Active", "", "small held", 1, ""},
		{"ends once the owner reports that commit", large, after(keep, behind, ownerAt(v1alpha1.SourceWatch{Revision: "tip"})), "Ended", "Git has changed", "large", 1, ended},
		{"ends once the owner reports a later one", large, after(keep, behind, ownerAt(v1alpha1.SourceWatch{Revision: "later"})), "Ended", "Git has changed", "large", 1, ended},
		{"ends once the owner writes from it", large, after(keep, behind, ownerWrites("huge"), ownerAt(v1alpha1.SourceWatch{Revision: "older", Overwritten: "huge"})), "Ended", "Git has changed", "huge", 1, ended},
		{"ends with a closed pull request", large, after(keep, closed, selfHeal, aMoment), "Ended", "closed without a merge", "small", 1, ""},
		{"ends with its patch", large, after(keep, deleting), "Ended", "deleted", "large", 1, ended},
		{"ends with its field", large, after(keep, supersede(huge)), "Ended", "newer patch", "huge", 2, ended},
		{"ends with its policy", large, after(keep, forbidHolds("No holds.")), "Ended", "No holds.", "large", 1, ended},
		{"ends with an edit", large, after(keep, edit(huge)), "Ended", "approval no longer counts", "large", 1, ended},
		{"ends with its label", large, after(keep, given(func(w *world) { w.labelled = false })), "Ended", "was taken off", "large", 1, ended},
		{"ends if the write is refused", large, after(failWrites(errRefused), keep), "Ended", "error", "small", 0, ended},
		{"ends though the label stays", large, after(keep, failWrites(errRefused), closed, selfHeal), "Ended", "could not be taken off", "small held", 1, ""},
		{"leaves the label to the target's other hold", large, after(keep, keepAnother(blue), deleting, selfHeal), "Ended", "deleted", "small held", 2, ""},

		{"reminds", large, after(keep, wait(2*day+time.Second)), "Active expiring", "", "large held", 1, ""},
		{"runs out", large, after(keep, wait(3*day)), "Ended", "ran out at 2030-01-04T00:00:00Z", "large", 1, ended},
		{"is extended once for each order", large, after(keep, wait(60*time.Hour), extendHold, wait(3*day)), "Active expiring", "", "large held", 1, "hold outcome Extended"},
		{"is not extended by a forgery", large, after(keep, wait(60*time.Hour), together(extendHold, forge), wait(day)), "Ended", "ran out", "large", 1, ""},
		{"lasts as long as a temporary change", large + ", revertAfter: 100h", after(keep, wait(99*time.Hour), selfHeal), "Active", "", "large held", 1, ""},

		{"is chosen for a reverted patch", large, after(approve, selfHeal, orderKeep, selfHeal), "Active", "", "large held", 2, ""},
		{"is chosen for a patch in effect", large, after(approve, orderKeep, selfHeal), "Active", "", "large held", 1, "hold intent, hold outcome Started"},
		{"is chosen after a closed pull request", large, after(approve, closed, orderKeep), "Active", "", "large held", 1, ""},
		{"outlasts the order's place in the status", large, after(approve, orderKeep, func(_ *world, p *v1alpha1.ObjectPatch) { p.Status.RemedyOrder = nil }, selfHeal), "Active", "", "large held", 1, ""},
		{"is not chosen by a forgery", large, after(approve, selfHeal, together(orderKeep, forge)), "", "", "small", 1, ""},

		{"keeps the old value of a merged change", large, after(keep, handOver, undoOpen, syncsChange), "Active", "old values are live", "small held", 2, "hold intent, undo intent, undo outcome Reverted, hold outcome Started"},
		{"keeps an added field away", "patch: {data: {size: large, shape: round}}", after(approve, handOver, undoOpen, given(func(w *world) { w.data["size"] += w.data["shape"] })), "Active", "", "small held", 2, ""},
		{"keeps an old value that is back already", large, after(approve, remedy(v1alpha1.RemedyPullRequest, v1alpha1.RemedyMerged), orderUndo, undoOpen, syncsChange), "Active", "", "small held", 2, "hold intent, hold outcome Started"},
		{"restores once despite a crash", large, after(keep, handOver, next(crashAfter), undoOpen, syncsChange), "Active", "", "small held", 2, ""},
		{"restores once despite a lost answer", large, after(keep, handOver, next(answerLost), undoOpen, aMoment, syncsChange), "Active", "", "small held", 2, ""},
		{"waits for the proven pull request", large, after(approve, handOver, orderUndo), "", "", "large", 1, ""},
		{"restores nothing for a forgery", large, after(approve, handOver, together(undoOpen, forge)), "", "", "large", 1, ""},
		{"restores nothing where holds are forbidden", large, after(keep, handOver, forbidHolds("No holds."), undoOpen), "Ended", "not held, so Git decides what is live. No holds.", "large", 1, ""},
		{"restores nothing under an owner that replaces", large, after(keep, handOver, together(orderUndo, reverting(v1alpha1.RemedyOpen, v1alpha1.MergedChange{NoHold: "It replaces."}))), "Ended", "It replaces.", "large", 1, ""},
		{"restores no part if a person has changed another", largeBlue, after(keep, handOver, overwrite("colour", "green"), undoOpen), "Ended", "Someone else has changed /data/colour", "large", 1, ""},
		{"restores nothing that another patch claims", large, after(keep, handOver, keepAnother(huge), undoOpen), "Ended", "Another patch claims /data/size", "huge held", 2, ""},
		{"restores nothing on a namesake", large, after(keep, handOver, recreate, undoOpen), "Ended", "is gone", "small", 1, ""},
		{"says that the old value was refused", large, after(keep, handOver, failWrites(errRefused), undoOpen), "Ended", "could not be restored", "large", 1, ""},
		{"never brings the old value back", large, after(keep, handOver, undoOpen, drift, syncsChange, aMoment), "Ended", "no longer has the old values", "large", 2, ""},
		{"outlasts the merge of the revert", large, after(keep, handOver, undoOpen, reverting(v1alpha1.RemedyMerged, plain), syncsChange), "Active", "", "small held", 2, ""},
		{"ends once the owner has the revert", large, after(keep, handOver, undoOpen, reverting(v1alpha1.RemedyMerged, v1alpha1.MergedChange{ReachedAt: "def456"})), "Ended", "Git declares the old values", "small", 2, ended},
		{"ends with a closed revert", large, after(keep, handOver, undoOpen, reverting(v1alpha1.RemedyClosed, plain), syncsChange), "Ended", "was not merged", "large", 2, ended},
		{"warns of a field that no apply removes", "patch: {data: {colour: null}}", after(approve, handOver, undoOpen, reverting(v1alpha1.RemedyClosed, plain)), "Ended", "Git lacks /data/colour", "small", 2, ended},
		{"does not keep the old value for good", large, after(keep, handOver, undoOpen, wait(3*day)), "Ended", "ran out", "small", 2, ended},
	} {
		t.Run(s.name, func(t *testing.T) {
			g, w := NewWithT(t), newWorld(t)
			p := w.add(s.spec)
			w.happen(p, s.events...)
			var h v1alpha1.Hold
			if p.Status.Hold != nil {
				h = *p.Status.Hold
			}
			g.Expect(string(h.State)+map[bool]string{true: " expiring"}[h.Expiring]).To(Equal(s.hold), h.Message)
			g.Expect(h.Message).To(ContainSubstring(s.says))
			g.Expect(w.data["size"]+map[bool]string{true: " held"}[w.labelled]).To(Equal(s.target), p.Status.Reason)
			g.Expect(w.writes).To(Equal(s.writes), "writes")
			g.Expect(w.history(p)).To(HaveSuffix(s.history))
			g.Expect(p.Status.Undo).NotTo(ContainElement(HaveField("Path", v1alpha1.PathHeld)))
		})
	}
}

func anyHoldEvent(r *rand.Rand) (string, event) {
	spec, d := pick(r, large, largeBlue, huge, "patch: {data: {colour: null, shape: round}}")+pick(r, "", "", anHour), pick(r, 5*time.Second, 5*time.Second, 30*time.Hour)
	granted := func(e event) event {
		return func(w *world, p *v1alpha1.ObjectPatch) {
			if standing.Applied(p) {
				e(w, p)
			}
		}
	}
	events := []struct {
		name  string
		event event
	}{
		{"keep " + spec, keepAnother(spec)}, {"keep " + spec, keepAnother(spec)}, {"supersede " + spec, supersede(spec)},
		{"supersede and keep " + spec, func(w *world, p *v1alpha1.ObjectPatch) {
			approveWith(func(g *v1alpha1.Grant) { toKeep(g); g.Supersedes = []v1alpha1.PatchRef{p.Ref()} })(w, w.add(spec))
		}},
		{"order to keep", granted(orderKeep)}, {"extend", extendHold}, {"undo", orderUndo}, {"hand over", handOver}, {"delete", deleting},
		{"self-heal", selfHeal}, {"self-heal", selfHeal}, {"a newer value", ownerWrites("vast")}, {"a person", drift}, {"a person, unseen", together(drift, selfHeal)},
		{"a slip", pastTheWebhook}, {"a slip", together(pastTheWebhook, given(func(w *world) { w.settle() }), aMoment)},
		{"recreate", recreate}, {"crash before", next(crashBefore)}, {"crash after", next(crashAfter)}, {"lose the answer", next(answerLost)},
		{fmt.Sprint("wait ", d), wait(d)}, {fmt.Sprint("wait ", d), wait(d)}, {fmt.Sprint("restart ", d), restart(d)}, {"pause", pause(time.Second)},
	}
	drawn := pick(r, events...)
	return drawn.name, drawn.event
}

func TestHoldsKeepTheirPromisesOverAnySequence(t *testing.T) {
	seen := map[string]int{}
	for seed := range uint64(seeds / 2) {
		r, random := &referee{world: newWorld(t), story: []string{fmt.Sprint("seed ", seed)}}, rand.New(rand.NewPCG(seed, 1))
		r.onPlan = func(facts decide.Facts, plan decide.Plan) {
			if seed%25 == 0 {
				r.checkPure(facts, plan)
			}
		}
		r.onWrite = func(p *v1alpha1.ObjectPatch, intent audit.Record) {
			switch {
			case intent.Type == audit.TypeRepair:
				seen["repair"]++
				changed := patch.Changed(intent.Fields)
				ours := slices.ContainsFunc(intent.Fields, func(f v1alpha1.FieldChange) bool { return f.After == `"`+r.replaced+`"` })
				r.require(standing.Holding(p) && slices.Equal(changed, []string{"/data/size"}) && r.owners["size"] == argo && ours, p, "only the owner's revert of our own value is repaired")
			case intent.Type == audit.TypeWrite && standing.Kept(p.Status.Grant) && !standing.Applied(p):
				r.require(standing.Holding(p), p, "the hold is stored before the write")
			}
		}
		r.happen(nil, keepAnother(large))
		for range 25 {
			name, event := anyHoldEvent(random)
			p := pick(random, r.patches...)
			r.story = append(r.story, p.Name+": "+name)
			r.happen(p, event)
			r.require(!r.labelled || slices.ContainsFunc(r.patches, func(p *v1alpha1.ObjectPatch) bool { return standing.Holding(p) }), p, "the label comes off with the last hold")
			for _, p := range r.patches {
				if h := p.Status.Hold; standing.Holding(p) {
					seen[string(h.State)]++
					r.require(hold.Over(p, r.now) == "", p, "a hold that is over is ended")
					r.require(h.State != v1alpha1.HoldActive || r.labelled || h.TargetUID != r.live().GetUID(), p, "an active hold has its label")
				} else if h != nil {
					seen["ended"]++
					r.require(h.State == v1alpha1.HoldEnded && strings.Contains(r.history(p), "hold outcome Ended"), p, "a hold's end is on record")
				}
			}
		}
		r.happen(nil, wait(2000*time.Hour))
		r.require(!r.labelled, r.patches[0], "no hold lasts for good")
	}
	for _, want := range []string{"repair", string(v1alpha1.HoldActive), "ended"} {
		NewWithT(t).Expect(seen[want]).To(BeNumerically(">=", 10), want)
	}
}
