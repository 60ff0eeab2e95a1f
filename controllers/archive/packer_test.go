package archive

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/audit"
)

var _ = Describe("the packer", func() {
	stored := func(ctx context.Context) []v1alpha1.AuditPack {
		var packs v1alpha1.AuditPackList
		Expect(k8s.List(ctx, &packs)).To(Succeed())
		return packs.Items
	}

	It("waits until segments are old, reports a failure, and then ends a refusal", func(ctx context.Context) {
		var refuse atomic.Bool
		refusing := interceptor.NewClient(k8s.(client.WithWatch), interceptor.Funcs{Create: func(ctx context.Context, c client.WithWatch, o client.Object, _ ...client.CreateOption) error {
			if refuse.Swap(false) {
				return errors.New("etcd is busy")
			}
			return c.Create(ctx, o)
		}})
		write(ctx, 20<<10, "a", "b", "c", "d", "e")
		monitor.Limit, monitor.Unpacked = 100<<10, true
		warning, refused := monitor.Admit(ctx)
		Expect(refused).To(BeTrue())
		Expect(warning).To(HaveSuffix("set --audit-export-url, or set --audit-packing=on"))

		packer, failures := &Packer{Log: audit.NewLog(refusing, ring, "prod"), Size: 2, Clock: now}, value(packFailures)
		start(packer)
		Expect(stored(ctx)).To(BeEmpty())
		refuse.Store(true)
		pass(2 * time.Hour)
		Expect(packer.Failure()).To(MatchError(ContainSubstring("etcd is busy")))
		Expect(value(packFailures)).To(Equal(failures + 1))

		pass(packInterval)
		Expect(packer.Failure()).To(Succeed())
		Expect(stored(ctx)).To(HaveLen(2))
		Expect(monitor.Admit(ctx)).To(BeEmpty())
		Expect(monitor.Usage()).To(MatchRegexp(`^2\d KiB of 100 KiB$`))
	})

	It("packs nothing while it is off", func(ctx context.Context) {
		write(ctx, 1, "a", "b", "c")
		now.Step(2 * time.Hour)
		Expect((&Packer{Log: auditLog, Clock: now}).Start(ctx)).To(Succeed())
		Expect(stored(ctx)).To(BeEmpty())
	})
})
