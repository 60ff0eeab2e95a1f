package model

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	clocktesting "k8s.io/utils/clock/testing"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/approvals"
	patchcontroller "github.com/countersign/countersign/controllers/patch"
	"github.com/countersign/countersign/controllers/proposal"
	"github.com/countersign/countersign/internal/gitops"
	"github.com/countersign/countersign/internal/target"
)

const (
	// tick is longer than any wait for a repair or a retry. All the ticks of a story make less than a day.
	tick = 6 * time.Minute
	// maxPasses is far more than a step needs.
	maxPasses = 200
)

// run is one story on the product, with a namespace, a clock and controllers of its own.
type run struct {
	*world
	ctx       context.Context
	namespace string
	random    *rand.Rand
	clock     *clocktesting.FakeClock
	cache     *freshCache
	// people and the gate use this client, which no kill affects.
	people client.Client
	gate   *approvals.Gate

	wire        *wire
	controllers map[string]reconcile.Reconciler
	// passes holds the outcome of each object's last pass, by kind and name. A write removes those that it wakes.
	passes map[string]pass
	// acting names the object whose pass is under way.
	acting string

	// live is the target as it was last written, and defaults what the API server added to the first manifest.
	live, defaults flat
	writes         []write
	// step is the index of the step that is being played.
	step int
	// undoBegan holds the step at which each patch came to owe its undo.
	undoBegan map[string]int
	// seen counts what the checks had to judge.
	seen map[string]int
	// trouble is the test's own failure to watch a write.
	trouble error
}

type pass struct {
	// again is zero unless the pass asked for another.
	again time.Time
	err   error
	// applied is set if the object was a patch that had been applied.
	applied bool
}

// write is a change of the target by a controller.
type write struct {
	by            string
	step          int
	before, after flat
}

func (w *world) newRun(ctx context.Context, seed uint64) (*run, error) {
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "story-"}}
	if err := w.api.Client.Create(ctx, namespace); err != nil {
		return nil, err
	}
	r := &run{
		world: w, ctx: ctx, namespace: namespace.Name, random: rand.New(rand.NewPCG(seed, 1)), clock: clocktesting.NewFakeClock(time.Now()),
		cache:  &freshCache{api: w.api.Client, namespace: namespace.Name, items: map[string][]runtime.Object{}},
		passes: map[string]pass{}, defaults: flat{}, undoBegan: map[string]int{}, seen: map[string]int{},
	}
	var err error
	if r.people, _, err = r.connect(); err != nil {
		return nil, err
	}
	r.gate = &approvals.Gate{Client: r.people, Policies: r.policies(), Grants: w.grants, Audit: w.log, Cluster: "test", Clock: r.clock}
	if err := errors.Join(r.people.Create(ctx, r.target(newObject().manifest())), r.start()); err != nil {
		return nil, err
	}
	for _, path := range r.live.differences(flatten(newObject().manifest())) {
		r.defaults[path] = r.live[path]
	}
	return r, nil
}

func (r *run) policies() approvals.Policies {
	return approvals.Policies{Reader: r.cache, Protected: approvals.Protected{Namespace: "countersign"}}
}

func (r *run) target(content map[string]any) *unstructured.Unstructured {
	object := &unstructured.Unstructured{Object: content}
	object.SetAPIVersion("apps/v1")
	object.SetKind("Deployment")
	object.SetNamespace(r.namespace)
	object.SetName("web")
	return object
}

func (r *run) connect() (client.Client, *wire, error) {
	line := &wire{next: r.manager.GetHTTPClient().Transport, wrote: r.wrote}
	c, err := client.New(r.api.Config, client.Options{Scheme: r.api.Scheme, Mapper: r.api.Client.RESTMapper(), HTTPClient: &http.Client{Transport: line}})
	return c, line, err
}

