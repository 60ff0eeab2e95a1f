package decide_test

import (
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/approvals"
	"github.com/countersign/countersign/internal/patch/decide"
)

// story is a patch, what happens to it, and how that ends.
type story struct {
	name, spec string
	events     []event
	// row is the patch's state and reason, and says a part of its message.
	row, says string
	// values are the target's size and colour, and writes is how often they were written.
	values string
	writes int
	// history is how the patch's audit records end, if that matters.
	history string
}

func after(events ...event) []event { return events }

func tell(t *testing.T, stories []story) {
	for _, s := range stories {
		t.Run(s.name, func(t *testing.T) {
			g, w := NewWithT(t), newWorld(t)
			p := w.add(s.spec)
			w.settle()
			w.happen(p, s.events...)
			g.Expect(row(p)).To(Equal(s.row), p.Status.Reason)
			g.Expect(p.Status.Reason).To(ContainSubstring(s.says))
			g.Expect(strings.TrimSpace(w.data["size"] + " " + w.data["colour"])).To(Equal(s.values))
			g.Expect(w.writes).To(Equal(s.writes), "writes")
			g.Expect(w.history(p)).To(HaveSuffix(s.history))
		})
	}
}

const isApplied = "Applied Applied"

func TestGrant(t *testing.T) {
	asks := approveWith(func(g *v1alpha1.Grant) {
		g.Proposal = &v1alpha1.ProposalRef{Namespace: "shop", Name: "ask", UID: "ask"}
	})
	proposed := given(func(w *world) { w.proposal = &v1alpha1.Proposal{ObjectMeta: metav1.ObjectMeta{UID: "ask"}} })
	withdrawn := given(func(w *world) { w.proposal = nil })
	firstOfTwo := func(w *world, p *v1alpha1.ObjectPatch) {
		w.proposal.Spec.Patches = make([]v1alpha1.ProposedPatch, 2)
		w.proposal.Status.Digest = p.Status.Grant.Digest
		w.proposal.Status.Preview = []v1alpha1.ChangePreview{{Target: p.Target(), Fields: p.Status.Grant.Fields}, {}}
	}
	wholeFails := func(w *world, p *v1alpha1.ObjectPatch) {
		w.happen(p, together(orderUndo, func(_ *world, p *v1alpha1.ObjectPatch) {
			p.Status.RevertOrder.Cause, p.Status.RevertOrder.Approvers = "its Proposal has failed", nil // As after a policy's own approval.
		}))
	}
	madeBy := annotate(v1alpha1.AnnotationProposal, "shop/ask")
	tell(t, []story{
		{"none", large, nil, "Pending AwaitingApproval", "not been approved", "small red", 0, ""},
		{"approved", large, after(approve), isApplied, "has the patched values", "large red", 1, "write intent, write outcome Applied"},
		{"nothing to change", "patch: {data: {size: small}}", after(approve), isApplied, "", "small red", 0, "write outcome Applied"},
		{"as a pull request", large, after(approveWith(func(g *v1alpha1.Grant) { g.Action = v1alpha1.ActionApproveAsPullRequest })),
			"Pending AwaitingPullRequest", "", "small red", 0, ""},
		{"the old value moved", large, after(together(approve, drift)), "Pending AwaitingApproval", "", "tiny red", 0, "grant outcome Voided"},
		{"a missing target came with a value", large, after(vanish, approve, recreate), "Pending AwaitingApproval", "", "small red", 0, "grant outcome Voided"},
		{"lapsed in a closed window", large, after(closeWindow(48*time.Hour), approve, wait(49*time.Hour)), "Error NotApproved", "lapsed", "small red", 0, "grant outcome Lapsed"},
		{"lapsed, and a hand-written patch starts over", large,
			after(annotate(v1alpha1.AnnotationAuthor, "author"), together(approve, restart(25*time.Hour)), startOver), "Pending AwaitingApproval", "", "small red", 0, ""},
		{"its Proposal is gone", large, after(madeBy), "Error NotApproved", "is gone", "small red", 0, ""},
		{"its Proposal was rejected", large, after(proposed, madeBy, given(func(w *world) { w.proposal.Status.Phase = v1alpha1.PhaseRejected })),
			"Error NotApproved", "ended as rejected", "small red", 0, ""},
		{"withdrawn before the write", large, after(proposed, pause(time.Hour), asks, withdrawn, wait(2*time.Hour)), "Pending AwaitingApproval", "", "small red", 0, "grant outcome Voided"},
		{"withdrawn after the write", large, after(proposed, asks, withdrawn), isApplied, "", "large red", 1, ""},
		{"withdrawn while a write may still arrive", large, after(proposed, failWrites(errTimeout), asks, withdrawn, failWrites(nil), wait(59*time.Second)),
			"Pending Retrying", "not tried again", "small red", 0, "write outcome Retrying"},
		{"withdrawn, and the write never arrived", large, after(proposed, failWrites(errTimeout), asks, withdrawn, failWrites(nil), wait(time.Minute)),
			"Pending AwaitingApproval", "", "small red", 0, "grant outcome Voided"},
		{"all or nothing fails after the write", large, after(proposed, asks, wholeFails), "Retired Reverted", "because its Proposal has failed", "small red", 2, ""},
		{"all or nothing fails after a one-time change", large + ", once: true", after(proposed, asks, wholeFails), "Retired Reverted", "has failed", "small red", 2, ""},
		{"all or nothing fails before the write", large, after(proposed, closeWindow(time.Hour), asks, wholeFails, wait(2*time.Hour)),
			"Pending AwaitingApproval", "", "small red", 0, "grant outcome Voided"},
		{"a later change's target is as it was", large, after(proposed, together(asks, firstOfTwo)), isApplied, "", "large red", 1, ""},
		{"a later change's target moved", large, after(proposed, given(func(w *world) { w.laterMoved = "It moved." }), together(asks, firstOfTwo)),
			"Pending AwaitingApproval", "", "small red", 0, "grant outcome Voided"},
		{"its own target", large + ", targetRef: {apiVersion: " + v1alpha1.GroupVersion.String() + ", kind: ObjectPatch, name: patch-1}", after(approve),
			"Error SelfTargetNotAllowed", "", "small red", 0, ""},
	})
}

