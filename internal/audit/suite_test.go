package audit_test

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	logf "sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/audit"
	"github.com/countersign/countersign/internal/keys"
	"github.com/countersign/countersign/test/cluster"
)

var (
	k8s client.WithWatch
	// Each spec begins with an empty log, and new keys in a namespace of its own.
	ring  *keys.Ring
	log   *audit.Log
	specs int
)

func TestSlowAudit(t *testing.T) {
	RegisterFailHandler(Fail)
	SetDefaultEventuallyTimeout(time.Minute)
	RunSpecs(t, "Audit log")
}

var _ = BeforeSuite(func() {
	logf.SetLogger(GinkgoLogr)
	api := must(cluster.Start())
	DeferCleanup(api.Stop)
	k8s = api.Client
})

var _ = BeforeEach(func(ctx context.Context) {
	specs++
	namespace := fmt.Sprint("spec-", specs)
	Expect(k8s.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespace}})).To(Succeed())
	Expect(k8s.DeleteAllOf(ctx, &v1alpha1.AuditSegment{})).To(Succeed())
	Expect(k8s.DeleteAllOf(ctx, &v1alpha1.AuditPack{})).To(Succeed())
	ring = must(keys.Load(ctx, k8s, namespace))
	log = replica(k8s)
})

func must[T any](value T, err error) T {
	GinkgoHelper()
	Expect(err).NotTo(HaveOccurred())
	return value
}

func replica(c client.Client) *audit.Log {
	return audit.NewLog(c, keys.Open(k8s, ring.Namespace()), "prod")
}

// write appends one segment for each group of ids, such as "a b".
func write(ctx context.Context, to *audit.Log, groups ...string) {
	GinkgoHelper()
	for _, group := range groups {
		var records []audit.Record
		for id := range strings.FieldsSeq(group) {
			records = append(records, audit.Record{ID: id, Type: audit.TypeWrite, Message: "message " + id})
		}
		Expect(to.Append(ctx, records...)).To(Succeed())
	}
}

func records(ctx context.Context) (all []audit.Record) {
	GinkgoHelper()
	for record, err := range audit.Records(ctx, k8s) {
		all = append(all, must(record, err))
	}
	return all
}

// ids lists the records, a prune by its type.
func ids(records []audit.Record) string {
	var names []string
	for _, record := range records {
		if record.Type == audit.TypePrune {
			record.ID = "prune"
		}
		names = append(names, record.ID)
	}
	return strings.Join(names, " ")
}

func segment(ctx context.Context, sequence int) *v1alpha1.AuditSegment {
	GinkgoHelper()
	stored := &v1alpha1.AuditSegment{}
	Expect(k8s.Get(ctx, client.ObjectKey{Name: fmt.Sprintf("%012d", sequence)}, stored)).To(Succeed())
	return stored
}

// replace edits a segment as someone could who has switched the webhook off.
func replace(ctx context.Context, sequence int, edit func(*v1alpha1.AuditSegmentSpec)) {
	GinkgoHelper()
	stored := segment(ctx, sequence)
	Expect(k8s.Delete(ctx, stored)).To(Succeed())
	stored.ResourceVersion = ""
	edit(&stored.Spec)
	Expect(k8s.Create(ctx, stored)).To(Succeed())
}

func export(ctx context.Context, selection audit.Selection) string {
	GinkgoHelper()
	var out strings.Builder
	must(audit.Export(ctx, &out, k8s, ring, selection))
	return out.String()
}

// verify returns the ids in the exports, retries included.
func verify(ctx context.Context, exports ...string) (string, error) {
	GinkgoHelper()
	var read []audit.Record
	verifier := audit.Verifier{Keys: must(ring.Public(ctx)), Each: func(r audit.Record) error {
		read = append(read, r)
		return nil
	}}
	for _, text := range exports {
		if err := verifier.Read(ctx, strings.NewReader(text)); err != nil {
			return "", err
		}
	}
	return ids(read), nil
}

// shelf is a Store in memory. controllers/archive tests the real ones.
type shelf map[string]string

func (s shelf) Write(_ context.Context, name string, content func(io.Writer) error) error {
	var file bytes.Buffer
	err := content(&file)
	if err == nil {
		s[name] = file.String()
	}
	return err
}

func (s shelf) Open(_ context.Context, name string) (io.ReadCloser, error) {
	return io.NopCloser(strings.NewReader(s[name])), nil
}

func (s shelf) files() (files []string) {
	for _, name := range slices.Sorted(maps.Keys(s)) {
		files = append(files, s[name])
	}
	return files
}
