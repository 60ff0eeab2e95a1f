package remedy

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/tools/events"
	"k8s.io/utils/clock"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"

	v1 "github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/approvals"
	"github.com/countersign/countersign/internal/audit"
	"github.com/countersign/countersign/internal/forge"
	"github.com/countersign/countersign/internal/gitops"
	"github.com/countersign/countersign/internal/target"
)

// conflictDelay lets the cache catch up with a write that overtook ours.
const conflictDelay = 50 * time.Millisecond

// Git clones, proves and pushes.
type Git interface {
	// Run does a job. If that makes a commit, it is pushed only once mayPush has agreed.
	Run(ctx context.Context, job forge.Job, mayPush func(forge.Proof) (bool, error)) (forge.Proof, error)
}

// Forge is the one host on which pull requests are opened.
type Forge interface {
	// Repository returns owner/name for a URL on that host.
	Repository(repoURL string) (string, bool)
	BranchTip(ctx context.Context, repository, branch string) (string, error)
	DeleteBranch(ctx context.Context, repository, branch string) error
	EnsurePullRequest(ctx context.Context, spec forge.PullRequestSpec) (forge.PullRequest, error)
	FindPullRequest(ctx context.Context, repository, head string) (*forge.PullRequest, error)
	PullRequest(ctx context.Context, repository string, number int) (forge.PullRequest, error)
	ClosePullRequest(ctx context.Context, repository string, number int, comment string) error
}

// Settings are the installation's choices.
type Settings struct {
	// Cluster is the cluster's name in branches and pull requests.
	Cluster string
	// PageURL is the base of the review pages.
	PageURL string
	// PollInterval is the time between two looks at a remedy that is under way.
	PollInterval time.Duration
	// CleanupTimeout is the longest that a deleted patch is kept for its clean-up.
	CleanupTimeout time.Duration
}

// Reconciler is two controllers: a quick one that assesses, and one that acts and may wait for Git.
type Reconciler struct {
	Settings
	// Client and Policies read from the API server.
	Client   client.Client
	Policies approvals.Policies
	Grants   approvals.Grants
	Audit    *audit.Log
	Finder   gitops.Finder
	Targets  *target.Watcher
	// Owners announce changes to GitOps owners.
	Owners []*gitops.Cache
	// Git and Forge are nil where no Git host is configured.
	Git   Git
	Forge Forge
	Clock clock.PassiveClock

	cache     client.Reader
	events    events.EventRecorder
	discovery discovery.DiscoveryInterface
	watcher   *target.Follower
	// prompts go from the assessing controller to the acting one.
	prompts chan event.GenericEvent
	// leadingSince is when this replica first acted. Time in which no replica ran does not count against a clean-up.
	leadingSince func() time.Time
	// editing is held from reading our rules on an owner until a live edit of it is stored.
	editing sync.Mutex
}

func (r *Reconciler) targets() target.Client { return target.Client{Client: r.Client} }

// act follows orders, pull requests and rules. A patch with none of them costs no request.
func (r *Reconciler) act(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	r.leadingSince()
	cached, current := v1.NewPatch(request.Namespace), v1.NewPatch(request.Namespace)
	if err := r.cache.Get(ctx, request.NamespacedName, cached); err != nil || !r.hasWork(cached) {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	if err := r.Client.Get(ctx, request.NamespacedName, current); err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	p := r.newPass(current)
	err := p.run(ctx)
	switch {
	case errors.Is(err, errOvertaken), apierrors.IsConflict(err):
		return ctrl.Result{RequeueAfter: conflictDelay}, nil
	case err != nil:
		return ctrl.Result{}, fmt.Errorf("the remedy of %s: %w", current.Ref(), err)
	case p.waiting():
		return ctrl.Result{RequeueAfter: r.PollInterval}, nil
	}
	return ctrl.Result{}, nil
}

// hasWork judges by the patch alone, and errs towards yes.
func (r *Reconciler) hasWork(patch v1.Patch) bool {
	state := stateOf(patch)
	if hasFinalizer(patch) || len(state.Rules) > 0 || state.Preparing != nil || inState(state.Remedy, v1.RemedyOpen, v1.RemedyAwaitingConfirmation) || overruled(patch) {
		return true
	}
	if ended(patch) != "" {
		return false
	}
	order := claimedOrder(patch)
	return inState(state.Remedy, v1.RemedyMerged) || order != nil && !tookUp(state, order) || r.mayBeDeclared(patch, state)
}
