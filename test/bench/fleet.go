package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/fleet"
	"github.com/countersign/countersign/test/sandbox"
)

// realMembers have an API server and a server each. The first takes the clicks, and the second bears the twins.
const realMembers = 2

// fleetRig is a hub that gains members.
type fleetRig struct {
	hub *rig
	// real has the members that have joined and are no twins, and lines has a line for each member.
	real  []*rig
	lines []*sandbox.Line
	// bare is the hub's memory with no member.
	bare footprint
}

func measureFleet(ctx context.Context, hub *rig) error {
	f := &fleetRig{hub: hub}
	for _, size := range append([]int{0}, hub.members...) {
		fmt.Printf("\n%d members, on %d API servers\n", size, min(size, realMembers))
		for _, step := range []func(context.Context, int) error{f.grow, f.clicks, f.rest, f.memory} {
			if err := step(ctx, size); err != nil {
				return fmt.Errorf("at %d members: %w; the servers' logs are in %s", size, err, hub.dir)
			}
		}
	}
	return nil
}

func (f *fleetRig) grow(ctx context.Context, size int) error {
	for len(f.lines) < size {
		add := f.addTwin
		if len(f.real) < realMembers {
			add = f.addReal
		}
		if err := add(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (f *fleetRig) addReal(ctx context.Context) error {
	m := f.hub.Members[len(f.real)]
	b := &rig{Sandbox: f.hub.Sandbox, settings: f.hub.settings, site: m.Installation, counted: fleet.HubAccount}
	f.real, f.lines = append(f.real, b), append(f.lines, m.Line)
	if err := m.RestartAs(ctx, fleet.RoleMember); err != nil {
		return err
	}
	if err := m.Join(ctx); err != nil {
		return err
	}
	if err := f.hub.AwaitMember(ctx, m.Name, true); err != nil {
		return err
	}
	if len(f.real) == 1 {
		return b.prepare(ctx)
	}
	if err := b.connect(); err != nil {
		return err
	}
	return errors.Join(b.classifyRequests(ctx), b.admitTwins(ctx))
}

// clicks takes turns between the hub's own cluster and the first member, so that both meet the same machine.
func (f *fleetRig) clicks(ctx context.Context, size int) (err error) {
	rigs := append([]*rig{f.hub}, f.real[:min(size, 1)]...)
	waiting, times := make([][]*v1alpha1.Proposal, len(rigs)), make([][]time.Duration, len(rigs))
	for i, b := range rigs {
		if waiting[i], err = b.proposeSamples(ctx); err != nil {
			return err
		}
	}
	quiet := func() (err error) {
		for _, b := range rigs {
			err = errors.Join(err, b.quiet(ctx))
		}
		return err
	}
	if err := quiet(); err != nil {
		return err
	}
	requests, err := rigs[len(rigs)-1].count(ctx, func() error {
		for sample := range f.hub.samples {
			for i, b := range rigs {
				took, err := b.approve(ctx, waiting[i][sample])
				if err := errors.Join(err, quiet()); err != nil {
					return err
				}
				times[i] = append(times[i], took)
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	report("A click in the hub's own cluster", "median %s; slowest of %d: %s", ms(median(times[0])), f.hub.samples, ms(slices.Max(times[0])))
	if size == 0 {
		return nil
	}
	report("A click in a member", "median %s = %.2f times that; slowest: %s; %.1f requests and %.1f watches from the hub each",
		ms(median(times[1])), float64(median(times[1]))/float64(median(times[0])), ms(slices.Max(times[1])),
		requests.of(flowLease, flowTargetWrites, flowOther)/float64(f.hub.samples), requests.of(flowWatches)/float64(f.hub.samples))
	if f.hub.profile {
		requests.explain(f.hub.samples)
	}
	return nil
}

// traffic is what the hub has sent to all its members so far, as their API servers and the lines have counted it.
type traffic struct{ requests, watches, bytes float64 }

func (f *fleetRig) traffic(ctx context.Context) (t traffic, err error) {
	for _, b := range f.real {
		var all tally
		if all.after, err = b.apiMetrics(ctx); err != nil {
			return t, err
		}
		t.requests += all.of(flowLease, flowTargetWrites, flowOther)
		t.watches += all.of(flowWatches)
	}
	for _, line := range f.lines {
		t.bytes += float64(line.Carried())
	}
	return t, nil
}

// rest is also taken with no member, so that each reading of the memory comes as long after the last work.
func (f *fleetRig) rest(ctx context.Context, size int) error {
	if err := idle(ctx, aftermath); err != nil {
		return err
	}
	before, err := f.traffic(ctx)
	if err := errors.Join(err, idle(ctx, f.hub.idle)); err != nil || size == 0 {
		return err
	}
	after, err := f.traffic(ctx)
	if err != nil {
		return err
	}
	report(fmt.Sprintf("Requests to members in %s at rest", f.hub.idle), "%.0f, beside %.0f new watches; each line carries %.0f bytes a second",
		after.requests-before.requests, after.watches-before.watches, (after.bytes-before.bytes)/f.hub.idle.Seconds()/float64(size))
	return nil
}

// footprint is in MiB. held is the Go runtime's part of resident, and live is the heap and the stacks after a collection.
type footprint struct{ resident, held, live float64 }

func (f *fleetRig) memory(ctx context.Context, size int) error {
	before, err := sandbox.ReadMetrics(ctx, http.DefaultClient, f.hub.Metrics)
	if err := errors.Join(err, f.hub.saveHeap(ctx, fmt.Sprintf("heap-%d-members.pprof", size))); err != nil {
		return err
	}
	after, err := sandbox.ReadMetrics(ctx, http.DefaultClient, f.hub.Metrics)
	if up := int(after.Sum(sandbox.MemberUp)); err != nil || up != size {
		return errors.Join(err, fmt.Errorf("%d members are up", up))
	}
	now := footprint{
		resident: before.Sum("process_resident_memory_bytes") / (1 << 20),
		held:     heldByGo(before) / (1 << 20),
		live:     (after.Sum("go_memstats_heap_alloc_bytes") + after.Sum("go_memstats_stack_inuse_bytes")) / (1 << 20),
	}
	report("The hub's memory", "%.1f MiB resident, %.1f MiB held by the Go runtime, %.1f MiB live", now.resident, now.held, now.live)
	if size == 0 {
		f.bare = now
	} else {
		n := float64(size)
		report("Of that, for each member", "%.2f MiB resident, %.2f MiB held, %.2f MiB live", (now.resident-f.bare.resident)/n, (now.held-f.bare.held)/n, (now.live-f.bare.live)/n)
	}
	return nil
}
