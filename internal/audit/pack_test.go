package audit

import (
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/klauspost/compress/zstd"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/keys"
)

func trafficOf(t *testing.T, count int) (ring *keys.Ring, run []*v1alpha1.AuditSegment) {
	ring = keys.Open(fixedKey{}, "countersign")
	source := newTraffic(ring)
	for range count {
		segment, err := source.next(t.Context())
		NewWithT(t).Expect(err).NotTo(HaveOccurred())
		run = append(run, segment)
	}
	return ring, run
}

func TestAYearOfPacksFitsTheDefaultBacklog(t *testing.T) {
	g := NewWithT(t)
	ring, run := trafficOf(t, PackSize+1)
	pack, err := newPack(t.Context(), ring, run, 0)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(pack.Spec.Last).To(BeEquivalentTo(PackSize))
	loose := run[PackSize-1].Spec.LogBytes
	g.Expect(loose*7/PackSize).To(BeNumerically(">=", 14_700), "the traffic must be no lighter than the server's")
	year := room(pack)*365*changesADay*7/PackSize + 2*loose
	g.Expect(year).To(BeNumerically("<", 300<<20*9/10), "it must stay below the last alert")
}

func TestEveryLineComesBackAsItWas(t *testing.T) {
	g := NewWithT(t)
	const id = "0123456789abcdef0123456789abcdef"
	_, run := chainOf(t, "a")
	spec := &run[0].Spec
	for _, stamp := range []string{"2026-01-01T00:00:00.5Z", "2026-01-01T00:00:00.50Z", "2026-01-01T01:00:00+01:00", "1700-01-01T00:00:00Z", "2250-01-01T00:00:00Z", "0001-01-01T00:00:00Z", "soon"} {
		for _, id := range []string{id, strings.ToUpper(id), id[2:], id + "00"} {
			spec.Records = append(spec.Records, beforeID+id+beforeTime+stamp+`","message":"größer \n"}`, beforeID+id+beforeTime+stamp+`"}`)
		}
	}
	spec.Hash, spec.LogBytes = segmentHash(1, "", recordHashes(spec)), math.MinInt64
	data, err := compress(run)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(expand(&v1alpha1.AuditPackSpec{First: 1, Last: 1, Data: data})).To(Equal(run))
}

func TestDamagedDataIsRefused(t *testing.T) {
	g := NewWithT(t)
	_, run := trafficOf(t, 3)
	data, err := compress(run)
	g.Expect(err).NotTo(HaveOccurred())
	plain, err := zstd.DecodeTo(nil, data)
	g.Expect(err).NotTo(HaveOccurred())
	damaged := [][]byte{nil, data[:len(data)-1], zstd.EncodeTo(nil, make([]byte, maxUnpacked+1))}
	for cut := 0; cut < len(plain); cut += 37 {
		damaged = append(damaged, zstd.EncodeTo(nil, plain[:cut]), zstd.EncodeTo(nil, plain[cut+1:]))
	}
	for _, data := range damaged {
		g.Expect(expand(&v1alpha1.AuditPackSpec{First: 1, Last: 3, Data: data})).Error().To(MatchError(errMalformed))
	}
}

func TestAPackThatCompressesBadlyHoldsFewerSegments(t *testing.T) {
	g := NewWithT(t)
	source := newTraffic(nil)
	ring, run := chainOf(t, source.hex(700<<9), source.hex(700<<9), source.hex(700<<9), source.hex(700<<9), source.hex(700<<9), source.hex(700<<9), "a")
	pack, err := newPack(t.Context(), ring, run, 0)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(pack.Spec.Last).To(BeEquivalentTo(3))
	g.Expect(room(pack)).To(BeNumerically("<=", maxSegment))
}

func TestAPackMustBeAsItWasMade(t *testing.T) {
	g := NewWithT(t)
	ring, run := trafficOf(t, 5)
	pack, err := newPack(t.Context(), ring, run, 0)
	g.Expect(err).NotTo(HaveOccurred())
	pack.Labels["velero.io/backup-name"] = "nightly"
	g.Expect(VerifyPack(t.Context(), ring, pack)).To(Succeed())
	for name, edit := range map[string]func(*v1alpha1.AuditPack){
		"name":     func(p *v1alpha1.AuditPack) { p.Name = segmentName(2) },
		"key":      func(p *v1alpha1.AuditPack) { delete(p.Labels, indexKey("")) },
		"earliest": func(p *v1alpha1.AuditPack) { p.Labels[labelEarliest] = "1" },
		"latest":   func(p *v1alpha1.AuditPack) { p.Spec.Latest++ },
		"previous": func(p *v1alpha1.AuditPack) { p.Spec.Previous = "0" },
		"data":     func(p *v1alpha1.AuditPack) { p.Spec.Data[20]++ },
	} {
		edited := pack.DeepCopy()
		edit(edited)
		g.Expect(VerifyPack(t.Context(), ring, edited)).NotTo(Succeed(), name)
	}
}

func TestTheIndexFindsWhateverASelectionMatches(t *testing.T) {
	g, random := NewWithT(t), rand.New(rand.NewPCG(3, 4))
	_, run := trafficOf(t, 200)
	records, err := recordsOf(run...)
	g.Expect(err).NotTo(HaveOccurred())
	for _, r := range records {
		selections := []Selection{{Proposal: r.Proposal.Name}, {Proposal: r.Proposal.Key().String()}, {Proposal: string(r.Proposal.UID)}}
		if r.Target != nil {
			selections = append(selections, Selection{Target: "deployment/" + r.Target.Name}, Selection{Target: "Deployment/" + r.Target.Namespace + "/" + r.Target.Name})
		}
		if r.Actor != nil {
			selections = append(selections, Selection{Actor: r.Actor.Username}, Selection{Actor: r.Actor.Subject}, Selection{Actor: strings.ToUpper(r.Actor.Email)})
		}
		indexed := labels.Set(index(&v1alpha1.AuditPackSpec{Latest: r.Time.Unix()}, []Record{r}))
		for _, s := range selections {
			s.Since, s.Until = r.Time.Add(-time.Duration(random.Int64N(2)*random.Int64N(2e9))), r.Time.Add(1+time.Duration(random.Int64N(2)*random.Int64N(2e9)))
			selector, err := labels.Parse(strings.Join(slices.Concat(s.opening(), s.narrowing()), ","))
			g.Expect(err).NotTo(HaveOccurred())
			g.Expect(s.Matches(r) && selector.Matches(indexed)).To(BeTrue(), "%+v", s)
		}
	}
}
