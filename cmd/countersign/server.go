package main

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/go-logr/logr"
	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/klog/v2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/webhook"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/approvals"
	"github.com/countersign/countersign/controllers/admission"
	"github.com/countersign/countersign/controllers/archive"
	"github.com/countersign/countersign/controllers/notify"
	"github.com/countersign/countersign/controllers/proposal"
	"github.com/countersign/countersign/integrations/github"
	"github.com/countersign/countersign/integrations/slack"
	"github.com/countersign/countersign/internal/audit"
	"github.com/countersign/countersign/internal/census"
	"github.com/countersign/countersign/internal/fleet"
	"github.com/countersign/countersign/internal/fleet/hub"
	"github.com/countersign/countersign/internal/forge"
	"github.com/countersign/countersign/internal/gitops"
	"github.com/countersign/countersign/internal/installation"
	"github.com/countersign/countersign/internal/keys"
	"github.com/countersign/countersign/internal/links"
	"github.com/countersign/countersign/internal/standing"
	"github.com/countersign/countersign/internal/target"
)

// server is what the parts share.
type server struct {
	settings

	manager ctrl.Manager
	// client reads from the API server; the manager's own client reads from its cache.
	client client.Client
	// mux is served to browsers, Slack and GitHub by every replica.
	mux         *http.ServeMux
	certificate admission.Certificate
	origin      installation.Origin
	keys        *keys.Ring
	audit       *audit.Log
	backlog     *archive.Monitor
	gate        *approvals.Gate
	finder      gitops.Finder
	targets     *target.Watcher
	links       *links.Store
	invites     *links.Invites
	provers     map[v1alpha1.Channel]links.Prover
	proposals   *proposal.Reconciler
	// decider is the gate or, in a hub, what picks the gate.
	decider slack.Gate
	// hub is nil in any other role, and envelopes in any but a member's.
	hub       *hub.Hub
	envelopes admission.Envelopes
	// channels make, for a cluster's name, what shows its Proposals.
	channels []func(cluster string) notify.Channel
	// webhookCallers is nil if anyone may call the webhook.
	webhookCallers *x509.CertPool
	// owners announce changes to GitOps owners, here and on a hub.
	owners []*gitops.Cache
	// github is nil without GitHub settings.
	github             *github.Client
	githubPollInterval time.Duration
	// gitHosts are all that may be read, GitHub included.
	gitHosts forge.Hosts

	slackEnabled bool
	// maxOpen is how many open Proposals one proposer may have.
	maxOpen int
	holdMax time.Duration
}

// settings are those of the server as a whole.
type settings struct {
	clusterName, namespace, externalURL, kubeconfig              string
	listenAddress, healthAddress, metricsAddress, webhookAddress string
	profileAddress                                               string
	leaseDuration                                                time.Duration
	leaderElect                                                  bool
	logLevel                                                     slog.Level
	role                                                         fleet.Role
	hubURL                                                       string
	localDecisions                                               bool
}

// member reports whether people and their channels are another installation's. Its own settings for them are then passed over.
func (c *settings) member() bool { return c.role == fleet.RoleMember }

// pagesOf returns where browsers reach the pages of this cluster, or of one of its members.
func (c *settings) pagesOf(cluster string) string {
	if c.member() || cluster != c.clusterName {
		return fleet.Pages(c.externalURL, cluster)
	}
	return c.externalURL
}

func (c *settings) addFlags(flags *pflag.FlagSet) {
	flags.StringVar(&c.clusterName, "cluster-name", "", "name of this cluster on cards, branches and audit records (required)")
	flags.StringVar(&c.externalURL, "external-url", "", "URL at which browsers reach --listen-address (required, unless --fleet-role=member)")
	flags.StringVar(&c.namespace, "namespace", "countersign", "namespace that Countersign runs in")
	flags.StringVar(&c.kubeconfig, "kubeconfig", "", "kubeconfig file, when not running in a Pod")
	flags.StringVar(&c.listenAddress, "listen-address", ":8080", "address of the review pages and of the Slack and GitHub endpoints")
	flags.StringVar(&c.healthAddress, "health-address", ":8081", "address of /healthz and /readyz")
	flags.StringVar(&c.metricsAddress, "metrics-address", ":8082", "address of /metrics")
	flags.StringVar(&c.webhookAddress, "webhook-address", ":9443", "address of the admission webhook")
	flags.BoolVar(&c.leaderElect, "leader-elect", true, "elect one replica to run the controllers; turn off only with a single replica")
	flags.DurationVar(&c.leaseDuration, "leader-lease-duration", 15*time.Second, "how long the other replicas wait for a leader that has gone silent")
	flags.StringVar(&c.profileAddress, "profile-address", "", "address of /debug/pprof, which asks for no credentials; unset, it is off")
	flags.TextVar(&c.logLevel, "log-level", slog.LevelInfo, "debug, info, warn or error")
}

