// Package cluster runs a real kube-apiserver and etcd on loopback, with Countersign's CRDs installed.
package cluster

import (
	"errors"
	"fmt"
	"io/fs"
	"time"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/config"
)

// patience is generous because suites start their API servers side by side on small machines.
const patience = 3 * time.Minute

const ownCRDs = "crd/countersign.dev_*.yaml"

// Cluster is a running API server.
type Cluster struct {
	*envtest.Environment

	// Client is an uncached client with every right.
	Client client.WithWatch
}

// Start runs an API server with Countersign's CRDs and any others given.
func Start(crds ...*apiextensionsv1.CustomResourceDefinition) (*Cluster, error) {
	return StartFrom(config.Manifests, crds...)
}

// StartFrom is Start with Countersign's CRDs taken from the given config folder.
func StartFrom(manifests fs.FS, crds ...*apiextensionsv1.CustomResourceDefinition) (*Cluster, error) {
	assets, err := Assets()
	if err != nil {
		return nil, err
	}
	own, err := config.ReadFrom[apiextensionsv1.CustomResourceDefinition](manifests, ownCRDs)
	if err != nil {
		return nil, err
	}
	scheme := runtime.NewScheme()
	if err := errors.Join(clientgoscheme.AddToScheme(scheme), apiextensionsv1.AddToScheme(scheme), v1alpha1.AddToScheme(scheme)); err != nil {
		return nil, err
	}
	env := &envtest.Environment{
		Scheme:                   scheme,
		BinaryAssetsDirectory:    assets,
		UseExistingCluster:       new(false),
		CRDInstallOptions:        envtest.CRDInstallOptions{CRDs: append(own, crds...), MaxTime: patience},
		ControlPlaneStartTimeout: patience,
		ControlPlaneStopTimeout:  patience,
	}
	env.ControlPlane.GetAPIServer().Configure().Set("advertise-address", "127.0.0.1").Set("endpoint-reconciler-type", "none").
		// Without these, a stop waits a minute for open watches.
		Set("shutdown-watch-termination-grace-period", "1s").Set("shutdown-send-retry-after", "true")
	if _, err := env.Start(); err != nil {
		return nil, errors.Join(fmt.Errorf("starting the API server: %w", err), env.Stop())
	}
	admin, err := client.NewWithWatch(env.Config, client.Options{Scheme: scheme})
	if err != nil {
		return nil, errors.Join(err, env.Stop())
	}
	return &Cluster{Environment: env, Client: admin}, nil
}

// UpgradeCRDs replaces Countersign's CRDs with those of this tree.
func (c *Cluster) UpgradeCRDs() error {
	own, err := Manifests[apiextensionsv1.CustomResourceDefinition](ownCRDs)
	if err != nil {
		return err
	}
	_, err = envtest.InstallCRDs(c.Config, envtest.CRDInstallOptions{Scheme: c.Scheme, CRDs: own, MaxTime: patience})
	return err
}

// As returns a configuration that acts as the given user, who has only the rights that RBAC gives.
func (c *Cluster) As(username string, groups ...string) *rest.Config {
	cfg := rest.CopyConfig(c.Config)
	cfg.Impersonate = rest.ImpersonationConfig{UserName: username, Groups: groups}
	return cfg
}

// Manifests decodes every document in the files under config/ that match the pattern.
func Manifests[T any](pattern string) ([]*T, error) { return config.Read[T](pattern) }
