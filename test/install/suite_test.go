package install

import (
	"bytes"
	"maps"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	ssautils "github.com/fluxcd/pkg/ssa/utils"
	"github.com/go-logr/logr"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"helm.sh/helm/v4/pkg/chart/common"
	chartutil "helm.sh/helm/v4/pkg/chart/common/util"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	"helm.sh/helm/v4/pkg/engine"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/countersign/countersign/test/cluster"
)

const (
	configDir = "../../config/"
	// leastValues are those that the chart cannot do without.
	leastValues = `settings: {cluster-name: c, external-url: "https://c.example.com", oidc-issuer-url: "https://login.example.com", oidc-client-id: c}`
)

type manifests = []*unstructured.Unstructured

func TestSlowInstall(t *testing.T) {
	RegisterFailHandler(Fail)
	SetDefaultEventuallyTimeout(time.Minute)
	SetDefaultEventuallyPollingInterval(50 * time.Millisecond)
	log.SetLogger(logr.Discard())
	RunSpecs(t, "Install")
}

func must[T any](value T, err error) T {
	GinkgoHelper()
	Expect(err).NotTo(HaveOccurred())
	return value
}

func file(name string) string {
	GinkgoHelper()
	return string(must(os.ReadFile(configDir + name)))
}

// render does what helm template does. Later values win.
func render(namespace string, layers ...string) (manifests, error) {
	chart, given := must(loader.Load(configDir+"chart")), map[string]any{}
	for _, layer := range layers {
		given = loader.MergeMaps(given, must(loader.LoadValues(strings.NewReader(layer))))
	}
	values, err := chartutil.ToRenderValues(chart, given, common.ReleaseOptions{Name: "any", Namespace: namespace, IsInstall: true}, common.DefaultCapabilities)
	if err != nil {
		return nil, err
	}
	files, err := engine.Render(chart, values)
	if err != nil {
		return nil, err
	}
	var stream bytes.Buffer
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if path.Ext(name) == ".yaml" {
			stream.WriteString("\n---\n" + files[name])
		}
	}
	return ssautils.ReadObjects(&stream)
}

func plain() manifests {
	GinkgoHelper()
	return must(ssautils.ReadObjects(strings.NewReader(kubectl("kustomize", configDir+"default"))))
}

func kubectl(args ...string) string {
	GinkgoHelper()
	output, err := exec.Command(filepath.Join(must(cluster.Assets()), "kubectl"), args...).CombinedOutput()
	Expect(err).NotTo(HaveOccurred(), string(output))
	return string(output)
}

// only returns the one object of a kind.
func only[T any](objects manifests, kind string) *T {
	GinkgoHelper()
	objects = slices.DeleteFunc(slices.Clone(objects), func(o *unstructured.Unstructured) bool { return o.GetKind() != kind })
	Expect(objects).To(HaveLen(1), kind)
	typed := new(T)
	Expect(runtime.DefaultUnstructuredConverter.FromUnstructured(objects[0].Object, typed)).To(Succeed())
	return typed
}
