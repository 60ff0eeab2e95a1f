package audit

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/uuid"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/keys"
	"github.com/countersign/countersign/test/cluster"
)

const benchRecords = 100_000

// BenchmarkExportAndVerify exports 100,000 records from a real API server to a file, and verifies the file.
// A busy server packs several records into a segment. One record a segment is the worst case.
func BenchmarkExportAndVerify(b *testing.B) {
	for _, perSegment := range []int{10, 1} {
		b.Run(fmt.Sprintf("perSegment=%d", perSegment), func(b *testing.B) {
			g, ctx := NewWithT(b), b.Context()
			api, err := cluster.Start()
			g.Expect(err).NotTo(HaveOccurred())
			b.Cleanup(func() { g.Expect(api.Stop()).To(Succeed()) })
			ring, err := keys.Load(ctx, api.Client, metav1.NamespaceDefault)
			g.Expect(err).NotTo(HaveOccurred())
			public, err := ring.Public(ctx)
			g.Expect(err).NotTo(HaveOccurred())
			fill(b, NewLog(api.Client, ring, "production"), perSegment)

			var exporting, verifying time.Duration
			for b.Loop() {
				file, err := os.Create(filepath.Join(b.TempDir(), "audit.jsonl"))
				g.Expect(err).NotTo(HaveOccurred())
				began := time.Now()
				g.Expect(Export(ctx, file, api.Client, ring, Selection{})).Error().NotTo(HaveOccurred())
				exporting += time.Since(began)

				g.Expect(file.Seek(0, 0)).To(BeZero())
				began = time.Now()
				verifier := Verifier{Keys: public}
				g.Expect(verifier.Read(ctx, file)).To(Succeed())
				verifying += time.Since(began)
				g.Expect(verifier.Exports[0].Records).To(BeEquivalentTo(benchRecords))
				g.Expect(file.Close()).To(Succeed())
			}
			b.ReportMetric(exporting.Seconds()/float64(b.N), "export-s")
			b.ReportMetric(verifying.Seconds()/float64(b.N), "verify-s")
		})
	}
}

// fill stores the segments that Append would, but several at a time.
func fill(b *testing.B, log *Log, perSegment int) {
	g, ctx := NewWithT(b), b.Context()
	var creating errgroup.Group
	creating.SetLimit(16)
	var head Mark
	var uid types.UID
	for n := 0; n < benchRecords; {
		segment := &v1alpha1.AuditSegment{ObjectMeta: metav1.ObjectMeta{Name: segmentName(head.Sequence + 1), Labels: map[string]string{}}}
		spec := &segment.Spec
		spec.Sequence, spec.Previous = head.Sequence+1, head.Hash
		for range perSegment {
			if n%10 == 0 {
				uid = uuid.NewUUID()
			}
			e, err := log.prepare(benchRecord(n, uid))
			g.Expect(err).NotTo(HaveOccurred())
			spec.Records, segment.Labels[e.labels[0]], n = append(spec.Records, e.line), "", n+1
		}
		spec.Hash = segmentHash(spec.Sequence, spec.Previous, recordHashes(spec))
		var err error
		spec.Signature, err = log.chain.ring.Sign(ctx, purposeSegment, []byte(spec.Hash))
		g.Expect(err).NotTo(HaveOccurred())
		head = markOf(segment)
		creating.Go(func() error { return log.chain.client.Create(ctx, segment) })
	}
	g.Expect(creating.Wait()).To(Succeed())
}

func benchRecord(n int, uid types.UID) Record {
	return Record{
		ID: ID(fmt.Sprint(n)), Type: TypeDecision, Stage: Intent, Result: "Approve", Digest: "sha256:" + hash(string(uid)),
		Actor:    Person(v1alpha1.Identity{Issuer: "https://id.example.com", Subject: "1042", Username: "approver1", Email: "approver1@example.com", Groups: []string{"sre"}}, v1alpha1.ChannelSlack),
		Proposal: &v1alpha1.ProposalRef{Namespace: "agents", Name: fmt.Sprint("raise-limit-", n/10), UID: uid},
		Target:   &v1alpha1.ObjectRef{APIVersion: "karpenter.sh/v1", Kind: "NodePool", Name: "batch"},
		Fields:   []v1alpha1.FieldChange{{Path: "/spec/limits/cpu", Before: `"100"`, After: `"200"`}},
		Policies: []Policy{{Name: "capacity", Generation: 1, Spec: v1alpha1.ApprovalPolicySpec{ExpiresAfter: "24h"}}},
	}
}
