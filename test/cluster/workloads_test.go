package cluster

import (
	"testing"

	. "github.com/onsi/gomega"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
)

func TestWorkloadsNameTheProgramThatIsMissing(t *testing.T) {
	bare := &Cluster{Environment: &envtest.Environment{BinaryAssetsDirectory: t.TempDir()}}
	NewWithT(t).Expect(bare.RunWorkloads(t.Context(), t.TempDir())).Error().To(MatchError(MatchRegexp(`need kube-\S+, which setup-envtest does not bring`)))
}
