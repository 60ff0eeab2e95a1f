package soak

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	. "github.com/onsi/ginkgo/v2"
)

const (
	// perRound is how many Proposals start with each round of faults.
	perRound = 4
	// underWay bounds the unfinished Proposals. Without it the storm would end long before they do.
	underWay = 24
)

var _ = It("keeps every promise through a storm of kills, restarts and outages", func() {
	random := rand.New(rand.NewPCG(uint64(GinkgoRandomSeed()), 0))
	roles := home.cast(random, *proposals)
	DeferCleanup(heal)

	var playing sync.WaitGroup
	stage := make(chan struct{}, underWay)
	rounds := forecast(random, (len(roles)+perRound-1)/perRound)
	for i, round := range rounds {
		for _, r := range roles[i*len(roles)/len(rounds) : (i+1)*len(roles)/len(rounds)] {
			stage <- struct{}{}
			playing.Go(func() {
				defer GinkgoRecover()
				defer func() { <-stage }()
				r.perform()
			})
		}
		// These pauses wait for nothing: they choose the moment at which a fault strikes, and how long it lasts.
		for _, f := range round {
			time.Sleep(upTo(random, 500*time.Millisecond))
			By(f.name)
			f.strike(random)
		}
		time.Sleep(upTo(random, time.Second))
		heal()
		leader()
	}
	playing.Wait()

	By("checking what came of it")
	records := home.judge(roles)
	AddReportEntry("Storm", fmt.Sprintf("%d Proposals, %d faults, %d audit records", len(roles), len(slices.Concat(rounds...)), len(records)))
})

func upTo(random *rand.Rand, longest time.Duration) time.Duration {
	return time.Duration(random.Int64N(int64(longest)))
}