// start sets up controllers that remember nothing.
func (r *run) start() error {
	c, line, err := r.connect()
	if err != nil {
		return err
	}
	r.cache.indexes = map[string]client.IndexerFunc{}
	mgr := idleManager{r.manager, r.cache}
	// Under a context that has ended, the watcher starts no informer.
	ended, end := context.WithCancel(r.ctx)
	end()
	targets, err := target.NewWatcher(ended, mgr)
	if err != nil {
		return err
	}
	proposals := &proposal.Reconciler{
		Settings: proposal.Settings{Cluster: "test", Namespace: "countersign"},
		Client:   c, Policies: r.policies(), Grants: r.grants, Audit: r.log, Owners: gitops.Finder{}, Clock: r.clock,
	}
	patches := &patchcontroller.Reconciler{
		Client: c, Policies: r.policies(), Grants: r.grants, Audit: r.log, Owners: gitops.Finder{}, Targets: targets, Clock: r.clock,
	}
	r.wire, r.controllers = line, map[string]reconcile.Reconciler{"Proposal": proposals, "ObjectPatch": patches}
	clear(r.passes)
	return errors.Join(target.IndexPatches(r.ctx, r.cache), proposals.Setup(r.ctx, mgr), patches.Setup(r.ctx, mgr))
}

func (r *run) wrote(path string) {
	// A Proposal's own progress is nothing to a patch that has been applied.
	maps.DeleteFunc(r.passes, func(_ string, last pass) bool { return !last.applied || !strings.Contains(path, "/proposals") })
	if r.cache.outdate(path); !strings.Contains(path, "/deployments") {
		return
	}
	object := r.target(nil)
	r.trouble = errors.Join(r.trouble, r.api.Client.Get(r.ctx, client.ObjectKeyFromObject(object), object))
	before := r.live
	if r.live = flatten(object.Object); r.acting != "" && len(before.differences(r.live)) > 0 {
		r.writes = append(r.writes, write{by: r.acting, step: r.step, before: before, after: r.live})
	}
}

// settle runs the controllers, and lets time pass until a tick brings no write of the target.
func (r *run) settle() error {
	err := r.drain()
	for ticks, writes := 0, -1; err == nil && writes != len(r.writes); ticks++ {
		if ticks == 6 {
			return errors.New("the target is written again and again")
		}
		writes = len(r.writes)
		r.clock.Step(tick)
		err = r.drain()
	}
	return err
}

// drain runs passes in a seeded order until none is due. Time wakes only the objects that asked for it.
func (r *run) drain() error {
	for name, last := range r.passes {
		if last.err != nil || !last.again.IsZero() && !last.again.After(r.clock.Now()) {
			delete(r.passes, name)
		}
	}
	for range maxPasses {
		due, err := r.due()
		if err != nil || len(due) == 0 {
			return errors.Join(err, r.trouble)
		}
		if err := r.reconcile(pick(r.random, due)); err != nil {
			return err
		}
	}
	return errors.New("the controllers never come to rest")
}

func (r *run) due() ([]client.Object, error) {
	proposals, err := r.cache.all(r.ctx, &v1alpha1.Proposal{})
	patches, err2 := r.cache.all(r.ctx, &v1alpha1.ObjectPatch{})
	var due []client.Object
	for _, item := range slices.Concat(proposals, patches) {
		if _, rests := r.passes[passKey(item.(client.Object))]; !rests {
			due = append(due, item.(client.Object))
		}
	}
	return due, errors.Join(err, err2)
}

func passKey(object client.Object) string { return fmt.Sprint(kindOf(object), " ", object.GetName()) }

func (r *run) reconcile(object client.Object) error {
	key := passKey(object)
	r.clock.Step(time.Millisecond)
	p, isPatch := object.(*v1alpha1.ObjectPatch)
	r.passes[key], r.acting = pass{applied: isPatch && p.Status.AppliedGeneration > 0}, storyName(object)
	result, err := r.controllers[kindOf(object)].Reconcile(r.ctx, ctrl.Request{NamespacedName: client.ObjectKeyFromObject(object)})
	if r.acting = ""; r.wire.cut.Load() {
		return r.start()
	}
	if last, rests := r.passes[key]; rests {
		if last.err = err; result.RequeueAfter > 0 {
			last.again = r.clock.Now().Add(result.RequeueAfter)
		}
		r.passes[key] = last
	}
	return nil
}

// storyName returns what a story calls a patch, or a Proposal's whole name.
func storyName(object client.Object) string {
	if _, name, isPatch := strings.Cut(object.GetAnnotations()[v1alpha1.AnnotationProposal], "/"); isPatch {
		return name
	}
	return passKey(object)
}