func TestHolds(t *testing.T) {
	breakGlass := approveWith(func(g *v1alpha1.Grant) { g.BreakGlass = true })
	frozen := given(func(w *world) { w.ownerHold = decide.Hold{Until: w.now.Add(time.Hour), Why: "Frozen."} })
	tell(t, []story{
		{"a window", large, after(closeWindow(time.Hour), approve), "Pending WindowClosed", "", "small red", 0, ""},
		{"a window opens", large, after(closeWindow(time.Hour), approve, wait(time.Hour)), isApplied, "", "large red", 1, ""},
		{"the owner's window", large, after(frozen, approve), "Pending WindowClosed", "Frozen.", "small red", 0, ""},
		{"break glass passes it once", large + repairs, after(closeWindow(time.Hour), breakGlass, drift), "Pending WindowClosed", "", "tiny red", 1, ""},
		{"a pause", large + repairs, after(approve, pause(time.Hour), drift, wait(time.Minute)), "Pending Paused", "on the target", "tiny red", 1, "drift Drifted"},
		{"a pause on the patch", large, after(annotate(v1alpha1.AnnotationPauseUntil, "2999-01-01"), breakGlass), "Pending Paused", "2999-01-01T00:00:00Z", "small red", 0, ""},
		{"a pause ends", large + repairs, after(approve, pause(time.Hour), drift, wait(time.Hour)), isApplied, "", "large red", 2, ""},
		{"the policies changed", large + repairs, after(approve, given(func(w *world) { w.refusal = &approvals.Refusal{Message: "No more."} }), drift),
			"Error NotApproved", "No more.", "tiny red", 1, "repair outcome NotApproved"},
		{"an older claim", large, after(rival(huge), approve), "Error TargetAlreadyClaimed", "patch-2", "huge red", 1, ""},
		{"an older claim on other fields", large, after(rival("patch: {data: {colour: blue}}"), approve), isApplied, "", "large blue", 2, ""},
		{"a claim that has lost itself", "patch: {data: {colour: green}}", after(rival(huge), rival(largeBlue), approve), isApplied, "", "huge green", 2, ""},
	})
}

