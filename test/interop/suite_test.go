//go:build interop

package interop

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/go-logr/logr"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	rbacv1 "k8s.io/api/rbac/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/countersign/countersign/test/sandbox"
	"github.com/countersign/countersign/test/standins/slack"
)

const (
	countersign = "../../bin/countersign"
	// logs keeps what every program printed, also after the run.
	logs = "../../bin/interop"
)

var (
	ctx          = context.Background()
	box          *sandbox.Sandbox
	admin, agent client.Client
	provider     = &dex{}
)

func TestInterop(t *testing.T) {
	if missing := missingPrograms(); len(missing) > 0 {
		t.Fatalf("\n%s\nSee docs/interop.md.", strings.Join(missing, "\n"))
	}
	RegisterFailHandler(Fail)
	SetDefaultEventuallyTimeout(2 * time.Minute)
	SetDefaultEventuallyPollingInterval(200 * time.Millisecond)
	log.SetLogger(logr.Discard())
	RunSpecs(t, "Interoperability")
}

var _ = BeforeSuite(func() {
	Expect(os.RemoveAll(logs)).To(Succeed())
	DeferCleanup(provider.stop)
	var err error
	box, err = sandbox.Start(ctx, sandbox.Options{
		Dir: logs, Program: countersign, CRDs: suppliedCRDs(), Provider: provider,
		Flags: []string{"--oidc-username-claim=email"},
		Slack: slack.Config{Speed: 100, Deadline: 30 * time.Second},
		// Narrow rights over targets show that the shipped roles are enough to read and edit the owners.
		Targets: []rbacv1.PolicyRule{{APIGroups: []string{"*"}, Resources: []string{"deployments", "configmaps", "pools"}, Verbs: []string{"get", "list", "watch", "patch"}}},
	})
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(func() {
		Expect(box.Stop()).To(Succeed())
		Expect(box.Slack.Violations()).To(BeEmpty())
	})
	admin = box.Cluster.Client
	agent, err = client.New(box.Cluster.As("system:serviceaccount:"+sandbox.AgentNamespace+":"+sandbox.AgentName), client.Options{Scheme: box.Cluster.Scheme})
	Expect(err).NotTo(HaveOccurred())
})

// suppliedCRDs reads the tools' own CRDs from INTEROP_BIN/crds, a folder that may be absent.
func suppliedCRDs() []*apiextensionsv1.CustomResourceDefinition {
	options := envtest.CRDInstallOptions{Paths: []string{filepath.Join(supplied(), "crds")}}
	Expect(envtest.ReadCRDFiles(&options)).To(Succeed())
	AddReportEntry("CRDs from INTEROP_BIN/crds", len(options.CRDs))
	return options.CRDs
}
