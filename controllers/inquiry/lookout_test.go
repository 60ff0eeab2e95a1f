package inquiry

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-logr/logr/funcr"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	clocktesting "k8s.io/utils/clock/testing"
	"sigs.k8s.io/controller-runtime/pkg/log"
)

func TestTheLookoutLogsAFailureUntilItPasses(t *testing.T) {
	g, output, now := NewWithT(t), gbytes.NewBuffer(), clocktesting.NewFakeClock(time.Now())
	ctx := log.IntoContext(t.Context(), funcr.New(func(_, line string) { fmt.Fprintln(output, line) }, funcr.Options{}))
	var refused, sound atomic.Int32
	lookout := &Lookout{Clock: now, Probes: []Probe{
		{Area: "GitHub", Subject: "It is not set up"},
		{Area: "OIDC", Try: func(context.Context) error { sound.Add(1); return nil }},
		{Area: "Slack", Subject: "The token", Works: "is accepted", Mend: "Replace it.", Try: func(context.Context) error {
			if refused.Add(1) <= 2 {
				return errors.New("invalid_auth")
			}
			return nil
		}},
	}}
	ended := make(chan error, 1)
	go func() { ended <- lookout.Start(ctx) }()
	for _, pause := range []time.Duration{firstPause, 2 * firstPause} {
		g.Eventually(now.HasWaiters, time.Minute).Should(BeTrue())
		g.Expect(output).To(gbytes.Say(`cannot be used.*The token: invalid_auth.*Slack.*Replace it`))
		now.Step(pause - time.Second)
		g.Expect(now.HasWaiters()).To(BeTrue())
		now.Step(time.Second)
	}
	g.Eventually(ended, time.Minute).Should(Receive(Succeed()))
	g.Expect(output).To(gbytes.Say(`works now.*The token is accepted`))
	g.Expect(sound.Load()).To(BeEquivalentTo(1))
	g.Expect(string(output.Contents())).NotTo(Or(ContainSubstring("OIDC"), ContainSubstring("GitHub")))
}
