//go:build image

package image

import (
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	ssautils "github.com/fluxcd/pkg/ssa/utils"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/countersign/countersign/test/cluster"
	"github.com/countersign/countersign/test/sandbox"
)

// pod is the published chart's Pod, with this suite as its kubelet and bubblewrap as its runtime.
type pod struct {
	*cluster.Cluster
	corev1.PodSpec
	objects []*unstructured.Unstructured
	// volumes are folders, by their names in the Pod.
	volumes map[string]string
	// info is the file in which bubblewrap names the process.
	info string
}

// install renders the chart with the settings and credentials that the sandbox would pass as flags, and with more values.
// Whatever the chart fixes stays as it renders it, and the sandbox's own addresses lead there.
func install(c *cluster.Cluster, args []string, more string) *pod {
	GinkgoHelper()
	settings, credentials, addresses := map[string]any{}, map[string]string{}, map[string]string{}
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: sandbox.Namespace, Name: "credentials"}, Data: map[string][]byte{}}
	for _, arg := range args[1:] {
		name, value, _ := strings.Cut(strings.TrimPrefix(arg, "--"), "=")
		if credential, is := strings.CutSuffix(name, "-file"); is {
			credentials[credential], secret.Data[credential] = secret.Name, must(os.ReadFile(value))
		} else if strings.HasSuffix(name, "-address") {
			addresses[name] = value
		} else if !slices.Contains([]string{"namespace", "kubeconfig", "leader-elect", "webhook-dns-name", "max-open-proposals"}, name) {
			settings[name] = value
		}
	}
	Expect(c.Client.Create(ctx, secret)).To(Succeed())
	dir := GinkgoT().TempDir()
	rendered := must(run("helm", "template", "countersign", published.chart(), "--version", version, "--namespace", sandbox.Namespace,
		"--values", write(filepath.Join(dir, "flags.json"), must(json.Marshal(map[string]any{"settings": settings, "credentials": credentials}))),
		"--values", write(filepath.Join(dir, "more.yaml"), []byte(more))))
	// Helm says what it pulled before the first document.
	_, rendered, _ = strings.Cut(rendered, "---\n")
	p := &pod{Cluster: c, objects: must(ssautils.ReadObjects(strings.NewReader(rendered))), volumes: map[string]string{}, info: filepath.Join(dir, "info.json")}
	p.PodSpec = find[appsv1.Deployment](p, "Deployment", "countersign").Spec.Template.Spec
	Expect(p.Containers).To(HaveLen(1))
	for _, volume := range p.Volumes {
		p.volumes[volume.Name] = p.fill(volume)
	}
	forward(addresses["listen-address"], p.behind("countersign"))
	forward(addresses["health-address"], p.port(p.Containers[0].ReadinessProbe.HTTPGet.Port))
	p.connectWebhooks()
	return p
}

func find[T any](p *pod, kind, name string) *T {
	GinkgoHelper()
	i := slices.IndexFunc(p.objects, func(o *unstructured.Unstructured) bool { return o.GetKind() == kind && o.GetName() == name })
	Expect(i).NotTo(Equal(-1), "the chart has no %s %s", kind, name)
	typed := new(T)
	Expect(runtime.DefaultUnstructuredConverter.FromUnstructured(p.objects[i].Object, typed)).To(Succeed())
	return typed
}

func (p *pod) port(named intstr.IntOrString) int32 {
	GinkgoHelper()
	i := slices.IndexFunc(p.Containers[0].Ports, func(port corev1.ContainerPort) bool { return port.Name == named.StrVal })
	Expect(i).NotTo(Equal(-1), "the Pod has no port %s", named.String())
	return p.Containers[0].Ports[i].ContainerPort
}

// behind returns the Pod's port that a Service's first port leads to.
func (p *pod) behind(service string) int32 {
	return p.port(find[corev1.Service](p, "Service", service).Spec.Ports[0].TargetPort)
}

func forward(address string, port int32) {
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: fmt.Sprint("127.0.0.1:", port)})
	proxy.ErrorHandler = func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) }
	server := &httptest.Server{Listener: must(net.Listen("tcp", address)), Config: &http.Server{Handler: proxy}}
	server.Start()
	DeferCleanup(server.Close)
}

