//go:build image

package image

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/go-logr/logr"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/yaml"

	"github.com/countersign/countersign/test/tools"
)

const (
	checkout = "../.."
	platform = "linux/" + runtime.GOARCH
	source   = "https://git.example.com/countersign"
)

var (
	ctx = context.Background()
	// dist is the folder that the release was built into.
	dist, version string
	// published is the registry that the release was pushed to, and pulled is the image from there.
	published *registryServer
	pulled    image
)

func TestSlowImage(t *testing.T) {
	RegisterFailHandler(Fail)
	SetDefaultEventuallyTimeout(time.Minute)
	SetDefaultEventuallyPollingInterval(50 * time.Millisecond)
	log.SetLogger(logr.Discard())
	RunSpecs(t, "Image")
}

var _ = BeforeSuite(func() {
	for _, address := range must(net.InterfaceAddrs()) {
		Expect(address.(*net.IPNet).IP.IsLoopback()).To(BeTrue(), "the chart's Pod listens on every address: run make test-image")
	}
	Expect(tools.AddToPath()).To(Succeed())
	var chart struct{ Version string }
	Expect(yaml.Unmarshal(must(os.ReadFile(checkout+"/config/chart/Chart.yaml")), &chart)).To(Succeed())
	dist, version, published = GinkgoT().TempDir(), chart.Version, startRegistry()
	for name, value := range map[string]string{
		"DIST": dist, "PLATFORMS": platform, "IMAGE_PLATFORMS": platform, "SOURCE": source,
		"REGISTRY_USER": registryUser, "REGISTRY_TOKEN": registryToken, "SSL_CERT_FILE": authorityOf(published.Server),
		// The tools keep caches, which are not for the user's home.
		"XDG_DATA_HOME": GinkgoT().TempDir(), "HELM_CACHE_HOME": GinkgoT().TempDir(), "SYFT_CACHE_DIR": GinkgoT().TempDir(),
	} {
		GinkgoT().Setenv(name, value)
	}
	// GitHub gives the repository's name as its owner spelt it.
	for _, step := range []string{"build", "push"} {
		must(run(".ci/release", step, version, published.host()+"/Example/Countersign"))
	}
	pulled = published.pull(version)
})

func must[T any](value T, err error) T {
	GinkgoHelper()
	Expect(err).NotTo(HaveOccurred())
	return value
}

func decode[T any](text []byte) T {
	GinkgoHelper()
	value := new(T)
	Expect(json.Unmarshal(text, value)).To(Succeed())
	return *value
}

// write makes a file, and the folders above it, with the modes that the kubelet gives a volume's.
func write(path string, content []byte) string {
	GinkgoHelper()
	Expect(os.MkdirAll(filepath.Dir(path), 0o755)).To(Succeed())
	Expect(os.WriteFile(path, content, 0o644)).To(Succeed())
	return path
}

// run returns what a command, run in the checkout's root, prints on standard output.
func run(program string, args ...string) (string, error) {
	var complaint strings.Builder
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.Stderr = checkout, &complaint
	output, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s%s", cmd, err, output, &complaint)
	}
	return string(output), nil
}
