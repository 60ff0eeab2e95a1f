package archive

import (
	"context"
	"sync/atomic"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	"github.com/countersign/countersign/internal/audit"
	"github.com/countersign/countersign/internal/keys"
)

var _ = Describe("the monitor", func() {
	It("warns at half of the limit, refuses at the limit, and admits again after an export", func(ctx context.Context) {
		// It is on another replica than the one that writes.
		monitor.Log, monitor.Limit = audit.NewLog(k8s, ring, "prod"), 100<<10
		write(ctx, 40<<10, "a")
		start(monitor)
		Expect(monitor.Admit(ctx)).To(BeEmpty())
		Expect(output.Contents()).To(BeEmpty())

		write(ctx, 40<<10, "b")
		pass(time.Minute)
		const warning = "81 KiB of the audit log is not exported, and new Proposals are refused from 100 KiB, before etcd fills; an administrator must set --audit-export-url"
		Expect(monitor.Admit(ctx)).To(Equal(warning))
		Expect(output).To(gbytes.Say(warning))
		Expect([]float64{value(backlogSegments), value(backlogLimit)}).To(Equal([]float64{2, 100 << 10}))
		Expect(value(backlogBytes)).To(And(BeNumerically("~", 81<<10, 1<<10), Equal(value(storedBytes))))

		write(ctx, 40<<10, "c")
		pass(admissionAge)
		_, refused := monitor.Admit(ctx)
		Expect(refused).To(BeTrue())

		Expect(exporter(GinkgoT().TempDir()).run(ctx)).To(Succeed())
		pass(admissionAge)
		Expect(monitor.Admit(ctx)).To(BeEmpty())
		Expect(value(backlogBytes)).To(BeZero())
	})

	It("asks the API server nothing while its watches are quiet, and still follows the log and the export", func(ctx context.Context) {
		var reads atomic.Int32
		var failOnce atomic.Bool
		watcher := k8s.(client.WithWatch)
		counted := interceptor.NewClient(watcher, interceptor.Funcs{
			Get: func(ctx context.Context, c client.WithWatch, key client.ObjectKey, object client.Object, options ...client.GetOption) error {
				reads.Add(1)
				if _, isLedger := object.(*corev1.ConfigMap); isLedger && failOnce.Swap(false) {
					return context.DeadlineExceeded
				}
				return c.Get(ctx, key, object, options...)
			},
		})
		monitor.Keys = keys.Open(counted, ring.Namespace())
		monitor.Log, monitor.Watcher = audit.NewLog(counted, monitor.Keys, "prod"), watcher
		write(ctx, 1, "a")
		start(monitor)
		before := reads.Load()
		pass(time.Minute)
		pass(time.Minute)
		Expect(reads.Load()).To(Equal(before))

		aMinuteLater := func() float64 { pass(time.Minute); return value(backlogSegments) }
		failOnce.Store(true)
		write(ctx, 1, "b")
		Eventually(aMinuteLater).Should(BeEquivalentTo(2))
		elsewhere := exporter(GinkgoT().TempDir())
		elsewhere.Monitor = &Monitor{Log: auditLog, Keys: ring, Clock: now}
		Expect(elsewhere.run(ctx)).To(Succeed())
		backlogSegments.Set(2) // The two replicas share the gauge here.
		Eventually(aMinuteLater).Should(BeZero())
	})

	It("admits anything without a limit", func(ctx context.Context) {
		write(ctx, 40<<10, "a")
		Expect(monitor.Admit(ctx)).To(BeEmpty())
	})

	It("publishes the public keys, follows a rotation, and takes a stranger's key out again", func(ctx context.Context) {
		monitor.Watcher = k8s.(client.WithWatch)
		start(monitor)
		published := func() (keys.Public, error) { pass(followInterval); return ring.Published(ctx) }
		Eventually(published).Should(HaveLen(1))
		Expect(audit.RotateKey(ctx, k8s, keys.Open(k8s, ring.Namespace()), nil)).NotTo(BeEmpty())
		Eventually(published).Should(HaveLen(2))

		stored := &corev1.ConfigMap{}
		Expect(k8s.Get(ctx, client.ObjectKey{Namespace: ring.Namespace(), Name: keys.PublishedName}, stored)).To(Succeed())
		stranger, err := keys.Public{"stranger": make([]byte, 32)}.PEM()
		Expect(err).NotTo(HaveOccurred())
		stored.Data["keys.pem"] += string(stranger)
		Expect(k8s.Update(ctx, stored)).To(Succeed())
		want, err := ring.Public(ctx)
		Expect(err).NotTo(HaveOccurred())
		Eventually(published).Should(Equal(want))
	})

	It("notices a lost key, stops the signing, and notices its return", func(ctx context.Context) {
		write(ctx, 1, "a")
		monitor.Watcher = k8s.(client.WithWatch)
		start(monitor)
		Expect(value(keyMissing)).To(BeZero())
		secret := &corev1.Secret{}
		Expect(k8s.Get(ctx, client.ObjectKey{Namespace: ring.Namespace(), Name: keys.SecretName}, secret)).To(Succeed())
		Expect(k8s.Delete(ctx, secret)).To(Succeed())
		Eventually(func() float64 { pass(followInterval); return value(keyMissing) }).Should(BeEquivalentTo(1))
		Expect(output).To(gbytes.Say("the signing key is missing although signed data exists"))
		Expect(auditLog.Append(ctx, audit.Record{ID: "b"})).To(MatchError(keys.ErrMissing))

		secret.ResourceVersion = ""
		Expect(k8s.Create(ctx, secret)).To(Succeed())
		pass(time.Minute)
		Expect(value(keyMissing)).To(BeZero())
		write(ctx, 1, "b")
	})
})
