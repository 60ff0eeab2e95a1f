package fleet

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/fleet"
	"github.com/countersign/countersign/internal/keys"
	"github.com/countersign/countersign/internal/ui/cli"
)

const tryTimeout = 5 * time.Second

// settling allows for an API server that has not yet seen a new token or binding.
var settling = wait.Backoff{Duration: poll, Factor: 1.5, Steps: 8}

// try reads the member as the hub will. What may work from the hub although it fails from here is only a warning.
func (j *join) try(ctx context.Context) error {
	config, err := j.enrolment.Config(j.plugins)
	if err != nil {
		return fmt.Errorf("the hub could not use cluster %s: %w; give --server or --credentials", j.member.Cluster, err)
	}
	config.Timeout = tryTimeout
	c, err := cli.NewClient(config)
	if err != nil {
		return err
	}
	if address, err := url.Parse(config.Host); err == nil && j.server == "" && (address.Hostname() == "localhost" || net.ParseIP(address.Hostname()).IsLoopback()) {
		j.warn("%s is on this machine. If the hub runs elsewhere, join again with --server.", config.Host)
	}
	unsettled := func(err error) bool { return apierrors.IsForbidden(err) || apierrors.IsUnauthorized(err) }
	err = retry.OnError(settling, unsettled, func() error { return j.read(ctx, c) })
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case config.ExecProvider != nil && !errors.Is(err, errOtherCluster):
		// A plugin answers with the identity of wherever it runs.
		if err != nil {
			j.warn("The credentials do not work from here: %v", err)
		}
		j.warn("The hub needs the program %[1]s, and --fleet-exec-plugin=%[1]s. %[2]s", config.ExecProvider.Command, j.whatToBind("USER"))
	case unreachable(err) && (j.server != "" || j.credentials != ""):
		j.warn("%s does not answer from here, so the hub's access is untried: %v", config.Host, err)
		if j.credentials != "" {
			j.warn("%s", j.whatToBind("USER"))
		}
	case apierrors.IsForbidden(err) && j.credentials != "":
		user := "USER"
		if who, err := cli.WhoAmI(ctx, c); err == nil {
			user = who.Username
		}
		return fmt.Errorf("the user of --credentials may not read cluster %s. %s", j.member.Cluster, j.whatToBind(user))
	case err != nil:
		return fmt.Errorf("trying the hub's access to %s: %w; if the hub must use another address or identity, give --server or --credentials", config.Host, err)
	}
	return nil
}

var errOtherCluster = errors.New("another cluster answers there")

func (j *join) read(ctx context.Context, c client.Client) error {
	profile, err := fleet.ReadProfile(ctx, c, j.member.namespace)
	if err != nil {
		return err
	}
	// Keys that are not published yet prove nothing either way.
	published, _ := keys.Open(c, j.member.namespace).Published(ctx)
	if profile.Cluster != j.member.Cluster || len(published) > 0 && !shareKey(published, j.member.auditKeys) {
		return fmt.Errorf("%w, named %s", errOtherCluster, profile.Cluster)
	}
	return c.List(ctx, &v1alpha1.ProposalList{}, client.Limit(1))
}

func (j *join) whatToBind(user string) string {
	return fmt.Sprintf("Bind its user in the member: kubectl create clusterrolebinding %[1]s-user --clusterrole=%[1]s --user=%[2]s; kubectl create rolebinding %[1]s-user -n %[3]s --role=%[1]s --user=%[2]s",
		fleet.HubAccount, user, j.member.namespace)
}

// unreachable tells an address that does not answer from one that answers badly, as with a wrong certificate.
func unreachable(err error) bool {
	if failed, ok := errors.AsType[*net.OpError](err); ok && (failed.Op == "dial" || failed.Op == "proxyconnect") {
		return true
	}
	slow, ok := errors.AsType[net.Error](err)
	return ok && slow.Timeout()
}
