package remedy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	clocktesting "k8s.io/utils/clock/testing"

	v1 "github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/audit"
	"github.com/countersign/countersign/internal/fieldpath"
	"github.com/countersign/countersign/internal/forge"
	"github.com/countersign/countersign/internal/pullrequest"
	"github.com/countersign/countersign/internal/standing"
)

// batchWorld runs the real passes over the patches of one Proposal. A commit holds each target's replicas under its name.
type batchWorld struct {
	*memoryHost
	t        *testing.T
	random   *rand.Rand
	proposal *v1.Proposal
	clusters []*memoryCluster
	log      map[string]audit.Record
	// unprovable targets are refused, and labelled ones bring a consequence.
	unprovable, labelled map[string]bool
	// answers is how many more requests are answered before the process is killed.
	answers, pushes, revision int
	amended                   map[string]bool
	history                   []string
}

func newBatchWorld(t *testing.T, seed uint64, size int) *batchWorld {
	w := &batchWorld{
		t: t, random: rand.New(rand.NewPCG(seed, 1)), proposal: &v1.Proposal{}, log: map[string]audit.Record{},
		unprovable: map[string]bool{}, labelled: map[string]bool{}, amended: map[string]bool{}, answers: -1,
	}
	request := func() error {
		if w.answers == 0 {
			return errOutage
		}
		w.answers--
		return nil
	}
	w.memoryHost = &memoryHost{request: request, commits: map[string]map[string]string{}, branches: map[string]string{}}
	w.proposal.Namespace, w.proposal.Name, w.proposal.UID = "shop", "resize", "proposal"
	for i := range size {
		name, p := fmt.Sprint("web", i), given().patch.(*v1.ObjectPatch)
		p.Name, p.UID, p.Spec.TargetRef.Name, p.Finalizers = name, types.UID(name), name, nil
		p.Status.GitOps, p.Status.RemedyOrder, p.Status.Grant.Proposal = &v1.GitOpsStatus{}, nil, new(w.proposal.Ref())
		c := &memoryCluster{request: request, log: w.log, patch: p, live: replicas.After, proposal: w.proposal}
		c.beforeStore = func(*v1.GitOpsStatus) {}
		w.clusters, w.main = append(w.clusters, c), w.commit(w.main, "first", v1.FieldChange{Path: name, After: replicas.Before})
	}
	for _, c := range w.clusters {
		c.revision = w.main
	}
	return w
}

func (w *batchWorld) require(holds bool, promise string, about ...any) {
	if !holds {
		w.t.Helper()
		w.t.Fatalf("%s\nafter: %s\nstates: %v", fmt.Sprintf(promise, about...), strings.Join(w.history, ", "), w.states())
	}
}

func (w *batchWorld) Run(_ context.Context, job forge.Job, mayPush func(forge.Proof) (bool, error)) (forge.Proof, error) {
	proof := forge.Proof{Repository: job.Repository, Base: "main", BaseSHA: cmp.Or(job.At, w.main), Renders: true}
	if err := w.request(); err != nil {
		return proof, err
	}
	var edit []v1.FieldChange
	for i, change := range job.Request.Changes {
		name, object := change.Target.Name, &unstructured.Unstructured{Object: map[string]any{"apiVersion": change.Target.APIVersion}}
		object.SetName(name)
		declared := w.commits[proof.BaseSHA][name]
		w.require(fieldpath.Set(object.Object, replicas.Path, declared) == nil, "the target cannot be rendered")
		proof.Original, proof.Target, proof.Originals, proof.Targets = object, object, append(proof.Originals, object), append(proof.Targets, object)
		switch {
		case job.RenderOnly || declared == replicas.After:
			continue
		case w.unprovable[name]:
			return proof, &forge.Failure{Message: "It cannot be edited.", Refused: true, Diff: "+" + name, Change: i + 1}
		case w.labelled[name]:
			proof.Causes = append(proof.Causes, i)
			proof.Consequences = append(proof.Consequences, v1.Consequence{Kind: v1.ConsequenceVersionLabel, Object: change.Target, Path: "/metadata/labels/v"})
		}
		edit = append(edit, v1.FieldChange{Path: name, After: replicas.After})
	}
	if len(edit) == 0 {
		return proof, nil
	}
	if proof.Files, proof.Edit = []string{"shop.yaml"}, fmt.Sprint(w.commits[proof.BaseSHA], edit); job.Commit == nil {
		return proof, nil
	}
	branch := job.Commit.Branch
	proof.Commit, proof.BranchSHA = w.commit(proof.BaseSHA, job.Commit.Message, edit...), w.branches[branch]
	if push, err := mayPush(proof); err != nil || !push {
		return proof, err
	}
	return proof, w.write(func() {
		w.checkPush(branch, proof, edit)
		w.branches[branch], w.pushes = proof.Commit, w.pushes+1
		if pull := w.find(branch); pull != nil {
			pull.BaseSHA = proof.BaseSHA
		}
	})
}

