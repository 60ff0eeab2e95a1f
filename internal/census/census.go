// Package census reports as gauges how many patches and remedies are in each state, and how long Proposals wait.
package census

import (
	"context"
	"errors"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/standing"
)

// patience bounds a scrape that comes before the cache is filled.
const patience = 2 * time.Second

var (
	patches  = prometheus.NewDesc("countersign_patches", "Patches, by state and by the reason of their Ready condition.", []string{"state", "reason"}, nil)
	remedies = prometheus.NewDesc("countersign_remedies", "Patches, by the type and state of their latest remedy.", []string{"type", "state"}, nil)
	oldest   = prometheus.NewDesc("countersign_oldest_waiting_proposal_seconds", "Age of the oldest Proposal that waits for a decision.", nil, nil)
)

// New returns a collector that counts at each scrape, so that its figures survive restarts and
// agree between replicas. The reader must be a cache.
func New(ctx context.Context, cache client.Reader) prometheus.Collector {
	return collector(func(out chan<- prometheus.Metric) {
		ctx, cancel := context.WithTimeout(ctx, patience)
		defer cancel()
		if err := errors.Join(countPatches(ctx, cache, out), longestWait(ctx, cache, out)); err != nil {
			log.FromContext(ctx).V(1).Info("Leaving gauges out of a scrape", "cause", err.Error())
		}
	})
}

type collector func(chan<- prometheus.Metric)

func (c collector) Collect(out chan<- prometheus.Metric) { c(out) }

func (collector) Describe(out chan<- *prometheus.Desc) {
	out <- patches
	out <- remedies
	out <- oldest
}

type series struct {
	metric        *prometheus.Desc
	first, second string
}

func countPatches(ctx context.Context, cache client.Reader, out chan<- prometheus.Metric) error {
	var namespaced v1alpha1.ObjectPatchList
	var cluster v1alpha1.ClusterObjectPatchList
	if err := errors.Join(cache.List(ctx, &namespaced, client.UnsafeDisableDeepCopy), cache.List(ctx, &cluster, client.UnsafeDisableDeepCopy)); err != nil {
		return err
	}
	// These are served even at zero, so that an empty cluster does not look like a failed scrape.
	counts := map[series]float64{
		{patches, string(v1alpha1.StateApplied), v1alpha1.ReasonApplied}:            0,
		{remedies, string(v1alpha1.RemedyPullRequest), string(v1alpha1.RemedyOpen)}: 0,
	}
	count := func(status *v1alpha1.PatchStatus) {
		if ready := standing.Ready(status.Conditions); ready.Reason != "" {
			counts[series{patches, string(status.State), ready.Reason}]++
		}
		if gitOps := status.GitOps; gitOps != nil && gitOps.Remedy != nil {
			counts[series{remedies, string(gitOps.Remedy.Type), string(gitOps.Remedy.State)}]++
		}
	}
	for i := range namespaced.Items {
		count(&namespaced.Items[i].Status)
	}
	for i := range cluster.Items {
		count(&cluster.Items[i].Status)
	}
	for s, n := range counts {
		out <- prometheus.MustNewConstMetric(s.metric, prometheus.GaugeValue, n, s.first, s.second)
	}
	return nil
}

func longestWait(ctx context.Context, cache client.Reader, out chan<- prometheus.Metric) error {
	var proposals v1alpha1.ProposalList
	if err := cache.List(ctx, &proposals, client.UnsafeDisableDeepCopy); err != nil {
		return err
	}
	var longest time.Duration
	for i := range proposals.Items {
		if p := &proposals.Items[i]; p.Status.Phase == v1alpha1.PhaseAwaitingApproval {
			longest = max(longest, time.Since(p.CreationTimestamp.Time))
		}
	}
	out <- prometheus.MustNewConstMetric(oldest, prometheus.GaugeValue, longest.Seconds())
	return nil
}
