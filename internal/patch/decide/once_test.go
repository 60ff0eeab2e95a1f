package decide_test

import (
	"testing"
	"time"

	"github.com/countersign/countersign/api/v1alpha1"
)

func TestOnce(t *testing.T) {
	const once, done, gone = large + ", once: true", "Retired Done", "Error TargetGone"
	const checked = once + ", verify: {timeout: 10m}"
	seen := func(w *world, p *v1alpha1.ObjectPatch) {
		approveWith(func(g *v1alpha1.Grant) { g.PinnedUID = w.live().GetUID() })(w, p)
	}
	trusted := approveWith(func(g *v1alpha1.Grant) { g.Trusted, g.Fields, g.Deadline = true, nil, nil })
	forged := func(_ *world, p *v1alpha1.ObjectPatch) { p.Status.RevertOrder.Digest = "forged" }
	sick := given(func(w *world) { w.unhealthy = true })
	tell(t, []story{
		{"is written and retires", once, after(seen), done, "changed once", "large red", 1, "grant outcome Done"},
		{"with nothing to change", "patch: {data: {size: small}}, once: true", after(seen), done, "", "small red", 0, ""},
		{"drift is none of its business", once, after(seen, drift, startOver), done, "", "tiny red", 1, "grant outcome Done"},
		{"claims nothing", once, after(seen, rival(huge)), done, "", "huge red", 2, ""},
		{"a namesake after the write", once, after(seen, recreate, startOver), done, "", "small red", 1, ""},
		{"a namesake before the write", once, after(together(seen, recreate)), gone, "namesake", "small red", 0, "write outcome TargetGone"},
		{"a namesake while it waits", once, after(closeWindow(time.Hour), seen, recreate, wait(time.Hour), startOver), gone, "", "small red", 0, ""},
		{"a namesake while a trusted author's waits", once, after(closeWindow(time.Hour), trusted, recreate, wait(time.Hour), startOver), gone, "", "small red", 0, ""},
		{"a namesake after a lost answer", once, after(together(seen, crash, recreate)), gone, "", "small red", 1, ""},
		{"does not wait for a target", once, after(vanish, trusted, recreate), gone, "", "small red", 0, ""},
		{"a crash after the write", once, after(together(seen, crash)), done, "", "large red", 1, ""},

		{"is undone", once, after(seen, orderUndo), "Retired Reverted", "Restored: /data/size", "small red", 2, ""},
		{"its undo survives a crash", once, after(seen, together(orderUndo, crash)), "Retired Reverted", "", "small red", 2, ""},
		{"its undo is refused", once, after(seen, failWrites(errRefused), orderUndo), "Error UndoIncomplete", "", "large red", 1, ""},
		{"a forged undo", once, after(seen, together(orderUndo, forged)), done, "", "large red", 1, ""},
		{"an edit does not bring it back", once, after(seen, edit(huge+", once: true"), seen), done, "", "large red", 1, ""},
		{"its undo spares a namesake", once, after(seen, recreate, overwrite("size", "large"), orderUndo), "Retired Reverted", "target is gone", "large red", 1, ""},
		{"its undo spares a newer patch's equal value", once, after(seen, rival(large), orderUndo), "Retired Superseded", "", "large red", 1, ""},
		{"its undo spares a newer one-time change", once, after(seen, overwrite("size", "small"), rival(once), orderUndo), "Retired Superseded", "", "large red", 2, ""},
		{"its undo passes a newer patch of another field", once, after(seen, rival("patch: {data: {colour: blue}}"), orderUndo), "Retired Reverted", "", "small blue", 3, ""},

		{"for an hour", once + anHour, after(seen, wait(59*time.Minute)), isApplied, "undone at", "large red", 1, ""},
		{"the hour is over", once + anHour, after(seen, wait(time.Hour)), "Retired Reverted", "", "small red", 2, ""},
		{"a new cycle within the hour", once + anHour, after(seen, drift, startOver), "NeedsUpdate Drifted", "", "tiny red", 1, ""},
		{"a namesake within the hour", once + anHour, after(seen, recreate, overwrite("size", "large"), wait(time.Hour)), done, "nothing to undo", "large red", 1, ""},
		{"healthy", checked, after(seen), done, "", "large red", 1, ""},
		{"not healthy yet", checked, after(sick, seen, wait(9*time.Minute)), isApplied, "unless the target is healthy", "large red", 1, ""},
		{"never healthy", checked, after(sick, seen, wait(10*time.Minute)), "Retired Reverted", "not healthy", "small red", 2, ""},
	})
}
