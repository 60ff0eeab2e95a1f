//go:build interop

package interop

import (
	"encoding/json"
	"fmt"
	"maps"
	"os/exec"
	"slices"
	"strings"
	"sync/atomic"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/countersign/countersign/internal/fieldpath"
	"github.com/countersign/countersign/internal/ui/cli/why"
	"github.com/countersign/countersign/test/sandbox"
	"github.com/countersign/countersign/test/standins/github"
	standin "github.com/countersign/countersign/test/standins/gitops"
)

// The file of the Deployment web, and its fields.
const (
	webFile    = "app/web.yaml"
	tier, cpu  = standin.Tier, standin.CPU
	release    = "/spec/template/metadata/annotations/release"
	containers = "/spec/template/spec/containers"
	proxyCPU   = containers + "/[name=proxy]/resources/requests/cpu"
)

// Parts of webManifest, and the line that setCPU makes.
const (
	tierLine     = "    example.com/tier: bronze   # agreed with finance\n"
	raisedLine   = "              cpu: 750m\n"
	appContainer = `        - name: app
          image: app:1
          resources:
            requests:
              memory: 64Mi
              cpu: 100m
`
	proxyContainer = `        - name: proxy
          image: proxy:1
          resources: {requests: {cpu: 10m}}
`
	webManifest = `# The shop's front end.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
  namespace: SCENE
  labels:
    app: web
` + tierLine + `spec:
  replicas: 2
  selector: {matchLabels: {app: web}}
  template:
    metadata:
      labels: {app: web}
      annotations: {release: first}
    spec:
      containers:
` + appContainer + proxyContainer
)

type files = map[string]string

// scene is one spec's own namespace, repository and policy, all of one name. In manifests, SCENE stands
// for that name and REPOSITORY for the repository's URL.
type scene struct {
	name, repository string
	// owner names the object that manages the Deployment.
	owner *unstructured.Unstructured
	// slowHooks keeps the Jobs of sync hooks running.
	slowHooks atomic.Bool
}

// newScene commits the Deployment's manifest and any other files.
func newScene(more ...files) *scene {
	GinkgoHelper()
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "scene-"}}
	Expect(admin.Create(ctx, namespace)).To(Succeed())
	s := &scene{name: namespace.Name, repository: "example/" + namespace.Name}
	By("in " + s.name)
	all := files{webFile: webManifest}
	for _, f := range more {
		maps.Copy(all, f)
	}
	s.commit(all)
	Expect(admin.Create(ctx, s.object(`{apiVersion: countersign.dev/v1alpha1, kind: ApprovalPolicy, metadata: {name: SCENE}, spec: {
targets: [{group: "*", kind: "*", namespaces: [SCENE]}, {group: "*", kind: "*", names: ["SCENE*"]}], approvers: [{kind: Group, name: sre}]}}`,
		"/spec/proposers", fmt.Sprintf("[{kind: ServiceAccount, namespace: %s, name: %s}]", sandbox.AgentNamespace, sandbox.AgentName),
		"/spec/slack/channel", box.SlackChannel))).To(Succeed())
	return s
}

func (s *scene) expand(text string) string {
	return strings.NewReplacer("SCENE", s.name, "REPOSITORY", box.GitHub.CloneURL(s.repository)).Replace(text)
}

// object builds an object from a manifest, and pairs of a path and a YAML value to set in it.
func (s *scene) object(manifest string, pairs ...string) *unstructured.Unstructured {
	pairs = slices.Clone(pairs)
	for i := range pairs {
		pairs[i] = s.expand(pairs[i])
	}
	return standin.Object(s.expand(manifest), pairs...)
}

// create makes an object, and deletes it after the spec so that no controller goes on polling for it.
func create(obj *unstructured.Unstructured) *unstructured.Unstructured {
	GinkgoHelper()
	Expect(admin.Create(ctx, obj.DeepCopy())).To(Succeed())
	deleteLater(obj)
	return obj
}

func deleteLater(obj *unstructured.Unstructured) {
	DeferCleanup(func() error { return client.IgnoreNotFound(admin.Delete(ctx, obj)) })
}

