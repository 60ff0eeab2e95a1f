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
	"github.com/countersign/countersign/test/standins/oidc"
	"github.com/countersign/countersign/test/standins/slack"
)

const (
	logFile          = "countersign.log"
	serverKubeconfig = "countersign.kubeconfig"
)

// server is the countersign serve process. It keeps its ports across restarts.
type server struct {
	pages, health, metrics, webhook *net.TCPAddr
	args                            []string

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

func (s *Sandbox) newServer() (*server, error) {
	srv, err := freePorts()
	if err != nil {
		return nil, err
	}
	s.URL, s.Metrics = "http://"+srv.pages.String(), "http://"+srv.metrics.String()+"/metrics"
	issuer, err := s.issuer()
	if err != nil {
		return nil, err
	}
	srv.args = []string{
		"serve", "--cluster-name=" + ClusterName, "--namespace=" + Namespace, "--kubeconfig=" + s.Path(serverKubeconfig), "--external-url=" + s.URL,
		"--webhook-dns-name=localhost", "--leader-elect=false", "--max-open-proposals=0",
		"--oidc-issuer-url=" + issuer, "--oidc-client-id=" + oidc.ClientID, "--oidc-username-prefix=-",
		"--slack-url=" + s.Slack.URL, "--slack-client-id=" + slack.ClientID,
		"--github-url=" + s.GitHub.URL, "--github-client-id=" + s.GitHub.ClientID, "--github-poll-interval=1s",
	}
	for name, secret := range map[string]string{
		"oidc-client-secret": oidc.ClientSecret,
		"slack-bot-token":    slack.BotToken, "slack-signing-secret": slack.SigningSecret, "slack-client-secret": slack.ClientSecret,
		"github-token": s.GitHub.Token, "github-webhook-secret": s.GitHub.WebhookSecret, "github-client-secret": s.GitHub.ClientSecret,
	} {
		if err := os.WriteFile(s.Path(name), []byte(secret+"\n"), 0o600); err != nil {
			return nil, err
		}
		srv.args = append(srv.args, "--"+name+"-file="+s.Path(name))
	}
	srv.args = slices.Concat(srv.args, srv.addressFlags(), s.options.Flags)
	s.Slack.SetInteractionsURL(s.URL + "/slack/interactions")
	s.GitHub.SetWebhook(s.URL + "/github/webhook")
	return srv, nil
}

func (srv *server) redirect(config *admissionv1.WebhookClientConfig) {
	config.URL, config.Service = new(fmt.Sprintf("https://localhost:%d%s", srv.webhook.Port, *config.Service.Path)), nil
}

func (s *Sandbox) startServer(ctx context.Context) error {
	if s.options.BeforeServer != nil {
		if err := s.options.BeforeServer(s); err != nil {
			return err
		}
	}
	if s.options.Replicas > 0 {
		return s.startReplicas(ctx)
	}
	s.onStop(s.server.stop)
	return s.Restart(ctx)
}

// Restart kills countersign serve, starts it again and waits until it is ready. The flags last until the next restart.
func (s *Sandbox) Restart(ctx context.Context, flags ...string) error {
	return s.launch(ctx, s.server, flags...)
}

// Pid returns the id of the process that Restart started.
func (s *Sandbox) Pid() int {
	s.server.mu.Lock()
	defer s.server.mu.Unlock()
	return s.server.process.Pid
}

func (s *Sandbox) launch(ctx context.Context, srv *server, flags ...string) error {
	srv.mu.Lock()
	defer srv.mu.Unlock()
	srv.end(syscall.SIGKILL)
	log, err := os.OpenFile(s.Path(logFile), os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	cmd := s.command(slices.Concat(srv.args, flags))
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
	return Await(ctx, "countersign serve to be ready", func(ctx context.Context) (bool, error) {
		select {
		case <-exited:
			output := s.Log()
			return false, fmt.Errorf("it ended (%s) after printing:\n%s", cmd.ProcessState, output[max(0, len(output)-2000):])
		default:
			return srv.ready(ctx) && s.admits(ctx), nil
		}
	})
}

func (s *Sandbox) command(args []string) *exec.Cmd {
	if s.options.Command != nil {
		return s.options.Command(args)
	}
	cmd := exec.Command(s.options.Program, args...)
	// Its temporary files go where a killed process leaves no litter.
	cmd.Env = append(os.Environ(), "TMPDIR="+s.options.Dir)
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
func (s *Sandbox) admits(ctx context.Context) bool {
	probe := &v1alpha1.ClusterObjectPatch{ObjectMeta: metav1.ObjectMeta{GenerateName: "probe-"}, Spec: v1alpha1.PatchSpec{
		TargetRef: v1alpha1.TargetRef{APIVersion: "v1", Kind: "Namespace", Name: "default"},
		Patch:     &runtime.RawExtension{Raw: []byte(`{"metadata":{"labels":{"probe":"true"}}}`)},
	}}
	return s.Cluster.Client.Create(ctx, probe, client.DryRunAll) == nil
}

func (srv *server) stop() {
	srv.mu.Lock()
	defer srv.mu.Unlock()
	srv.end(syscall.SIGTERM)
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
func (s *Sandbox) Log() string {
	content, _ := os.ReadFile(s.Path(logFile))
	return string(content)
}
