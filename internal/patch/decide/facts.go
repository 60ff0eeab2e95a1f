package decide

import (
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/approvals"
	"github.com/countersign/countersign/internal/audit"
	"github.com/countersign/countersign/internal/patch"
	"github.com/countersign/countersign/internal/target"
)

// Fact is something that may not have been read yet.
type Fact[T any] struct {
	Known bool
	Value T
}

// Know returns a fact that has been read.
func Know[T any](value T) Fact[T] { return Fact[T]{Known: true, Value: value} }

// Facts are what one pass has learnt about one patch. They start with the patch alone, and no decision changes them.
type Facts struct {
	// Patch is the patch as it is stored.
	Patch v1alpha1.Patch
	Kind  Fact[Kind]
	// Grants holds the grant of each patch whose signature was checked, or nil if it has none that counts.
	Grants map[types.UID]*v1alpha1.Grant
	// Others are the target's other patches.
	Others Fact[[]v1alpha1.Patch]
	// OrderSigned says whether the order to undo the patch is ours.
	OrderSigned Fact[bool]
	// OwedSigned says whether the grant in status.owed is ours.
	OwedSigned Fact[bool]
	// CachedProposal and FreshProposal are nil if the patch's Proposal does not exist.
	CachedProposal, FreshProposal Fact[*v1alpha1.Proposal]
	Target                        Fact[Target]
	// Elsewhere is the target in any version that is served now. It is read for an undo, if Target was not found.
	Elsewhere Fact[Target]
	// Run takes no request, but selectors make it too dear to repeat for each plan.
	Run Fact[Run]
	// Probe is the dry run that tells drift from another spelling, and Preflight the one before a write.
	Probe, Preflight Fact[Trial]
	// Autoscalers names the autoscaler of each drifted field that has one.
	Autoscalers Fact[map[string]string]
	Permits     []Permit
	// Ruling is nil unless the policies refuse the values of a first write.
	Ruling Fact[*approvals.Refusal]
	// OwnerHold comes from the sync windows of the target's GitOps owner.
	OwnerHold Fact[Hold]
	// LaterMoved says how the target of one of the Proposal's later changes has moved, or nothing.
	LaterMoved Fact[string]
	// HoldMax is how long a hold lasts. Zero stands for hold.DefaultMax.
	HoldMax time.Duration
	// Signed says of each order about a hold that was checked whether it is ours.
	Signed map[v1alpha1.Signature]bool
	// HoldObstacle says why the policies or the installation allow no hold, or nothing.
	HoldObstacle Fact[string]
	// AsStored is the target after a dry run of Git's values, or nil if that was refused.
	AsStored Fact[map[string]any]
}

// Kind is what discovery says about the target's kind.
type Kind struct {
	Resource schema.GroupResource
	// Unsupported is a target.ErrUnsupported, or nil.
	Unsupported error
}

// Target is a reading of the target.
type Target struct {
	// Live is nil if the target does not exist, or could not be read.
	Live *unstructured.Unstructured
	Err  error
}

// Run is what patch.Apply makes of the spec and the target.
type Run struct {
	Change *patch.Change
	Err    error
}

// Trial is the result of a dry run.
type Trial struct {
	target.Plan
	// On is the content that it ran on, which is newer than Facts.Target after a race over other fields.
	On  map[string]any
	Err error
}

// Permit is what today's policies say about a write to some paths.
type Permit struct {
	Paths []string
	// Refusal is nil unless they forbid it.
	Refusal  *approvals.Refusal
	Policies []audit.Policy
	Window   Hold
	// ReadsValues is set if they also have a say on the values.
	ReadsValues bool
}

// Hold forbids writes for now. The zero Hold is none.
type Hold struct {
	Until time.Time
	Why   string
}