func mergePatch(obj *unstructured.Unstructured, text string) {
	GinkgoHelper()
	Expect(admin.Patch(ctx, obj.DeepCopy(), client.RawPatch(types.MergePatchType, []byte(text)))).To(Succeed())
}

// read returns the live object, or an empty one if there is none.
func read(obj *unstructured.Unstructured) *unstructured.Unstructured {
	GinkgoHelper()
	live := &unstructured.Unstructured{}
	live.SetGroupVersionKind(obj.GroupVersionKind())
	Expect(client.IgnoreNotFound(admin.Get(ctx, client.ObjectKeyFromObject(obj), live))).To(Succeed())
	return live
}

// field polls a field of a live object. It gives a string without its quotes, and "" for what is absent.
func field(obj *unstructured.Unstructured, path string) func() string {
	return func() string {
		value := fieldpath.Lookup(read(obj).Object, path)
		if value == `""` {
			return value
		}
		return strings.Trim(value, `"`)
	}
}

func (s *scene) web() *unstructured.Unstructured { return s.object(webManifest) }

func (s *scene) live(path string) func() string { return field(s.web(), path) }

func asYAML(obj *unstructured.Unstructured) string {
	GinkgoHelper()
	text, err := yaml.Marshal(obj.Object)
	Expect(err).NotTo(HaveOccurred())
	return string(text)
}

func (s *scene) commit(changed files) {
	GinkgoHelper()
	expanded := files{}
	for name, text := range changed {
		expanded[name] = s.expand(text)
	}
	Expect(box.GitHub.CommitTo(s.repository, "main", expanded)).NotTo(BeEmpty())
}

func (s *scene) head() string { return box.GitHub.Branches(s.repository)["main"] }

func (s *scene) file(name string) string {
	GinkgoHelper()
	text, err := box.GitHub.File(s.repository, "main", name)
	Expect(err).NotTo(HaveOccurred())
	return text
}

// edit commits replacements, given as pairs, in a file.
func (s *scene) edit(name string, pairs ...string) {
	GinkgoHelper()
	before := s.file(name)
	for pair := range slices.Chunk(pairs, 2) {
		Expect(before).To(ContainSubstring(pair[0]))
	}
	s.commit(files{name: strings.NewReplacer(pairs...).Replace(before)})
}

// unrelatedCommit changes another field of the Deployment, along with any replacements, and waits until the tool has applied that.
func (s *scene) unrelatedCommit(pairs ...string) {
	GinkgoHelper()
	current := s.live(release)()
	s.edit(webFile, append(pairs, "release: "+current, "release: "+current+"-next")...)
	Eventually(s.live(release)).Should(Equal(current + "-next"))
}

func (s *scene) pulls() []github.Pull {
	GinkgoHelper()
	all, err := box.GitHub.Pulls()
	Expect(err).NotTo(HaveOccurred())
	return slices.DeleteFunc(all, func(pull github.Pull) bool { return pull.Repository != s.repository })
}

// merge waits for the repository's one open pull request, and merges it.
func (s *scene) merge(method github.MergeMethod) github.Pull {
	GinkgoHelper()
	var open []github.Pull
	Eventually(func() []github.Pull {
		open = slices.DeleteFunc(s.pulls(), func(pull github.Pull) bool { return pull.State != github.Open })
		return open
	}).Should(HaveLen(1))
	GinkgoWriter.Println(open[0].Diff)
	Expect(box.GitHub.Merge(s.repository, open[0].Number, method)).NotTo(BeEmpty())
	return open[0]
}

// why runs countersign why about a field.
func (s *scene) why(object, path string) why.Report {
	GinkgoHelper()
	cmd := exec.Command(countersign, "why", object, "-n", s.name, "--field", path, "-o", "json", "--kubeconfig", box.Kubeconfig, "--cache-dir", box.Path("cache"))
	cmd.Stderr = GinkgoWriter
	output, err := cmd.Output()
	Expect(err).NotTo(HaveOccurred())
	var report why.Report
	Expect(json.Unmarshal(output, &report)).To(Succeed())
	return report
}
