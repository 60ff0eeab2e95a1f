package seats

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/countersign/countersign/api/v1alpha1"
)

// patience is how long a seat is kept for a Proposal that does not arrive, as when another webhook has refused it.
const patience = 10 * time.Second

// Full is the refusal of one Proposal too many.
type Full struct {
	Proposer    string
	Open, Limit int
}

func (f *Full) Error() string {
	return fmt.Sprintf("%s has %d open Proposals, and the limit is %d", f.Proposer, f.Open, f.Limit)
}

// Seats adds what this process has allowed a moment ago to what its cache shows. Nil is unlimited.
type Seats struct {
	limit int
	cache client.Reader
	index string

	mu sync.Mutex
	// promised are the Proposals that may be created and have not reached the cache.
	promised map[types.NamespacedName]promise
	// shown are the Proposals that may be previewed, by proposer.
	shown map[string]map[types.UID]bool
}

type promise struct {
	proposer string
	until    time.Time
}

// New prepares a cache. Each of its users gives another name. A limit of 0 is none.
func New(ctx context.Context, c cache.Cache, name string, limit int) (*Seats, error) {
	if limit == 0 {
		return nil, nil
	}
	s := &Seats{limit: limit, cache: c, index: "seats/" + name, promised: map[types.NamespacedName]promise{}, shown: map[string]map[types.UID]bool{}}
	informer, err := c.GetInformer(ctx, &v1alpha1.Proposal{})
	if err != nil {
		return nil, fmt.Errorf("watching Proposals: %w", err)
	}
	if _, err := informer.AddEventHandler(toolscache.ResourceEventHandlerFuncs{AddFunc: func(o any) { s.arrived(o.(*v1alpha1.Proposal)) }}); err != nil {
		return nil, fmt.Errorf("watching Proposals: %w", err)
	}
	return s, c.IndexField(ctx, &v1alpha1.Proposal{}, s.index, func(o client.Object) []string {
		if p := o.(*v1alpha1.Proposal); takesSeat(p) {
			return []string{p.Spec.Proposer.Username}
		}
		return nil
	})
}

// takesSeat includes a deleted Proposal that a finalizer keeps, as nothing else bounds those. Parts share the seat of their whole.
func takesSeat(p *v1alpha1.Proposal) bool {
	return !p.Status.Phase.Final() && p.Spec.PartOf == nil || p.DeletionTimestamp != nil
}

func (s *Seats) arrived(p *v1alpha1.Proposal) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.promised, p.Ref().Key())
}

// seated lists a proposer's seats. The caller holds the lock, so that no Proposal slips from promised to the cache unseen.
func (s *Seats) seated(ctx context.Context, proposer string) ([]v1alpha1.Proposal, error) {
	var list v1alpha1.ProposalList
	if err := s.cache.List(ctx, &list, client.MatchingFields{s.index: proposer}, client.UnsafeDisableDeepCopy); err != nil {
		return nil, fmt.Errorf("counting the open Proposals of %s: %w", proposer, err)
	}
	return list.Items, nil
}

// Take keeps a seat for a Proposal that is about to be created, or returns *Full. A dry run only asks.
func (s *Seats) Take(ctx context.Context, p *v1alpha1.Proposal, dryRun bool) error {
	if s == nil {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	proposer, key, now := p.Spec.Proposer.Username, p.Ref().Key(), time.Now()
	seated, err := s.seated(ctx, proposer)
	if err != nil {
		return err
	}
	others := map[types.NamespacedName]bool{}
	for i := range seated {
		others[seated[i].Ref().Key()] = true
	}
	maps.DeleteFunc(s.promised, func(_ types.NamespacedName, made promise) bool { return now.After(made.until) })
	for promised, made := range s.promised {
		if made.proposer == proposer {
			others[promised] = true
		}
	}
	// A name is one seat, however often its creation is tried.
	if delete(others, key); len(others) >= s.limit {
		return &Full{Proposer: proposer, Open: len(others), Limit: s.limit}
	}
	if !dryRun {
		s.promised[key] = promise{proposer: proposer, until: now.Add(patience)}
	}
	return nil
}

// Show lets a stored Proposal have its first preview, or returns *Full. Only the leader previews, so this count is exact.
func (s *Seats) Show(ctx context.Context, p *v1alpha1.Proposal) error {
	if s == nil {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	proposer := p.Spec.Proposer.Username
	seated, err := s.seated(ctx, proposer)
	if err != nil {
		return err
	}
	seated = slices.DeleteFunc(seated, func(other v1alpha1.Proposal) bool {
		return other.UID == p.UID || other.Status.Phase.Final() || other.Status.PreviewCount == 0 && !s.shown[proposer][other.UID]
	})
	if len(seated) >= s.limit {
		return &Full{Proposer: proposer, Open: len(seated), Limit: s.limit}
	}
	s.shown[proposer] = map[types.UID]bool{p.UID: true}
	for i := range seated {
		s.shown[proposer][seated[i].UID] = true
	}
	return nil
}
