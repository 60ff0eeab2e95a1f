package audit

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"net/http"
	"runtime"
	"runtime/metrics"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/go-logr/logr"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	logf "sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/keys"
	"github.com/countersign/countersign/test/cluster"
)

var benchDays = flag.Int("days", 365, "how many days of changes BenchmarkYear stores; at least 30")

// BenchmarkYear lets a log without an export grow on a real API server. After a tenth of -days and
// after all of them it prints what etcd holds, and what the same questions cost. Run it with -benchtime 1x.
func BenchmarkYear(b *testing.B) {
	logf.SetLogger(logr.Discard())
	g, ctx := NewWithT(b), b.Context()
	g.Expect(*benchDays).To(BeNumerically(">=", 30), "-days")
	api, err := cluster.Start()
	g.Expect(err).NotTo(HaveOccurred())
	b.Cleanup(func() { g.Expect(api.Stop()).To(Succeed()) })
	ring, err := keys.Load(ctx, api.Client, metav1.NamespaceDefault)
	g.Expect(err).NotTo(HaveOccurred())
	y := &year{B: b, g: g, api: api, log: NewLog(api.Client, ring, "production"), source: newTraffic(ring)}
	second := y.source.now.Add(24 * time.Hour)

	for _, days := range []int{*benchDays / 10, *benchDays} {
		y.grow(int64(days) * changesADay * 7)
		objects, size := y.inEtcd()
		backlog, err := y.log.Backlog(ctx)
		g.Expect(err).NotTo(HaveOccurred())
		fmt.Printf("\n%d days, %d segments of %.1f KB a change: %d objects and %.1f MiB in etcd, counted as a backlog of %.1f MiB\n",
			days, y.source.head.Sequence, 7e-3*float64(y.source.head.LogBytes)/float64(y.source.head.Sequence), objects, float64(size)/(1<<20), float64(backlog.Bytes)/(1<<20))

		y.measure("history of a Proposal", 5, func() int64 {
			records, err := About(ctx, api.Client, y.subject.Proposal.UID)
			g.Expect(err).NotTo(HaveOccurred())
			return int64(len(records))
		})
		export := func(selection Selection) func() int64 {
			return func() int64 {
				summary, err := Export(ctx, io.Discard, api.Client, ring, selection)
				g.Expect(err).NotTo(HaveOccurred())
				return summary.Records
			}
		}
		y.measure("export of a Proposal", 5, export(Selection{Proposal: y.subject.Proposal.Key().String()}))
		target := "Deployment/" + y.subject.Target.Name
		y.measure("a target for 3 days", 3, export(Selection{Target: target, Until: second.Add(48 * time.Hour)}))
		y.measure("a target for all days", 3, export(Selection{Target: target}))
		y.measure("export of a day", 3, export(Selection{Since: second, Until: second.Add(24 * time.Hour)}))
		y.measure("export of everything", 1, export(Selection{}))
	}
}

type year struct {
	*testing.B
	g      *WithT
	api    *cluster.Cluster
	log    *Log
	source *traffic
	// loose are the segments that are in no pack, and subject is a change of the second day.
	loose   []*v1alpha1.AuditSegment
	subject Record
}

func (y *year) fill(count int) {
	for len(y.loose) < count {
		segment, err := y.source.next(y.Context())
		y.g.Expect(err).NotTo(HaveOccurred())
		if y.loose = append(y.loose, segment); y.subject.Target == nil && segment.Spec.Sequence > 10*changesADay {
			y.subject, err = decode(segment.Spec.Records[0])
			y.g.Expect(err).NotTo(HaveOccurred())
		}
	}
}

// grow brings the log to at least a length, and leaves half a pack loose, as on average. Creating and
// deleting every segment would take hours, so only those of the last pack go that way.
func (y *year) grow(segments int64) {
	g, ctx, c := y.g, y.Context(), y.log.chain
	marks, err := c.ledger(ctx)
	g.Expect(err).NotTo(HaveOccurred())
	for marks.Packs.Last.Sequence+PackSize*3/2 < segments {
		y.fill(PackSize + 1)
		pack, err := newPack(ctx, c.ring, y.loose, marks.Packs.To)
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(c.client.Create(ctx, pack)).To(Succeed())
		marks.Packs.Last, marks.Packs.To = markOf(y.loose[PackSize-1]), marks.Packs.To+room(pack)
		y.loose = slices.Clone(y.loose[PackSize:])
	}
	g.Expect(c.save(ctx, marks)).To(Succeed())
	g.Expect(c.settle(ctx, marks)).To(Succeed())
	y.fill(PackSize * 3 / 2)
	for _, segment := range y.loose {
		g.Expect(c.client.Create(ctx, segment)).To(Succeed())
	}
	g.Expect(y.log.Pack(ctx, PackSize, time.Now().Add(time.Hour))).To(BeEquivalentTo(PackSize))
	y.loose = slices.Clone(y.loose[PackSize:])
}

// inEtcd counts the keys and values of the segments and packs, as etcd gives them.
func (y *year) inEtcd() (objects, size int) {
	for from, more := []byte("/registry/countersign.dev/audit"), true; more; {
		request, err := json.Marshal(map[string]any{"key": from, "range_end": []byte("/registry/countersign.dev/audiu"), "limit": 8})
		y.g.Expect(err).NotTo(HaveOccurred())
		response, err := http.Post(y.api.ControlPlane.Etcd.URL.JoinPath("v3/kv/range").String(), "application/json", bytes.NewReader(request))
		y.g.Expect(response, err).To(HaveHTTPStatus(http.StatusOK))
		var page struct {
			Kvs  []struct{ Key, Value []byte }
			More bool
		}
		y.g.Expect(json.NewDecoder(response.Body).Decode(&page)).To(Succeed())
		y.g.Expect(response.Body.Close()).To(Succeed())
		for _, kv := range page.Kvs {
			objects, size, from = objects+1, size+len(kv.Key)+len(kv.Value), slices.Concat(kv.Key, []byte{0})
		}
		more = page.More
	}
	return objects, size
}

// measure prints the least time of some runs, on the clock and in this process, and the most heap that any of them added.
func (y *year) measure(what string, runs int, run func() (records int64)) {
	heap := func() uint64 {
		sample := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}}
		metrics.Read(sample)
		return sample[0].Value.Uint64()
	}
	runtime.GC()
	done, peak := make(chan struct{}), make(chan uint64)
	go func(base uint64) {
		for most := base; ; most = max(most, heap()) {
			select {
			case <-done:
				peak <- most - base
				return
			case <-time.After(5 * time.Millisecond):
			}
		}
	}(heap())
	var records int64
	times, busy := make([]time.Duration, runs), make([]time.Duration, runs)
	cpu := func() time.Duration {
		var usage syscall.Rusage
		y.g.Expect(syscall.Getrusage(syscall.RUSAGE_SELF, &usage)).To(Succeed())
		return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
	}
	for i := range times {
		began, used := time.Now(), cpu()
		records = run()
		times[i], busy[i] = time.Since(began), cpu()-used
	}
	close(done)
	y.g.Expect(records).To(BeNumerically(">", 0), what)
	fmt.Printf("  %-22s %8d records %8.2f s %8.2f CPU s %4d MiB\n", what, records, slices.Min(times).Seconds(), slices.Min(busy).Seconds(), <-peak>>20)
}