func (w *batchWorld) checkPush(branch string, proof forge.Proof, edit []v1.FieldChange) {
	w.require(!w.amended[branch], "a person's commit was overwritten")
	w.require(strings.Contains(fmt.Sprint(w.log), "Pushing "+proof.Commit), "a commit was pushed before it was recorded")
	confirmed := len(proof.Consequences) == 0
	for _, c := range w.clusters {
		p := c.patch
		if !slices.ContainsFunc(edit, func(field v1.FieldChange) bool { return field.Path == p.Name }) {
			continue
		}
		remedy := cmp.Or(p.Status.GitOps.Preparing, p.Status.GitOps.Remedy)
		w.require(!standing.Undoing(p) && hasFinalizer(p), "%s was pushed, and is undone or not held", p.Name)
		w.require(remedy.PullRequest != nil && slices.Contains(remedy.PullRequest.Commits, proof.Commit), "%s was pushed before that was stored", p.Name)
		w.require(w.commits[proof.BaseSHA][p.Name] == replicas.Before, "a newer value of %s was replaced", p.Name)
		confirmed = confirmed || pullrequest.Confirms(p.Status.RemedyOrder, proof.Consequences)
	}
	w.require(confirmed, "unconfirmed consequences were pushed")
}

func (w *batchWorld) read(c *memoryCluster) (means, facts) {
	w.revision++
	c.patch.ResourceVersion = fmt.Sprint(w.revision)
	f := facts{patch: c.patch.DeepCopy(), state: c.patch.Status.GitOps.DeepCopy()}
	if !standing.Undoing(f.patch) {
		f.grant, f.order = f.patch.GetStatus().Grant, f.patch.GetStatus().RemedyOrder
	}
	return means{
		settings: prod, cluster: c, owners: c, store: c, publisher: pullrequest.Publisher{Git: w, Host: w.memoryHost, Discovery: w},
		clock: clocktesting.NewFakeClock(noon), leadingSince: func() time.Time { return noon }, editing: &sync.Mutex{},
	}, f
}

func (w *batchWorld) passOf(c *memoryCluster) error {
	m, f := w.read(c)
	_, err := runPass(w.t.Context(), m, f)
	return err
}

func (w *batchWorld) passOfBatch() error {
	var patches []orders
	for _, c := range w.clusters {
		m, f := w.read(c)
		patches = append(patches, m.orders(f))
	}
	return runBatches(w.t.Context(), w.proposal, patches)
}

func (w *batchWorld) passes() (err error) {
	for _, c := range w.clusters {
		err = errors.Join(err, w.passOf(c))
	}
	return errors.Join(err, w.passOfBatch())
}

func (w *batchWorld) settle() {
	w.answers = -1
	for range 4 {
		_ = w.passes()
	}
	pushes, err := w.pushes, w.passes()
	w.require(err == nil && w.pushes == pushes, "the batch does not come to rest: %v", err)
}

// order chooses or confirms a patch's pull request, if the assessor would offer that.
func (w *batchWorld) order(i int) {
	p := w.clusters[i].patch
	if state := p.Status.GitOps; underWay(state) == nil && !confirmedElsewhere(state) && !standing.Undoing(p) && !standing.SourceOf(p).Stopped() {
		w.revision++
		p.Status.RemedyOrder = &v1.Order{
			Action: v1.ActionPullRequest, Digest: fmt.Sprint("order-", w.revision), Approvers: []v1.Identity{{Username: "bo"}},
			Owner: &w.clusters[i].found().Owner, Time: metav1.NewTime(noon),
		}
		if asked := awaiting(state); asked != nil {
			p.Status.RemedyOrder.Confirmed = pullrequest.ToConfirm(asked.Edit.Consequences)
		}
	}
}

func (w *batchWorld) orderAll() {
	for i := range w.clusters {
		w.order(i)
	}
}

func (w *batchWorld) undo(i int) { w.clusters[i].patch.Status.UndoReason = "asked" }

func (w *batchWorld) remedy(i int) v1.Remedy {
	state := w.clusters[i].patch.Status.GitOps
	return *cmp.Or(state.Preparing, state.Remedy, &v1.Remedy{})
}

func (w *batchWorld) states() (states []v1.RemedyState) {
	for i := range w.clusters {
		states = append(states, w.remedy(i).State)
	}
	return states
}

// proposed names the targets that a pull request changes.
func (w *batchWorld) proposed(pull *memoryPull) (names []string) {
	for _, c := range w.clusters {
		if name := c.patch.Name; w.commits[w.branches[pull.branch]][name] != w.commits[pull.BaseSHA][name] {
			names = append(names, name)
		}
	}
	return names
}

func (w *batchWorld) amend(pull *memoryPull) {
	w.amended[pull.branch], w.branches[pull.branch] = true, w.commit(w.branches[pull.branch], "amend")
}
