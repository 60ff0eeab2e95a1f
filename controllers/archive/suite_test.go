package archive

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/go-logr/logr/funcr"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	"github.com/prometheus/client_golang/prometheus"
	dto "github.com/prometheus/client_model/go"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clocktesting "k8s.io/utils/clock/testing"
	"sigs.k8s.io/controller-runtime/pkg/client"
	logf "sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/audit"
	"github.com/countersign/countersign/internal/keys"
	"github.com/countersign/countersign/test/cluster"
	"github.com/countersign/countersign/test/objectstore"
)

const (
	sasSignature = "test-sas-signature"
	sasToken     = "sv=2024-11-04&sig=" + sasSignature
)

var (
	k8s     client.Client
	seaweed *objectstore.Server
	clouds  *cloudStandIn
	specs   int

	// Each spec has an empty log, and a clock, keys and output of its own.
	auditLog *audit.Log
	ring     *keys.Ring
	now      *clocktesting.FakeClock
	monitor  *Monitor
	output   *gbytes.Buffer
)

func TestSlowArchive(t *testing.T) {
	RegisterFailHandler(Fail)
	SetDefaultEventuallyTimeout(2 * time.Minute)
	RunSpecs(t, "Scheduled export")
}

var _ = BeforeSuite(func(ctx context.Context) {
	logf.SetLogger(GinkgoLogr)
	dir := GinkgoT().TempDir()
	var api *cluster.Cluster
	var starting errgroup.Group
	starting.Go(func() (err error) { api, err = cluster.Start(); return err })
	starting.Go(func() (err error) { seaweed, err = objectstore.Start(ctx, dir); return err })
	err := starting.Wait()
	if api != nil {
		DeferCleanup(api.Stop)
	}
	if seaweed != nil {
		DeferCleanup(seaweed.Stop)
	}
	Expect(err).NotTo(HaveOccurred())
	k8s, clouds = api.Client, newCloudStandIn()
	DeferCleanup(clouds.Close)

	// With fixed credentials, and none of the user's, no SDK goes looking for others.
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "AWS_") || strings.HasPrefix(name, "AZURE_") {
			GinkgoT().Setenv(name, "")
		}
	}
	for name, value := range map[string]string{
		"AWS_ACCESS_KEY_ID": objectstore.AccessKey, "AWS_SECRET_ACCESS_KEY": objectstore.SecretKey, "AWS_REGION": objectstore.Region,
		"AWS_EC2_METADATA_DISABLED": "true", "AWS_CONFIG_FILE": filepath.Join(dir, "none"), "AWS_SHARED_CREDENTIALS_FILE": filepath.Join(dir, "none"),
		"AZURE_STORAGE_ACCOUNT": "account", "AZURE_STORAGE_SAS_TOKEN": sasToken, "AZURE_STORAGE_PROTOCOL": "http", "AZURE_STORAGE_DOMAIN": clouds.Listener.Addr().String(),
		"STORAGE_EMULATOR_HOST": clouds.Listener.Addr().String(),
	} {
		GinkgoT().Setenv(name, value)
	}
})

var _ = BeforeEach(func(ctx context.Context) {
	specs++
	namespace := fmt.Sprint("spec-", specs)
	Expect(k8s.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespace}})).To(Succeed())
	Expect(k8s.DeleteAllOf(ctx, &v1alpha1.AuditSegment{})).To(Succeed())
	Expect(k8s.DeleteAllOf(ctx, &v1alpha1.AuditPack{})).To(Succeed())
	ring = must(keys.Load(ctx, k8s, namespace))
	auditLog, output = audit.NewLog(k8s, ring, "prod"), gbytes.NewBuffer()
	now = clocktesting.NewFakeClock(time.Now().Truncate(time.Hour).Add(30 * time.Minute))
	monitor = &Monitor{Log: auditLog, Keys: ring, Clock: now}
})

func must[T any](value T, err error) T {
	GinkgoHelper()
	Expect(err).NotTo(HaveOccurred())
	return value
}

// start runs until the spec ends, and returns when the first round is done.
func start(runnable manager.Runnable) {
	GinkgoHelper()
	logger := funcr.New(func(_, line string) { fmt.Fprintln(output, line) }, funcr.Options{})
	ctx, cancel := context.WithCancel(logf.IntoContext(context.Background(), logger))
	ended := make(chan error, 1)
	go func() { ended <- runnable.Start(ctx) }()
	DeferCleanup(func() {
		cancel()
		Eventually(ended).Should(Receive(BeNil()))
		GinkgoWriter.Print(string(output.Contents()))
	})
	Eventually(now.HasWaiters).Should(BeTrue())
}

// pass moves the clock, and returns when any round that became due is done.
func pass(d time.Duration) {
	GinkgoHelper()
	now.Step(d)
	Eventually(now.HasWaiters).Should(BeTrue())
}

func write(ctx context.Context, size int, ids ...string) {
	GinkgoHelper()
	for _, id := range ids {
		Expect(auditLog.Append(ctx, audit.Record{ID: id, Type: audit.TypeWrite, Message: strings.Repeat("x", size)})).To(Succeed())
	}
}

func value(metric prometheus.Metric) float64 {
	GinkgoHelper()
	var m dto.Metric
	Expect(metric.Write(&m)).To(Succeed())
	return m.GetGauge().GetValue() + m.GetCounter().GetValue()
}
