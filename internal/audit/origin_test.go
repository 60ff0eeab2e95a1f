package audit_test

import (
	"context"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	"github.com/countersign/countersign/internal/installation"
	"github.com/countersign/countersign/internal/keys"
)

// These share this suite's API server, as a log and its key are what tell an upgraded installation.
var _ = Describe("an installation's origin", func() {
	var fresh string
	BeforeEach(func(ctx context.Context) {
		fresh = ring.Namespace() + "-fresh"
		Expect(k8s.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: fresh}})).To(Succeed())
	})

	It("is upgraded where a key or a log came first", func(ctx context.Context) {
		Expect(installation.Load(ctx, k8s, ring.Namespace())).To(Equal(installation.Upgraded))
		write(ctx, log, "a")
		Expect(installation.Load(ctx, k8s, fresh)).To(Equal(installation.Upgraded))
	})

	It("is new for good, also to a replica that another overtakes", func(ctx context.Context) {
		overtaken := interceptor.NewClient(k8s, interceptor.Funcs{Get: func(ctx context.Context, c client.WithWatch, key client.ObjectKey, o client.Object, _ ...client.GetOption) error {
			if key.Name == keys.SecretName {
				Expect(installation.Load(ctx, k8s, fresh)).To(Equal(installation.New))
				must(keys.Load(ctx, k8s, fresh))
			}
			return c.Get(ctx, key, o)
		}})
		Expect(installation.Load(ctx, overtaken, fresh)).To(Equal(installation.New))
		write(ctx, log, "a")
		Expect(installation.Load(ctx, k8s, fresh)).To(Equal(installation.New))
	})
})
