package remedy

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clocktesting "k8s.io/utils/clock/testing"

	v1 "github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/audit"
	"github.com/countersign/countersign/internal/pullrequest"
	"github.com/countersign/countersign/internal/standing"
)

// world runs the real pass over a cluster and a Git host in memory, between events that a seed picks.
type world struct {
	t       *testing.T
	random  *rand.Rand
	cluster *memoryCluster
	host    *memoryHost
	clock   *clocktesting.FakeClock
	started time.Time
	// answers is how many more requests are answered, and lasts how many then fail. A restart fails all that are left of a pass.
	answers, lasts int
	// amended holds the branches to which a person has pushed, and what.
	amended map[string]string
	history []string
	reached map[string]bool
}

func newWorld(t *testing.T, seed uint64, reached map[string]bool) *world {
	w := &world{t: t, random: rand.New(rand.NewPCG(seed, 0)), clock: clocktesting.NewFakeClock(noon), started: noon, amended: map[string]string{}, reached: reached}
	w.host = &memoryHost{request: w.request, beforePush: w.checkPush, commits: map[string]map[string]string{}, branches: map[string]string{}}
	w.host.main = w.host.commit("", "first", v1.FieldChange{Path: replicas.Path, After: replicas.Before})
	w.cluster = &memoryCluster{
		request: w.request, beforeEdit: w.checkEdit, beforeStore: w.checkStore, log: map[string]audit.Record{},
		patch: given().patch.(*v1.ObjectPatch), live: replicas.After, revision: w.host.main, managed: seed%2 == 0,
	}
	w.cluster.patch.Finalizers, w.cluster.patch.Status.GitOps = nil, &v1.GitOpsStatus{Contested: true, Undeclared: w.host.main}
	w.cluster.previewed = &v1.Ownership{Owner: &w.cluster.found().Owner}
	return w
}

func (w *world) require(holds bool, promise string) {
	if !holds {
		w.t.Helper()
		state, _ := json.Marshal(w.cluster.patch)
		w.t.Fatalf("%s\nafter: %s\npatch: %s", promise, strings.Join(w.history, ", "), state)
	}
}

func (w *world) request() error {
	if w.answers--; w.answers < 0 && w.lasts > 0 {
		w.lasts--
		return errOutage
	}
	return nil
}

func (w *world) state() *v1.GitOpsStatus { return w.cluster.patch.Status.GitOps }

// assess does the assessor's part, which meets no fault.
func (w *world) assess() {
	answers, lasts := w.answers, w.lasts
	w.lasts, w.state().Owner = 0, &w.cluster.found().Owner
	if s, err := w.cluster.observe(w.t.Context(), w.cluster.patch); err == nil {
		w.state().Fields, w.state().Watch = s.ownership.Fields, watchFor(s, w.state(), w.host, w.clock.Now())
	}
	w.answers, w.lasts = answers, lasts
}

// pass does what the controller does, with each signature taken to be good.
func (w *world) pass() (err error) {
	c := w.cluster
	if c.patch == nil {
		return nil
	}
	w.assess()
	if hasWork(c.patch, w.host) {
		f := facts{patch: c.patch.DeepCopy(), state: w.state().DeepCopy()}
		if !standing.Ended(f.patch) && !standing.Undoing(f.patch) {
			f.grant, f.order = f.patch.GetStatus().Grant, f.patch.GetStatus().RemedyOrder
		}
		_, err = runPass(w.t.Context(), means{
			settings: prod, cluster: c, owners: c, store: c, publisher: pullrequest.Publisher{Git: w.host, Host: w.host, Discovery: w.host},
			clock: w.clock, leadingSince: func() time.Time { return w.started }, editing: &sync.Mutex{},
		}, f)
	}
	if w.state().HandedOverAt != "" {
		c.patch.Status.State = v1.StateRetired
	}
	if c.patch.DeletionTimestamp != nil && !hasFinalizer(c.patch) {
		c.patch = nil
	}
	w.answers, w.lasts = 0, 0
	return err
}

