package audit

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/go-logr/logr"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/uuid"
	"sigs.k8s.io/controller-runtime/pkg/client"
	logf "sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/keys"
	"github.com/countersign/countersign/test/cluster"
)

const benchRecords = 100_000

// BenchmarkExportAndVerify exports 100,000 records from a real API server to a file, and verifies the file.
// A busy server packs several records into a segment. A quiet one writes one a segment, which is the worst case.
func BenchmarkExportAndVerify(b *testing.B) {
	logf.SetLogger(logr.Discard())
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
			fill(b, api, NewLog(api.Client, ring, "production"), perSegment)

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

// fill stores the segments that Append would. All but the first go straight into etcd, with the
// metadata that the API server gave the first, as creating them one by one takes many minutes.
func fill(b *testing.B, api *cluster.Cluster, log *Log, perSegment int) {
	g, ctx := NewWithT(b), b.Context()
	type put struct {
		Key   []byte `json:"key"`
		Value []byte `json:"value"`
	}
	var batch []map[string]put
	var head Mark
	var uid types.UID
	segment := &v1alpha1.AuditSegment{}
	for n := 0; n < benchRecords; {
		segment.Name, segment.Labels, segment.ResourceVersion = segmentName(head.Sequence+1), map[string]string{}, ""
		spec := v1alpha1.AuditSegmentSpec{Sequence: head.Sequence + 1, Previous: head.Hash, LogBytes: head.LogBytes + segmentOverhead}
		for range perSegment {
			if n%10 == 0 {
				uid = uuid.NewUUID()
			}
			e, err := log.prepare(benchRecord(n, uid))
			g.Expect(err).NotTo(HaveOccurred())
			spec.Records, spec.LogBytes, segment.Labels[e.labels[0]], n = append(spec.Records, e.line), spec.LogBytes+int64(e.size), "", n+1
		}
		spec.Hash = segmentHash(spec.Sequence, spec.Previous, recordHashes(&spec))
		var err error
		spec.Signature, err = log.chain.ring.Sign(ctx, purposeSegment, []byte(spec.Hash))
		g.Expect(err).NotTo(HaveOccurred())
		segment.Spec = spec
		if head = markOf(segment); head.Sequence == 1 {
			g.Expect(api.Client.Create(ctx, segment)).To(Succeed())
			segment.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind(v1alpha1.KindAuditSegment))
			continue
		}
		value, err := json.Marshal(segment)
		g.Expect(err).NotTo(HaveOccurred())
		batch = append(batch, map[string]put{"requestPut": {[]byte("/registry/countersign.dev/auditsegments/" + segment.Name), value}})
		if len(batch) == 100 || n == benchRecords {
			body, err := json.Marshal(map[string]any{"success": batch})
			g.Expect(err).NotTo(HaveOccurred())
			response, err := http.Post(api.ControlPlane.Etcd.URL.JoinPath("v3/kv/txn").String(), "application/json", bytes.NewReader(body))
			g.Expect(response, err).To(HaveHTTPStatus(http.StatusOK))
			g.Expect(response.Body.Close()).To(Succeed())
			batch = nil
		}
	}
	// The API server is idle again once its cache has the last segment.
	cached := &client.GetOptions{Raw: &metav1.GetOptions{ResourceVersion: "0"}}
	g.Eventually(func() error { return api.Client.Get(ctx, client.ObjectKeyFromObject(segment), segment, cached) }, 30*time.Minute, time.Second).Should(Succeed())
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