func TestFailures(t *testing.T) {
	tell(t, []story{
		{"no right to read", large, after(given(func(w *world) { w.readErr = errNoRight }), approve), "Error TargetAccessDenied", "verbs: [get]", "small red", 0, ""},
		{"no right to write", large, after(failWrites(errNoRight), approve), "Error TargetAccessDenied", "verbs: [patch]", "small red", 0, "write outcome TargetAccessDenied"},
		{"a misfit", `jsonPatch: [{op: remove, path: /items/@/a, selector: "true"}]`, after(approve), "Error InvalidPatch", "no list", "small red", 0, "write outcome InvalidPatch"},
		{"a refused dry run", large, after(given(func(w *world) { w.dryRunErr = errRefused }), approve), "Error PreflightRejected", "my watch", "small red", 0, ""},
		{"a refused write stays stopped", large, after(failWrites(errRefused), approve, failWrites(nil), wait(time.Hour)), "Error LivePatchRejected", "my watch", "small red", 0, ""},
		{"a retry waits", large, after(failWrites(errTimeout), approve, failWrites(nil), wait(time.Second)), "Pending Retrying", "", "small red", 0, ""},
		{"a retry", large, after(failWrites(errTimeout), approve, failWrites(nil), wait(2*time.Second)), isApplied, "", "large red", 1, ""},
		{"retries run out", large, after(failWrites(errTimeout), approve, wait(time.Hour)), "Error RetryLimitExceeded", "failed 4 times", "small red", 0, ""},
		{"a crash before the write", large, after(next(crashBefore), approve), isApplied, "", "large red", 1, "write intent, write outcome Applied"},
		{"a crash after it, and the deadline passes", large, after(together(approve, crash, restart(48*time.Hour))), isApplied, "", "large red", 1, "write intent, write outcome Applied"},
		{"a crash after it, and another value", large, after(together(approve, crash, drift)), "Pending AwaitingApproval", "", "tiny red", 1, "write outcome Unknown, grant outcome Voided"},
		{"a repair that may have been made counts", large + repairs, after(approve, drift, together(drift, crash, drift)),
			"Error DriftRetryLimitExceeded", "", "tiny red", 3, "repair outcome Unknown, drift Drifted, repair outcome DriftRetryLimitExceeded"},
	})
}

func TestCycle(t *testing.T) {
	spent := func(w *world, p *v1alpha1.ObjectPatch) { w.happen(p, drift, drift, drift) }
	rule := func(state v1alpha1.RemedyState) event { return remedy(v1alpha1.RemedyIgnoreRule, state) }
	tell(t, []story{
		{"an edit asks again", large, after(approve, edit(huge)), "Pending AwaitingApproval", "", "large red", 1, ""},
		{"an edit has repairs of its own", large + repairs, after(approve, spent, edit(huge+repairs), approve, drift, drift), isApplied, "", "huge red", 6, ""},
		{"on request", large + repairs, after(approve, spent, startOver, drift, drift), isApplied, "", "large red", 6, ""},
		{"an ignore rule starts one", large + repairs, after(approve, spent, rule(v1alpha1.RemedyActive)), isApplied, "", "large red", 4, ""},
		{"and only one", large + repairs, after(approve, spent, rule(v1alpha1.RemedyActive), spent), "Error DriftRetryLimitExceeded", "", "tiny red", 6, ""},
		{"unless it was lost and is back", large + repairs, after(approve, rule(v1alpha1.RemedyActive), spent, rule(v1alpha1.RemedyClosed), rule(v1alpha1.RemedyActive)),
			isApplied, "", "large red", 4, ""},
		{"not once retired", large, after(approve, orderUndo, startOver, edit(huge), approve), "Retired Reverted", "", "small red", 2, ""},
	})
}

