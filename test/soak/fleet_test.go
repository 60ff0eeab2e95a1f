package soak

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/countersign/countersign/test/sandbox"
)

// outage is what a fleet loses in one round: its hub, its line to one member, or both.
type outage struct {
	name    string
	killHub bool
	sever   func(*sandbox.Line)
}

var fleetOutages = []outage{
	{name: "the hub is killed", killHub: true},
	{name: "a member is cut off", sever: (*sandbox.Line).Cut},
	{name: "a member's line hangs", sever: (*sandbox.Line).Hang},
	{name: "a member's line hangs, and the hub is killed and starts again", killHub: true, sever: (*sandbox.Line).Hang},
}

// station is a cluster of the fleet, with all that has been played there.
type station struct {
	*world
	line    *sandbox.Line
	witness *witness
	roles   []role
	// held is a member's dial that its GitOps tool tries to put back in each outage.
	held role
}

// trial is a hub with two members, and the outages that it goes through.
type trial struct {
	*sandbox.Sandbox
	random *rand.Rand
	hub    *station
	// all has the hub first.
	all, members []*station
	tally        tally
}

var _ = It("keeps every promise in a fleet whose hub is killed and whose members are cut off", func() {
	if *outages == 0 {
		Skip("three more API servers are too much for make test: run make soak")
	}
	f := launch(rand.New(rand.NewPCG(uint64(GinkgoRandomSeed()), 1)))
	var plan []int
	for len(plan) < *outages {
		plan = append(plan, f.random.Perm(len(fleetOutages))...)
	}
	for round := range *outages {
		f.weather(round, fleetOutages[plan[round]])
	}

	By("checking what came of it")
	var played, records int
	for _, p := range f.all {
		roles := p.played()
		played, records = played+len(roles), records+len(p.judge(roles))
		for _, r := range roles {
			p.witness.check(r)
		}
	}
	Expect(f.tally.undos.Load()).NotTo(BeZero(), "each undo was over before its outage began")
	AddReportEntry("Fleet", fmt.Sprintf("%d Proposals, %d outages, %d audit records; %s", played, *outages, records, &f.tally))
})

func launch(random *rand.Rand) *trial {
	hub := start(sandbox.Options{Members: 2, MemberFlags: []string{"--leader-elect=true"}}, nil)
	f := &trial{Sandbox: hub.Sandbox, random: random, hub: &station{world: hub}}
	for _, m := range f.Members {
		f.members = append(f.members, &station{world: enter(f.Sandbox, m.Installation), line: m.Line})
	}
	f.all = append([]*station{f.hub}, f.members...)
	for _, p := range f.all {
		followLog(p.site)
		// The hub waits 15 s for a member before it answers.
		p.clickPatience, p.witness = 30*time.Second, p.world.witness()
		p.addPolicies()
		p.roles = p.cast(random, max(*outages*perRound, len(stories)))[:*outages*perRound]
	}
	hub.linkAccounts()
	for _, p := range f.members {
		p.hold()
	}
	return f
}

// weather has the outage strike while people are at work in every cluster, and mends it once the members that it
// leaves alone have shown that they go on.
func (f *trial) weather(round int, o outage) {
	chosen := f.random.IntN(len(f.members))
	victim, bystander := f.members[chosen], f.members[1-chosen]
	alone := []*station{victim}
	if o.killHub {
		alone = f.members
	}
	var probe role
	if o.sever != nil {
		probe = victim.add(doubtful, round)
		probe.perform()
	}
	var vigils []vigil
	for _, p := range alone {
		vigils = append(vigils, p.vigil(round))
	}
	together(vigils, vigil.begin)()

	// These pauses wait for nothing: they choose what each person is doing when the outage strikes.
	var people []func()
	for _, p := range f.all {
		for _, r := range p.roles[round*perRound : (round+1)*perRound] {
			pause := upTo(f.random, 2*time.Second)
			people = append(people, func() {
				time.Sleep(pause)
				r.perform()
			})
		}
	}
	awaitPeople := together(people, call)
	time.Sleep(time.Second + upTo(f.random, 1500*time.Millisecond))

	By(fmt.Sprintf("%s (%s)", o.name, victim.site.Name))
	awaitProbe := func() {}
	if o.sever != nil {
		o.sever(victim.line)
		awaitProbe = together([]role{probe}, role.clickOnce)
	}
	if o.killHub {
		// A click that is under way may have reached the line by then, or not.
		time.Sleep(upTo(f.random, 100*time.Millisecond))
		f.Kill()
	}
	awaitVigils := together(vigils, func(v vigil) { v.keep(&f.tally) })
	if o.killHub {
		awaitVigils()
		Expect(f.Restart(ctx)).To(Succeed())
		Expect(f.AwaitMember(ctx, bystander.site.Name, true)).To(Succeed())
		f.hub.add(resumed, round).perform()
	}
	if o.sever != nil {
		together([]role{bystander.add(unhindered, round), f.hub.add(unhindered, round)}, role.perform)()
		f.tally.unhindered.Add(2)
	}
	awaitVigils()
	// Otherwise the line is mended under the click, which may then arrive late.
	if outlasted := f.random.IntN(2) == 0; outlasted && o.sever != nil {
		awaitProbe()
		Expect(victim.answers.votes(probe.d.name)).To(HaveEach(HaveEach(Not(MatchRegexp(counted)))), "%s is cut off", probe.d)
		Expect(probe.d.proposal().Status.Decisions).To(BeEmpty(), probe.d.String)
	}

	victim.line.Mend()
	for _, p := range f.members {
		Expect(f.AwaitMember(ctx, p.site.Name, true)).To(Succeed())
	}
	awaitProbe()
	awaitPeople()
	if o.sever != nil {
		f.tally.probed(probe.d)
	}
}

// add gives a story a new dial, and has it judged at the end.
func (p *station) add(s story, round int) role {
	r := role{s, p.newDial(fmt.Sprintf("%s-%04d", s.name, round))}
	p.roles = append(p.roles, r)
	return r
}

// played returns the roles, each with the end that it must have come to.
func (p *station) played() []role {
	roles := slices.Clone(p.roles)
	for i, r := range roles {
		if r.name == doubtful.name && len(r.d.proposal().Status.Decisions) > 0 {
			roles[i].story = arrivedLate
			r.d.await(arrivedLate.phase)
		}
	}
	if p.line != nil {
		roles = append(roles, p.held)
	}
	return roles
}

func call(do func()) { do() }

// together starts one goroutine for each item. The function that it returns waits for them, and ends a spec that has failed.
func together[T any](items []T, do func(T)) (wait func()) {
	var running sync.WaitGroup
	var finished atomic.Int64
	for _, item := range items {
		running.Go(func() {
			defer GinkgoRecover()
			do(item)
			finished.Add(1)
		})
	}
	return func() {
		GinkgoHelper()
		running.Wait()
		Expect(finished.Load()).To(BeEquivalentTo(len(items)))
	}
}