// connectWebhooks puts the chart's configurations in place of the sandbox's. With no kube-proxy, the Service is another name
// for loopback. The API server still holds the certificate to the Service's name.
func (p *pod) connectWebhooks() {
	GinkgoHelper()
	const service = "countersign-webhook"
	Expect(p.Client.Create(ctx, &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Namespace: sandbox.Namespace, Name: service},
		Spec:       corev1.ServiceSpec{Type: corev1.ServiceTypeExternalName, ExternalName: "localhost"},
	})).To(Succeed())
	for _, kind := range []string{"MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"} {
		configuration := find[unstructured.Unstructured](p, kind, "countersign")
		for _, hook := range configuration.Object["webhooks"].([]any) {
			Expect(unstructured.SetNestedField(hook.(map[string]any), int64(p.behind(service)), "clientConfig", "service", "port")).To(Succeed())
		}
		Expect(p.Client.Delete(ctx, configuration.DeepCopy())).To(Succeed())
		Expect(p.Client.Create(ctx, configuration)).To(Succeed())
	}
}

// fill returns a folder with what the kubelet would put in the volume.
func (p *pod) fill(volume corev1.Volume) string {
	GinkgoHelper()
	dir := GinkgoT().TempDir()
	switch {
	case volume.EmptyDir != nil:
	case volume.HostPath != nil:
		return volume.HostPath.Path
	case volume.Projected != nil:
		for _, source := range volume.Projected.Sources {
			secret := &corev1.Secret{}
			Expect(p.Client.Get(ctx, client.ObjectKey{Namespace: sandbox.Namespace, Name: source.Secret.Name}, secret)).To(Succeed())
			for _, item := range source.Secret.Items {
				write(filepath.Join(dir, "..data", item.Path), secret.Data[item.Key])
				Expect(os.Symlink(filepath.Join("..data", item.Path), filepath.Join(dir, item.Path))).To(Succeed())
			}
		}
	default:
		Fail("this suite cannot fill the volume " + volume.Name)
	}
	return dir
}

// account returns the folder that Kubernetes mounts in every Pod.
func (p *pod) account() string {
	GinkgoHelper()
	dir, request := GinkgoT().TempDir(), &authenticationv1.TokenRequest{}
	account := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: sandbox.Namespace, Name: p.ServiceAccountName}}
	Expect(p.Client.SubResource("token").Create(ctx, account, request)).To(Succeed())
	write(filepath.Join(dir, "token"), []byte(request.Status.Token))
	write(filepath.Join(dir, "ca.crt"), p.Config.CAData)
	write(filepath.Join(dir, "namespace"), []byte(sandbox.Namespace))
	return dir
}

// command runs the container from a new copy of the image, in which it sees nothing of this machine but its volumes.
func (p *pod) command() *exec.Cmd {
	GinkgoHelper()
	container, api := p.Containers[0], must(url.Parse(p.Config.Host))
	args := []string{
		"--unshare-user", "--uid", fmt.Sprint(*p.SecurityContext.RunAsUser), "--gid", fmt.Sprint(*p.SecurityContext.RunAsGroup), "--cap-drop", "ALL",
		"--unshare-pid", "--as-pid-1", "--unshare-uts", "--hostname", "countersign-0", "--die-with-parent", "--info-fd", "3",
		"--bind", pulled.unpack(), "/", "--chdir", "/", "--proc", "/proc", "--dev", "/dev", "--remount-ro", "/dev",
		"--ro-bind", p.account(), "/var/run/secrets/kubernetes.io/serviceaccount",
	}
	for _, mount := range container.VolumeMounts {
		args = append(args, map[bool]string{true: "--ro-bind", false: "--bind"}[mount.ReadOnly], p.volumes[mount.Name], mount.MountPath)
	}
	if *container.SecurityContext.ReadOnlyRootFilesystem {
		args = append(args, "--remount-ro", "/")
	}
	Expect(container).To(And(HaveField("Command", BeEmpty()), HaveField("EnvFrom", BeEmpty())), "this suite would leave them out")
	cmd := exec.Command("bwrap", slices.Concat(args, []string{"--"}, pulled.Entrypoint, container.Args)...)
	// A runtime gives a user without an entry in /etc/passwd the root as a home.
	cmd.Env = append([]string{"HOME=/", "KUBERNETES_SERVICE_HOST=" + api.Hostname(), "KUBERNETES_SERVICE_PORT=" + api.Port()}, pulled.Env...)
	for _, variable := range container.Env {
		cmd.Env = append(cmd.Env, variable.Name+"="+variable.Value)
	}
	cmd.ExtraFiles = []*os.File{must(os.Create(p.info))}
	DeferCleanup(cmd.ExtraFiles[0].Close)
	return cmd
}

// pid is the server's, as seen from outside.
func (p *pod) pid() int {
	return decode[struct {
		PID int `json:"child-pid"`
	}](must(os.ReadFile(p.info))).PID
}
