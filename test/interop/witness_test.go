//go:build interop

package interop

import (
	"context"
	"encoding/pem"
	"net/http/httptest"
	"reflect"
	"slices"
	"strings"
	"sync"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
	watchtools "k8s.io/client-go/tools/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"
)

// witness sees what is asked of a scene's Deployments and what is stored, without asking Countersign.
type witness struct {
	namespace string

	mu sync.Mutex
	// latest and templates come from a watch. The first template is the one from before.
	latest    map[string]string
	templates map[string][]corev1.PodTemplateSpec
	// asked counts updates and their dry runs, as they arrive at admission.
	asked map[request]int
}

type request struct{ deployment, manager, cpu string }

func appCPU(template corev1.PodTemplateSpec) string {
	app := slices.IndexFunc(template.Spec.Containers, func(c corev1.Container) bool { return c.Name == "app" })
	return template.Spec.Containers[app].Resources.Requests.Cpu().String()
}

// observe lasts until the spec ends.
func (s *scene) observe() *witness {
	GinkgoHelper()
	w := &witness{namespace: s.name, latest: map[string]string{}, templates: map[string][]corev1.PodTemplateSpec{}, asked: map[request]int{}}
	w.watch()
	w.listen()
	return w
}

func (w *witness) watch() {
	GinkgoHelper()
	deployments := kubernetes.NewForConfigOrDie(box.Cluster.Config).AppsV1().Deployments(w.namespace)
	before, err := deployments.List(ctx, metav1.ListOptions{})
	Expect(err).NotTo(HaveOccurred())
	for i := range before.Items {
		w.stored(&before.Items[i])
	}
	// This watcher resumes where it stopped, or ends. It skips no version.
	watcher, err := watchtools.NewRetryWatcherWithContext(ctx, before.ResourceVersion, &cache.ListWatch{WatchFuncWithContext: deployments.Watch})
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(watcher.Stop)
	go func() {
		for event := range watcher.ResultChan() {
			if deployment, is := event.Object.(*appsv1.Deployment); is {
				w.stored(deployment)
			}
		}
	}()
}

func (w *witness) stored(d *appsv1.Deployment) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.latest[d.Name] = d.ResourceVersion
	if seen := w.templates[d.Name]; seen == nil || !reflect.DeepEqual(seen[len(seen)-1], d.Spec.Template) {
		w.templates[d.Name] = append(seen, d.Spec.Template)
	}
}

// listen installs a webhook that changes nothing. Webhooks are called in the order of their names, so this one comes before the hold.
func (w *witness) listen() {
	GinkgoHelper()
	server := httptest.NewTLSServer(&admission.Webhook{Handler: w})
	DeferCleanup(server.Close)
	configuration := &admissionv1.MutatingWebhookConfiguration{
		ObjectMeta: metav1.ObjectMeta{Name: "a-witness-" + w.namespace},
		Webhooks: []admissionv1.MutatingWebhook{{
			Name: "witness.example.com", AdmissionReviewVersions: []string{"v1"},
			SideEffects: new(admissionv1.SideEffectClassNone), FailurePolicy: new(admissionv1.Ignore),
			NamespaceSelector: &metav1.LabelSelector{MatchLabels: map[string]string{corev1.LabelMetadataName: w.namespace}},
			ClientConfig: admissionv1.WebhookClientConfig{
				URL: &server.URL, CABundle: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}),
			},
			Rules: []admissionv1.RuleWithOperations{{
				Operations: []admissionv1.OperationType{admissionv1.Update},
				Rule:       admissionv1.Rule{APIGroups: []string{"apps"}, APIVersions: []string{"v1"}, Resources: []string{"deployments"}},
			}},
		}},
	}
	Expect(admin.Create(ctx, configuration)).To(Succeed())
	DeferCleanup(func() error { return admin.Delete(ctx, configuration) })
}

// Handle implements admission.Handler. It counts only what would change the CPU.
func (w *witness) Handle(_ context.Context, req admission.Request) admission.Response {
	var options metav1.UpdateOptions
	var old, asked appsv1.Deployment
	if json.Unmarshal(req.Options.Raw, &options) == nil && json.Unmarshal(req.OldObject.Raw, &old) == nil &&
		json.Unmarshal(req.Object.Raw, &asked) == nil && appCPU(old.Spec.Template) != appCPU(asked.Spec.Template) {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.asked[request{req.Name, options.FieldManager, appCPU(asked.Spec.Template)}]++
	}
	return admission.Allowed("")
}

func (w *witness) count(r request) int {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.asked[r]
}

// awaitHealing waits until the tool has asked so many more times to put Git's 100m back on each Deployment.
func (w *witness) awaitHealing(t tool, times int, deployments ...string) {
	GinkgoHelper()
	By("waiting for " + t.manager + " to heal " + strings.Join(deployments, ", "))
	goals := map[request]int{}
	for _, name := range deployments {
		r := request{name, t.manager, "100m"}
		goals[r] = w.count(r) + times
	}
	for r, goal := range goals {
		Eventually(w.count).WithArguments(r).Should(BeNumerically(">=", goal), func() string {
			return r.deployment + " has had the CPUs " + strings.Join(w.rollouts(r.deployment), ", ")
		})
	}
}

// rollouts has the container's CPU for each change of a Deployment's Pod template, up to now.
func (w *witness) rollouts(name string) (cpus []string) {
	GinkgoHelper()
	Eventually(func(g Gomega) {
		var live appsv1.Deployment
		g.Expect(admin.Get(ctx, client.ObjectKey{Namespace: w.namespace, Name: name}, &live)).To(Succeed())
		w.mu.Lock()
		defer w.mu.Unlock()
		g.Expect(w.latest[name]).To(Equal(live.ResourceVersion), "the watch is behind")
		for _, template := range w.templates[name][1:] {
			cpus = append(cpus, appCPU(template))
		}
	}).Should(Succeed())
	return cpus
}