func TestDrift(t *testing.T) {
	const slowly = ", drift: {retryInterval: 1m}"
	pull := func(state v1alpha1.RemedyState) event { return remedy(v1alpha1.RemedyPullRequest, state) }
	scaled := given(func(w *world) { w.autoscaled = "/data/size" })
	tell(t, []story{
		{"without spec.drift", large, after(approve, drift, wait(time.Hour)), "NeedsUpdate Drifted", "Field manager intruder changed /data/size.", "tiny red", 1, "Applied, drift Drifted"},
		{"a repair waits", large + slowly, after(approve, drift, wait(59*time.Second)), "NeedsUpdate Drifted", "Repair 1 is due at 2030-01-01T00:01:00Z", "tiny red", 1, ""},
		{"a repair", large + slowly, after(approve, drift, wait(time.Minute)), isApplied, "", "large red", 2, "drift Drifted, repair intent, repair outcome Applied"},
		{"the next waits twice as long", large + slowly, after(approve, drift, wait(time.Minute), drift), "NeedsUpdate Drifted", "Repair 2 is due at 2030-01-01T00:03:00Z", "tiny red", 2, ""},
		{"across a restart", large + slowly, after(approve, drift, restart(30*time.Second), wait(30*time.Second)), isApplied, "", "large red", 2, ""},
		{"someone restores the value", large + slowly, after(approve, drift, overwrite("size", "large"), wait(time.Hour)), isApplied, "", "large red", 1, ""},
		{"the limit", large + repairs, after(approve, drift, drift, drift, wait(time.Hour)), "Error DriftRetryLimitExceeded", "limit of 2", "tiny red", 3, ""},
		{"a streak goes on", large + repairs, after(approve, drift, drift, wait(14*time.Minute), drift), "Error DriftRetryLimitExceeded", "", "tiny red", 3, ""},
		{"a streak ends", large + repairs, after(approve, drift, drift, wait(15*time.Minute), drift), isApplied, "", "large red", 4, ""},
		{"under a remedy", large + repairs, after(approve, pull(v1alpha1.RemedyOpen), drift), "NeedsUpdate Drifted", "Repairs rest", "tiny red", 1, ""},
		{"after a remedy", large + repairs, after(approve, pull(v1alpha1.RemedyOpen), drift, pull(v1alpha1.RemedyClosed)), isApplied, "", "large red", 2, ""},
		{"time under a remedy is not clean", large + repairs, after(approve, drift, drift, pull(v1alpha1.RemedyOpen), drift, wait(time.Hour), pull(v1alpha1.RemedyClosed)),
			"Error DriftRetryLimitExceeded", "", "tiny red", 3, ""},
		{"an autoscaler keeps its field", largeBlue + repairs, after(approve, scaled, drift, overwrite("colour", "green")), "NeedsUpdate Drifted", "does not fight", "tiny blue", 2, ""},
		{"the target is gone", large, after(approve, vanish), "NeedsUpdate TargetMissing", "", "", 1, ""},
		{"a namesake uses no repair", large + repairs, after(approve, drift, drift, recreate), isApplied, "", "large red", 4, "write intent, write outcome Applied"},
	})
}