func (c *settings) check() error {
	urlFlag := "external-url"
	if c.member() {
		urlFlag, c.externalURL = "fleet-hub-url", c.hubURL
	}
	c.externalURL = strings.TrimRight(c.externalURL, "/")
	problems := []error{
		required("cluster-name", c.clusterName), checkURL(urlFlag, c.externalURL),
		checkAddress("listen-address", c.listenAddress), checkAddress("health-address", c.healthAddress),
		checkAddress("metrics-address", c.metricsAddress), checkAddress("webhook-address", c.webhookAddress),
	}
	if c.profileAddress != "" {
		problems = append(problems, checkAddress("profile-address", c.profileAddress))
	}
	// A Lease counts in whole seconds, and the leader must give up well before it runs out.
	if c.leaseDuration < 4*time.Second {
		problems = append(problems, errors.New("--leader-lease-duration must be at least 4s"))
	}
	if !standing.IsClusterName(c.clusterName) {
		problems = append(problems, fmt.Errorf("--cluster-name must be at most 63 letters, digits, '-', '_' or '.', not %q", c.clusterName))
	}
	if len(validation.IsDNS1123Label(c.namespace)) > 0 {
		problems = append(problems, fmt.Errorf("--namespace must be a namespace's name, not %q", c.namespace))
	}
	return errors.Join(problems...)
}

func (c *settings) wire(ctx context.Context, s *server) (err error) {
	logger := logr.FromSlogHandler(slog.NewJSONHandler(os.Stderr, &slog.HandlerOptions{Level: c.logLevel}))
	ctrl.SetLogger(logger)
	klog.SetLogger(logger)
	if s.manager, err = s.newManager(); err != nil {
		return err
	}
	options := client.Options{Scheme: s.manager.GetScheme(), Mapper: s.manager.GetRESTMapper(), HTTPClient: s.manager.GetHTTPClient()}
	if s.client, err = client.New(target.WithWarnings(s.manager.GetConfig()), options); err != nil {
		return err
	}
	if s.origin, err = installation.Load(ctx, s.client, c.namespace); err == nil {
		s.keys, err = keys.Load(ctx, s.client, c.namespace)
	}
	if meta.IsNoMatchError(err) {
		return fmt.Errorf("the CRDs are not installed: %w", err)
	} else if err != nil {
		return fmt.Errorf("loading the installation's state and signing keys (check --kubeconfig and --namespace): %w", err)
	}
	s.audit = audit.NewLog(s.client, s.keys, c.clusterName)
	s.gate = &approvals.Gate{
		Client: s.client, Audit: s.audit, Cluster: c.clusterName, Grants: approvals.Grants{Keys: s.keys},
		Policies: approvals.Policies{Reader: s.client, Protected: approvals.Protected{Namespace: c.namespace}},
	}
	s.decider = s.gate
	s.targets, err = target.NewWatcher(ctx, s.manager)
	return errors.Join(err, s.listen(), s.probes(), metrics.Registry.Register(census.New(ctx, s.manager.GetCache())), target.IndexPatches(ctx, s.manager.GetFieldIndexer()))
}

func (s *server) newManager() (ctrl.Manager, error) {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = s.kubeconfig
	config, err := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, nil).ClientConfig()
	if err != nil {
		return nil, fmt.Errorf("--kubeconfig: %w", err)
	}
	// The API server's own fairness queues do the limiting.
	config.QPS, config.UserAgent = -1, v1alpha1.FieldManager
	scheme := runtime.NewScheme()
	hook, err := net.ResolveTCPAddr("tcp", s.webhookAddress)
	if err := errors.Join(err, clientgoscheme.AddToScheme(scheme), v1alpha1.AddToScheme(scheme)); err != nil {
		return nil, err
	}
	host, _, _ := net.SplitHostPort(s.webhookAddress)
	return ctrl.NewManager(config, ctrl.Options{
		Scheme:                        scheme,
		Cache:                         cache.Options{DefaultTransform: cache.TransformStripManagedFields()},
		Metrics:                       metricsserver.Options{BindAddress: s.metricsAddress},
		HealthProbeBindAddress:        s.healthAddress,
		WebhookServer:                 admission.NewServer(webhook.Options{Host: host, Port: hook.Port, TLSOpts: []func(*tls.Config){s.certificate.Configure}}, s.webhookCallers),
		LeaderElection:                s.leaderElect,
		LeaderElectionID:              fleet.LeaseName,
		LeaderElectionNamespace:       s.namespace,
		LeaderElectionReleaseOnCancel: true,
		LeaseDuration:                 &s.leaseDuration,
		RenewDeadline:                 new(s.leaseDuration * 2 / 3),
		RetryPeriod:                   new(s.leaseDuration * 2 / 15),
		PprofBindAddress:              s.profileAddress,
	})
}

func (s *server) listen() error {
	listener, err := net.Listen("tcp", s.listenAddress)
	if err != nil {
		return fmt.Errorf("--listen-address: %w", err)
	}
	s.mux = http.NewServeMux()
	return s.manager.Add(&manager.Server{
		Name: "pages", Listener: listener, ShutdownTimeout: new(10 * time.Second),
		Server: &http.Server{Handler: s.mux, ReadHeaderTimeout: 10 * time.Second, ReadTimeout: 30 * time.Second, IdleTimeout: 2 * time.Minute},
	})
}

func (s *server) probes() error {
	synced := func(r *http.Request) error {
		ctx, cancel := context.WithTimeout(r.Context(), time.Second)
		defer cancel()
		if !s.manager.GetCache().WaitForCacheSync(ctx) {
			return errors.New("the cache has not been filled yet")
		}
		return nil
	}
	return errors.Join(s.manager.AddHealthzCheck("ping", healthz.Ping), s.manager.AddReadyzCheck("cache", synced))
}
