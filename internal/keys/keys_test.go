package keys_test

import (
	"context"
	"fmt"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	logf "sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/audit"
	"github.com/countersign/countersign/internal/keys"
	"github.com/countersign/countersign/test/cluster"
)

const purpose = "test"

var (
	k8s       client.Client
	namespace string
	specs     int
	payload   = []byte("payload")
)

func TestSlowKeys(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Keys")
}

var _ = BeforeSuite(func() {
	logf.SetLogger(GinkgoLogr)
	api := must(cluster.Start())
	DeferCleanup(api.Stop)
	k8s = api.Client
})

var _ = BeforeEach(func(ctx context.Context) {
	specs++
	namespace = fmt.Sprint("spec-", specs)
	Expect(k8s.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespace}})).To(Succeed())
	Expect(k8s.DeleteAllOf(ctx, &v1alpha1.AuditSegment{})).To(Succeed())
})

func must[T any](value T, err error) T {
	GinkgoHelper()
	Expect(err).NotTo(HaveOccurred())
	return value
}

func stored(ctx context.Context) (*corev1.Secret, error) {
	secret := &corev1.Secret{}
	if err := k8s.Get(ctx, client.ObjectKey{Namespace: namespace, Name: keys.SecretName}, secret); err != nil {
		return nil, err
	}
	return secret, nil
}

var _ = Describe("the keys", func() {
	It("are created once, by however many replicas start together", func(ctx context.Context) {
		signatures := make([]v1alpha1.Signature, 8)
		var replicas errgroup.Group
		for i := range signatures {
			replicas.Go(func() error {
				ring, err := keys.Load(ctx, k8s, namespace)
				if err == nil {
					signatures[i], err = ring.Sign(ctx, purpose, payload)
				}
				return err
			})
		}
		Expect(replicas.Wait()).To(Succeed())
		Expect(signatures).To(HaveEach(signatures[0]))
		Expect(must(stored(ctx)).Data).To(HaveLen(2))
	})

	It("are not created by opening them", func(ctx context.Context) {
		Expect(keys.Open(k8s, namespace).Public(ctx)).Error().To(MatchError(keys.ErrMissing))
		Expect(stored(ctx)).Error().To(Satisfy(apierrors.IsNotFound))
	})

	It("refuse a signature by a key that the Secret does not hold either", func(ctx context.Context) {
		ring := must(keys.Load(ctx, k8s, namespace))
		signature := must(ring.Sign(ctx, purpose, payload))
		signature.KeyID = "unknown"
		Expect(ring.Verify(ctx, purpose, payload, signature)).To(MatchError(keys.ErrInvalid))
	})

	It("keep old signatures valid through rotations, on a replica that has not seen them too", func(ctx context.Context) {
		ring, replica := must(keys.Load(ctx, k8s, namespace)), keys.Open(k8s, namespace)
		signatures := []v1alpha1.Signature{must(replica.Sign(ctx, purpose, payload))}
		for range 2 {
			next := must(ring.Rotate(ctx))
			Expect(must(ring.Sign(ctx, purpose, payload)).KeyID).NotTo(Equal(next.ID))
			Expect(next.Store(ctx)).To(Succeed())
			signatures = append(signatures, must(ring.Sign(ctx, purpose, payload)))
			Expect(signatures[len(signatures)-1].KeyID).To(Equal(next.ID))
		}
		for _, signature := range signatures {
			Expect(replica.Verify(ctx, purpose, payload, signature)).To(Succeed())
		}
		Expect(replica.Sign(ctx, purpose, payload)).To(Equal(signatures[2]))
		Expect(must(stored(ctx)).Data).To(HaveLen(4), "one private key and three public ones")
	})

	It("let only one of two rotations through, as the other would drop a public key", func(ctx context.Context) {
		ring := must(keys.Load(ctx, k8s, namespace))
		first, second := must(ring.Rotate(ctx)), must(ring.Rotate(ctx))
		Expect(first.Store(ctx)).To(Succeed())
		Expect(second.Store(ctx)).To(Satisfy(apierrors.IsConflict))
		Expect(ring.Public(ctx)).To(And(HaveKey(first.ID), Not(HaveKey(second.ID))))
	})

	Context("when they are lost after something was signed", func() {
		var backup *corev1.Secret
		var saved keys.Public
		var old v1alpha1.Signature
		var running *keys.Ring

		BeforeEach(func(ctx context.Context) {
			running = must(keys.Load(ctx, k8s, namespace))
			Expect(audit.NewLog(k8s, running, "test").Append(ctx, audit.Record{ID: "one"})).To(Succeed())
			backup, saved, old = must(stored(ctx)), must(running.Public(ctx)), must(running.Sign(ctx, purpose, payload))
			Expect(k8s.Delete(ctx, backup)).To(Succeed())
		})

		It("are not made again, and nothing is signed until they are restored", func(ctx context.Context) {
			restarted := must(keys.Load(ctx, k8s, namespace))
			Expect(stored(ctx)).Error().To(Satisfy(apierrors.IsNotFound))
			Expect(running.Public(ctx)).Error().To(MatchError(ContainSubstring("restore Secret " + namespace + "/countersign-keys")))
			for _, ring := range []*keys.Ring{running, restarted} {
				Expect(ring.Sign(ctx, purpose, payload)).Error().To(MatchError(keys.ErrMissing))
				Expect(ring.Rotate(ctx)).Error().To(MatchError(keys.ErrMissing))
				Expect(ring.Verify(ctx, purpose, payload, old)).To(And(MatchError(keys.ErrMissing), Not(MatchError(keys.ErrInvalid))))
			}
			backup.ResourceVersion = ""
			Expect(k8s.Create(ctx, backup)).To(Succeed())
			Expect(restarted.Sign(ctx, purpose, payload)).To(Equal(old))
		})

		It("can be replaced once, keeping what the saved public keys verify", func(ctx context.Context) {
			ring := keys.Open(k8s, namespace)
			next := must(ring.Recover(ctx, saved))
			Expect(next.Store(ctx)).To(Succeed())
			Expect(keys.Open(k8s, namespace).Verify(ctx, purpose, payload, old)).To(Succeed())
			Expect(ring.Sign(ctx, purpose, payload)).To(HaveField("KeyID", next.ID))
			Expect(ring.Recover(ctx, saved)).Error().To(MatchError(ContainSubstring("is not lost")))
		})
	})
})
