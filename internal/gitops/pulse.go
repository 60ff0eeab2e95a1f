package gitops

import (
	"context"
	"errors"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/log"
)

// hubPatience is how long a hub may take over the smallest request before it counts as down.
const hubPatience = 5 * time.Second

var errSilent = errors.New("the hub does not answer")

// pulse keeps a hub that hangs from holding up each repair for a request's timeout. It asks in the background, so no reader has to find out.
type pulse struct {
	patience time.Duration

	mu sync.Mutex
	// silent is closed while the hub does not answer.
	silent chan struct{}
}

// guard makes a request, which ends with errSilent as soon as the hub is known to be silent.
func guard[T any](ctx context.Context, p *pulse, request func(context.Context) (T, error)) (T, error) {
	p.mu.Lock()
	silent := p.silent
	p.mu.Unlock()
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	go func() {
		select {
		case <-silent:
			cancel(errSilent)
		case <-ctx.Done():
		}
	}()
	answer, err := request(ctx)
	// client-go passes the cause on only from some of the places where it waits.
	if err != nil && errors.Is(context.Cause(ctx), errSilent) {
		err = errSilent
	}
	return answer, err
}

// take asks until the context ends. A refusal is an answer: it holds nobody up.
func (p *pulse) take(ctx context.Context, interval time.Duration, ask func(context.Context) error) {
	wasSilent := false
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		brief, cancel := context.WithTimeout(ctx, p.patience)
		defer cancel()
		silent := ask(brief) != nil && errors.Is(brief.Err(), context.DeadlineExceeded)
		p.mu.Lock()
		defer p.mu.Unlock()
		switch {
		case silent && !wasSilent:
			log.FromContext(ctx).Error(errSilent, "Going by what was last seen of the hub")
			close(p.silent)
		case wasSilent && !silent:
			p.silent = make(chan struct{})
		}
		wasSilent = silent
	}, interval)
}
