package decide

import (
	"errors"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/approvals"
	"github.com/countersign/countersign/internal/audit"
	"github.com/countersign/countersign/internal/patch"
)

// ErrOvertaken means that the patch or its target changed during the pass. It costs no retry.
var ErrOvertaken = errors.New("someone else wrote first")

// Plan is the next step, and what goes with it. With a Read, the rest is a draft that the next plan replaces.
type Plan struct {
	Step Step
	// Patch has the status that is to be stored.
	Patch v1alpha1.Patch
	// Records go to the audit log before the status that reports them, and before a write to the target.
	Records []audit.Record
	// Again is when to look again even if nothing changes, or zero.
	Again time.Time
	// Repaired is set once a repair is known to have been kept.
	Repaired bool
}

// Step is a Read, a write to the target (Write, Release, Label), or the end of a pass (Verdict, Consume, Leave, Idle, Fail).
type Step interface{ step() }

// Read is a step that asks for a fact.
type Read interface {
	Step
	read()
}

type isStep struct{}

func (isStep) step() {}

type isRead struct{ isStep }

func (isRead) read() {}

// Edit works out a change for a reading of the target.
type Edit func(live map[string]any) (*patch.Change, error)

// The reads.
type (
	// ReadKind asks for Facts.Kind.
	ReadKind struct{ isRead }
	// ReadGrant asks for an entry of Facts.Grants.
	ReadGrant struct {
		isRead
		Of v1alpha1.Patch
	}
	// ReadOthers asks for Facts.Others.
	ReadOthers struct{ isRead }
	// ReadOrder asks for Facts.OrderSigned.
	ReadOrder struct{ isRead }
	// ReadOwed asks for Facts.OwedSigned.
	ReadOwed struct {
		isRead
		// As is the patch as it was when that grant was signed.
		As v1alpha1.Patch
	}
	// ReadElsewhere asks for Facts.Elsewhere.
	ReadElsewhere struct{ isRead }
	// ReadProposal asks for Facts.CachedProposal or Facts.FreshProposal.
	ReadProposal struct {
		isRead
		Key   types.NamespacedName
		Fresh bool
	}
	// ReadTarget asks for Facts.Target, and to hear of changes to it.
	ReadTarget struct {
		isRead
		// Health is set if changes to its status count too.
		Health bool
	}
	// RunSpec asks for Facts.Run.
	RunSpec struct {
		isRead
		Of patch.Holder
	}
	// Probe asks for Facts.Probe.
	Probe struct {
		isRead
		Edit Edit
	}
	// Preflight asks for Facts.Preflight.
	Preflight struct {
		isRead
		Edit Edit
	}
	// ReadAutoscalers asks for Facts.Autoscalers.
	ReadAutoscalers struct {
		isRead
		Fields []v1alpha1.FieldChange
	}
	// ReadPermit asks for an entry of Facts.Permits.
	ReadPermit struct {
		isRead
		Grant  *v1alpha1.Grant
		Change *patch.Change
		Paths  []string
	}
	// ReadRuling asks for Facts.Ruling, from the policies that permit a write to the paths.
	ReadRuling struct {
		isRead
		Grant  *v1alpha1.Grant
		Paths  []string
		Effect approvals.Effect
	}
	// ReadOwnerHold asks for Facts.OwnerHold.
	ReadOwnerHold struct{ isRead }
	// ReadSigned asks for an entry of Facts.Signed.
	ReadSigned struct {
		isRead
		Order *v1alpha1.Order
	}
	// ReadHoldObstacle asks for Facts.HoldObstacle.
	ReadHoldObstacle struct {
		isRead
		Grant  *v1alpha1.Grant
		Fields []v1alpha1.FieldChange
		// Beginning is set if the webhook is to be looked for too.
		Beginning bool
	}
	// TryValues asks for Facts.AsStored.
	TryValues struct {
		isRead
		Edit Edit
	}
	// ReadLater asks for Facts.LaterMoved.
	ReadLater struct {
		isRead
		Changes []v1alpha1.ChangePreview
	}
)

// The ends of a pass, besides a Verdict.
type (
	// Consume stores the status, and then removes the ApplyAnnotations. In that order, a crash cannot lose the request.
	Consume struct{ isStep }
	// Leave stores the status of a patch that is being deleted, and judges nothing.
	Leave struct{ isStep }
	// Idle stores nothing. A watch brings the next pass.
	Idle struct{ isStep }
	// Fail ends a pass that could not come to a verdict. Its status is stored only if it has sent a Write.
	Fail struct {
		isStep
		Err error
	}
)

// Write changes the target's values: an apply, a repair or an undo. The status and the records are stored first.
type Write struct {
	isStep
	Edit Edit
	// NotBefore is a moment that is too near to come back for, or zero.
	NotBefore time.Time

	from *look
	then func(*look, Answer) Step
}

// Answer is what came of a Write.
type Answer struct {
	Change *patch.Change
	Result *unstructured.Unstructured
	Err    error
	// Pending is what remains of status.pendingWrite: nothing, unless the write may have been made despite Err.
	Pending string
}

// Then returns the plan that follows the write. It is never a Read.
func (w Write) Then(answer Answer, now time.Time) Plan {
	l := w.from.resume(now)
	l.status.PendingWrite, l.status.LastAttemptTime = answer.Pending, l.moment()
	if answer.Err == nil {
		l.live = answer.Result
	}
	return l.plan(w.then(l, answer))
}

// Release changes only who owns the target's fields. The records are stored first.
type Release struct {
	isStep
	Before, After map[string]any

	from    *look
	verdict Verdict
}

// Then returns the plan that follows the release. It ends the pass.
func (r Release) Then(err error, now time.Time) Plan {
	l := r.from.resume(now)
	return l.plan(finishRetiring(l, r.verdict, err))
}
