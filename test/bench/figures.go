package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"slices"
	"strconv"
	"syscall"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/test/sandbox"
)

const barePatches = 201

func median(times []time.Duration) time.Duration {
	return slices.Sorted(slices.Values(times))[len(times)/2]
}

func ms(d time.Duration) string { return fmt.Sprintf("%.1f ms", d.Seconds()*1000) }

// timed takes samples, and reports them beside bare PATCHes that were sent just before, to a server at rest.
func (b *rig) timed(ctx context.Context, figure string, samples int, sample func(int) (time.Duration, error)) error {
	if err := b.quiet(ctx); err != nil {
		return err
	}
	bare, times := make([]time.Duration, barePatches), make([]time.Duration, samples)
	for i := range bare {
		began := time.Now()
		if err := b.describe(ctx, "bare", strconv.FormatInt(began.UnixNano(), 10)); err != nil {
			return err
		}
		bare[i] = time.Since(began)
	}
	requests, err := b.count(ctx, func() (err error) {
		for i := range times {
			if times[i], err = sample(i); err != nil {
				return err
			}
			// What follows one sample must not weigh on the next.
			if err := b.quiet(ctx); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	report(figure, "median %s = %.1f times a bare PATCH of %s; slowest of %d: %s; %.1f API requests each",
		ms(median(times)), float64(median(times))/float64(median(bare)), ms(median(bare)), samples, ms(slices.Max(times)),
		requests.of(flowTargetWrites, flowOther)/float64(samples))
	if b.profile {
		requests.explain(samples)
	}
	return nil
}

// restart grows the cluster to its size while the server is down, and has an approval ready for its return.
func (b *rig) restart(ctx context.Context, size int) error {
	p, err := b.propose(ctx)
	if err != nil {
		return err
	}
	// On SIGTERM the lease is given up, so the next server leads with no time to warm up.
	pid := b.Pid()
	if err := syscall.Kill(pid, syscall.SIGTERM); err != nil {
		return err
	}
	if err := sandbox.Await(ctx, "the server to end", func(context.Context) (bool, error) { return syscall.Kill(pid, 0) != nil, nil }); err != nil {
		return err
	}
	began := time.Now()
	if err := b.seed(ctx, size); err != nil {
		return err
	}
	report("Setting up", "%.0f s", time.Since(began).Seconds())

	before, err := b.versions(ctx)
	if err != nil {
		return err
	}
	var applied time.Time
	requests, err := b.count(ctx, func() error {
		began = time.Now()
		if err := b.Restart(ctx); err != nil {
			return err
		}
		_, err := b.approve(ctx, p)
		applied = time.Now()
		return errors.Join(err, b.finish(ctx, p), b.quiet(ctx))
	})
	lease := &coordinationv1.Lease{}
	if err := errors.Join(err, b.admin.Get(ctx, client.ObjectKey{Namespace: sandbox.Namespace, Name: "countersign"}, lease)); err != nil {
		return err
	}
	report("Restart: a new approval applied", "%.1f s after leading, %.1f s after the start", applied.Sub(lease.Spec.AcquireTime.Time).Seconds(), applied.Sub(began).Seconds())
	report("Restart: all patches checked", "%.1f s after the start, with %.0f API requests", time.Since(began).Seconds(), requests.of(flowTargetWrites, flowOther))
	if b.profile {
		requests.explain(size)
	}
	after, err := b.versions(ctx)
	maps.DeleteFunc(after, func(name, version string) bool { return name == p.Name || before[name] == version })
	report("Restart: settled targets written", "%d; %.0f PATCH requests in all, with the approval's and its dry runs", len(after), requests.of(flowTargetWrites))
	return err
}

// versions returns each target's resourceVersion.
func (b *rig) versions(ctx context.Context) (map[string]string, error) {
	var list schedulingv1.PriorityClassList
	err := b.admin.List(ctx, &list)
	versions := map[string]string{}
	for _, target := range list.Items {
		versions[target.Name] = target.ResourceVersion
	}
	return versions, err
}

// aftermath is how long after some work the rest begins. The last audit record is followed by one measurement of the
// backlog, which belongs to that work.
const aftermath = 5 * time.Second

func idle(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return ctx.Err()
}

func (b *rig) rest(ctx context.Context, size int) error {
	if err := idle(ctx, aftermath); err != nil {
		return err
	}
	requests, err := b.count(ctx, func() error { return idle(ctx, b.idle) })
	if err != nil {
		return err
	}
	metrics, err := sandbox.ReadMetrics(ctx, http.DefaultClient, b.Metrics)
	if applied := int(metrics.Sum("countersign_patches", string(v1alpha1.StateApplied))); err != nil || applied < size {
		return errors.Join(err, fmt.Errorf("only %d patches are Applied", applied))
	}
	report(fmt.Sprintf("API requests in %s at rest", b.idle), "%.0f, beside %.0f new watches and %.0f for the lease",
		requests.of(flowTargetWrites, flowOther), requests.of(flowWatches), requests.of(flowLease))
	return nil
}

// repairs has each patch drift once, since the wait doubles within a streak.
func (b *rig) repairs(ctx context.Context, _ int) error {
	samples := min(b.samples, len(b.fresh))
	names := b.fresh[len(b.fresh)-samples:]
	b.fresh = slices.Clone(b.fresh[:len(b.fresh)-samples])
	return b.timed(ctx, "Drift to repaired", samples, func(i int) (time.Duration, error) {
		return b.untilPatched(ctx, names[i], func() error { return b.describe(ctx, names[i], "drifted") })
	})
}

// proposeSamples returns a waiting Proposal for each click that is to be timed.
func (b *rig) proposeSamples(ctx context.Context) (waiting []*v1alpha1.Proposal, err error) {
	waiting = make([]*v1alpha1.Proposal, b.samples)
	for i := range waiting {
		if waiting[i], err = b.propose(ctx); err != nil {
			return nil, err
		}
	}
	return waiting, nil
}

func (b *rig) approvals(ctx context.Context, _ int) error {
	waiting, err := b.proposeSamples(ctx)
	if err != nil {
		return err
	}
	return b.timed(ctx, "Slack click to target changed", b.samples, func(i int) (time.Duration, error) { return b.approve(ctx, waiting[i]) })
}

func heldByGo(metrics sandbox.Scrape) float64 {
	return metrics.Sum("go_memstats_sys_bytes") - metrics.Sum("go_memstats_heap_released_bytes")
}

func (b *rig) memory(ctx context.Context, size int) error {
	metrics, err := sandbox.ReadMetrics(ctx, http.DefaultClient, b.Metrics)
	if err != nil {
		return err
	}
	report("Resident memory", "%.0f MiB; the Go runtime holds %.0f MiB, and the rest is pages of the program's file", metrics.Sum("process_resident_memory_bytes")/(1<<20), heldByGo(metrics)/(1<<20))
	if !b.profile {
		return nil
	}
	return b.saveHeap(ctx, fmt.Sprintf("heap-%d.pprof", size))
}

// saveHeap has the server collect its garbage, and saves a profile of what is left.
func (b *rig) saveHeap(ctx context.Context, name string) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+b.profiler+"/debug/pprof/heap?gc=1", nil)
	if err != nil {
		return err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	profile, err := io.ReadAll(response.Body)
	return errors.Join(err, os.WriteFile(b.Path(name), profile, 0o600))
}
