package proposal

import (
	"cmp"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	v1 "github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/gitops"
)

func (f fate) check(t *testing.T, name string, want fate) {
	t.Helper()
	if f.state != want.state || !strings.Contains(f.message, want.message) {
		t.Errorf("%s: got %+v, want %+v", name, f, want)
	}
}

func TestAnObjectIsDeletedOnlyOnceItIsGone(t *testing.T) {
	live := func(uid types.UID, finalizers ...string) *unstructured.Unstructured {
		object := &unstructured.Unstructured{}
		if object.SetUID(uid); len(finalizers) > 0 {
			object.SetFinalizers(finalizers)
			object.SetDeletionTimestamp(new(metav1.NewTime(noon)))
		}
		return object
	}
	for name, c := range map[string]struct {
		live *unstructured.Unstructured
		sent bool
		want fate
	}{
		"there":                 {live("ours"), false, fate{}},
		"gone before":           {nil, false, fate{v1.DeletionNeedless, "no longer exists"}},
		"gone after":            {nil, true, fate{v1.DeletionDone, "has been deleted"}},
		"a namesake":            {live("other"), false, fate{v1.DeletionNeedless, "left alone"}},
		"a namesake afterwards": {live("other"), true, fate{v1.DeletionDone, "left alone"}},
		"held by a finalizer":   {live("ours", "example.com/keep"), true, fate{v1.DeletionUnderWay, "example.com/keep"}},
		"sent before a kill":    {live("ours", "example.com/keep"), false, fate{v1.DeletionUnderWay, "still exists"}},
		"not seen to go":        {live("ours"), true, fate{v1.DeletionUnderWay, "still exists"}},
	} {
		observed(v1.CreatedObject{UID: "ours"}, c.live, c.sent).check(t, name, c.want)
	}
}

func TestWhatStopsADeletion(t *testing.T) {
	ordered := func(p *v1.ObjectPatch) { p.Status.Grant, p.Status.RevertOrder = &v1.Grant{Generation: 1}, &v1.Order{} }
	pull := func(state v1.RemedyState, adds ...int32) func(*v1.ObjectPatch) {
		return func(p *v1.ObjectPatch) {
			p.Status.GitOps = &v1.GitOpsStatus{Remedy: &v1.Remedy{Type: v1.RemedyPullRequest, State: state, URL: "pull/7", Batch: &v1.Batch{Adds: adds}}}
		}
	}
	reverts := func(p *v1.ObjectPatch) { p.Status.GitOps.Remedy.Reverts = &v1.MergedChange{} }
	applied, waits := patchIn(v1.StateApplied, "Applied"), fate{v1.DeletionOrdered, "waits for the undo"}
	for name, c := range map[string]struct {
		patch     *v1.ObjectPatch
		action    v1.Action
		ownership v1.Ownership
		mergedIn  string
		late      time.Duration
		want      fate
	}{
		"nothing":                   {patch: applied},
		"a patch being undone":      {patch: patchIn(v1.StateApplied, "Applied", ordered), want: waits},
		"that, for a vote by name":  {patch: patchIn(v1.StateApplied, "Applied", ordered), action: v1.ActionDelete},
		"a patch that is undone":    {patch: patchIn(v1.StateRetired, "Reverted", ordered)},
		"one that Git still has":    {patch: patchIn(v1.StateRetired, "Reverted", ordered, pull(v1.RemedyMerged)), want: waits},
		"an open revert":            {patch: patchIn(v1.StateRetired, "HandedOver", ordered, pull(v1.RemedyOpen), reverts), want: waits},
		"a merged revert":           {patch: patchIn(v1.StateRetired, "HandedOver", ordered, pull(v1.RemedyMerged), reverts)},
		"too long a wait":           {patch: patchIn(v1.StateError, "UndoIncomplete", ordered), late: time.Hour, want: fate{v1.DeletionRefused, "lapsed while it waited"}},
		"lapsed votes":              {patch: applied, late: time.Hour, want: fate{v1.DeletionRefused, "lapsed"}},
		"in an open pull request":   {patch: patchIn(v1.StateApplied, "Applied", pull(v1.RemedyOpen, 1)), want: fate{v1.DeletionOrdered, "removal from pull/7"}},
		"another object is in that": {patch: patchIn(v1.StateApplied, "Applied", pull(v1.RemedyOpen, 2))},
		"merged and not yet synced": {patch: patchIn(v1.StateApplied, "Applied", pull(v1.RemedyMerged, 1)), want: fate{v1.DeletionRefused, "Remove it from Git"}},
		"merged earlier":            {patch: applied, mergedIn: "pull/6", want: fate{v1.DeletionRefused, "pull/6"}},
		"a GitOps owner":            {patch: applied, ownership: v1.Ownership{Owner: &v1.GitOpsOwner{Name: "shop"}}, want: fate{v1.DeletionRefused, "shop manages it"}},
		"an unknown owner":          {patch: applied, ownership: v1.Ownership{Reason: gitops.ReasonSeveralOwners}, want: fate{v1.DeletionRefused, "cannot be told"}},
	} {
		object := v1.CreatedObject{Change: 1, MergedIn: c.mergedIn, Order: &v1.Order{Action: cmp.Or(c.action, v1.ActionRevert)}}
		c.ownership.Reason = cmp.Or(c.ownership.Reason, gitops.ReasonNotManaged)
		objection(object, c.ownership, []v1.Patch{c.patch}, noon.Add(time.Hour), noon.Add(c.late)).check(t, name, c.want)
	}
}
