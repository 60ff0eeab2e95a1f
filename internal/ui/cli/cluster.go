package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	authenticationv1 "k8s.io/api/authentication/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/audit"
)

// Cluster is the cluster that kubectl's flags choose.
type Cluster struct {
	// Flags also serves cli-runtime's resource.Builder.
	Flags *genericclioptions.ConfigFlags
}

// AddClusterFlags gives a command, and the commands below it, kubectl's flags: --kubeconfig, --context, -n, --as and the rest.
func AddClusterFlags(cmd *cobra.Command) *Cluster {
	c := NewCluster(cmd)
	c.Flags.AddFlags(cmd.PersistentFlags())
	cmd.PersistentFlags().VisitAll(hideRareFlag)
	c.completeFlags(cmd)
	return c
}

// NewCluster returns a Cluster whose flags are the caller's to declare.
func NewCluster(cmd *cobra.Command) *Cluster {
	c := &Cluster{Flags: genericclioptions.NewConfigFlags(true)}
	c.Flags.WrapConfigFn = func(config *rest.Config) *rest.Config {
		// controller-runtime would log what it also returns as errors.
		log.SetLogger(logr.Discard())
		// The API server's own fairness queues do the limiting.
		config.QPS = -1
		config.WarningHandler = warnings{cmd}
		return config
	}
	return c
}

// Config returns the settings for a client.
func (c *Cluster) Config() (*rest.Config, error) {
	config, err := c.Flags.ToRESTConfig()
	if err != nil {
		return nil, err
	}
	// Without any setting, client-go would try localhost:8080 and report that it is refused.
	if file, _ := c.Flags.ToRawKubeConfigLoader().RawConfig(); config.Host == clientcmd.ClusterDefaults.Server && *c.Flags.APIServer == "" && len(file.Clusters) == 0 {
		return nil, errors.New("no cluster is configured: set KUBECONFIG or give --kubeconfig")
	}
	return config, nil
}

// Client returns an uncached client for Kubernetes' kinds and ours.
func (c *Cluster) Client() (client.WithWatch, error) {
	config, err := c.Config()
	if err != nil {
		return nil, err
	}
	return NewClient(config)
}

// NewClient is Cluster.Client for any cluster.
func NewClient(config *rest.Config) (client.WithWatch, error) {
	scheme := runtime.NewScheme()
	if err := errors.Join(clientgoscheme.AddToScheme(scheme), apiextensionsv1.AddToScheme(scheme), v1alpha1.AddToScheme(scheme)); err != nil {
		return nil, err
	}
	return client.NewWithWatch(config, client.Options{Scheme: scheme})
}

// Namespace returns the namespace of -n, or else of the kubeconfig's context.
func (c *Cluster) Namespace() (string, error) {
	namespace, _, err := c.Flags.ToRawKubeConfigLoader().Namespace()
	return namespace, err
}

// NamespaceOr returns the namespace of -n, or else fallback. It suits commands that look in Countersign's own namespace.
func (c *Cluster) NamespaceOr(fallback string) string {
	if *c.Flags.Namespace == "" {
		return fallback
	}
	return *c.Flags.Namespace
}

// WhoAmI returns the client's user, for a record of what a command does.
func WhoAmI(ctx context.Context, c client.Client) (*audit.Actor, error) {
	review := &authenticationv1.SelfSubjectReview{}
	if err := c.Create(ctx, review); err != nil {
		return nil, fmt.Errorf("asking the cluster who you are: %w", err)
	}
	return &audit.Actor{Username: review.Status.UserInfo.Username, Groups: review.Status.UserInfo.Groups}, nil
}

type warnings struct{ cmd *cobra.Command }

func (w warnings) HandleWarningHeader(_ int, _, text string) {
	fmt.Fprintln(w.cmd.ErrOrStderr(), "Warning:", Line(text))
}