func TestUndo(t *testing.T) {
	const reverted, verified = "Retired Reverted", ", verify: {timeout: 5m}"
	health := func(good bool) event { return given(func(w *world) { w.unhealthy = !good }) }
	forged := func(_ *world, p *v1alpha1.ObjectPatch) { p.Status.RevertOrder.Digest = "forged" }
	forgedOwed := func(_ *world, p *v1alpha1.ObjectPatch) { p.Status.Owed.Grant.Signature.Value = "forged" }
	tell(t, []story{
		{"on an order, in a pause and a closed window", large, after(approve, pause(time.Hour), closeWindow(time.Hour), orderUndo), reverted,
			"Undone because approver1 asked for it. Restored: /data/size.", "small red", 2, "undo intent, undo outcome Reverted, grant intent Reverted, grant outcome Reverted"},
		{"not on a forged one", large, after(approve, together(orderUndo, forged)), isApplied, "", "large red", 1, ""},
		{"not before its time", large + anHour, after(approve, wait(59*time.Minute)), isApplied, "undone at 2030-01-01T01:00:00Z", "large red", 1, ""},
		{"on time, counted from the first apply", large + anHour + repairs, after(approve, wait(30*time.Minute), drift, wait(30*time.Minute)), reverted, "its time is up", "small red", 3, ""},
		{"at a break-glass approver's earlier time", large + anHour, after(approveWith(func(g *v1alpha1.Grant) { g.RevertAfter = "1m" }), wait(time.Minute)), reverted, "", "small red", 2, ""},
		{"what others changed is left", largeBlue, after(approve, drift, orderUndo), reverted, "changed them since: /data/size.", "tiny red", 2, ""},
		{"the target is gone", large, after(approve, vanish, orderUndo), reverted, "nothing to restore", "", 1, ""},
		{"refused", large, after(approve, failWrites(errRefused), orderUndo, wait(time.Hour)), "Error UndoIncomplete", "will be tried again", "large red", 1, ""},
		{"refused, and then taken", large, after(approve, failWrites(errRefused), orderUndo, wait(time.Hour), failWrites(nil), wait(5*time.Minute)), reverted, "", "small red", 2, ""},
		{"timing out", large, after(approve, failWrites(errTimeout), orderUndo, wait(3*time.Second)), "Pending Retrying", "will be tried again", "large red", 1, ""},
		{"timing out for long", large, after(approve, failWrites(errTimeout), orderUndo, wait(time.Minute)), "Error UndoIncomplete", "will be tried again", "large red", 1, ""},
		{"someone else was first", large, after(approve, overwrite("size", "small"), orderUndo), reverted, "Nothing was restored. Found with their old values: /data/size.", "small red", 1, ""},
		{"its answer was lost", large, after(approve, next(answerLost), orderUndo, wait(time.Minute)), reverted, "Found with their old values: /data/size.", "small red", 2, ""},
		{"to what the approvers saw, after a reapply", large + repairs, after(approve, drift, drift, drift, startOver, orderUndo), reverted, "Restored", "small red", 5, ""},
		{"on time, although the patch was edited", large + anHour, after(approve, edit(huge), wait(time.Hour)), "Pending AwaitingApproval", "", "small red", 2, "undo intent, undo outcome Reverted"},
		{"not under an earlier grant that is forged", large + anHour, after(approve, together(edit(huge), forgedOwed), wait(time.Hour)), "Pending AwaitingApproval", "", "large red", 1, ""},
		{"although the patch was edited while that was refused", large, after(approve, failWrites(errRefused), orderUndo, edit(huge), failWrites(nil), wait(time.Minute)),
			"Pending AwaitingApproval", "", "small red", 2, ""},
		{"of what an approved edit no longer sets", largeBlue + anHour, after(approve, edit(huge), approve, wait(2*time.Hour)), isApplied, "has the patched", "huge red", 3, ""},
		{"not once an edit has made it last", large + anHour, after(approve, edit(large), approve, wait(2*time.Hour)), isApplied, "", "large red", 1, ""},
		{"unhealthy", large + verified, after(health(false), approve, wait(5*time.Minute)), reverted, "not healthy within 5m", "small red", 2, ""},
		{"healthy once", large + verified, after(health(false), approve, health(true), health(false), wait(time.Hour)), isApplied, "", "large red", 1, ""},
		{"healthy too late", large + verified, after(health(false), approve, failWrites(errTimeout), wait(5*time.Minute), health(true), failWrites(nil), wait(time.Minute)), reverted, "", "small red", 2, ""},
		{"past a temporary value that was edited", large + anHour, after(approve, edit(huge), approve, orderUndo), reverted, "", "small red", 3, ""},
		{"not past a lasting one that was edited", large, after(approve, edit(huge), approve, orderUndo), reverted, "", "large red", 3, ""},
	})
}

func TestAShortIntervalDoesNotHammer(t *testing.T) {
	w := newWorld(t)
	p := w.add(large + ", requeueInterval: 1ms")
	w.happen(p, approve, failWrites(errRefused), orderUndo, wait(time.Minute))
	NewWithT(t).Expect(p.Status.RetryCount).To(BeNumerically("~", 12, 2))
}

