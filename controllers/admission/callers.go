package admission

import (
	"crypto/tls"
	"crypto/x509"
	"net/http"

	"sigs.k8s.io/controller-runtime/pkg/webhook"
)

// NewServer returns the webhook's server. A request names its own user, so only the API server
// should be able to send one: with callers set, it must show a client certificate that they issued.
func NewServer(options webhook.Options, callers *x509.CertPool) webhook.Server {
	if callers == nil {
		return webhook.NewServer(options)
	}
	// The handshake does not demand the certificate, because the readiness check makes one without.
	options.TLSOpts = append(options.TLSOpts, func(config *tls.Config) {
		config.ClientCAs, config.ClientAuth = callers, tls.VerifyClientCertIfGiven
	})
	return guarded{webhook.NewServer(options)}
}

type guarded struct{ webhook.Server }

func (g guarded) Register(path string, hook http.Handler) {
	g.Server.Register(path, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if len(r.TLS.VerifiedChains) == 0 {
			http.Error(w, "The caller needs a client certificate from the authority in --webhook-client-ca-file.", http.StatusUnauthorized)
			return
		}
		hook.ServeHTTP(w, r)
	}))
}
