package pullrequest

import (
	"context"
	"errors"
	"sync"

	"github.com/countersign/countersign/internal/forge"
)

// ErrYielded ends a spare job whose turn is needed. It says nothing about the job.
var ErrYielded = errors.New("approved work comes first")

// Turns shares a Git that runs so many jobs at once between approved work and one spare job, which never keeps that waiting.
type Turns struct {
	Git  forge.Git
	Jobs int

	mu      sync.Mutex
	running int
	// yield ends the spare job. It is nil without one.
	yield context.CancelCauseFunc
}

// Run does a job for approved work.
func (t *Turns) Run(ctx context.Context, job forge.Job, mayPush func(forge.Proof) (bool, error)) (forge.Proof, error) {
	t.count(1)
	defer t.count(-1)
	return t.Git.Run(ctx, job, mayPush)
}

func (t *Turns) count(more int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.running += more; t.running >= t.Jobs && t.yield != nil {
		t.yield(ErrYielded)
	}
}

// Spare returns the Git for jobs that nobody has approved.
func (t *Turns) Spare() forge.Git { return spare{t} }

type spare struct{ turns *Turns }

func (s spare) Run(ctx context.Context, job forge.Job, mayPush func(forge.Proof) (bool, error)) (forge.Proof, error) {
	t := s.turns
	ctx, yield := context.WithCancelCause(ctx)
	defer yield(nil)
	t.mu.Lock()
	free := t.running < t.Jobs && t.yield == nil
	if free {
		t.yield = yield
	}
	t.mu.Unlock()
	if !free {
		return forge.Proof{}, ErrYielded
	}
	proof, err := t.Git.Run(ctx, job, mayPush)
	t.mu.Lock()
	t.yield = nil
	t.mu.Unlock()
	if err != nil && errors.Is(context.Cause(ctx), ErrYielded) {
		return forge.Proof{}, ErrYielded
	}
	return proof, err
}