func TestRetirement(t *testing.T) {
	const superseded = "Retired Superseded"
	removeNewest := given(func(w *world) { w.patches = w.patches[:len(w.patches)-1] })
	failRelease := func(err error) event { return given(func(w *world) { w.releaseErr = err }) }
	tell(t, []story{
		{"handed over", large, after(approve, handOver, drift), "Retired HandedOver", "abc123", "tiny red", 1, "grant intent HandedOver, grant outcome HandedOver"},
		{"a release that is refused", large, after(approve, failRelease(errRefused), handOver), "Retired HandedOver", "could not be released", "large red", 1, ""},
		{"a release that may yet succeed", large, after(approve, failRelease(errTimeout), handOver), isApplied, "", "large red", 1, "grant intent HandedOver"},
		{"a target that may not be read", large, after(approve, together(given(func(w *world) { w.readErr = errNoRight }), handOver)), "Retired HandedOver", "released: Countersign may not get", "large red", 1, ""},
		{"superseded, with no repair in between", large + repairs, after(approve, supersede(huge)), superseded, "patch-2", "huge red", 2, "write outcome Applied, grant outcome Superseded"},
		{"not while its successor waits", large, after(approve, closeWindow(time.Hour), supersede(huge)), isApplied, "", "large red", 1, ""},
		{"before it was applied", large, after(closeWindow(time.Hour), approve, supersede(huge), wait(time.Hour)), superseded, "before it was applied", "huge red", 1, ""},
		{"a temporary one stays for its other fields", largeBlue + anHour + repairs, after(approve, supersede(huge)), isApplied, "values of /data/colour.", "huge blue", 2, "grant outcome TakenOver"},
		{"and repairs those", largeBlue + repairs, after(approve, supersede(huge), together(drift, overwrite("colour", "green"))), isApplied, "", "tiny blue", 3, ""},
		{"and never takes one back", largeBlue + repairs, after(approve, supersede(huge), removeNewest, drift, startOver), isApplied, "", "tiny blue", 2, ""},
		{"nor claims it", largeBlue, after(approve, supersede(huge), removeNewest, rival("patch: {data: {size: larger}}")), isApplied, "", "larger blue", 3, ""},
		{"and keeps its health check", largeBlue + ", verify: {timeout: 5m}", after(given(func(w *world) { w.unhealthy = true }), approve, supersede(huge), wait(5*time.Minute)),
			"Retired Reverted", "Restored: /data/colour.", "huge red", 3, ""},
		{"and an undo that was refused", largeBlue, after(approve, failWrites(errRefused), orderUndo, together(failWrites(nil), supersede(huge)), wait(time.Minute)),
			"Retired Reverted", "Restored: /data/colour.", "huge red", 3, ""},
		{"one field after the other", largeBlue + anHour, after(approve, supersede(large), supersede("patch: {data: {colour: blue}}"), wait(time.Hour)), superseded, "patch-3", "large blue", 1, ""},
		{"and undoes only those", largeBlue + anHour, after(approve, supersede(large), wait(time.Hour)), "Retired Reverted", "", "large red", 2, ""},
		{"a successor's undo reaches past a temporary value that it extended", large + anHour, after(approve, supersede(large+anHour), wait(2*time.Hour)), superseded, "", "small red", 2, ""},
		{"and past one that it replaced", large + anHour, after(approve, supersede(huge+anHour), wait(2*time.Hour)), superseded, "", "small red", 3, ""},
		{"and past one whose edit still waited", large + anHour, after(approve, closeWindow(time.Minute), edit("patch: {data: {size: larger}}"), approve, supersede(huge+anHour), wait(2*time.Hour)),
			superseded, "", "small red", 3, ""},
		{"but not past a lasting one", large, after(approve, supersede(huge+anHour), wait(2*time.Hour)), superseded, "", "large red", 3, ""},
	})
}

// Each read from ReadTarget on, but for RunSpec, may cost a request.
func TestReadsAreLazy(t *testing.T) {
	const opening = "ReadKind ReadGrant ReadOthers ReadTarget RunSpec "
	for _, c := range []struct {
		name   string
		before []event
		cause  event
		steps  string
	}{
		{"without a grant", nil, together(), "ReadKind ReadGrant Verdict"},
		{"before the grant of a Proposal that exists", after(given(func(w *world) { w.proposal = &v1alpha1.Proposal{} })), annotate(v1alpha1.AnnotationProposal, "shop/ask"),
			"ReadKind ReadGrant ReadProposal Idle"},
		{"an approval", nil, approve, opening + "ReadPermit ReadOwnerHold Preflight Write Verdict"},
		{"a closed window", after(closeWindow(time.Hour)), approve, opening + "ReadPermit Verdict"},
		{"a restart", after(approve), restart(0), opening + "Verdict"},
		{"a repair", after(approve), drift, opening + "Probe ReadAutoscalers ReadPermit ReadOwnerHold Write Verdict"},
		{"stopped", after(approve, drift, drift, drift), restart(0), "ReadKind ReadGrant ReadOthers Verdict"},
		{"an undo", after(approve), orderUndo, "ReadKind ReadGrant ReadOthers ReadOrder ReadTarget Write Release Verdict"},
		{"retired", after(approve, orderUndo), restart(0), "Verdict"},
	} {
		t.Run(c.name, func(t *testing.T) {
			w := newWorld(t)
			p := w.add(large + repairs)
			w.happen(p, c.before...)
			c.cause(w, p)
			w.steps = nil
			w.pass(p)
			NewWithT(t).Expect(strings.Join(w.steps, " ")).To(Equal(c.steps))
		})
	}
}
