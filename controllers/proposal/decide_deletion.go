package proposal

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/approvals"
	"github.com/countersign/countersign/internal/gitops"
	"github.com/countersign/countersign/internal/standing"
)

// fate is where the deletion of a created object stands. The zero fate has no objection to sending it.
type fate struct {
	state   v1alpha1.DeletionState
	message string
}

func refusedFate(why string) fate {
	return fate{v1alpha1.DeletionRefused, "It was not deleted. " + why}
}

// observed is the fate of an object that is gone or going. live is whatever has its name, or nil. sent says whether we have asked for that.
func observed(object v1alpha1.CreatedObject, live *unstructured.Unstructured, sent bool) fate {
	end := fate{v1alpha1.DeletionNeedless, "It no longer exists."}
	if sent {
		end = fate{v1alpha1.DeletionDone, "It has been deleted."}
	}
	switch {
	case live == nil:
		return end
	case live.GetUID() != object.UID:
		return fate{end.state, end.message + " Another object has taken its name, and is left alone."}
	case live.GetDeletionTimestamp() != nil && len(live.GetFinalizers()) > 0:
		return fate{v1alpha1.DeletionUnderWay, fmt.Sprintf("It is being deleted, and still exists. It waits for the finalizers %.500s.", strings.Join(live.GetFinalizers(), ", "))}
	case live.GetDeletionTimestamp() != nil || sent:
		return fate{v1alpha1.DeletionUnderWay, "It is being deleted, and still exists."}
	}
	return fate{}
}

// objection says why an object that exists is not deleted now. Its order is verified, and lapses at a time.
func objection(object v1alpha1.CreatedObject, ownership v1alpha1.Ownership, patches []v1alpha1.Patch, lapses, now time.Time) fate {
	switch pull := standing.MergedIn(object, patches); {
	case pull != "":
		return refusedFate(approvals.DeclaredInGit("The pull request " + pull + " has added it to Git"))
	case ownership.Owner != nil:
		return refusedFate(approvals.DeclaredInGit(gitops.Name(*ownership.Owner) + " manages it"))
	case ownership.Reason != gitops.ReasonNotManaged:
		return refusedFate("It cannot be told whether Git declares it. " + ownership.Message)
	}
	var wait string
	if at := slices.IndexFunc(patches, standing.UndoAwaited); at >= 0 && object.Order.Action == v1alpha1.ActionRevert {
		wait = fmt.Sprintf("the undo of the change to %s, which may need it", patches[at].Target())
	} else if open := standing.Adding(patches, object.Change, "", v1alpha1.RemedyOpen); open != nil {
		wait = "its removal from " + cmp.Or(open.URL, "the Proposal's pull request")
	}
	switch {
	case !now.Before(lapses) && wait != "":
		return refusedFate("The votes lapsed while it waited for " + wait + ".")
	case !now.Before(lapses):
		return refusedFate("The votes have lapsed.")
	case wait != "":
		return fate{v1alpha1.DeletionOrdered, "Its deletion waits for " + wait + "."}
	}
	return fate{}
}

// noteMerges remembers which created objects have reached Git, as a patch forgets that with its next remedy.
func noteMerges(p *v1alpha1.Proposal, patches []v1alpha1.Patch) (changed bool) {
	for i := range p.Status.CreatedObjects {
		object := &p.Status.CreatedObjects[i]
		if pull := standing.MergedIn(*object, patches); pull != object.MergedIn {
			object.MergedIn, changed = pull, true
		}
	}
	return changed
}
