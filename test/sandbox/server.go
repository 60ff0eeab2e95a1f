package sandbox

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"sync"
	"syscall"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/fleet"
)

const (
	logFile          = "countersign.log"
	serverKubeconfig = "countersign.kubeconfig"
)

// server is the countersign serve process. It keeps its ports across restarts.
type server struct {
	pages, health, metrics, webhook *net.TCPAddr
	// args follow the flags of the installation's role.
	args []string

	mu      sync.Mutex
	process *os.Process
	exited  chan struct{}
}

// freePorts returns a server that has its addresses and nothing else.
func freePorts() (*server, error) {
	srv := &server{}
	for _, address := range []**net.TCPAddr{&srv.pages, &srv.health, &srv.metrics, &srv.webhook} {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return nil, err
		}
		defer listener.Close()
		*address = listener.Addr().(*net.TCPAddr)
	}
	return srv, nil
}

func (srv *server) addressFlags() []string {
	return []string{
		"--listen-address=" + srv.pages.String(), "--health-address=" + srv.health.String(),
		"--metrics-address=" + srv.metrics.String(), "--webhook-address=" + srv.webhook.String(),
	}
}

func (srv *server) redirect(config *admissionv1.WebhookClientConfig) {
	config.URL, config.Service = new(fmt.Sprintf("https://localhost:%d%s", srv.webhook.Port, *config.Service.Path)), nil
}

func (in *Installation) startServer(ctx context.Context) error {
	if in.options.Replicas > 0 {
		return in.startReplicas(ctx)
	}
	in.undo.add(in.server.stop)
	return in.Restart(ctx)
}

// Restart kills countersign serve, starts it again and waits until it is ready. The flags last until the next restart.
func (in *Installation) Restart(ctx context.Context, flags ...string) error {
	return in.launch(ctx, in.server, flags...)
}

// RestartAs is Restart in another role, which lasts. With none, it is a single installation.
func (in *Installation) RestartAs(ctx context.Context, role fleet.Role, flags ...string) error {
	in.role.Store(role)
	return in.Restart(ctx, flags...)
}

// Kill ends countersign serve with SIGKILL, until the next restart.
func (in *Installation) Kill() { in.server.kill() }

// Pid returns the id of the process that Restart started.
func (in *Installation) Pid() int {
	in.server.mu.Lock()
	defer in.server.mu.Unlock()
	return in.server.process.Pid
}

func (in *Installation) launch(ctx context.Context, srv *server, flags ...string) error {
	srv.mu.Lock()
	defer srv.mu.Unlock()
	srv.end(syscall.SIGKILL)
	log, err := os.OpenFile(in.Path(logFile), os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	cmd := in.command(slices.Concat(in.serveArgs(), srv.args, flags))
	cmd.Stdout, cmd.Stderr = log, log
	if err := cmd.Start(); err != nil {
		return fmt.Errorf("starting countersign serve: %w", err)
	}
	exited := make(chan struct{})
	srv.process, srv.exited = cmd.Process, exited
	go func() {
		_ = cmd.Wait()
		close(exited)
	}()
	return Await(ctx, "countersign serve to be ready in "+in.Name, func(ctx context.Context) (bool, error) {
		select {
		case <-exited:
			output := in.Log()
			return false, fmt.Errorf("it ended (%s) after printing:\n%s", cmd.ProcessState, output[max(0, len(output)-2000):])
		default:
			return srv.ready(ctx) && in.admits(ctx), nil
		}
	})
}

func (in *Installation) command(args []string) *exec.Cmd {
	if in.options.Command != nil {
		return in.options.Command(args)
	}
	cmd := exec.Command(in.options.Program, args...)
	// Its temporary files go where a killed process leaves no litter.
	cmd.Env = append(os.Environ(), "TMPDIR="+in.options.Dir)
	return cmd
}

func (srv *server) ready(ctx context.Context) bool {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+srv.health.String()+"/readyz", nil)
	if err != nil {
		return false
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return false
	}
	defer response.Body.Close()
	return response.StatusCode == http.StatusOK
}

// admits tries the webhook, since the API server learns of its certificate a little after the server is ready.
func (in *Installation) admits(ctx context.Context) bool {
	probe := &v1alpha1.ClusterObjectPatch{ObjectMeta: metav1.ObjectMeta{GenerateName: "probe-"}, Spec: v1alpha1.PatchSpec{
		TargetRef: v1alpha1.TargetRef{APIVersion: "v1", Kind: "Namespace", Name: "default"},
		Patch:     &runtime.RawExtension{Raw: []byte(`{"metadata":{"labels":{"probe":"true"}}}`)},
	}}
	return in.Cluster.Client.Create(ctx, probe, client.DryRunAll) == nil
}

func (srv *server) stop() {
	srv.mu.Lock()
	defer srv.mu.Unlock()
	srv.end(syscall.SIGTERM)
}

func (srv *server) kill() {
	srv.mu.Lock()
	defer srv.mu.Unlock()
	srv.end(syscall.SIGKILL)
}

func (srv *server) end(signal syscall.Signal) {
	if srv.process == nil {
		return
	}
	_ = srv.process.Signal(signal)
	select {
	case <-srv.exited:
	case <-time.After(5 * time.Second):
		_ = srv.process.Kill()
		<-srv.exited
	}
}

// Log returns what countersign serve has printed.
func (in *Installation) Log() string {
	content, _ := os.ReadFile(in.Path(logFile))
	return string(content)
}