// order is given only when the assessor would offer one.
func (w *world) order(action v1.Action) {
	status := &w.cluster.patch.Status
	if underWay(w.state()) != nil || standing.Ended(w.cluster.patch) || standing.SourceOf(w.cluster.patch).Stopped() || action == v1.ActionIgnoreRule && w.cluster.owner.entry != "" {
		return
	}
	status.RemedyOrder = &v1.Order{
		Action: action, Digest: fmt.Sprint("order-", len(w.history)), Approvers: []v1.Identity{{Username: "bo"}},
		Owner: &w.cluster.found().Owner, Time: metav1.NewTime(w.clock.Now()),
	}
	if asked := awaiting(w.state()); asked != nil {
		status.RemedyOrder.Confirmed = pullrequest.ToConfirm(asked.Edit.Consequences)
	}
}

func (w *world) sync() {
	c, declared := w.cluster, w.host.commits[w.host.main]
	if c.managed {
		c.owner.entry = declared[rulePath]
	}
	c.revision, c.owner.seen = w.host.main, c.owner.entry
}

func (w *world) push(fields ...v1.FieldChange) {
	w.host.main = w.host.commit(w.host.main, "by hand", fields...)
}

// onPull is an event that happens to each open pull request.
func onPull(happen func(*world, *memoryPull)) func(*world) {
	return func(w *world) {
		for _, pull := range w.host.open() {
			happen(w, pull)
		}
	}
}

var mergeAll = onPull(func(w *world, pull *memoryPull) { w.host.merge(pull) })

var happenings = []struct {
	name   string
	weight int
	happen func(*world)
}{
	{"order or confirm a pull request", 5, func(w *world) { w.order(v1.ActionPullRequest) }},
	{"order a rule", 5, func(w *world) { w.order(v1.ActionIgnoreRule) }},
	{"base moves", 2, func(w *world) { w.push() }},
	{"consequences change", 2, func(w *world) { w.push(); w.host.consequences = consequencesOf(w.random.IntN(3), "1") }},
	{"merge", 4, mergeAll},
	{"close", 2, onPull(func(_ *world, pull *memoryPull) { pull.Open = false })},
	{"amend", 1, onPull(func(w *world, pull *memoryPull) {
		w.amended[pull.branch] = w.host.commit(w.host.branches[pull.branch], "amend")
		w.host.branches[pull.branch] = w.amended[pull.branch]
	})},
	{"revert", 1, func(w *world) { w.push(v1.FieldChange{Path: replicas.Path, After: replicas.Before}) }},
	{"newer value", 1, func(w *world) { w.push(v1.FieldChange{Path: replicas.Path, After: "5"}) }},
	{"owner syncs", 4, (*world).sync},
	{"rule removed", 1, func(w *world) {
		if w.cluster.owner.entry = ""; w.cluster.managed {
			w.push(v1.FieldChange{Path: rulePath})
		}
	}},
	{"order voided", 1, func(w *world) { w.cluster.patch.Status.RemedyOrder = nil }},
	{"policy changes", 1, func(w *world) { w.cluster.policy.noRemedies = !w.cluster.policy.noRemedies }},
	{"hours pass", 1, func(w *world) { w.clock.Step(3 * time.Hour) }},
	{"patch retires", 1, func(w *world) { w.cluster.patch.Status.State = v1.StateRetired }},
	{"patch deleted", 1, (*world).deletePatch},
}

func (w *world) deletePatch() {
	if p := w.cluster.patch; p != nil && p.DeletionTimestamp == nil {
		p.DeletionTimestamp = new(metav1.NewTime(w.clock.Now()))
	}
}

// step has one thing happen, and then runs a pass that is whole, meets a fault, or is cut short by a restart.
func (w *world) step() {
	for {
		if e := happenings[w.random.IntN(len(happenings))]; w.random.IntN(5) < e.weight {
			w.history = append(w.history, e.name)
			e.happen(w)
			break
		}
	}
	switch luck, at := w.random.IntN(6), w.random.IntN(32); luck {
	case 0:
		w.history, w.answers, w.lasts = append(w.history, fmt.Sprint("fault at ", at)), at, 1
	case 1:
		w.history, w.answers, w.lasts = append(w.history, fmt.Sprint("restart at ", at)), at, 1000
		defer func() { w.started = w.clock.Now() }()
	case 2:
		w.history = append(w.history, "no pass")
		return
	}
	_ = w.pass() // A fault is the pass's to get over.
}
