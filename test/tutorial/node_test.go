package tutorial

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httputil"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	. "github.com/onsi/ginkgo/v2"
	appsv1 "k8s.io/api/apps/v1"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/countersign/countersign/test/cluster"
)

// portFlags move the container's ports, by their names, to loopback.
var portFlags = map[string]string{"http": "--listen-address", "health": "--health-address", "metrics": "--metrics-address", "webhook": "--webhook-address"}

// node does what simulated nodes do not: it runs one replica of the installed Deployment, and carries connections to it
// by the installed Services and Ingress. It changes nothing that was installed.
type node struct {
	*cluster.Cluster
	program, dir string
	env          []string
	// ports holds the address of each of the container's ports.
	ports map[string]string
}

func freePorts() map[string]string {
	ports := map[string]string{}
	for name := range portFlags {
		listener := must(net.Listen("tcp", "127.0.0.1:0"))
		defer listener.Close()
		ports[name] = listener.Addr().String()
	}
	return ports
}

// keepRunning starts the server again when it ends or its Deployment changes, as a kubelet would.
func (n *node) keepRunning(ctx context.Context) {
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		if err := n.runOnce(ctx); client.IgnoreNotFound(err) != nil && ctx.Err() == nil {
			GinkgoWriter.Println("The server is not running:", err)
		}
	}, 200*time.Millisecond)
}

func (n *node) runOnce(ctx context.Context) error {
	key, deployment := client.ObjectKey{Namespace: "countersign", Name: "countersign"}, &appsv1.Deployment{}
	if err := n.Client.Get(ctx, key, deployment); err != nil {
		return err
	}
	root, err := os.MkdirTemp(n.dir, "pod")
	if err != nil {
		return err
	}
	pod := deployment.Spec.Template.Spec
	args, err := mount(pod, root, func(name, file string) ([]byte, error) {
		secret := &corev1.Secret{}
		err := n.Client.Get(ctx, client.ObjectKey{Namespace: key.Namespace, Name: name}, secret)
		return secret.Data[file], err
	})
	kubeconfig := filepath.Join(root, "kubeconfig")
	if err := errors.Join(err, n.writeKubeconfig(ctx, kubeconfig, key.Namespace, pod.ServiceAccountName)); err != nil {
		return err
	}
	for name, flag := range portFlags {
		args = append(args, flag+"="+n.ports[name])
	}
	current, stop := context.WithCancel(ctx)
	defer stop()
	go wait.UntilWithContext(current, func(ctx context.Context) {
		if now := (&appsv1.Deployment{}); n.Client.Get(ctx, key, now) == nil && now.Generation != deployment.Generation {
			stop()
		}
	}, 200*time.Millisecond)
	cmd := exec.CommandContext(current, n.program, append(args, "--kubeconfig="+kubeconfig)...)
	cmd.Stdout, cmd.Stderr, cmd.Env = GinkgoWriter, GinkgoWriter, slices.Concat(n.env, []string{"TMPDIR=" + filepath.Join(root, "tmp")})
	cmd.Cancel, cmd.WaitDelay = func() error { return cmd.Process.Signal(syscall.SIGTERM) }, 20*time.Second
	return cmd.Run()
}

// mount fills the container's volumes below root, and returns its arguments with their paths moved there.
func mount(pod corev1.PodSpec, root string, secret func(name, key string) ([]byte, error)) ([]string, error) {
	args := slices.Clone(pod.Containers[0].Args)
	for _, m := range pod.Containers[0].VolumeMounts {
		dir := filepath.Join(root, m.MountPath)
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return nil, err
		}
		volume := pod.Volumes[slices.IndexFunc(pod.Volumes, func(v corev1.Volume) bool { return v.Name == m.Name })]
		if volume.Projected == nil {
			continue
		}
		for i := range args {
			args[i] = strings.Replace(args[i], "="+m.MountPath+"/", "="+dir+"/", 1)
		}
		for _, source := range volume.Projected.Sources {
			for _, item := range source.Secret.Items {
				content, err := secret(source.Secret.Name, item.Key)
				if err := errors.Join(err, os.WriteFile(filepath.Join(dir, item.Path), content, 0o400)); err != nil {
					return nil, err
				}
			}
		}
	}
	return args, nil
}

