package cluster

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"

	"github.com/countersign/countersign/test/standins/nodes"
)

// controllers leaves out those for clouds, volumes, certificates and networks, and the one that would
// take a Node for dead when a busy machine delays its heartbeat.
var controllers = []string{
	"deployment-controller", "replicaset-controller", "statefulset-controller", "daemonset-controller",
	"horizontal-pod-autoscaler-controller", "disruption-controller", "resourcequota-controller",
	"namespace-controller", "garbage-collector-controller", "serviceaccount-controller", "serviceaccount-token-controller",
	"clusterrole-aggregation-controller",
}

// workloadPrograms run with these flags, each under the user and the roles that a real cluster gives it.
func (c *Cluster) workloadPrograms(authority string) map[string][]string {
	certs := c.ControlPlane.GetAPIServer().CertDir
	return map[string][]string{
		"kube-scheduler": nil,
		"kube-controller-manager": {
			"--controllers=" + strings.Join(controllers, ","), "--use-service-account-credentials",
			"--horizontal-pod-autoscaler-sync-period=1s", "--kube-api-qps=200", "--kube-api-burst=400",
			"--service-account-private-key-file=" + filepath.Join(certs, "sa-signer.key"), "--root-ca-file=" + authority,
		},
	}
}

// RunWorkloads starts the real kube-controller-manager and kube-scheduler over simulated nodes, and keeps their
// kubeconfigs and logs in dir. Call stop before the cluster's Stop. If it fails, nothing is left running.
func (c *Cluster) RunWorkloads(ctx context.Context, dir string) (stop func(), err error) {
	authority := filepath.Join(dir, "ca.crt")
	programs := c.workloadPrograms(authority)
	for name := range programs {
		if _, err := os.Stat(filepath.Join(c.BinaryAssetsDirectory, name)); err != nil {
			return nil, fmt.Errorf("workloads need %s, which setup-envtest does not bring: put micromamba on the PATH and unset KUBEBUILDER_ASSETS, or add the program to that folder: %w", name, err)
		}
	}
	if err := errors.Join(os.WriteFile(authority, c.Config.CAData, 0o600), nodes.Register(ctx, c.Client)); err != nil {
		return nil, err
	}
	running, end := context.WithCancelCause(context.WithoutCancel(ctx))
	var parts sync.WaitGroup
	stop = func() {
		end(nil)
		parts.Wait()
	}
	parts.Go(func() {
		wait.UntilWithContext(running, func(ctx context.Context) { nodes.Tend(ctx, c.Client) }, 100*time.Millisecond)
	})
	for name, flags := range programs {
		files := filepath.Join(dir, name)
		if err := c.writeKubeconfig(files+".kubeconfig", "system:"+name); err != nil {
			stop()
			return nil, err
		}
		parts.Go(func() { end(runProgram(running, filepath.Join(c.BinaryAssetsDirectory, name), files, flags)) })
	}
	err = wait.PollUntilContextTimeout(ctx, 50*time.Millisecond, patience, true, func(ctx context.Context) (bool, error) {
		return c.controllersWork(ctx), context.Cause(running)
	})
	if err != nil {
		stop()
		return nil, fmt.Errorf("waiting for kube-controller-manager: %w", err)
	}
	return stop, nil
}

func (c *Cluster) writeKubeconfig(path, username string) error {
	user, err := c.AddUser(envtest.User{Name: username}, nil)
	if err != nil {
		return err
	}
	kubeconfig, err := user.KubeConfig()
	if err != nil {
		return err
	}
	return os.WriteFile(path, kubeconfig, 0o600)
}

// runProgram returns why the program has ended. Its kubeconfig and its log are files, with those endings.
func runProgram(ctx context.Context, program, files string, flags []string) error {
	log, err := os.Create(files + ".log")
	if err != nil {
		return err
	}
	defer log.Close()
	// By default, both programs listen on every interface. With port 0 they do not listen.
	cmd := exec.CommandContext(ctx, program, append([]string{"--kubeconfig=" + files + ".kubeconfig", "--secure-port=0", "--leader-elect=false"}, flags...)...)
	cmd.Stdout, cmd.Stderr = log, log
	err = cmd.Run()
	output, _ := os.ReadFile(log.Name())
	return errors.Join(fmt.Errorf("%s ended after printing:\n%s", filepath.Base(program), output[max(0, len(output)-2000):]), err)
}

// controllersWork looks for what two of the controllers do first in any cluster.
func (c *Cluster) controllersWork(ctx context.Context) bool {
	view := &rbacv1.ClusterRole{}
	return c.Client.Get(ctx, client.ObjectKey{Name: "view"}, view) == nil && len(view.Rules) > 0 &&
		c.Client.Get(ctx, client.ObjectKey{Namespace: "default", Name: "default"}, &corev1.ServiceAccount{}) == nil
}
