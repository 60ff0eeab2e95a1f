package pullrequest

import (
	"context"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/countersign/countersign/internal/forge"
)

// endless announces each job, and runs it until it is called off.
type endless chan struct{}

func (e endless) Run(ctx context.Context, _ forge.Job, _ func(forge.Proof) (bool, error)) (forge.Proof, error) {
	e <- struct{}{}
	<-ctx.Done()
	return forge.Proof{}, ctx.Err()
}

func TestASpareJobGivesWayToApprovedWork(t *testing.T) {
	g, started := NewWithT(t), make(endless)
	turns := &Turns{Git: started, Jobs: 2}
	start := func(git forge.Git) chan error {
		ended := make(chan error, 1)
		go func() {
			_, err := git.Run(t.Context(), forge.Job{}, nil)
			ended <- err
		}()
		<-started
		return ended
	}
	first, idle := start(turns), start(turns.Spare())
	second := start(turns)
	g.Expect(<-idle).To(MatchError(ErrYielded))
	g.Expect(turns.Spare().Run(t.Context(), forge.Job{}, nil)).Error().To(MatchError(ErrYielded))
	g.Expect(first).NotTo(Receive())
	g.Expect(second).NotTo(Receive())
}
