package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	flowcontrolv1 "k8s.io/api/flowcontrol/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/countersign/countersign/test/sandbox"
)

// The API server counts requests by flow schema. With these, it counts one account's apart from all others.
const (
	flowWatches      = "bench-watches"
	flowLease        = "bench-lease"
	flowTargetWrites = "bench-target-writes"
	flowOther        = "bench-other"
)

func (b *rig) classifyRequests(ctx context.Context) (err error) {
	all := []string{"*"}
	for i, flow := range []struct {
		name             string
		verbs, resources []string
	}{
		{flowWatches, []string{"watch"}, all},
		{flowLease, all, []string{"leases"}},
		{flowTargetWrites, []string{"patch", "update"}, []string{"priorityclasses"}},
		{flowOther, all, all},
	} {
		rule := flowcontrolv1.PolicyRulesWithSubjects{
			Subjects: []flowcontrolv1.Subject{{
				Kind: flowcontrolv1.SubjectKindServiceAccount, ServiceAccount: &flowcontrolv1.ServiceAccountSubject{Namespace: sandbox.Namespace, Name: b.counted},
			}},
			ResourceRules: []flowcontrolv1.ResourcePolicyRule{{Verbs: flow.verbs, APIGroups: all, Resources: flow.resources, Namespaces: all, ClusterScope: true}},
		}
		if flow.name == flowOther {
			rule.NonResourceRules = []flowcontrolv1.NonResourcePolicyRule{{Verbs: all, NonResourceURLs: all}}
		}
		err = errors.Join(err, b.admin.Create(ctx, &flowcontrolv1.FlowSchema{ObjectMeta: metav1.ObjectMeta{Name: flow.name}, Spec: flowcontrolv1.FlowSchemaSpec{
			// This is the level at which a service account runs anyway.
			PriorityLevelConfiguration: flowcontrolv1.PriorityLevelConfigurationReference{Name: "workload-low"},
			MatchingPrecedence:         int32(1000 + i), Rules: []flowcontrolv1.PolicyRulesWithSubjects{rule},
		}}))
	}
	return err
}

// tally is the requests that the API server saw between two moments.
type tally struct{ before, after sandbox.Scrape }

func (b *rig) apiMetrics(ctx context.Context) (sandbox.Scrape, error) {
	return sandbox.ReadMetrics(ctx, b.api, strings.TrimSuffix(b.site.Cluster.Config.Host, "/")+"/metrics")
}

func (b *rig) count(ctx context.Context, during func() error) (t tally, err error) {
	if t.before, err = b.apiMetrics(ctx); err != nil {
		return t, err
	}
	if err := during(); err != nil {
		return t, err
	}
	t.after, err = b.apiMetrics(ctx)
	return t, err
}

func (t tally) of(flows ...string) (n float64) {
	const metric = "apiserver_flowcontrol_dispatched_requests_total"
	for _, flow := range flows {
		n += t.after.Sum(metric, flow) - t.before.Sum(metric, flow)
	}
	return n
}

// explain lists the requests of every client, the benchmark among them, for each of a number of acts.
func (t tally) explain(acts int) {
	each := map[string]float64{}
	for sign, scrape := range map[float64]sandbox.Scrape{-1: t.before, 1: t.after} {
		for _, metric := range scrape["apiserver_request_total"].GetMetric() {
			labels := map[string]string{}
			for _, label := range metric.Label {
				labels[label.GetName()] = label.GetValue()
			}
			request := fmt.Sprintf("%s %s %s %s %s", labels["resource"], labels["subresource"], labels["verb"], labels["code"], strings.ReplaceAll(labels["dry_run"], "All", "dry run"))
			each[strings.Join(strings.Fields(request), " ")] += sign * metric.GetCounter().GetValue() / float64(acts)
		}
	}
	for _, request := range slices.Sorted(maps.Keys(each)) {
		if each[request] >= 0.1 {
			fmt.Printf("    %5.1f %s\n", each[request], request)
		}
	}
}

// quiet waits until the server's controllers have nothing queued, and have finished nothing since the last look.
func (b *rig) quiet(ctx context.Context) error {
	last := -1.0
	return wait.PollUntilContextTimeout(ctx, 250*time.Millisecond, 10*time.Minute, false, func(ctx context.Context) (bool, error) {
		metrics, err := sandbox.ReadMetrics(ctx, http.DefaultClient, b.site.Metrics)
		done := metrics.Sum("controller_runtime_reconcile_total")
		idle := done == last && metrics.Sum("workqueue_depth")+metrics.Sum("controller_runtime_active_workers") == 0
		last = done
		return idle, err
	})
}
