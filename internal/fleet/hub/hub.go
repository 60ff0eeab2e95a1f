// Package hub keeps a line to each member of a fleet. It reads a member as it would a stranger, and hands decisions
// to the member's own gate.
package hub

import (
	"context"
	"errors"
	"maps"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/countersign/countersign/approvals"
	"github.com/countersign/countersign/internal/fleet"
)

// firstTry is how long a request waits for a member that the hub has only just begun to reach.
const firstTry = 3 * time.Second

// Work runs until its line ends, and is then given the next one. It never runs twice at once.
type Work func(context.Context, *Line) error

// Hub follows the Secrets of its members. It runs on every replica. A nil Hub has no members.
type Hub struct {
	// Gate is the hub's own, which takes the decisions that are for no member.
	Gate *approvals.Gate
	// Secrets are those with fleet.Label in the hub's namespace.
	Secrets toolscache.ListerWatcher
	// Plugins are the programs that a member's kubeconfig may run.
	Plugins []string
	// Size is how many bytes a line's cache may read in all, and how many any other answer may have.
	Size int64
	// Elected is closed once this replica leads. Lead returns what it then does on each line to one member.
	Elected <-chan struct{}
	Lead    func(cluster string) Work

	keys   atomic.Pointer[fleet.HubKeys]
	synced atomic.Bool

	mu sync.Mutex
	// members are by the names of their Secrets.
	members map[string]*member
}

// NeedLeaderElection is false, as every replica serves pages and takes clicks.
func (*Hub) NeedLeaderElection() bool { return false }

// Ready fails until the Secrets have been read. It waits for no member.
func (h *Hub) Ready(*http.Request) error {
	if !h.synced.Load() {
		return errors.New("the members' Secrets have not been read yet")
	}
	return nil
}

// Start follows the Secrets until the context ends.
func (h *Hub) Start(ctx context.Context) error {
	var running sync.WaitGroup
	defer running.Wait()
	see := func(object any) { h.see(ctx, object.(*corev1.Secret), &running) }
	_, informer := toolscache.NewInformerWithOptions(toolscache.InformerOptions{
		ListerWatcher: h.Secrets, ObjectType: &corev1.Secret{},
		Handler: toolscache.ResourceEventHandlerFuncs{AddFunc: see, UpdateFunc: func(_, object any) { see(object) }, DeleteFunc: h.forget},
	})
	running.Go(func() { h.synced.Store(toolscache.WaitForCacheSync(ctx.Done(), informer.HasSynced)) })
	informer.RunWithContext(ctx)
	return nil
}

func (h *Hub) see(ctx context.Context, secret *corev1.Secret, running *sync.WaitGroup) {
	if secret.Name == fleet.KeysName {
		if keys, err := fleet.HubKeysOf(secret); err != nil {
			log.FromContext(ctx).Error(err, "The hub goes on with the keys that it had")
		} else {
			h.UseKeys(keys)
		}
		return
	}
	enrolment, err := fleet.EnrolmentOf(secret)
	if enrolment.Cluster == h.Gate.Cluster {
		enrolment, err = fleet.Enrolment{}, errors.New("a member cannot have the hub's own name")
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	earlier := h.members[secret.Name]
	if earlier != nil && reflect.DeepEqual(earlier.secret, secret.Data) {
		return
	} else if earlier != nil {
		earlier.stop()
		delete(h.members, secret.Name)
	}
	if enrolment.Cluster == "" {
		log.FromContext(ctx).Error(err, "A Secret names no member, and is passed over", "secret", secret.Name)
		return
	}
	m := &member{hub: h, Enrolment: enrolment, secret: secret.Data, tried: make(chan struct{}), ended: make(chan struct{})}
	if earlier != nil {
		m.work = earlier.work
	} else {
		m.work = h.Lead(m.Cluster)
	}
	m.state = state{trouble: "The hub has not reached it yet.", since: time.Now()}
	m.ctx, m.stop = context.WithCancel(log.IntoContext(ctx, log.FromContext(ctx).WithValues("member", m.Cluster)))
	if h.members == nil {
		h.members = map[string]*member{}
	}
	h.members[secret.Name] = m
	running.Go(func() {
		if earlier != nil { // Two notifiers must not work on one member.
			<-earlier.ended
		}
		m.keep(err)
	})
}

func (h *Hub) forget(object any) {
	name, _ := toolscache.DeletionHandlingObjectToName(object)
	h.mu.Lock()
	defer h.mu.Unlock()
	if m := h.members[name.Name]; m != nil {
		m.stop()
		delete(h.members, name.Name)
	}
}

// UseKeys gives the hub its keys. It must be called before Start, which then follows their Secret.
func (h *Hub) UseKeys(keys fleet.HubKeys) { h.keys.Store(&keys) }

// Members returns how each member stands, by name. It waits for none.
func (h *Hub) Members() (members []Member) {
	if h == nil {
		return nil
	}
	h.mu.Lock()
	all := slices.Collect(maps.Values(h.members))
	h.mu.Unlock()
	for _, m := range all {
		members = append(members, m.standing())
	}
	slices.SortFunc(members, func(a, b Member) int { return strings.Compare(a.Name, b.Name) })
	return members
}

// Member returns how one member stands, or a *approvals.Refusal if there is none of that name.
func (h *Hub) Member(ctx context.Context, name string) (Member, error) {
	var m *member
	if h != nil {
		h.mu.Lock()
		m = h.members[fleet.SecretName(name)]
		h.mu.Unlock()
	}
	if m == nil && h != nil && !h.synced.Load() {
		return Member{}, &approvals.Unconfirmed{Message: "The hub is starting, so nothing was done. Try again in a moment."}
	} else if m == nil {
		return Member{}, approvals.Refuse(approvals.ReasonGone, "Cluster %.63s is not a member of this fleet.", name)
	}
	select {
	case <-m.tried:
	case <-time.After(firstTry - time.Since(m.standing().Since)):
	case <-ctx.Done():
	}
	return m.standing(), nil
}

// Reach returns the line to a member that is up. It fails as Member does, and with an *approvals.Unconfirmed for a stale one.
func (h *Hub) Reach(ctx context.Context, name string) (*Line, error) {
	m, err := h.Member(ctx, name)
	if err != nil {
		return nil, err
	}
	if m.Trouble != "" {
		return nil, undelivered(m.Name, m.Trouble)
	}
	return m.Line, nil
}

// Decide passes a decision to the gate of the cluster that it names. It returns a result only if that gate has stored it.
func (h *Hub) Decide(ctx context.Context, req approvals.Request) (approvals.Result, error) {
	if req.Cluster == "" || req.Cluster == h.Gate.Cluster {
		return h.Gate.Decide(ctx, req)
	}
	line, err := h.Reach(ctx, req.Cluster)
	if err != nil {
		return approvals.Result{}, err
	}
	return line.decide(ctx, req)
}
