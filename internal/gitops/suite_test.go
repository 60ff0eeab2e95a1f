package gitops_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	logf "sigs.k8s.io/controller-runtime/pkg/log"

	v1 "github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/integrations/argocd"
	"github.com/countersign/countersign/integrations/configsync"
	"github.com/countersign/countersign/integrations/flux"
	"github.com/countersign/countersign/internal/fieldpath"
	"github.com/countersign/countersign/internal/gitops"
	"github.com/countersign/countersign/internal/target"
	"github.com/countersign/countersign/test/cluster"
	standin "github.com/countersign/countersign/test/standins/gitops"
)

var (
	// home has every tool's kinds. spoke starts with none, and has home for its hub.
	home, spoke *cluster.Cluster
	// namespace is the running spec's own, on both clusters, for targets and owners alike.
	namespace string
	specs     int
)

func TestSlowOwners(t *testing.T) {
	RegisterFailHandler(Fail)
	SetDefaultEventuallyTimeout(time.Minute)
	SetDefaultEventuallyPollingInterval(50 * time.Millisecond)
	RunSpecs(t, "GitOps owners")
}

var _ = BeforeSuite(func() {
	logf.SetLogger(GinkgoLogr)
	var starting errgroup.Group
	starting.Go(func() (err error) { home, err = cluster.Start(standin.CRDs()...); return err })
	starting.Go(func() (err error) { spoke, err = cluster.Start(); return err })
	err := starting.Wait()
	for _, c := range []*cluster.Cluster{home, spoke} {
		if c != nil {
			DeferCleanup(c.Stop)
		}
	}
	Expect(err).NotTo(HaveOccurred())
})

var _ = BeforeEach(func(ctx context.Context) {
	specs++
	namespace = fmt.Sprintf("shop-%d", specs)
	for _, c := range []*cluster.Cluster{home, spoke} {
		Expect(c.Client.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespace}})).To(Succeed())
	}
})

func direct(config *rest.Config) *gitops.Direct {
	c, err := gitops.NewCluster(config)
	Expect(err).NotTo(HaveOccurred())
	return c
}

func finderOn(c gitops.Cluster) gitops.Finder {
	return gitops.Finder{Tools: []gitops.Tool{&argocd.Tool{Cluster: c, Namespace: namespace}, &flux.Tool{Cluster: c}, &configsync.Tool{Cluster: c}}}
}

// local builds a fixture in the spec's namespace.
func local(manifest string, pairs ...string) *unstructured.Unstructured {
	return standin.Object(manifest, append([]string{"/metadata/namespace", namespace}, pairs...)...)
}

func argoWeb(pairs ...string) *unstructured.Unstructured {
	return local(standin.Deployment, append(pairs, standin.TrackingID, "shop:apps/Deployment:"+namespace+"/web")...)
}

func fluxWeb(pairs ...string) *unstructured.Unstructured {
	return local(standin.Deployment, append(pairs, standin.FluxName, "shop", standin.FluxNamespace, namespace)...)
}

func application(pairs ...string) *unstructured.Unstructured {
	return local(standin.Application, append([]string{"/status/resources/0/namespace", namespace}, pairs...)...)
}

func kustomization(pairs ...string) *unstructured.Unstructured {
	return local(standin.Kustomization, append([]string{"/status/inventory/entries/0/id", namespace + "_web_apps_Deployment"}, pairs...)...)
}

// create stores an object with its status.
func create(ctx context.Context, c *cluster.Cluster, obj *unstructured.Unstructured, options ...client.CreateOption) *unstructured.Unstructured {
	GinkgoHelper()
	status := obj.Object["status"]
	Expect(c.Client.Create(ctx, obj, options...)).To(Succeed())
	if status != nil && obj.Object["status"] == nil {
		obj.Object["status"] = status
		Expect(c.Client.Status().Update(ctx, obj)).To(Succeed())
	}
	return obj
}

func read(ctx context.Context, obj *unstructured.Unstructured) *unstructured.Unstructured {
	GinkgoHelper()
	live := &unstructured.Unstructured{}
	live.SetGroupVersionKind(obj.GroupVersionKind())
	Expect(home.Client.Get(ctx, client.ObjectKeyFromObject(obj), live)).To(Succeed())
	return live
}

// change describes setting a field, as a preview does.
func change(live *unstructured.Unstructured, path, value string) []v1.FieldChange {
	return []v1.FieldChange{{Path: path, Before: fieldpath.Lookup(live.Object, path), After: value, Managers: target.OwnersOf(live).Managers(path)}}
}

// write makes changes under Countersign's field manager.
func write(ctx context.Context, obj *unstructured.Unstructured, fields []v1.FieldChange) *unstructured.Unstructured {
	GinkgoHelper()
	live := read(ctx, obj)
	before := live.DeepCopy()
	for _, field := range fields {
		Expect(fieldpath.Set(live.Object, field.Path, field.After)).To(Succeed())
	}
	Expect(home.Client.Patch(ctx, live, client.MergeFrom(before), client.FieldOwner(v1.FieldManager))).To(Succeed())
	return live
}