func (n *node) writeKubeconfig(ctx context.Context, path, namespace, account string) error {
	request := &authenticationv1.TokenRequest{}
	if err := n.Client.SubResource("token").Create(ctx, &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: account}}, request); err != nil {
		return err
	}
	return clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{"pod": {Server: n.Config.Host, CertificateAuthorityData: n.Config.CAData}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{"pod": {Token: request.Status.Token}},
		Contexts:       map[string]*clientcmdapi.Context{"pod": {Cluster: "pod", AuthInfo: "pod"}},
		CurrentContext: "pod",
	}, path)
}

// endpoint returns the address behind the Service's port that matches, or "".
func (n *node) endpoint(ctx context.Context, matches func(corev1.Service, corev1.ServicePort) bool) string {
	var services corev1.ServiceList
	_ = n.Client.List(ctx, &services, client.InNamespace("countersign"))
	for _, service := range services.Items {
		for _, port := range service.Spec.Ports {
			if matches(service, port) {
				return n.ports[port.TargetPort.StrVal]
			}
		}
	}
	return ""
}

// ingress is an ingress controller.
func (n *node) ingress() http.Handler {
	return &httputil.ReverseProxy{Director: func(r *http.Request) {
		var ingresses networkingv1.IngressList
		_ = n.Client.List(r.Context(), &ingresses)
		host, _, _ := net.SplitHostPort(r.Host)
		for _, ingress := range ingresses.Items {
			if rule := ingress.Spec.Rules[0]; rule.Host == host {
				backend := rule.HTTP.Paths[0].Backend.Service
				r.URL.Scheme, r.URL.Host = "http", n.endpoint(r.Context(), func(s corev1.Service, p corev1.ServicePort) bool {
					return s.Name == backend.Name && p.Name == backend.Port.Name
				})
			}
		}
	}}
}

// tunnel takes the API server's connections to Services, as Konnectivity does.
func (n *node) tunnel(w http.ResponseWriter, r *http.Request) {
	server, err := net.Dial("tcp", n.endpoint(r.Context(), func(s corev1.Service, p corev1.ServicePort) bool {
		return net.JoinHostPort(s.Spec.ClusterIP, strconv.Itoa(int(p.Port))) == r.RequestURI
	}))
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadGateway)
		return
	}
	defer server.Close()
	caller, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	defer caller.Close()
	fmt.Fprint(caller, "HTTP/1.1 200 OK\r\n\r\n")
	go func() {
		_, _ = io.Copy(server, caller)
		server.Close()
	}()
	_, _ = io.Copy(caller, server)
}

// connect restarts the API server, so that it reaches Services through the tunnel.
func (n *node) connect() error {
	socket, settings := filepath.Join(n.dir, "tunnel"), filepath.Join(n.dir, "egress.yaml")
	listener, err := net.Listen("unix", socket)
	if err != nil {
		return err
	}
	DeferCleanup(listener.Close)
	go func() { _ = http.Serve(listener, http.HandlerFunc(n.tunnel)) }()
	n.ControlPlane.GetAPIServer().Configure().Set("egress-selector-config-file", settings)
	if err := os.WriteFile(settings, fmt.Appendf(nil, `apiVersion: apiserver.k8s.io/v1beta1
kind: EgressSelectorConfiguration
egressSelections: [{name: cluster, connection: {proxyProtocol: HTTPConnect, transport: {uds: {udsName: %q}}}}]`, socket), 0o600); err != nil {
		return err
	}
	return n.Restart(n.dir)
}
