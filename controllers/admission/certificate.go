package admission

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"sync/atomic"

	"github.com/open-policy-agent/cert-controller/pkg/rotator"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/client-go/kubernetes"
	toolscache "k8s.io/client-go/tools/cache"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/countersign/countersign/api/v1alpha1"
)

const (
	// configurationName names both webhook configurations.
	configurationName = "countersign"
	certificateSecret = "countersign-webhook"
)

// Certificate serves the webhook's certificate straight from the Secret that cert-controller
// rotates. A mounted copy would lag by up to a minute, at the first start and at each rotation.
type Certificate struct {
	Namespace string
	// DNSName is the host by which the API server calls the webhook.
	DNSName string

	current  atomic.Pointer[tls.Certificate]
	injected chan struct{}
	dir      string
	secrets  toolscache.ListerWatcher
}

// Configure makes a TLS server use the certificate.
func (c *Certificate) Configure(config *tls.Config) {
	config.GetCertificate = func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
		if certificate := c.current.Load(); certificate != nil {
			return certificate, nil
		}
		return nil, errors.New("the webhook's certificate has not been issued yet")
	}
}

// Setup starts issuing, rotating and following the certificate.
func (c *Certificate) Setup(ctx context.Context, mgr ctrl.Manager) error {
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: c.Namespace, Name: certificateSecret}}
	if err := client.IgnoreAlreadyExists(mgr.GetClient().Create(ctx, secret)); err != nil {
		return fmt.Errorf("creating Secret %s/%s: %w", c.Namespace, certificateSecret, err)
	}
	clientset, err := kubernetes.NewForConfigAndClient(mgr.GetConfig(), mgr.GetHTTPClient())
	if err != nil {
		return err
	}
	c.secrets = toolscache.NewListWatchFromClient(clientset.CoreV1().RESTClient(), "secrets", c.Namespace, fields.OneTermEqualSelector("metadata.name", certificateSecret))
	if c.dir, err = os.MkdirTemp("", "countersign-webhook-"); err != nil {
		return err
	}
	// cert-controller gives up unless it sees this file appear. Nothing reads it.
	if err := os.WriteFile(filepath.Join(c.dir, corev1.TLSCertKey), nil, 0o600); err != nil {
		return err
	}
	c.injected = make(chan struct{})
	return errors.Join(mgr.Add(c), mgr.AddReadyzCheck("certificate", c.ready), rotator.AddRotator(mgr, &rotator.CertRotator{
		SecretKey: client.ObjectKeyFromObject(secret), CertDir: c.dir, CAName: "countersign-ca", CAOrganization: "countersign",
		DNSName: c.DNSName, IsReady: c.injected, FieldOwner: v1alpha1.FieldManager, ControllerName: "certificate-" + c.Namespace,
		Webhooks: []rotator.WebhookInfo{{Name: configurationName, Type: rotator.Mutating}, {Name: configurationName, Type: rotator.Validating}},
	}))
}

// NeedLeaderElection is false: every replica serves the webhook.
func (c *Certificate) NeedLeaderElection() bool { return false }

// Start follows the Secret until the context ends.
func (c *Certificate) Start(ctx context.Context) error {
	load := func(object any) {
		data := object.(*corev1.Secret).Data
		if len(data) == 0 {
			return
		}
		certificate, err := tls.X509KeyPair(data[corev1.TLSCertKey], data[corev1.TLSPrivateKeyKey])
		if err != nil {
			log.FromContext(ctx).Error(err, "reading the webhook's certificate", "secret", certificateSecret)
			return
		}
		c.current.Store(&certificate)
	}
	_, informer := toolscache.NewInformerWithOptions(toolscache.InformerOptions{
		ListerWatcher: c.secrets, ObjectType: &corev1.Secret{},
		Handler: toolscache.ResourceEventHandlerFuncs{AddFunc: load, UpdateFunc: func(_, object any) { load(object) }},
	})
	informer.RunWithContext(ctx)
	return os.RemoveAll(c.dir)
}

func (c *Certificate) ready(*http.Request) error {
	select {
	case <-c.injected:
		if c.current.Load() != nil {
			return nil
		}
	default:
	}
	return errors.New("the webhook's certificate is not in place yet")
}
